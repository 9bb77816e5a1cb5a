"""Works out which project the user means, and loads its target."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from pipeline.model.gate import Policy
from pipeline.model.names import plural
from pipeline.targets import bare_command, configured, harness, touched
from pipeline.targets import config as configuration
from pipeline.targets.asv.settings import benchmark_folder
from pipeline.targets.options import TargetOptions
from pipeline.targets.rocprof_compute import target as rocprof_compute
from pipeline.targets.rocshmem import target as rocshmem
from pipeline.targets.target import ProjectLocation, Target
from variants.build.territory import Territory
from variants.git.base import Base
from variants.git.repository import Repository
from variants.system.cache import Workdir, default_workdir
from variants.system.errors import UsageError


class Known(NamedTuple):
    """A project that needs no configuration."""

    homes: tuple[str, ...]
    """The folders of a repository in which the project may lie."""
    landmarks: tuple[str, ...]
    """The files that mark the project's folder."""
    load: Callable[[ProjectLocation, TargetOptions], Target]
    built: str = ""
    """The file by which a ready build folder of the project is recognised. Empty if it has no build folders."""


KNOWN = {
    rocprof_compute.NAME: Known(rocprof_compute.HOMES, rocprof_compute.LANDMARKS, rocprof_compute.load),
    rocshmem.NAME: Known(rocshmem.HOMES, rocshmem.LANDMARKS, rocshmem.load, rocshmem.PROGRAM),
}


class _Recognised(NamedTuple):
    kind: Known
    location: ProjectLocation
    warnings: tuple[str, ...] = ()


@dataclass(frozen=True)
class Project:
    """The user's project: where it is, how it is built and tested, and where its work folder is."""

    repository: Repository | None
    location: ProjectLocation
    target: Target
    workdir: Workdir
    base: Base = field(default_factory=Base)
    policy: Policy = field(default_factory=Policy)
    config_file: Path | None = None

    @cached_property
    def territory(self) -> Territory:
        return Territory(self.repository, self.workdir, self.target.recipe)


def find_project(options: TargetOptions) -> Project:
    """Find the project: one that we know, else one that a configuration describes, else the command after `--`."""
    start = (options.repo or Path.cwd()).resolve()
    file = options.config.resolve() if options.config else None
    repository = Repository.find(start)
    if repository is None and not options.branch_dir:
        raise UsageError(
            f"{start} is not in a git repository. Run this in a clone, name one with --repo, "
            "or compare two folders with --baseline-dir and --branch-dir."
        )
    file = file or configuration.find(start, repository.root if repository else None)
    if file is None and options.branch_dir:
        file = configuration.find(options.branch_dir.resolve(), None)
    config = configuration.load(file) if file else configuration.Config()
    # A configuration that names no program only adds tests to a project that we know.
    names_program = config.target.entry or config.target.module or config.target.build
    known = None if names_program else _recognise(start, repository, options)
    if known:
        location, target = known.location, known.kind.load(known.location, options)
        target = replace(target, warnings=(*target.warnings, *known.warnings))
        target = configured.with_tests(target, config, file, location, options) if file else target
    elif file:
        location = location_of(file.parent, start, repository)
        target = configured.configured_target(config, file, location, options)
    elif options.args:
        location, target = bare_command.load(start, repository, options)
    else:
        raise UsageError(
            f"Found neither {' nor '.join(KNOWN)} nor a {configuration.FILE_NAME} at or above {start}. "
            "Run 'perf-compare init' to get one, or compare a command without any: perf-compare -- PROGRAM ARGS\n"
            "Or name such a file with --config, or write one (docs/configuration.md has all keys):\n\n"
            '[tests.mine]\ncommand = ["python3", "tool.py"]'
        )
    workdir = workdir_of(options.workdir, start, repository)
    base = Base(options.base_branch or config.target.base_branch, is_typed=bool(options.base_branch))
    harness_paths = list(config.target.harness)
    if any(test.format == configuration.ASV for test in config.tests.values()):
        # asv itself runs the checkout's benchmarks against every commit.
        harness_paths.append(benchmark_folder(location.folder, str(file)))
    if file and harness_paths:
        gathered = harness.configured(harness_paths, file, location, repository, options, base)
        target = replace(target, recipe=replace(target.recipe, harness=gathered))
    return Project(repository, location, target, workdir, base, config.policy, file)


