"""Write and prune the full reports that a history keeps for its steps, in its output folder.

A *check* measures a pair of commits again to confirm a suspected change, and a *step* is a confirmed change.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path, PurePath

from pipeline.commands.shared.commits import code_paths
from pipeline.model.commits import PairResult
from pipeline.model.history import History
from pipeline.model.report import Report
from pipeline.model.runs import Recording
from pipeline.reports.assemble import make_report
from pipeline.targets.benchmark_changes import outside_the_harness
from pipeline.targets.project import Project
from variants.build.locks import NAMES as LOCK_FILES
from variants.build.resolving import PROJECT_FILES
from variants.git.history import changed_code
from variants.system.files import remove

_STEPS = "history-steps"
_MOST_KEPT = 50
Publish = Callable[[Report, Recording, Path], Mapping[str, str]]
"""Writes a report to a folder, and gives the cause of each changed case in words."""


def explained(
    checks: Sequence[PairResult], recording: Recording, project: Project, folder: Path, publish: Publish
) -> list[PairResult]:
    """Write the report of a pair whose check found a change. Return `checks` with that report's folder and findings."""
    assert project.repository
    report, (before, after), recipe = make_report(recording), checks[0].pair.commits, project.target.recipe
    comparison = f"{_STEPS}/{after[:9]}-{recording.experiment.id}"
    causes = publish(report, recording, folder / comparison)
    files = changed_code(project.repository, before, after, code_paths(project))
    package_lists = {*LOCK_FILES, PurePath(recipe.requirements or "").name}.difference(PROJECT_FILES)
    return [
        replace(
            check,
            comparison=comparison,
            causes=causes,
            other_output=tuple(str(output.case) for output in report.outputs if output.status == "differs"),
            caveats=tuple(outside_the_harness("This commit", files, recipe)),
            only_packages=all(PurePath(name).name in package_lists for name in files),
        )
        for check in checks
    ]


def pruned(folder: Path, history: History) -> dict[str, str]:
    """Delete the reports of all but the newest steps.

    Return each folder that stays, with the path of its report.html, or an empty string if it has none.
    """
    places = {commit.id: place for place, commit in enumerate(history.commits)}
    ranks = {step.check.comparison: places[step.commit.id] for step in history.steps}
    present = [f"{_STEPS}/{path.parent.parent.name}" for path in (folder / _STEPS).glob("*/runs/experiment.json")]
    present.sort(key=lambda name: (ranks.get(name, -1), name.partition("/")[2].partition("-")[2]), reverse=True)
    for name in present[_MOST_KEPT:]:
        remove(folder / name)
    pages = {name: f"{name}/report.html" for name in present[:_MOST_KEPT]}
    return {name: page if (folder / page).exists() else "" for name, page in pages.items()}
