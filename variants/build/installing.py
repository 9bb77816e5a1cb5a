"""Build each side's own Python packages into wheels, and install them as their users would."""

import logging
import os
import shutil
import tempfile
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from variants.build import cleanliness, linking, locks, own_code
from variants.build.builds import Build, Recipe, opened_in
from variants.build.environments import Environments
from variants.build.file_kinds import COMPILED
from variants.build.ingredients import Ingredients, fingerprint
from variants.build.origins import Origins
from variants.build.redirection import own_output_folders
from variants.build.resolving import PROJECT_FILES
from variants.build.slots import Record, Slot
from variants.build.territory import Territory
from variants.build.wheel_origins import with_installed_files
from variants.system.cache import Workdir, digest
from variants.system.errors import BuildError
from variants.system.files import source_files
from variants.system.observation import Seen
from variants.system.process import end_of

log = logging.getLogger(__name__)
_COPIED_UP_TO_BYTES = 10 << 20


def project_file(recipe: Recipe, source: Path) -> Path | None:
    """Return the project file, such as pyproject.toml, of the project's own package, or None if it is not installed."""
    named = source / recipe.requirements if recipe.requirements else None
    if named and named.name == "pyproject.toml" and recipe.install is not False:
        return named if recipe.install or locks.uv_settings(named.parent).get("package", True) else None
    if recipe.install:
        return next((source / name for name in PROJECT_FILES if (source / name).is_file()), source / PROJECT_FILES[0])
    return None


