"""Make a revision or a ready folder runnable, in a slot that is updated from one run to the next."""

import logging
import os
import posixpath
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path, PurePath

from pydantic import TypeAdapter, ValidationError

from variants.build.environments import Environment, Environments
from variants.git import submodules, worktrees
from variants.git.repository import Repository
from variants.git.revisions import Revision
from variants.git.snapshot import commit_date
from variants.system.cache import Workdir, digest
from variants.system.errors import BuildError, UsageError
from variants.system.files import content_digest, is_code, remove, write_atomically
from variants.system.process import run_tool

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Build:
    """One side, ready to run."""

    name: str
    revision: Revision | None
    source: Path
    """The project's folder."""
    folder: Path
    """Where the build step wrote; for a ready folder, the folder itself."""
    args: tuple[str, ...]
    environment: Environment | None
    code_digest: str
    """Equal when the code that can affect a measurement is equal."""
    step_digest: str = ""
    """Of the build step that last succeeded here; empty when none has."""
    recipe_digest: str = digest("")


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
    """Files that mark it in a ready folder, though it need not have them."""
    paths: tuple[str, ...] = (".",)
    submodules: tuple[str, ...] = (".",)
    measured: tuple[str, ...] = (".",)
    """The code that can affect a measurement."""
    python: bool = False
    requirements: str | None = None
    after_checkout: Callable[[Path, str], None] | None = None
    step: Callable[[Build], BuildStep] | None = None
    step_name: str = ""
    """What tells this build step from another one, such as its command; stored runs must match it."""
    incremental: bool = False
    """Whether the step can be trusted to bring the build folder of another commit up to date."""

    def within(self, paths: Sequence[str]) -> list[str]:
        """`paths` as seen from the repository's root, for every possible home."""
        return sorted({posixpath.normpath(f"{home}/{path}") for home in self.homes for path in paths})

    def project_in(self, folder: Path) -> Path | None:
        for home in (*self.homes, "."):
            if (folder / home).is_dir() and any((folder / home / mark).exists() for mark in self.landmarks or ["."]):
                return folder / home
        return None


_BUILD_VARIABLE = re.compile(
    r"CC|CXX|FC|HIPCXX|(C|CXX|CPP|LD|F|HIP|RUST)FLAGS|ROCM_PATH|CMAKE_(BUILD_TYPE|PREFIX_PATH)"
)
_RECORD = TypeAdapter(Build)


