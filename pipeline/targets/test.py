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
Ask = Callable[["Test"], Mapping[str, Any]]
"""Runs a test once on each side, and gives the JSON that it left in its folder as `ANSWER_FILE`, by side.

A side on which it failed has only the key `failure`, with the reason.
"""


@dataclass(frozen=True)
class Setting:
    """What a test needs to know in order to say how one side runs it."""

    build: Build
    reference: Build
    """The side whose files are every side's input: the baseline, if there is one."""
    size: Size
    workdir: Workdir
    builds: tuple[Build, ...] = ()
    """The builds of all sides, for what must be chosen alike on all."""


class CannotRunError(UsageError):
    """Raised by a test's command if no side can run it here. The test is skipped, and the message says why."""


@dataclass(frozen=True)
class Handling:
    """How a kind of test is measured. The defaults are those of a plain process."""

    unchecked: Unchecked | None = None
    """Why its output is not compared. This and the next two are None if the exemption does not apply."""
    unjudged: Unjudged | None = None
    runs_alone: RunsAlone | None = None
    key: str = ""
    """A text that covers all that decides how its results are read. Stored runs must match it to be reused."""
    has_benchmarks: bool = False
    """Whether it holds many benchmarks, each of which is a row of the report."""
    can_be_narrowed: bool = False
    """Whether `TestKind.narrowed` chooses among those. Otherwise its command applies --tests itself."""
    is_listed_first: bool = False
    """Whether `TestKind.listed` gives the tests that are run in its place."""
    sizes_are_bytes: bool = False
    profiles_only_changes: bool = False
    """Whether profiling waits for a verdict, since a profile of an unchanged case would say little."""


class TestKind(Protocol):
    """A way to read a command's results. `kinds.py` has a process, a pattern and a harness, and `asv/` a suite.

    A class that derives from this one need only define the methods that its handling call for.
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
    """Its command as the report shows it. Stored runs must match it to be reused."""
    plain_command: Callable[[Setting], Command]
    """One side's command, before the kind adds to it."""
    kind: TestKind
    sizes: tuple[Size, ...] = (None,)
    size_label: str = "Size"
    timeout_s: float | None = None
    ignore_output: tuple[str, ...] = ()
    pairing: PairingSetting | None = None
    """How the sides take turns. With None, the target decides."""
    workload: Path | None = None
    """The user's own file or folder that it reads, where a configuration names one."""
    required: bool = False
    """Whether it is a mistake if no side has it."""
    probe: "Test | None" = None
    """A short test that each side runs before any round. If that fails, this one cannot run here either."""
    skip_reason: str | None = None
    """Why it cannot run on this machine."""
    warnings: tuple[str, ...] = ()
    """Warnings that the report shows whenever this test runs."""

    @property
    def handling(self) -> Handling:
        return self.kind.handling

    def command(self, setting: Setting) -> Command:
        return self.kind.prepared(self.plain_command(setting))

    def narrowed(self, patterns: Sequence[str]) -> "Test":
        return replace(self, kind=self.kind.narrowed(patterns))
