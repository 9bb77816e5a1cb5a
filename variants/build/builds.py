"""`Build`, a side that is ready to run, and `Recipe`, in which a target says how to get there from a commit."""

import os
import posixpath
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from variants.build.environments import Environment
from variants.build.harness import Harness
from variants.git.revisions import Revision
from variants.system.cache import digest
from variants.system.files import resolver
from variants.system.observation import Seen


@dataclass(frozen=True)
class Build:
    """One side, ready to run."""

    name: str
    revision: Revision | None
    source: Path
    """The project's folder."""
    folder: Path
    """The build folder. For a ready folder (one that the user supplies), it is that folder or a copy of it."""
    args: tuple[str, ...]
    """The user's arguments for the build step. In a build that was read from the work folder, secrets are masked."""
    environment: Environment | None
    code_digest: str
    """A digest of the code that can affect a measurement. The harness's key, if there is one, follows a '+'."""
    step_digest: str = ""
    """A digest of the build step that last succeeded here. It is empty if none has."""
    recipe_digest: str = digest("")
    """A digest of the build command, and of the inherited variables that are known to change what is built."""
    tree: Path | None = None
    """The worktree that holds `source`; None for a ready folder."""
    slot: str = ""
    """The name of the side's `Slot` in the work folder."""
    date: str | None = None
    """The date of the side's commit."""
    installed: tuple[str, ...] = ()
    """The names of the Python packages that were built from the side's source and installed."""
    warnings: tuple[str, ...] = ()
    lacks_own_code: bool = False
    """Whether some of the side's code was replaced by a copy, or could not be compiled. A warning says which."""
    copy_of: Path | None = None
    """If the side runs in a copy of a ready folder, the original folder. Otherwise None."""
    args_digest: str = ""
    """A digest of the arguments as they were typed, if they hold a secret. Otherwise it is empty."""
    env: Mapping[str, str] = field(default_factory=dict)
    """The variables that the user gave this side, for its build. The work folder keeps only `env_digest`."""
    env_digest: str = digest({})

    def has_args(self, typed: Sequence[str]) -> bool:
        return self.args_digest == digest(typed) if self.args_digest else self.args == tuple(typed)


def opened_in(build: Build, seen: Seen) -> tuple[str, ...]:
    """Return the real paths of the files in the side's worktree or source folder that were read or executed."""
    tree = f"{os.path.realpath(build.tree or build.source)}/"
    paths = map(resolver(), seen.read | seen.executed)
    return tuple(sorted({path for path in paths if path.startswith(tree) and os.path.isfile(path)}))


def with_harness_key(code_digest: str, harness: Harness | None) -> str:
    return f"{code_digest}+{harness.key}" if harness else code_digest


def harness_key(code_digest: str) -> str:
    """Return the harness's key from a code digest, or an empty string if the side had no harness."""
    return code_digest.partition("+")[2]


@dataclass(frozen=True)
class BuildStep:
    argv: Sequence[str]
    cwd: Path
    env: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Recipe:
    """How a target gets from a commit to something that runs. Paths are relative to the project's folder."""

    homes: tuple[str, ...]
    """Where the project's folder may be in a revision, best first."""
    landmarks: tuple[str, ...] = ()
    """One of these files marks the project's folder."""
    hints: tuple[str, ...] = ()
    """Files that suggest that a ready folder is itself the project's folder. It need not have them."""
    paths: tuple[str, ...] = (".",)
    """The paths that are checked out."""
    submodules: tuple[str, ...] = (".",)
    """The paths in which submodules are filled in."""
    measured: tuple[str, ...] = (".",)
    """The code that can affect a measurement."""
    python: bool = False
    """Whether a side needs a Python environment."""
    requirements: str | None = None
    any_python: bool = False
    """Whether another installed Python may be used, where the requirements have no wheels for ours."""
    packages: tuple[str, ...] = ()
    """More Python packages, for every side."""
    install: bool | None = None
    """Whether to install the project's own package. With None, it is tried if `requirements` is a pyproject.toml."""
    named: tuple[str, ...] = ()
    """The files and folders that the user named, which some side must have."""
    shared: tuple[Path, ...] = ()
    """The files and folders that every side may use, even if they lie in the user's checkout."""
    harness: Harness | None = None
    """The benchmark files that are copied over every side before it is built."""
    interpreter: str | None = None
    """The user's own Python, for every side. No environment is made then."""
    after_checkout: Callable[[Path, str], None] | None = None
    """Is called with the project's folder and the commit after each checkout."""
    step: Callable[[Build], BuildStep] | None = None
    step_name: str = ""
    """A text that identifies the build step, such as its command. Stored runs must match it to be reused."""
    incremental: bool = False
    """Whether the step can be trusted to bring the build folder of another commit up to date."""
    run_time_variables: str = ""
    """A regular expression for the variables that cannot change what is built. Any other variable may."""

    def for_the_build(self, env: Mapping[str, str]) -> dict[str, str]:
        """Return those of a side's variables that may change what is built."""
        return {name: value for name, value in env.items() if not re.fullmatch(self.run_time_variables, name)}

    def within(self, paths: Sequence[str]) -> list[str]:
        """Return `paths` relative to the repository's root, once for each folder in `homes`."""
        return sorted({posixpath.normpath(f"{home}/{path}") for home in self.homes for path in paths})

    def is_harness(self, path: str) -> bool:
        """Whether the harness replaces this file, which is named from the repository's root."""
        harness = self.harness
        return bool(harness and any(harness.covers(posixpath.relpath(f"/{path}", f"/{home}")) for home in self.homes))

    def project_in(self, folder: Path) -> Path | None:
        """Return the project's folder in a worktree or a ready folder, or None if it is not there."""
        for home in (*self.homes, "."):
            if (folder / home).is_dir() and any((folder / home / mark).exists() for mark in self.landmarks or ["."]):
                return folder / home
        return None
