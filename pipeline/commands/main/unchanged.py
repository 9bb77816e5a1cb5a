"""--skip-unchanged: the sides that need no run, found before anything is checked out."""

from dataclasses import replace
from datetime import datetime, timezone
from pathlib import Path

from pipeline import VERSION
from pipeline.commands.shared.request import Request
from pipeline.commands.shared.sides import SideSpec
from pipeline.model.runs import Experiment, Recording, SideInfo
from pipeline.secrets import masked
from pipeline.store import recordings
from pipeline.targets.project import Project
from variants.system.files import content_digest


def without_unchanged(request: Request) -> Request:
    """Sides with equal files get equal packages too, since all are resolved as of the baseline."""
    baseline, *others = request.sides
    files = _files(baseline, request.project)
    equal = [
        side
        for side in others
        if (side.env, side.build_args) == (baseline.env, baseline.build_args) and _files(side, request.project) == files
    ]
    sides = [side for side in request.sides if side is baseline or side not in equal]
    return replace(request, sides=sides, unaffected=tuple(map(_info, equal)))


def nothing_to_run(request: Request) -> Recording:
    experiment = Experiment(
        id=recordings.new_id(),
        started=datetime.now(timezone.utc).isoformat(timespec="seconds"),
        plan=request.plan,
        variants=(_info(request.sides[0]),),
        tests=(),
        target=request.project.target.name,
        suite=request.suite,
        command=("perf-compare", *request.options.argv),
        tool_version=VERSION,
        warnings=tuple(request.warnings),
        finished=True,
        unaffected=request.unaffected,
    )
    return Recording(masked(experiment), ())


def _files(side: SideSpec, project: Project) -> object:
    """Every file of the project, since any may be its data; and what it takes from elsewhere in the repository."""
    if isinstance(side.source, Path):
        return content_digest(side.source, follow_links=True)
    assert project.repository
    recipe = project.target.recipe
    return project.repository.entries(side.source.commit, *recipe.within([".", *recipe.paths, *recipe.named]))


def _info(side: SideSpec) -> SideInfo:
    if isinstance(side.source, Path):
        return SideInfo(side.name, origin=str(side.source))
    return SideInfo(side.name, side.source.commit, side.source.origin, side.source.uncommitted)
