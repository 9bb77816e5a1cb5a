"""--skip-unchanged: the sides that need no run, found before anything is checked out.

Every file of the project counts, documentation too, since even Markdown can be a program's data.
"""

import os
import posixpath
from dataclasses import replace
from datetime import datetime, timezone
from pathlib import Path, PurePosixPath

from pipeline import VERSION, machine
from pipeline.commands.shared.request import Request
from pipeline.commands.shared.sides import SideSpec
from pipeline.model.runs import Experiment, Recording, SideInfo
from pipeline.store import recordings
from pipeline.store.masking import masked_experiment
from pipeline.targets.project import Project
from variants.system.files import content_digest, files_under

_LINK = "120000"


def without_unchanged(request: Request) -> Request:
    """The request less the sides whose files and settings equal the baseline's.

    Packages need no comparing: all sides are resolved as of the baseline, so equal files get equal packages.
    """
    baseline, *others = request.sides
    files = _files(baseline, request.project)
    equal = [
        side
        for side in others
        if (side.env, side.build_args) == (baseline.env, baseline.build_args)
        and files is not None
        and _files(side, request.project) == files
    ]
    sides = [side for side in request.sides if side is baseline or side not in equal]
    return replace(request, sides=sides, unaffected=tuple(map(_info, equal)))


def nothing_to_run(request: Request) -> Recording:
    """A recording with no runs, for the report that says that no side is affected."""
    experiment = Experiment(
        id=recordings.new_id(),
        started=datetime.now(timezone.utc).isoformat(timespec="seconds"),
        plan=request.plan,
        variants=(_info(request.sides[0]),),
        tests=(),
        target=request.project.target.name,
        suite=request.suite,
        command=("perf-compare", *request.options.argv),
        folder=str(Path.cwd()),
        script=machine.started_script(),
        tool_version=VERSION,
        warnings=tuple(request.warnings),
        finished=True,
        unaffected=request.unaffected,
    )
    return Recording(masked_experiment(experiment), ())


def _files(side: SideSpec, project: Project) -> object:
    """A value that is equal for two sides if their files are, or None if that cannot be told.

    It covers every file of the project, since any may be its data, and what the project takes from elsewhere.
    """
    if isinstance(side.source, Path):
        runnable = [os.access(file, os.X_OK) for file in files_under(side.source, follow_links=True)]
        return content_digest(side.source, follow_links=True), runnable
    repository, recipe = project.repository, project.target.recipe
    assert repository
    commit = side.source.commit
    # A project may have moved. Use only the folder that has it in this commit: another may be the whole repository.
    found = (
        home
        for home in recipe.homes
        if not recipe.landmarks or repository.entries(commit, *replace(recipe, homes=(home,)).within(recipe.landmarks))
    )
    recipe = replace(recipe, homes=(next(found, "."),))
    entries = repository.entries(commit, *recipe.within([".", *recipe.paths, *recipe.named]))
    links = {path: repository.git("cat-file", "blob", blob).strip() for mode, blob, path in entries if mode == _LINK}
    reached = [posixpath.normpath(posixpath.join(posixpath.dirname(path), to)) for path, to in links.items()]
    needed = [*(recipe.within([path]) for path in recipe.named), *([path] for path in reached if path[0] != "/")]
    # A needed path that git does not list is in a submodule, behind a link, or absent. Then equality cannot be told.
    held = {str(folder) for _, _, path in entries for folder in (path, *PurePosixPath(path).parents)}
    return entries if entries and all(not held.isdisjoint(places) for places in needed) else None


def _info(side: SideSpec) -> SideInfo:
    if isinstance(side.source, Path):
        return SideInfo(side.name, origin=str(side.source))
    return SideInfo(side.name, side.source.commit, side.source.origin, side.source.uncommitted)
