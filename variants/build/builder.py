"""Make a side runnable, from a revision or from a ready folder: one that the user supplies, as with --baseline-dir.

A slot's last build is reused if nothing that went into it has changed. In this package, "the harness" means the
benchmark files that all sides get from the user's checkout (`harness.py`).
"""

import logging
import os
import posixpath
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path, PurePath

from variants.build import own_code, ready_folders
from variants.build.builds import Build, BuildStep, Recipe, harness_key, opened_in, with_harness_key
from variants.build.environments import Environment, Environments, ready_environment
from variants.build.ingredients import Ingredients
from variants.build.installing import Installer, project_file
from variants.build.origins import Origins
from variants.build.redirection import own_output_folders
from variants.build.resolving import Declared
from variants.build.slots import Record, Slot
from variants.build.territory import Territory
from variants.git import submodules, worktrees
from variants.git.repository import Repository
from variants.git.revisions import Revision
from variants.git.snapshot import commit_date
from variants.spec import BASELINE, BRANCH
from variants.system.cache import Workdir, digest
from variants.system.errors import BuildError, UsageError
from variants.system.files import content_digest, may_matter, remove
from variants.system.observation import observe_tool
from variants.system.secrets.masking import Masker

log = logging.getLogger(__name__)
# The variables that are known to change what is built. Stored runs are not reused after one of them has changed.
BUILD_VARIABLE = re.compile(r"CC|CXX|FC|HIPCXX|(C|CXX|CPP|LD|F|HIP|RUST)FLAGS|ROCM_PATH|CMAKE_(BUILD_TYPE|PREFIX_PATH)")

_BUILD_SCRIPT = re.compile(r"(?m)(CMakeLists\.txt|[Mm]akefile|meson\.build|\.cmake|\.mk)\"?$")


