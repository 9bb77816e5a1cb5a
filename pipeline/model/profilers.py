"""What the analysis and the reports may know of the tool that made a profile."""

from typing import NamedTuple


class Profiler(NamedTuple):
    name: str
    """The name that is typed after --profiler, and that is stored and exported."""
    title: str
    """The name as it is written in a sentence."""
    rank: int = 0
    """Where several profilers saw a case, its lines come from the one with the lowest rank.

    So the more exact a profiler is, the lower its rank should be. A sampler from outside the process has 10.
    """
    finds_exact_lines: bool = True
    """False for a sampler inside Python, which sees only the places where the interpreter handles signals."""
    splits_time: bool = False
    """Whether it tells Python, native and system time apart. The others tell only work from waiting.

    Those times are stored as the metrics `PROFILED_TIME`, `python_s` and so on, so only one instrument may do this.
    """
