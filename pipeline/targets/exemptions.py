"""The reasons for which a test is exempt from the output check, from verdicts on its process, or from lockstep.

Each value is the reason as a report gives it. Stored runs must match these texts to be reused, so rewording one causes
new measurements.
"""

from enum import Enum


class Unchecked(Enum):
    """Why a test's output is not compared between the sides."""

    TURNED_OFF = "check_output is false"
    IS_MEASUREMENT = "its output is its measurement"
    IS_DRIVERS_MEASUREMENT = "the driver's output is its measurement"
    NO_OUTPUT = "a benchmark has no output"
    VARIES_ON_A_GPU = "what a GPU run prints varies"
    OTHER_INPUT = "each revision read its own recording"
    ONE_COMMAND = "both sides are one command"
    NO_TEST = "it is no test"


class Unjudged(Enum):
    """Why the time and memory of a test's process are left out of the report.

    The numbers that the test reports itself are still judged.
    """

    TIMES_ITSELF = "it times itself"
    ONLY_CALLS_ARE_TIMED = "only the calls of the benchmark are timed"


class RunsAlone(Enum):
    """Why a test never runs in lockstep, whatever the user asks for."""

    TIMES_ITSELF = "it times itself"
    USES_A_GPU = "it uses a GPU"
    USES_GPUS_AND_TIMES_ITSELF = "it uses GPUs, and times itself"
    DOES_NOT_ONLY_COMPUTE = "it waits, uses threads, or measures something else than its own time"


def in_words(reason: Unchecked | Unjudged | RunsAlone | None) -> str:
    """Return the reason as it is stored. An empty string means that there is no exemption."""
    return reason.value if reason else ""