class Builder:
    """Builds for one comparison. Ask for the baseline first: the others follow its packages."""

    def __init__(
        self, repository: Repository | None, workdir: Workdir, recipe: Recipe, environment: Environment | None = None
    ) -> None:
        self._repository = repository
        self._workdir = workdir
        self._recipe = recipe
        self._ready_environment = environment
        self._environments = Environments(workdir)

    def last(self, slot: str, *, built: bool = True) -> Build | None:
        """What the slot held when it was last built, if all of that is still there."""
        build = self._recorded(slot)
        if build is None or (built and self._recipe.step and not build.step_digest):
            return None
        needed = [build.source, build.folder, *([build.environment.python] if build.environment else [])]
        if not all(path.exists() for path in needed):
            return None
        ready = self._ready_environment
        if ready and build.environment and ready.python != build.environment.python:
            raise UsageError(
                f"--skip-build: {build.name} was prepared with {build.environment.python}, not with {ready.python}. "
                "Leave out --skip-build or --python."
            )
        return replace(build, environment=ready or build.environment)

    def from_folder(self, name: str, folder: Path) -> Build:
        is_project = any((folder / hint).exists() for hint in self._recipe.hints)
        source = folder if is_project else self._recipe.project_in(folder) or folder
        parts = [source / path for path in self._recipe.measured if (source / path).exists()] or [folder]
        code = digest([content_digest(part, is_code) for part in parts])
        home = Repository.find(source)
        date = commit_date(home, "HEAD") if home and home.commit("HEAD") else None
        return Build(name, None, source, folder, (), self._environment(source, date), code)

    def from_revision(
        self, slot: str, name: str, revision: Revision, args: Sequence[str] = (), *, run_step: bool = True
    ) -> Build:
        assert self._repository is not None
        tree, folder = (self._workdir / part / self._key(slot) for part in ("trees", "builds"))
        before = self._recorded(slot)
        self._record_path(slot).unlink(missing_ok=True)
        old_commit = before.revision.commit if before and before.revision else None
        source = self._check_out(tree, name, revision.commit, old_commit)
        environment = self._environment(source, commit_date(self._repository, revision.commit))
        build = Build(name, revision, source, folder, tuple(args), environment, self._code_digest(revision.commit))
        step = self._recipe.step(build) if self._recipe.step else None
        inherited = {name: value for name, value in os.environ.items() if step and _BUILD_VARIABLE.fullmatch(name)}
        step_digest = digest(step.argv, step.env, inherited, environment and environment.python) if step else ""
        if not (before and before.step_digest == step_digest and self._can_update(old_commit, revision.commit)):
            remove(folder)
        built = folder.exists() and (tree / _BUILT).exists()
        folder.mkdir(parents=True, exist_ok=True)
        if step and run_step and not built:
            log.info("Building %s", name)
            what = f"The build of {name} ({revision.commit[:9]})"
            run_tool(step.argv, cwd=step.cwd, env=step.env, log=folder.with_suffix(".log"), what=what, error=BuildError)
            (tree / _BUILT).touch()
        step_digest = step_digest if run_step or built else ""
        build = replace(
            build, step_digest=step_digest, recipe_digest=digest(self._recipe.step_name, *sorted(inherited.items()))
        )
        write_atomically(self._record_path(slot), _RECORD.dump_json(build))
        return build

    def _check_out(self, tree: Path, name: str, commit: str, old_commit: str | None) -> Path:
        assert self._repository is not None
        recipe = self._recipe
        paths = recipe.within(recipe.paths)
        stamp = tree / _CHECKED_OUT
        fresh = stamp.exists() and stamp.read_text() == digest(commit, paths) and old_commit == commit
        if not (fresh and worktrees.is_untouched(self._repository, tree, commit)):
            log.info("Checking out %s (%s)", name, commit[:9])
            worktrees.check_out(self._repository, tree, commit, paths, recipe.homes)
            remove(self._workdir / "pycache" / tree.relative_to(tree.anchor))
            stamp.write_text(digest(commit, paths))
        submodules.fill(self._repository, commit, tree, recipe.within(recipe.submodules), self._workdir / "submodules")
        source = recipe.project_in(tree)
        if source is None:
            wanted = posixpath.normpath(f"{recipe.homes[0]}/{(*recipe.landmarks, '.')[0]}")
            raise BuildError(f"{name} ({commit[:9]}) has no {wanted}. Choose a revision that has it.")
        if recipe.after_checkout:
            recipe.after_checkout(source, commit)
        return Path(os.path.normpath(source))

    def _environment(self, source: Path, date: str | None) -> Environment | None:
        if self._ready_environment or not self._recipe.python:
            return self._ready_environment
        requirements = source / self._recipe.requirements if self._recipe.requirements else None
        return self._environments.get(requirements if requirements and requirements.is_file() else None, date)

    def _code_digest(self, commit: str) -> str:
        assert self._repository is not None
        entries = self._repository.entries(commit, *self._recipe.within(self._recipe.measured))
        return digest([entry for entry in entries if is_code(PurePath(entry[2]))])

    def _can_update(self, old: str | None, new: str) -> bool:
        """An incremental build is trusted with edited files, but what it made of a deleted one would stay."""
        assert self._repository is not None
        if old == new or not self._recipe.incremental:
            return old == new
        deleted = ("diff-tree", "-r", "--name-only", "--no-renames", "--diff-filter=D", str(old), new)
        return self._repository.ask(*deleted, "--", *self._recipe.within(self._recipe.paths)) == ""

    def _key(self, slot: str) -> str:
        return digest(str(self._repository and self._repository.common_dir), self._recipe.homes, slot)

    def _record_path(self, slot: str) -> Path:
        return self._workdir / "slots" / f"{self._key(slot)}.json"

    def _recorded(self, slot: str) -> Build | None:
        try:
            return _RECORD.validate_json(self._record_path(slot).read_bytes())
        except (OSError, ValidationError):
            return None


# Untracked files in the worktree, so that each new checkout sweeps them away.
_CHECKED_OUT = ".perf-compare-checked-out"
_BUILT = ".perf-compare-built"
