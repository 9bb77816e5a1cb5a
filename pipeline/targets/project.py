"""Which project the user means, and which of its tests."""

import fnmatch
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

from pipeline.settings import config as configuration
from pipeline.settings.options import DEFAULT_BASE, Options
from pipeline.targets import configured, touched
from pipeline.targets.rocprof_compute import target as rocprof_compute
from pipeline.targets.rocshmem import target as rocshmem
from pipeline.targets.target import Place, Target, Test
from variants.cache import Workdir, default_workdir
from variants.errors import UsageError, did_you_mean
from variants.repository import Repository


class Known(NamedTuple):
    """A project that needs no configuration."""

    homes: tuple[str, ...]
    landmarks: tuple[str, ...]
    load: Callable[[Place, Options], Target]
    built: str = ""
    """The file that marks a ready build folder, where it has such folders."""


KNOWN = {
    rocprof_compute.NAME: Known(rocprof_compute.HOMES, rocprof_compute.LANDMARKS, rocprof_compute.load),
    rocshmem.NAME: Known(rocshmem.HOMES, rocshmem.LANDMARKS, rocshmem.load, rocshmem.PROGRAM),
}


class _Recognised(NamedTuple):
    kind: Known
    place: Place
    warnings: tuple[str, ...] = ()


@dataclass(frozen=True)
class Project:
    repository: Repository | None
    place: Place
    target: Target
    workdir: Workdir
    base_branch: str


def find_project(options: Options) -> Project:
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
    names_program = config.target.entry or config.target.build
    known = None if names_program else _recognise(start, repository, options)
    if known:
        place, target = known.place, known.kind.load(known.place, options)
        target = replace(target, warnings=(*target.warnings, *known.warnings))
        target = configured.with_tests(target, config, file, options) if file else target
    elif file:
        place = _place(file.parent, start, repository)
        target = configured.configured_target(config, file, place, options)
    else:
        raise UsageError(
            f"Found neither {' nor '.join(KNOWN)} nor a {configuration.FILE_NAME} at or above {start}. "
            "Write that file (see docs/configuration.md), or name one with --config."
        )
    workdir = Workdir(options.workdir.resolve()) if options.workdir else workdir_of(start, repository)
    return Project(repository, place, target, workdir, options.base_branch or config.target.base_branch or DEFAULT_BASE)


def workdir_of(start: Path, repository: Repository | None) -> Workdir:
    return default_workdir(repository.root if repository else start)


def _place(folder: Path, start: Path, repository: Repository | None) -> Place:
    if repository is None:
        return Place(folder, ".")
    if not folder.is_relative_to(repository.root):
        # A configuration kept outside the repository describes the folder that we were started in.
        folder = start
    return Place(folder, folder.relative_to(repository.root).as_posix())


def _recognise(start: Path, repository: Repository | None, options: Options) -> _Recognised | None:
    if options.project and options.project not in KNOWN:
        raise UsageError(f"--project: '{options.project}' is not one of {', '.join(KNOWN)}.")
    found = {
        name: place
        for name, known in KNOWN.items()
        if options.project in (None, name) and (place := _locate(known, start, repository, options))
    }
    if not found and options.project:
        raise UsageError(f"--project: there is no {options.project} at or above {start}. Name its clone with --repo.")
    if not found:
        return None
    ready = [name for name in found if _is_ready(KNOWN[name], options.branch_dir)]
    around = [name for name, place in found.items() if start.is_relative_to(place.folder)]
    implied = [rocshmem.NAME] if options.build_config and rocshmem.NAME in found else []
    if ready or around or implied or len(found) == 1 or repository is None or options.branch_dir:
        name = (ready or around or implied or list(found))[0]
        return _Recognised(KNOWN[name], found[name])
    counts = touched.changed_files(repository, {name: place.home for name, place in found.items()}, options)
    name = max(counts, key=counts.__getitem__)
    if sum(map(bool, counts.values())) == 1:
        return _Recognised(KNOWN[name], found[name])
    changes = " and ".join(f"{count} file(s) of {project}" for project, count in counts.items())
    warning = f"The branch changes {changes}. This report is about {name} only; choose with --project."
    return _Recognised(KNOWN[name], found[name], (warning,))


def _is_ready(known: Known, folder: Path | None) -> bool:
    return bool(folder and known.built and (folder / known.built).is_file())


def _locate(known: Known, start: Path, repository: Repository | None, options: Options) -> Place | None:
    root = repository.root if repository else start
    upwards = [folder for folder in (start, *start.parents) if folder.is_relative_to(root)]
    for folder in (*upwards, *(root / home for home in known.homes)):
        if any((folder / mark).is_file() for mark in known.landmarks):
            return Place(folder, folder.relative_to(root).as_posix())
    for home in known.homes:
        # A sparse checkout may not hold the project at all.
        if repository and any(repository.ask("rev-parse", f"HEAD:{Path(home, mark)}") for mark in known.landmarks):
            return Place(root / home, home)
        if options.branch_dir and any((options.branch_dir / home / mark).is_file() for mark in known.landmarks):
            return Place(options.branch_dir.resolve() / home, home)
    return (
        Place(options.branch_dir.resolve(), ".")
        if options.branch_dir and _is_ready(known, options.branch_dir)
        else None
    )


def select_tests(target: Target, options: Options) -> tuple[str, list[Test]]:
    """The suite's name and its tests, those that must be skipped included."""
    if options.args:
        if target.ad_hoc is None:
            raise UsageError("Arguments after -- go to the entry script, and there is none. Set entry under [target].")
        suite, tests = "ad-hoc", [target.ad_hoc(options.args)]
    else:
        suite = options.suite or ("heatmap" if "heatmap" in target.suites else "all")
        if suite not in target.suites:
            raise UsageError(
                f"--suite: there is no suite '{suite}'.{did_you_mean(suite, target.suites)} "
                f"These exist: {', '.join(target.suites)}."
            )
        tests = _matching(target, suite, options)
    if all(test.skipped for test in tests):
        raise UsageError(f"Nothing can run here: {tests[0].name} {tests[0].skipped}. Choose other tests.")
    return suite, tests


def _matching(target: Target, suite: str, options: Options) -> list[Test]:
    tests = list(target.suites[suite])
    if not options.tests or any(test.yields_tests for test in tests):
        return tests
    if not options.suite:
        # A test asked for by name need not be in the default suite.
        names = {test.name for test in tests}
        others = [test for test in target.suites["all"] if test.name not in names]
        tests += [test for test in others if test.name in options.tests]
    chosen: dict[str, Test] = {}
    for pattern in options.tests:
        matches = _matches(pattern, tests)
        if not matches:
            raise UsageError(
                f"--tests '{pattern}' matches no test of the suite '{suite}'. "
                f"These exist: {', '.join(test.name for test in tests)}."
            )
        for test in matches:
            sizes = {*test.sizes, *(chosen[test.name].sizes if test.name in chosen else ())}
            chosen[test.name] = replace(test, sizes=tuple(sorted(sizes, key=lambda size: size or 0)))
    return [chosen[test.name] for test in tests if test.name in chosen]


def _matches(pattern: str, tests: Sequence[Test]) -> list[Test]:
    """A test's name, a heatmap row such as 'parse [100]', a glob, or else any part of a name."""
    rows = [
        replace(test, sizes=(size,))
        for test in tests
        for size in test.sizes
        if pattern.replace(" ", "") == f"{test.name}[{size}]".replace(" ", "")
    ]
    whole = [test for test in tests if test.name == pattern or fnmatch.fnmatchcase(test.name, pattern)]
    return rows or whole or [test for test in tests if pattern in test.name]