class Builder:
    """Makes the builds of one comparison.

    Call `from_revision` or `from_folder` for each side, and then `finish` with all of them. The baseline must come
    first, because the other sides keep its package versions where they can.
    """

    def __init__(
        self, repository: Repository | None, workdir: Workdir, recipe: Recipe, environment: Environment | None = None
    ) -> None:
        self._repository = repository
        self._workdir = workdir
        self._recipe = recipe
        self._ready_environment = environment or (ready_environment(recipe.interpreter) if recipe.interpreter else None)
        self._harness_key = recipe.harness.key if recipe.harness else ""
        self._environments = Environments(workdir, any_python=recipe.any_python)
        self._territory = Territory(repository, workdir, recipe)
        self._installer = Installer(workdir, recipe, self._environments, self._territory)
        if environment and recipe.install:
            raise UsageError("--python installs nothing, but install = true under [target]. Leave out one of them.")

    def last(self, slot: str, *, built: bool = True) -> Build | None:
        """Return the slot's last build, for --skip-build, or None if some of it is gone.

        With `built`, a checkout whose build step has not run does not count.
        """
        side_slot = self._slot(slot)
        record = side_slot.built.load()
        if record is None or (built and self._recipe.step and not record.build.step_digest):
            return None
        build = replace(record.build, slot=side_slot.name, tree=side_slot.tree)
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

    def outdated(self, build: Build) -> str:
        """Say why a build that `last` returned is out of date, or return an empty string if it is not.

        The side's code is not compared. This also removes the files that runs have left in the build's folders.
        """
        stage = Slot(self._workdir, build.slot).built
        record = stage.load()
        assert record
        if changed := stage.sweep(record):
            return f"a run has changed {changed[0]}"
        if harness_key(build.code_digest) != self._harness_key:
            return "the harness has changed"
        if build.recipe_digest != self._recipe_digest():
            return "the build command or its variables have changed"
        ingredients = record.ingredients
        if programs := ingredients.changed_programs():
            return programs[0]
        files = ingredients.changed_files()
        return f"{files[0]} has changed" if files else ""

    def from_folder(self, name: str, folder: Path) -> Build:
        """Make a side from a ready folder.

        Nothing is checked out or built, but the side may get the harness's files and a Python environment.
        """
        is_hinted = any((folder / hint).exists() for hint in self._recipe.hints)
        source = folder if is_hinted else self._recipe.project_in(folder) or folder
        repository, side_slot = Repository.find(source), self._slot(f"folder {folder}")
        run_folder, warnings = ready_folders.with_harness(name, folder, source, self._recipe, side_slot)
        top = repository.root if repository and run_folder == folder else run_folder
        source = run_folder / source.relative_to(folder)
        parts = [source / path for path in self._recipe.measured if (source / path).exists()] or [run_folder]
        code_digest = with_harness_key(
            digest([content_digest(part, may_matter) for part in parts]), self._recipe.harness
        )
        date = commit_date(repository, "HEAD") if repository and repository.commit("HEAD") else None
        build = Build(
            name, None, source, run_folder, (), self._environment(top, source, date), code_digest, slot=side_slot.name
        )
        return replace(build, date=date, warnings=tuple(warnings), copy_of=None if run_folder == folder else folder)

    def from_revision(
        self,
        slot: str,
        name: str,
        revision: Revision,
        args: Sequence[str] = (),
        *,
        run_step: bool = True,
        packages_of: Build | None = None,
        env: Mapping[str, str] | None = None,
    ) -> Build:
        """Check out and build a revision in a slot, reusing as much of the slot's last build as possible.

        With `packages_of`, the side gets that build's Python packages in place of those that it asks for. `env` holds
        the variables that the user gave this side and that may change what is built.
        """
        assert self._repository is not None
        recipe, side_slot = self._recipe, self._slot(slot)
        side_slot.mark_used(is_kept=slot in (BASELINE, BRANCH))
        previous = side_slot.built.load()
        side_slot.built.begin()
        # First the worktree: it is checked out again unless it is clean and has this commit and this harness.
        checkout_key = digest(recipe.within(recipe.paths), recipe.submodules, worktrees.filters(self._repository))
        if recipe.harness:
            # Start afresh when the harness's list of files changes. An incremental build would keep what it had made
            # from a file that is no longer in the list.
            checkout_key = digest(checkout_key, recipe.harness.paths, list(recipe.harness.files))
        if previous and previous.key != checkout_key:
            worktrees.discard(self._repository, side_slot.tree)
        if previous and (previous.key != checkout_key or side_slot.built.sweep(previous)):
            previous = None
        old_commit = previous.build.revision.commit if previous and previous.build.revision else None
        is_current = old_commit == revision.commit and worktrees.is_linked(self._repository, side_slot.tree)
        if is_current and previous and harness_key(previous.build.code_digest) != self._harness_key:
            log.info("The harness has changed since %s was checked out", name)
            is_current = False
        if not is_current:
            self._check_out(side_slot, name, revision)
        # Then describe the build that is wanted, so that it can be compared with the slot's last one.
        source, date = self._source(side_slot.tree, name, revision), commit_date(self._repository, revision.commit)
        declarer = (packages_of.tree or side_slot.tree, packages_of.source) if packages_of else (side_slot.tree, source)
        shared_environment = environment = self._environment(*declarer, date)
        if recipe.step and shared_environment and shared_environment.origin:
            environment = replace(shared_environment, python=side_slot.build_env / "bin" / "python")
        build = Build(
            name, revision, source, side_slot.folder, tuple(args), environment, self._code_digest(revision.commit)
        )
        build = replace(build, recipe_digest=self._recipe_digest(), tree=side_slot.tree, slot=side_slot.name, date=date)
        if Masker().command(args) != build.args:
            build = replace(build, args_digest=digest(build.args))
        build = replace(build, env=env or {}, env_digest=digest(env or {}))
        step = recipe.step(build) if recipe.step else None
        if step:
            step = replace(step, env={**step.env, **own_output_folders(source, build.env), **build.env})
        build = replace(
            build,
            step_digest=digest(step.argv, step.env, shared_environment and shared_environment.python) if step else "",
        )
        # Last, reuse that build, update it incrementally, or build from an empty folder.
        change = _change(previous, build)
        if previous and not change and is_current:
            build = replace(build, warnings=previous.build.warnings, lacks_own_code=previous.build.lacks_own_code)
            side_slot.built.finish(replace(previous, build=build))
            return build
        if is_current and previous and previous.build.step_digest:
            # The last build may have written into the tree.
            self._check_out(side_slot, name, revision)
        record = Record(build, checkout_key)
        if previous and not change and run_step and self._can_update(previous, old_commit, revision.commit):
            record = replace(previous, build=build)
        else:
            remove(side_slot.folder)
            side_slot.folder.mkdir(parents=True)
            if shared_environment and environment is not shared_environment:
                self._environments.copy(shared_environment, side_slot.build_env)
        if step and run_step:
            log.info("Building %s%s", name, f" again, because {change}" if change and is_current else "")
            record = self._run(step, record)
        else:
            record = replace(record, build=replace(build, step_digest=""))
        side_slot.built.finish(record)
        return record.build

    def follow_last(self) -> None:
        """Have later sides keep the package versions of the side that was prepared last, and not those of the first.

        A history needs this, because it compares each commit with its neighbour.
        """
        self._environments.resolver.follow_last()

    def finish(self, builds: Sequence[Build], *, as_they_are: bool = False) -> tuple[list[Build], list[str]]:
        """Install each side's own Python package, and return the updated builds and warnings.

        This takes all sides at once, because they must be treated alike. With `as_they_are`, for --skip-build, a
        revision's package is not built again.
        """
        warnings = self._check_named(builds)
        if self._ready_environment and self._recipe.packages:
            warnings.append("--python installs nothing, so it must have the packages of perf-compare.toml already.")
        finished, more = self._installer.install(builds, as_they_are=as_they_are)
        return finished, [*warnings, *more]

    def _run(self, step: BuildStep, record: Record) -> Record:
        """Run the build step under the tracer, check that it used the side's own code, and record what went into it."""
        build = record.build
        assert build.revision
        what, log_file = f"The build of {build.name} ({build.revision.commit[:9]})", build.folder.with_suffix(".log")
        seen = observe_tool(step.argv, cwd=step.cwd, env=step.env, log=log_file, what=what, error=BuildError)
        notes = own_code.check(self._territory.bounds(build), seen, {**os.environ, **step.env}, "in its build")
        written = self._territory.left_outside(build, {*record.written, *seen.written})
        folders = map(str, (build.tree or build.source, build.folder, Slot(self._workdir, build.slot).build_env))
        return replace(
            record,
            build=replace(build, warnings=tuple(notes), lacks_own_code=bool(notes)),
            origins=(record.origins | Origins.of(seen)).pruned(folders, written),
            ingredients=record.ingredients | Ingredients.of(seen, self._territory.known(build)),
            written=written,
            opened=tuple(sorted({*record.opened, *opened_in(build, seen)})),
        )

    def _check_out(self, slot: Slot, name: str, revision: Revision) -> None:
        assert self._repository is not None
        recipe, commit = self._recipe, revision.commit
        log.info("Checking out %s (%s)", name, commit[:9])
        worktrees.check_out(self._repository, slot.tree, revision, recipe.within(recipe.paths), recipe.homes)
        self._workdir.forget_bytecode(slot.tree)
        wanted = recipe.within(recipe.submodules)
        submodules.fill(self._repository, commit, slot.tree, wanted, self._workdir / "submodules")
        if recipe.harness:
            recipe.harness.lay_over(self._source(slot.tree, name, revision), slot.tree)
        if recipe.after_checkout:
            recipe.after_checkout(self._source(slot.tree, name, revision), commit)

    def _source(self, tree: Path, name: str, revision: Revision) -> Path:
        recipe = self._recipe
        source = recipe.project_in(tree)
        if source is None:
            wanted = posixpath.normpath(f"{recipe.homes[0]}/{(*recipe.landmarks, '.')[0]}")
            raise BuildError(f"{name} ({revision.commit[:9]}) has no {wanted}. Choose a revision that has it.")
        return Path(os.path.normpath(source))

    def _environment(self, tree: Path, source: Path, date: str | None) -> Environment | None:
        recipe = self._recipe
        if self._ready_environment or not recipe.python:
            return self._ready_environment
        files = [source / recipe.requirements] if recipe.requirements else []
        files += filter(None, [project_file(recipe, source)])
        present = tuple(Path(os.path.normpath(file)) for file in dict.fromkeys(files) if file.is_file())
        return self._environments.get(Declared(tree, present, recipe.packages, date))

    def _check_named(self, builds: Sequence[Build]) -> list[str]:
        """Check that the paths which the configuration names exist, and return warnings.

        A branch may add a path, so it is an error only if no side has it.
        """
        warnings = []
        for path in self._recipe.named:
            lacking = [build.name for build in builds if not (build.source / path).exists()]
            if len(lacking) == len(builds) and (path == self._recipe.requirements or builds[0].tree):
                raise UsageError(
                    f"perf-compare.toml names {path}, but no version has it. Correct the path; if git ignores it, "
                    "add it."
                )
            if lacking and path == self._recipe.requirements:
                warnings.append(f"{' and '.join(lacking)} has no {path}, and so got none of its packages.")
        return warnings

    def _recipe_digest(self) -> str:
        """Return a digest of the build command and of the inherited variables that are known to affect it."""
        inherited = {name: value for name, value in os.environ.items() if BUILD_VARIABLE.fullmatch(name)}
        return digest(self._recipe.step_name, *sorted(inherited.items() if self._recipe.step else ()))

    def _code_digest(self, commit: str) -> str:
        """Return a digest of the commit's files that can affect a measurement.

        Files that the harness replaces are left out, and the harness's key is appended instead.
        """
        assert self._repository is not None
        entries = self._repository.entries(commit, *self._recipe.within(self._recipe.measured))
        relevant = [
            entry for entry in entries if may_matter(PurePath(entry[2])) and not self._recipe.is_harness(entry[2])
        ]
        return with_harness_key(digest(relevant), self._recipe.harness)

    def _can_update(self, previous: Record, old: str | None, new: str) -> bool:
        """Return whether an incremental build may go from the commit `old` to `new`.

        It may not if a file was deleted in between, since what the build had made from that file would stay.
        A changed build script may drop or rename a program, whose old file would stay too. That matters only for GPU
        code, since the kernels of every file in the folder are compared.
        """
        assert self._repository is not None
        if not self._recipe.incremental:
            return False
        paths = self._recipe.within(self._recipe.paths)
        changes = self._repository.try_git(
            "diff-tree", "-r", "--name-status", "--no-renames", str(old), new, "--", *paths
        )
        if changes is None or re.search(r"(?m)^D\t", changes):
            return False
        return not (previous.ingredients.compiled_for_a_gpu and _BUILD_SCRIPT.search(changes))

    def _slot(self, slot: str) -> Slot:
        name = digest(str(self._repository and self._repository.common_dir), self._recipe.homes, slot)
        return Slot(self._workdir, name)


def _change(before: Record | None, build: Build) -> str:
    """Say why the last build cannot be reused even for the same code, or return an empty string if it can."""
    if before is None:
        return "there is no clean earlier build"
    if before.build.step_digest != build.step_digest:
        return "its command, arguments, variables or packages have changed"
    return before.ingredients.change() if build.step_digest else ""
