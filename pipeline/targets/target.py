"""`Target`, which holds all that is specific to one kind of project, and helpers that start its Python script."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from pipeline.measure.work import Causes, Command
from pipeline.model.pairing import PairingSetting
from pipeline.targets.test import Test
from variants.build.builds import Build, Recipe
from variants.system.cache import Workdir


@dataclass(frozen=True)
class Target:
    """How one kind of project is built, and which tests it has."""

    name: str
    recipe: Recipe
    suites: Mapping[str, Sequence[Test]]
    entries: tuple[str, ...] = ()
    """The path of the project's main Python script, relative to its folder. If revisions differ, all its paths."""
    ad_hoc: Callable[[Sequence[str]], Test] | None = None
    """Makes the test for the arguments typed after `--`, if the target takes any."""
    ignore_output: tuple[str, ...] = ()
    """Regular expressions for output lines of the entry script that vary, and so are not compared between sides."""
    import_paths: tuple[str, ...] = ()
    """Folders of the project that go first on PYTHONPATH."""
    variables: Callable[[Workdir], Mapping[str, str]] | None = None
    """Returns the environment variables that every run of the program needs."""
    pairing: PairingSetting = "auto"
    warnings: Sequence[str] = field(default_factory=tuple)
    module: str = ""
    """If it is set, the program is `python -m` with this module, and there is no entry script."""
    causes: Causes = ()

    @property
    def python_program(self) -> tuple[str, ...]:
        """The words between the interpreter and the arguments, for display.

        It is empty if there is no Python program.
        """
        return ("-m", self.module) if self.module else self.entries[:1]

    def python_command(self, build: Build, args: Sequence[str]) -> Command:
        if not self.module:
            return script_command(build, self.entries, args)
        assert build.environment
        return Command((str(build.environment.python), *self.python_program, *args), is_script=True)


@dataclass(frozen=True)
class ProjectLocation:
    """Where the user's project is."""

    folder: Path
    home: str
    """The same folder, relative to the repository's root. It is '.' without a repository."""


def entry_in(source: Path, entries: Sequence[str]) -> Path | None:
    return next((source / entry for entry in entries if (source / entry).is_file()), None)


def script_command(build: Build, entries: Sequence[str], args: Sequence[str]) -> Command:
    entry = entry_in(build.source, entries)
    if entry is None:
        return Command((), missing=f"it has no {entries[0]}")
    assert build.environment
    return Command((str(build.environment.python), str(entry), *args), is_script=True)
