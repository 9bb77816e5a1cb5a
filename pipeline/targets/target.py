"""What a kind of project has to say about itself. Everything else is the same for all of them."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from pipeline.measure.work import Causes, Command
from pipeline.model.pairing import PairingSetting
from pipeline.model.runs import Size
from variants.build.builds import Build, Recipe
from variants.system.cache import Workdir
from variants.system.errors import UsageError


@dataclass(frozen=True)
class Setting:
    """What a test needs to say how one side runs it."""

    build: Build
    reference: Build
    """The side whose files are every side's input: the baseline, if there is one."""
    size: Size
    workdir: Workdir
    builds: tuple[Build, ...] = ()
    """Those of all sides, for what must be chosen alike."""


class CannotRunError(UsageError):
    """From a test's command: no side can run it here, so it is skipped. The message says why."""


@dataclass(frozen=True)
class Test:
    name: str
    shown: str
    """Its command for a reader; also part of what stored runs must match to be reused."""
    command: Callable[[Setting], Command]
    sizes: tuple[Size, ...] = (None,)
    size_label: str = "Size"
    timeout_s: float | None = None
    ignore_output: tuple[str, ...] = ()
    unchecked: str = ""
    """Why its output is not compared."""
    skipped: str = ""
    """Why it cannot run on this machine."""
    warning: str = ""
    """For the report, whenever it runs."""
    required: bool = False
    """Whether it is a mistake if no side has it."""
    yields_tests: bool = False
    """One command runs many tests; its collector names them and applies --tests."""
    pairing: PairingSetting | None = None
    """None leaves it to the target."""
    runs_alone: str = ""
    """Why it never runs in lockstep, whatever is asked for."""
    probe: "Test | None" = None
    """Run once on each side before any round, where the rounds will run. Its failure shows that this test cannot."""
    unjudged: str = ""
    """Why the time and memory of its process are left out of the report. Its collector's metrics are still judged."""
    reading: str = ""
    """Whatever decides how its collector reads a run. Stored runs must match it to be reused."""
    sizes_are_bytes: bool = False
    narrowed: "Callable[[Sequence[str]], Test] | None" = None
    """Gives the same test with only those of its benchmarks that match these patterns of --tests."""
    expand: "Callable[[Ask, Workdir], Iterable[Test]] | None" = None
    """For a suite whose tests only the built sides can list: gives those, which take its place."""
    workload: Path | None = None
    """The user's own file or folder that it reads, where a configuration names one."""
    profiles_only_changes: bool = False
    """Whether profiling waits for a verdict, since a profile of an unchanged case would say little."""


ANSWER_FILE = "answer.json"
Ask = Callable[[Test], Mapping[str, Any]]
"""Runs a test once on each side, and gives the JSON that it left in its folder as `ANSWER_FILE`, by side.

A side on which it failed has only the key `failure`, with the reason.
"""


@dataclass(frozen=True)
class Target:
    name: str
    recipe: Recipe
    suites: Mapping[str, Sequence[Test]]
    entries: tuple[str, ...] = ()
    """The Python script that is the program, by each name that it has had, relative to the project's folder."""
    ad_hoc: Callable[[Sequence[str]], Test] | None = None
    ignore_output: tuple[str, ...] = ()
    """Lines that vary in the output of every test of the entry script."""
    import_paths: tuple[str, ...] = ()
    """Folders of the project that go first on PYTHONPATH."""
    variables: Callable[[Workdir], Mapping[str, str]] | None = None
    """What every run of the program needs in its environment."""
    pairing: PairingSetting = "auto"
    warnings: Sequence[str] = field(default_factory=tuple)
    module: str = ""
    """The program is `python -m` this, in place of an entry."""
    causes: Causes = ()

    @property
    def python_program(self) -> tuple[str, ...]:
        """The words between the interpreter and the arguments, for a reader. Empty if it has no such program."""
        return ("-m", self.module) if self.module else self.entries[:1]

    def python_command(self, build: Build, args: Sequence[str]) -> Command:
        if not self.module:
            return script_command(build, self.entries, args)
        assert build.environment
        return Command((str(build.environment.python), *self.python_program, *args), is_script=True)


@dataclass(frozen=True)
class Place:
    """Where the user's project is."""

    folder: Path
    home: str
    """The same, relative to the repository's root; '.' without a repository."""


def entry_in(source: Path, entries: Sequence[str]) -> Path | None:
    return next((source / entry for entry in entries if (source / entry).is_file()), None)


def script_command(build: Build, entries: Sequence[str], args: Sequence[str]) -> Command:
    entry = entry_in(build.source, entries)
    if entry is None:
        return Command((), missing=f"it has no {entries[0]}")
    assert build.environment
    return Command((str(build.environment.python), str(entry), *args), is_script=True)
