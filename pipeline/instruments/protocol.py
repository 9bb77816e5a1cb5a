"""What an instrument must do. The engine, the store, `doctor` and the reports know no more of it than this.

`profiles.py` helps with making a profile: `shown_name` names a file, `source_of` reads it, and `annotated` adds the
text of the lines. `py_spy/instrument.py` is an example. An instrument gets arguments from the user only if a flag of
its own puts them into `instrument_args`, as in `commands/shared/options.py`.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, NamedTuple, Protocol

from pipeline.model.hotspots import Profile
from pipeline.model.metrics import Quantity
from pipeline.model.profilers import Profiler
from variants.build.environments import Environment
from variants.system.cache import Workdir

Settings = Mapping[str, Any]
"""What an instrument has prepared for one side. Only that instrument reads it. It is sent to a cluster's nodes."""


class UnavailableError(Exception):
    """The instrument suits the program, but cannot run on it here. The message says why, and what would mend it."""

    @classmethod
    def lacking(cls, what: str, package: str) -> "UnavailableError":
        """The error for a tool that is not installed. `package` is its name on Debian and Ubuntu."""
        return cls(f"{what} is not installed. On Debian or Ubuntu, run: sudo apt-get install {package}")


class NoProfileError(Exception):
    """The program succeeded, but the instrument saw nothing usable. The message says why, in sentences."""


class WatchedProgram(NamedTuple):
    """The facts about one side's program that decide whether an instrument can watch it."""

    root: Path
    """The project's folder. A sample's cost goes to the innermost line of its stack that is in a file below it."""
    python: Environment | None
    """The Python environment, if the command runs a Python script or module. Otherwise it is None."""
    products: tuple[Path, ...] = ()
    """The folders and files, outside `root`, that the side's build made."""
    is_go_benchmark: bool = False

    @property
    def language(self) -> Literal["python", "go", "compiled"]:
        """What the command runs. Any other command, a shell script included, may start compiled code."""
        if self.python:
            return "python"
        return "go" if self.is_go_benchmark else "compiled"


class CaseSoFar(NamedTuple):
    """What is known of a case when its instruments are chosen: once before any round, and once after the verdicts."""

    has_baseline: bool = True
    changed: frozenset[Quantity] = frozenset()
    """The quantities in which a variant differs from the baseline."""
    lacks_a_profile: bool = False
    """Whether an instrument that ran from the start gave no usable profile."""
    only_waits_differ: bool = False
    """Whether the wall time changed, but the CPU time did not change with it."""
    is_a_benchmark: bool = False
    """Whether the case is one benchmark of a suite, which is run alone for its profile."""


@dataclass(frozen=True)
class ProfiledRun:
    """One run of a command under an instrument."""

    argv: tuple[str, ...]
    """The command as it runs bare."""
    root: Path
    settings: Settings
    result: Path
    """The file to which the instrument writes its result.

    It may also write files whose paths start with this one. None of them exists beforehand.
    """
    bare_s: float | None = None
    """How long the slowest side takes bare, if that is known. It is the same for all sides."""
    bare_cpu_s: float | None = None
    """The same for the CPU time."""
    products: tuple[Path, ...] = ()
    """See `WatchedProgram.products`."""
    harness_namespace: str = ""
    """For one benchmark of a suite, how the names of the harness's own functions start, as in 'benchmark::'."""


@dataclass(frozen=True)
class Observation:
    """What an instrument saw in one run."""

    profile: Profile
    sources: Mapping[str, str]
    """The text of each file that the profile names."""
    viewable: Mapping[str, Any] = field(default_factory=dict)
    """The tool's own JSON report, if the tool has a viewer for it."""


class Instrument(Protocol):
    """A tool, such as a profiler, under which a command runs to explain a verdict.

    A class that derives from this one inherits `check_arguments` and `check_failure`, which do nothing.
    """

    profiler: Profiler

    def suits(self, program: WatchedProgram) -> bool:
        """Return whether the program has code of the kind that this tool sees."""

    def check_machine(self) -> str:
        """Return a line for `doctor`: the tool's version, whether it works here, and if not, how to fix that."""

    def prepare(self, program: WatchedProgram, workdir: Workdir, args: Sequence[str]) -> Settings:
        """Get ready to watch a program, with the arguments that the user gave for the tool.

        Raises UnavailableError if the tool cannot run here. This is called only when the instrument is needed.
        """

    def is_wanted(self, case: CaseSoFar) -> bool:
        """Return whether `--profiler auto` should run the case under this instrument."""

    def argv(self, run: ProfiledRun) -> tuple[str, ...]:
        """Return the command line that runs the program under the tool. It must keep the output and exit status."""

    def read(self, run: ProfiledRun, clean: Callable[[str], str]) -> Observation:
        """Read the result of a run that succeeded. `clean` puts placeholders for the side's folders in a text.

        Raises NoProfileError. An OSError is taken to mean that the tool wrote nothing, and a ValueError, LookupError
        or TypeError that its file is damaged.
        """

    def check_arguments(self, args: Sequence[str]) -> None:
        """Raise UsageError, before anything is built, if the user's arguments for the tool cannot work."""
        return

    def check_failure(self, run: ProfiledRun) -> None:
        """Raise UsageError if a run failed because the tool refused the user's arguments."""
        return
