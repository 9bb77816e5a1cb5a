"""Stored runs that stand in for new ones."""

import contextlib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from pipeline.engine.differences import limits_differ, side_difference, site_difference
from pipeline.engine.outdated import outdated
from pipeline.engine.sides import Side
from pipeline.model.runs import Case, Experiment, Recording, Run, SideInfo
from pipeline.store import recordings
from pipeline.store.experiments import Store, ingredients_file
from variants.system.errors import UsageError
from variants.system.files import write_atomically


class CannotReuseError(UsageError):
    """All runs of a side were to be reused, and they are not there."""

    def __init__(self, side: str, reason: str) -> None:
        super().__init__(f"cannot reuse {side}: {reason}")
        self.side = side


@dataclass(frozen=True)
class _Found:
    runs: list[Run]
    origin: Recording
    folder: Path
    side: str
    case: Case

    @property
    def rounds(self) -> int:
        return len({run.round for run in self.runs if run.kind == "bare" and run.round})


def copy_reused_runs(
    store: Store, folder: Path, experiment: Experiment, sides: Sequence[Side], cases: Sequence[Case]
) -> list[str]:
    """Store in `folder` the earlier runs that the sides ask for. Gives warnings about them."""
    plan, warnings, reused = experiment.plan, [], []
    newest = store.newest() if any(side.reuse == "all" for side in sides) else None
    for side in sides:
        for case in cases if side.reuse != "none" else ():
            found, name = _stored_runs(store, side.info, case, experiment), side.info.name
            if isinstance(found, str):
                if side.reuse == "all":
                    raise CannotReuseError(name, found)
                continue
            reused.append(found)
            origin = found.origin.experiment
            if side.reuse == "all" and newest and origin.id != newest.id:
                warnings.append(f"The reused runs of {name} come from the earlier run of {origin.started}.")
            if side.reuse == "all" and not plan.adaptive and 0 < found.rounds < plan.iterations:
                warnings.append(f"There are only {found.rounds} of {plan.iterations} rounds of {name} to reuse.")
    if _measures_more(experiment, sides, reused, len(cases)):
        is_remote = experiment.executor.startswith("slurm")
        sources = [side.build.source for side in sides if side.build][:1]
        commands = {test.name: test.command for test in experiment.tests}
        for one in reused:
            command = commands[one.case.test]
            fault, doubts = outdated(
                one.folder, one.side, one.case, ran_elsewhere=is_remote, command=command, sources=sources
            )
            if fault:
                raise CannotReuseError(one.side, f"its stored runs of {one.case} are from {fault}")
            warnings += doubts
    for one in reused:
        wanted = (
            run for run in one.runs if run.round <= (plan.iterations if run.kind == "bare" else plan.profiled_rounds)
        )
        recordings.save_runs(folder, experiment.id, wanted, one.origin.blobs)
        for part in (one.case, None):
            with contextlib.suppress(FileNotFoundError):
                content = ingredients_file(one.folder, one.side, part).read_bytes()
                write_atomically(ingredients_file(folder, one.side, part), content)
    return warnings


def _measures_more(experiment: Experiment, sides: Sequence[Side], reused: Sequence[_Found], cases: int) -> bool:
    """A mere replot is right whatever has happened to the machine since."""
    may_run = {side.info.name for side in sides if side.reuse != "all"}
    is_short = any(
        one.side in may_run
        and not (one.origin.experiment.finished and one.origin.experiment.plan.iterations >= experiment.plan.iterations)
        for one in reused
    )
    return is_short or len(reused) < len(sides) * cases


def _stored_runs(store: Store, side: SideInfo, case: Case, wanted: Experiment) -> _Found | str:
    """The newest stored runs of this very thing that are enough, or else the most; or else what differs."""
    reason, short = "", []
    for folder, experiment in store:
        stored = next((other for other in experiment.variants if other.name == side.name), None)
        if stored is None or _test_digest(experiment, case) is None:
            continue
        difference = site_difference(experiment, wanted) or side_difference(stored, side)
        if not difference and _test_digest(experiment, case) != _test_digest(wanted, case):
            difference = "another workload or command"
        if not difference:
            origin = store.load(folder)
            runs = [run for run in origin.runs if run.variant == side.name and run.task_case == case]
            if any(run.status == "timeout" for run in runs) and limits_differ(experiment, wanted):
                difference = "other time limits"
            elif runs:
                found = _Found(runs, origin, folder, side.name, case)
                if (
                    wanted.plan.adaptive
                    or found.rounds >= wanted.plan.iterations
                    or any(run.stops_task for run in runs)
                ):
                    return found
                short.append(found)
        reason = reason or difference
    if short:
        return max(short, key=lambda found: found.rounds)
    return f"its stored runs of {case} are from {reason}" if reason else f"it has no stored runs of {case}"


def _test_digest(experiment: Experiment, case: Case) -> str | None:
    return next((test.digests.get(str(case.size)) for test in experiment.tests if test.name == case.test), None)