class Installer:
    def __init__(self, workdir: Workdir, recipe: Recipe, environments: Environments, territory: Territory) -> None:
        self._workdir, self._recipe, self._environments, self._territory = workdir, recipe, environments, territory
        self._date: str | None = None
        """The date of the first side's commit. All sides get their build tools, such as setuptools, as of this date."""

    def install(self, builds: Sequence[Build], *, as_they_are: bool) -> tuple[list[Build], list[str]]:
        """Install every side's packages, and return the updated builds and warnings.

        With `install = true`, a failure is an error. Otherwise all sides are treated alike: after a failure they go
        without the project's package, and after a second failure without their other local packages too.

        A failure is also an error if the package has compiled code and some sides do build it. Running all sides
        without the compiled code would hide that difference.
        """
        self._date = self._date or builds[0].date
        warnings: list[str] = []
        tried = None
        for with_project in (True, False):
            wanted = [self._projects(build, with_project) for build in builds]
            if wanted == tried:
                break
            tried = wanted
            try:
                done = [self._installed(*pair, as_they_are) for pair in zip(builds, wanted, strict=True)]
                return done, [*warnings, *self._unequal_extensions(done)]
            except BuildError as error:
                if self._recipe.install:
                    raise
                if source := _a_compiled_source([project for projects in wanted for project in projects]):
                    failing = self._failing(builds, wanted, as_they_are)
                    if 0 < len(failing) < len(builds):
                        raise BuildError(
                            f"{error}\nThe build of the package fails on {failing[0]}, but not on every version, "
                            "and it "
                            f"may compile {source}. Mend that build, or set install = false under [target] to run "
                            "all versions without compiled modules."
                        ) from None
                    builds = [replace(build, lacks_own_code=True) for build in builds]
                warnings.append(
                    f"{_in_short(str(error))} So no version has "
                    f"{'the project' if with_project else 'its local packages'} "
                    "installed: all run from their source, without compiled extensions or package metadata. Set "
                    "install = true under [target] to see the whole error, or install = false to stop trying."
                )
        return list(builds), warnings

    def _failing(self, builds: Sequence[Build], wanted: Sequence[Sequence[Path]], as_they_are: bool) -> list[str]:
        names = []
        for build, projects in zip(builds, wanted, strict=True):
            try:
                self._installed(build, projects, as_they_are)
            except BuildError:
                names.append(build.name)
        return names

    def _projects(self, build: Build, with_project: bool) -> list[Path]:
        if not (build.environment and build.environment.origin):
            return []
        file = project_file(self._recipe, build.source)
        own = [Path(os.path.normpath(file.parent))] if file else []
        local = [self._own_version(path, build) for path in build.environment.local]
        if with_project and self._recipe.install is not False:
            return list(dict.fromkeys([*local, *own]))
        return [path for path in local if path not in (build.source, *own)]

    def _own_version(self, path: Path, build: Build) -> Path:
        """If a local package's path leads into the user's checkout, return the same place in the side's worktree.

        `pip freeze` writes such an absolute path for an editable install. Any other path is returned unchanged.
        """
        for checkout in self._territory.checkouts if build.tree and not path.is_relative_to(build.tree) else ():
            if build.tree and path.is_relative_to(checkout) and (build.tree / path.relative_to(checkout)).exists():
                return build.tree / path.relative_to(checkout)
        return path

    def _installed(self, build: Build, projects: Sequence[Path], as_it_is: bool) -> Build:
        if not projects:
            return build
        assert build.environment
        slot = Slot(self._workdir, build.slot)
        if not build.tree:
            slot.mark_used(is_kept=False)
        key = digest(projects, build.environment.origin, self._date, build.env_digest, self._state(build, projects))
        record = slot.packaged.load()
        is_whole = record and record.key == key and not slot.packaged.sweep(record)
        if not (record and is_whole and (as_it_is or not record.ingredients.change())):
            if as_it_is and build.tree:
                raise BuildError(f"--skip-build: the package of {build.name} was not installed, or has been changed.")
            slot.packaged.begin()
            record = replace(self._install(build, projects, slot), key=key)
            slot.packaged.finish(record)
        made = record.build
        build = replace(
            build,
            warnings=(*build.warnings, *made.warnings),
            lacks_own_code=build.lacks_own_code or made.lacks_own_code,
        )
        return replace(build, environment=made.environment, installed=made.installed)

    def _state(self, build: Build, projects: Sequence[Path]) -> list[object]:
        """Return a part of the installed package's cache key.

        It changes whenever the side is checked out or built anew, or a project outside its worktree is edited.
        """
        record = Slot(self._workdir, build.slot).built.load() if build.tree else None
        state: list[object] = [record and sorted(record.listing.items())]
        for project in projects:
            if not (build.tree and project.is_relative_to(build.tree)):
                state += [(name, fingerprint(project / name)) for name in source_files(project)] or [
                    fingerprint(project)
                ]
        return state

    def _install(self, build: Build, projects: Sequence[Path], slot: Slot) -> Record:
        assert build.environment
        log.info("Installing the package of %s", build.name)
        environment = self._environments.copy(build.environment, slot.package_env)
        log_file, seen = slot.folder.with_suffix(".install.log"), Seen()
        (self._workdir / "scratch").mkdir(exist_ok=True)
        with tempfile.TemporaryDirectory(dir=self._workdir / "scratch") as scratch:
            wheels = [project for project in projects if project.suffix == ".whl"]
            for project in (project for project in projects if project not in wheels):
                folder = Path(tempfile.mkdtemp(dir=scratch))
                seen |= self._build_wheel(replace(build, environment=environment), project, folder, log_file)
                wheels += (folder / "wheel").glob("*.whl")
            before, built = linking.distributions(slot.package_env), Origins.of(seen)
            # --no-cache, because uv's cache would keep a copy of the package of every commit.
            options = (
                "--quiet",
                "--no-deps",
                "--no-cache",
                "--reinstall",
                "--link-mode=copy",
                "--python",
                environment.python,
            )
            what = f"Installing the package of {build.name}"
            self._environments.uv.run(
                "pip", "install", *options, *wheels, cwd=Path(scratch), log=log_file, what=what, advice=""
            )
        added = sorted(linking.distributions(slot.package_env) - before)
        folders = [project for project in projects if project.is_dir()]
        linking.link_to_source(added, folders, prefer_built=bool(build.step_digest))
        notes = own_code.check(
            self._territory.bounds(build), seen, {**os.environ, **build.env}, "in the build of its package"
        )
        names = tuple(path.name.partition("-")[0] for path in added)
        made = replace(
            build, environment=environment, installed=names, warnings=tuple(notes), lacks_own_code=bool(notes)
        )
        ingredients = Ingredients.of(seen, [*self._territory.known(build), self._environments.uv.cache])
        origins = with_installed_files(built, linking.installed_files(added))
        origins = origins.pruned([str(build.tree or build.source), str(slot.package_env)])
        return Record(made, ingredients=ingredients, opened=opened_in(build, seen), origins=origins)

    def _build_wheel(self, build: Build, project: Path, scratch: Path, log_file: Path) -> Seen:
        assert build.environment
        env = {**own_output_folders(project, build.env), **build.env}
        tree = [build.tree] if build.tree and project.is_relative_to(build.tree) else []
        if not tree and project.is_dir():
            # Building writes into the project's folder, and this one is the user's. The copy has no git history.
            project = _copy(project, scratch / project.name)
            env |= {**own_output_folders(project, build.env), "SETUPTOOLS_SCM_PRETEND_VERSION": "0+local"}
        arguments = ("build", "--wheel", "--python", build.environment.python, "--out-dir", scratch / "wheel", project)
        what = f"The build of {build.name}'s package"
        attempt = partial(self._environments.uv.observe, cwd=scratch, log=log_file, what=what, env=env, advice="")
        before = cleanliness.listing(tree)
        try:
            return attempt(*arguments, *(["--exclude-newer", self._date] if self._date else []))
        except BuildError:
            if not (self._date and "No solution found" in end_of(log_file, lines=200)):
                raise
            return attempt(*arguments)
        finally:
            cleanliness.sweep(tree, before)

    def _unequal_extensions(self, builds: Sequence[Build]) -> list[str]:
        """Return a warning for each side whose package lacks a compiled module that another side's package has.

        Many projects go on in silence when an optional extension does not compile.
        """
        slots = {build.name: Slot(self._workdir, build.slot) for build in builds if build.installed}
        found = {name: linking.extensions(slot.package_env) for name, slot in slots.items()}
        return [
            f"The package of {name} has no compiled {lacking[0]}, but another version's has. If it failed to compile, "
            f"{slots[name].folder.with_suffix('.install.log')} says why."
            for name, own in found.items()
            if (lacking := sorted(set().union(*found.values()) - own))
        ]


def _a_compiled_source(projects: Sequence[Path]) -> str:
    return next((name for project in projects for name in source_files(project) if name.endswith(COMPILED)), "")


def _copy(project: Path, destination: Path) -> Path:
    """Copy a project with its files' dates, and return the copy. Very large files are linked instead.

    What earlier builds left is not copied, since setuptools would take it for up to date.
    """
    is_leftover = not any((project / "build").glob("*.py"))
    for name in source_files(project):
        if not (is_leftover and name.startswith("build/")) and ".egg-info/" not in name and (project / name).exists():
            (destination / name).parent.mkdir(parents=True, exist_ok=True)
            if (project / name).stat().st_size > _COPIED_UP_TO_BYTES and not name.endswith(".so"):
                (destination / name).symlink_to(project / name)
            else:
                shutil.copy2(project / name, destination / name)
    return destination


def _in_short(message: str) -> str:
    first, *rest = message.splitlines()
    cause = next((line.strip() for line in rest if "error" in line.lower()), rest[-1].strip() if rest else "")
    return f"{first.partition(' The end of ')[0]}{f' ({cause[:200]})' if cause else ''}"
