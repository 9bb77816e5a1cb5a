"""Copy runs from earlier experiments into a new one, so that they need not be measured again."""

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
    """All runs of a side were to be reused, but the store has no valid ones for some case."""

    def __init__(self, side: str, reason: str) -> None:
        super().__init__(f"cannot reuse {side}: {reason}")
        self.side = side


@dataclass(frozen=True)
class _StoredRuns:
    """The runs of one side and case in an earlier experiment, which is `origin` and lies in `folder`."""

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
    """Copy into `folder` the earlier runs that the sides ask for, and return warnings about them."""
    plan, warnings, reused = experiment.plan, [], []
    newest = store.newest() if any(side.reuse == "all" for side in sides) else None
    for side in sides:
        if side.reuse == "none":
            continue
        for case in cases:
            stored, name = _stored_runs(store, side.info, case, experiment), side.info.name
            if isinstance(stored, str):
                if side.reuse == "all":
                    raise CannotReuseError(name, reason=stored)
                continue
            reused.append(stored)
            origin = stored.origin.experiment
            if side.reuse == "all" and newest and origin.id != newest.id:
                warnings.append(f"The reused runs of {name} come from the earlier run of {origin.started}.")
            if side.reuse == "all" and not plan.adaptive and 0 < stored.rounds < plan.iterations:
                warnings.append(f"There are only {stored.rounds} of {plan.iterations} iterations of {name} to reuse.")
    if _measures_more(experiment, sides, reused, len(cases)):
        is_remote = experiment.executor.startswith("slurm")
        sources = [side.build.source for side in sides if side.build][:1]
        commands = {test.name: test.command for test in experiment.tests}
        for stored in reused:
            command = commands[stored.case.test]
            fault, doubts = outdated(
                stored.folder, stored.side, stored.case, ran_elsewhere=is_remote, command=command, sources=sources
            )
            if fault:
                raise CannotReuseError(stored.side, f"its stored runs of {stored.case} are from {fault}")
            warnings += doubts
    for stored in reused:
        wanted = (
            run for run in stored.runs if run.round <= (plan.iterations if run.kind == "bare" else plan.profiled_rounds)
        )
        recordings.save_runs(folder, experiment.id, wanted, stored.origin.blobs)
        # Copy the records of the programs and files that were used: by the runs of the case, and (None) by the build.
        for part in (stored.case, None):
            with contextlib.suppress(FileNotFoundError):
                content = ingredients_file(stored.folder, stored.side, part).read_bytes()
                write_atomically(ingredients_file(folder, stored.side, part), content)
    return warnings


def _measures_more(experiment: Experiment, sides: Sequence[Side], reused: Sequence[_StoredRuns], cases: int) -> bool:
    """Return whether new runs will be compared with the reused ones.

    Only then does it matter whether the machine has changed. A mere replot stays valid whatever has happened since.
    """
    may_run = {side.info.name for side in sides if side.reuse != "all"}
    for stored in reused:
        origin = stored.origin.experiment
        has_all_rounds = origin.finished and origin.plan.iterations >= experiment.plan.iterations
        if stored.side in may_run and not has_all_rounds:
            return True
    return len(reused) < len(sides) * cases


def _stored_runs(store: Store, side: SideInfo, case: Case, wanted: Experiment) -> _StoredRuns | str:
    """Find runs of this side and case that were made in the same way as `wanted` would make them.

    Return the newest that have enough rounds, or else those with the most rounds. If there are none, return the reason
    as text.
    """
    reason, too_short = "", []
    for folder, experiment in store:
        stored_side = next((other for other in experiment.variants if other.name == side.name), None)
        if stored_side is None or _test_digest(experiment, case) is None:
            continue
        difference = site_difference(experiment, wanted) or side_difference(stored_side, side)
        if not difference and _test_digest(experiment, case) != _test_digest(wanted, case):
            difference = "another workload or command"
        if not difference:
            origin = store.load(folder)
            of_side = [run for run in origin.runs if run.variant == side.name]
            # A benchmark that was profiled alone has runs of its own, beside those of its harness.
            cases = {case, *(run.case for run in of_side if run.task_case == case)}
            runs = [run for run in of_side if run.task_case == case or (run.kind != "bare" and run.case in cases)]
            if any(run.status == "timeout" for run in runs) and limits_differ(experiment, wanted):
                difference = "other time limits"
            elif runs:
                candidate = _StoredRuns(runs, origin, folder, side.name, case)
                if (
                    wanted.plan.adaptive
                    or candidate.rounds >= wanted.plan.iterations
                    or any(run.stops_task for run in runs)
                ):
                    return candidate
                too_short.append(candidate)
        reason = reason or difference
    if too_short:
        return max(too_short, key=lambda candidate: candidate.rounds)
    return f"its stored runs of {case} are from {reason}" if reason else f"it has no stored runs of {case}"


def _test_digest(experiment: Experiment, case: Case) -> str | None:
    return next((test.digests.get(str(case.size)) for test in experiment.tests if test.name == case.test), None)
