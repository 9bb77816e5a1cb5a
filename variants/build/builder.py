"""Make a revision or a ready folder runnable, reusing its slot where all that went into it is the same."""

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
# Stored runs are never reused across a change in these, which are known to change what is built.
BUILD_VARIABLE = re.compile(r"CC|CXX|FC|HIPCXX|(C|CXX|CPP|LD|F|HIP|RUST)FLAGS|ROCM_PATH|CMAKE_(BUILD_TYPE|PREFIX_PATH)")


class Builder:
    """Builds for one comparison. Ask for the baseline first, since the others follow its packages; `finish` last."""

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
        """What the slot held when it was last built, if all of that is still there."""
        place = self._slot(slot)
        record = place.built.load()
        if record is None or (built and self._recipe.step and not record.build.step_digest):
            return None
        build = replace(record.build, slot=place.name, tree=place.tree)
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
        """Clean a build from `last`. Gives why it is not what a new one would be, apart from its code."""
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
        return next(
            iter([*ingredients.changed_programs(), *(f"{p} has changed" for p in ingredients.changed_files())]), ""
        )

    def from_folder(self, name: str, folder: Path) -> Build:
        is_hinted = any((folder / hint).exists() for hint in self._recipe.hints)
        source = folder if is_hinted else self._recipe.project_in(folder) or folder
        home, place = Repository.find(source), self._slot(f"folder {folder}")
        used, warnings = ready_folders.with_harness(name, folder, source, self._recipe, place)
        top = home.root if home and used == folder else used
        source = used / source.relative_to(folder)
        parts = [source / path for path in self._recipe.measured if (source / path).exists()] or [used]
        code = with_harness_key(digest([content_digest(part, may_matter) for part in parts]), self._recipe.harness)
        date = commit_date(home, "HEAD") if home and home.commit("HEAD") else None
        build = Build(name, None, source, used, (), self._environment(top, source, date), code, slot=place.name)
        return replace(build, date=date, warnings=tuple(warnings), copy_of=None if used == folder else folder)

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
        """With `packages_of`, it gets that build's packages in place of those that it asks for.

        `env` holds the side's own variables that may change what is built.
        """
        assert self._repository is not None
        recipe, place = self._recipe, self._slot(slot)
        place.mark_used(is_kept=slot in (BASELINE, BRANCH))
        before = place.built.load()
        place.built.begin()
        checkout_key = digest(recipe.within(recipe.paths), recipe.submodules, worktrees.filters(self._repository))
        if recipe.harness:
            # What an incremental build made of a file that has left the harness would stay.
            checkout_key = digest(checkout_key, recipe.harness.paths, list(recipe.harness.files))
        if before and before.key != checkout_key:
            worktrees.discard(self._repository, place.tree)
        if before and (before.key != checkout_key or place.built.sweep(before)):
            before = None
        old_commit = before.build.revision.commit if before and before.build.revision else None
        is_current = old_commit == revision.commit and worktrees.is_linked(self._repository, place.tree)
        if is_current and before and harness_key(before.build.code_digest) != self._harness_key:
            log.info("The harness has changed since %s was checked out", name)
            is_current = False
        if not is_current:
            self._check_out(place, name, revision)
        source, date = self._source(place.tree, name, revision), commit_date(self._repository, revision.commit)
        declarer = (packages_of.tree or place.tree, packages_of.source) if packages_of else (place.tree, source)
        shared = environment = self._environment(*declarer, date)
        if recipe.step and shared and shared.origin:
            environment = replace(shared, python=place.build_env / "bin" / "python")
        build = Build(
            name, revision, source, place.folder, tuple(args), environment, self._code_digest(revision.commit)
        )
        build = replace(build, recipe_digest=self._recipe_digest(), tree=place.tree, slot=place.name, date=date)
        if Masker().command(args) != build.args:
            build = replace(build, args_digest=digest(build.args))
        build = replace(build, env=env or {}, env_digest=digest(env or {}))
        step = recipe.step(build) if recipe.step else None
        if step:
            step = replace(step, env={**step.env, **own_output_folders(source, build.env), **build.env})
        build = replace(build, step_digest=digest(step.argv, step.env, shared and shared.python) if step else "")
        change = _change(before, build)
        if before and not change and is_current:
            build = replace(build, warnings=before.build.warnings, lacks_own_code=before.build.lacks_own_code)
            place.built.finish(replace(before, build=build))
            return build
        if is_current and before and before.build.step_digest:
            # The last build may have written into the tree.
            self._check_out(place, name, revision)
        record = Record(build, checkout_key)
        if before and not change and run_step and self._can_update(old_commit, revision.commit):
            record = replace(before, build=build)
        else:
            remove(place.folder)
            place.folder.mkdir(parents=True)
            if shared and environment is not shared:
                self._environments.copy(shared, place.build_env)
        if step and run_step:
            log.info("Building %s%s", name, f" again, because {change}" if change and is_current else "")
            record = self._run(step, record)
        else:
            record = replace(record, build=replace(build, step_digest=""))
        place.built.finish(record)
        return record.build

    def follow_last(self) -> None:
        """Have the next side follow the packages of the last one, as neighbours in a history must."""
        self._environments.resolver.follow_last()

    def finish(self, builds: Sequence[Build], *, as_they_are: bool = False) -> tuple[list[Build], list[str]]:
        """What must be done for all sides alike, and warnings about it. `as_they_are` makes nothing anew."""
        warnings = self._check_named(builds)
        if self._ready_environment and self._recipe.packages:
            warnings.append("--python installs nothing, so it must have the packages of perf-compare.toml already.")
        finished, more = self._installer.install(builds, as_they_are=as_they_are)
        return finished, [*warnings, *more]

    def _run(self, step: BuildStep, record: Record) -> Record:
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

    def _check_out(self, place: Slot, name: str, revision: Revision) -> None:
        assert self._repository is not None
        recipe, commit = self._recipe, revision.commit
        log.info("Checking out %s (%s)", name, commit[:9])
        worktrees.check_out(self._repository, place.tree, revision, recipe.within(recipe.paths), recipe.homes)
        self._workdir.forget_bytecode(place.tree)
        wanted = recipe.within(recipe.submodules)
        submodules.fill(self._repository, commit, place.tree, wanted, self._workdir / "submodules")
        if recipe.harness:
            recipe.harness.lay_over(self._source(place.tree, name, revision), place.tree)
        if recipe.after_checkout:
            recipe.after_checkout(self._source(place.tree, name, revision), commit)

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
        """A branch may add such a file, so only one that no side has is certainly a mistake."""
        warnings = []
        for path in self._recipe.named:
            lacking = [build.name for build in builds if not (build.source / path).exists()]
            if len(lacking) == len(builds) and (path == self._recipe.requirements or builds[0].tree):
                raise UsageError(
                    f"perf-compare.toml names {path}, but no side has it. Correct the path; if git ignores it, add it."
                )
            if lacking and path == self._recipe.requirements:
                warnings.append(f"{' and '.join(lacking)} has no {path}, and so got none of its packages.")
        return warnings

    def _recipe_digest(self) -> str:
        inherited = {name: value for name, value in os.environ.items() if BUILD_VARIABLE.fullmatch(name)}
        return digest(self._recipe.step_name, *sorted(inherited.items() if self._recipe.step else ()))

    def _code_digest(self, commit: str) -> str:
        assert self._repository is not None
        entries = self._repository.entries(commit, *self._recipe.within(self._recipe.measured))
        own = [entry for entry in entries if may_matter(PurePath(entry[2])) and not self._recipe.is_harness(entry[2])]
        return with_harness_key(digest(own), self._recipe.harness)

    def _can_update(self, old: str | None, new: str) -> bool:
        """An incremental build is trusted with edited files, but what it made of a deleted one would stay."""
        assert self._repository is not None
        deleted = ("diff-tree", "-r", "--name-only", "--no-renames", "--diff-filter=D", str(old), new)
        paths = self._recipe.within(self._recipe.paths)
        return self._recipe.incremental and self._repository.ask(*deleted, "--", *paths) == ""

    def _slot(self, slot: str) -> Slot:
        name = digest(str(self._repository and self._repository.common_dir), self._recipe.homes, slot)
        return Slot(self._workdir, name)


def _change(before: Record | None, build: Build) -> str:
    """Why the last build will not do, whatever its code."""
    if before is None:
        return "there is no clean earlier build"
    if before.build.step_digest != build.step_digest:
        return "its command, arguments, variables or packages have changed"
    return before.ingredients.change() if build.step_digest else ""
