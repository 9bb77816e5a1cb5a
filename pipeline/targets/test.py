"""A test: a command, and a way to read its results."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Protocol

from pipeline.measure.work import Command
from pipeline.model.pairing import PairingSetting
from pipeline.model.runs import Size
from pipeline.targets.exemptions import RunsAlone, Unchecked, Unjudged
from variants.build.builds import Build
from variants.system.cache import Workdir
from variants.system.errors import UsageError

ANSWER_FILE = "answer.json"
ELAPSED_KEY = "perf-compare elapsed_s"
"""The key that is added to an answer, with the seconds that its command took."""


class Ask(Protocol):
    """What a suite can learn about the built sides before any round."""

    def __call__(self, question: "Test") -> Mapping[str, Any]:
        """Run a test once on each side, and return the JSON that it left in its folder as `ANSWER_FILE`, by side.

        A side on which it failed has only the key `failure`, with the reason.
        """

    def agreed_calls(self, benchmark: str, proposed: int) -> int:
        """Return how often every side is to call a benchmark: as often as in the runs that are reused, if any are."""


@dataclass(frozen=True)
class CommandContext:
    """What a test needs to know in order to say how one side runs it."""

    build: Build
    reference: Build
    """The side whose files are every side's input: the baseline, if there is one."""
    size: Size
    workdir: Workdir
    builds: tuple[Build, ...] = ()
    """The builds of all sides, for a test that must make one choice that suits them all."""


class CannotRunError(UsageError):
    """Raised by a test's command if no side can run it here. The test is skipped, and the message says why."""


@dataclass(frozen=True)
class Handling:
    """How a kind of test is measured. The defaults are those of a plain process."""

    unchecked: Unchecked | None = None
    """Why the test's output is not compared between the sides, or None if it is compared."""
    unjudged: Unjudged | None = None
    """Why the time and memory of the test's process are left out of the report, or None if they are reported."""
    runs_alone: RunsAlone | None = None
    """Why the test never runs in lockstep, or None if it may."""
    key: str = ""
    """A text with every setting that decides how results are read. Stored runs must match it to be reused."""
    has_benchmarks: bool = False
    """Whether the test holds many benchmarks, each of which is a row of the report."""
    can_be_narrowed: bool = False
    """Whether `TestKind.narrowed` can select among the benchmarks. If not, the command applies --tests itself."""
    is_listed_first: bool = False
    """Whether the test is never run itself, but is replaced by the tests that `TestKind.listed` returns."""
    sizes_are_bytes: bool = False
    profiles_only_changes: bool = False
    """Whether a case is profiled only after its verdict shows a change. A profile of an unchanged one says little."""


class TestKind(Protocol):
    """A way to read a command's results. `kinds.py` and `asv/suite.py` have the general kinds.

    A subclass must define `handling`. The other methods have defaults, which it overrides only if it needs to.
    """

    @property
    def handling(self) -> Handling: ...

    def prepared(self, command: Command) -> Command:
        """Return the command with its collector, and with whatever makes it write its results."""
        return command

    def narrowed(self, patterns: Sequence[str]) -> "TestKind":
        """Return this kind with only those of its benchmarks that match these patterns of --tests."""
        return self

    def listed(self, ask: Ask, workdir: Workdir) -> Iterable["Test"]:
        """Return a test for each benchmark of a suite that only the built sides can list."""
        return ()


@dataclass(frozen=True)
class Test:
    name: str
    shown: str
    """The test's command as the report shows it. Stored runs must match it to be reused."""
    plain_command: Callable[[CommandContext], Command]
    """Returns one side's command, before `TestKind.prepared` adds to it."""
    kind: TestKind
    sizes: tuple[Size, ...] = (None,)
    size_label: str = "Size"
    timeout_s: float | None = None
    ignore_output: tuple[str, ...] = ()
    pairing: PairingSetting | None = None
    """How the sides take turns. With None, the target decides."""
    workload: Path | None = None
    """The user's file or folder that the test reads, if a configuration names one."""
    has_kernel_times: bool = False
    """Whether the configuration asks for the time of each GPU kernel."""
    required: bool = False
    """Whether it is an error if no side has this test."""
    probe: "Test | None" = None
    """A short test that each side runs before any round. If the probe fails, this test cannot run here either."""
    skip_reason: str | None = None
    """Why the test cannot run on this machine, or None if it can."""
    warnings: tuple[str, ...] = ()
    """Warnings that the report shows whenever this test runs."""

    @property
    def handling(self) -> Handling:
        return self.kind.handling

    def command(self, context: CommandContext) -> Command:
        return self.kind.prepared(self.plain_command(context))

    def narrowed(self, patterns: Sequence[str]) -> "Test":
        return replace(self, kind=self.kind.narrowed(patterns))