def workdir_of(chosen: Path | None, start: Path, repository: Repository | None) -> Workdir:
    return Workdir(chosen.resolve()) if chosen else default_workdir(repository.root if repository else start)


def location_of(folder: Path, start: Path, repository: Repository | None) -> ProjectLocation:
    if repository is None:
        return ProjectLocation(folder, ".")
    if not folder.is_relative_to(repository.root):
        # A configuration kept outside the repository describes the folder that we were started in.
        folder = start
    return ProjectLocation(folder, folder.relative_to(repository.root).as_posix())


def _recognise(start: Path, repository: Repository | None, options: TargetOptions) -> _Recognised | None:
    """Find a project that we know, or return None.

    A monorepo may hold several. The flags or the current folder then decide, or else the one that the branch changes
    most.
    """
    if options.project and options.project not in KNOWN:
        raise UsageError(f"--project: '{options.project}' is not one of {', '.join(KNOWN)}.")
    places = {
        name: location
        for name, known in KNOWN.items()
        if options.project in (None, name) and (location := _locate(known, start, repository, options))
    }
    if not places and options.project:
        raise UsageError(f"--project: there is no {options.project} at or above {start}. Name its clone with --repo.")
    if not places:
        return None
    ready = [name for name in places if _is_ready(KNOWN[name], options.branch_dir)]
    around = [name for name, location in places.items() if start.is_relative_to(location.folder)]
    implied = [rocshmem.NAME] if options.build_config and rocshmem.NAME in places else []
    if ready or around or implied or len(places) == 1 or repository is None or options.branch_dir:
        name = (ready or around or implied or list(places))[0]
        return _Recognised(KNOWN[name], places[name])
    counts = touched.changed_files(repository, {name: location.home for name, location in places.items()}, options)
    name = max(counts, key=counts.__getitem__)
    if sum(map(bool, counts.values())) == 1:
        return _Recognised(KNOWN[name], places[name])
    changes = " and ".join(f"{plural(count, 'file')} of {project}" for project, count in counts.items())
    warning = f"The branch changes {changes}. This report is about {name} only; choose with --project."
    return _Recognised(KNOWN[name], places[name], (warning,))


def _is_ready(known: Known, folder: Path | None) -> bool:
    return bool(folder and known.built and (folder / known.built).is_file())


def checked_out(known: Known, start: Path, root: Path) -> ProjectLocation | None:
    """The project's folder at or above `start`, or else at its usual place below `root`."""
    upwards = [folder for folder in (start, *start.parents) if folder.is_relative_to(root)]
    for folder in (*upwards, *(root / home for home in known.homes)):
        if any((folder / mark).is_file() for mark in known.landmarks):
            return ProjectLocation(folder, folder.relative_to(root).as_posix())
    return None


def _locate(known: Known, start: Path, repository: Repository | None, options: TargetOptions) -> ProjectLocation | None:
    """Find a known project in the checkout, in git's HEAD, or in the folder of --branch-dir."""
    root = repository.root if repository else start
    if location := checked_out(known, start, root):
        return location
    for home in known.homes:
        # A sparse checkout may not hold the project at all.
        if repository and any(repository.try_git("rev-parse", f"HEAD:{Path(home, mark)}") for mark in known.landmarks):
            return ProjectLocation(root / home, home)
        if options.branch_dir and any((options.branch_dir / home / mark).is_file() for mark in known.landmarks):
            return ProjectLocation(options.branch_dir.resolve() / home, home)
    if options.branch_dir and _is_ready(known, options.branch_dir):
        return ProjectLocation(options.branch_dir.resolve(), ".")
    return None
