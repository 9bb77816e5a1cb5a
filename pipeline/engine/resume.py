"""Find the stored experiment that a new one goes on with, and make it ready for that."""

import math
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from pipeline.analysis.verdicts.stopping import looks
from pipeline.engine.differences import experiment_difference
from pipeline.measure.work import Task
from pipeline.model.runs import Experiment, Plan
from pipeline.store import recordings
from pipeline.store.experiments import Store
from variants.system.errors import UsageError


class CannotResumeError(UsageError):
    """The newest experiment is unfinished, and is not the one that is wanted."""

    def __init__(self, stored: Experiment, wanted: Experiment, difference: str) -> None:
        super().__init__(f"the interrupted run is from {difference}.")
        self.stored, self.wanted = stored, wanted


def to_resume(store: Store, wanted: Experiment, *, any_seed: bool) -> tuple[Path, Experiment] | None:
    """Its folder, and the experiment as it is from now on: unfinished, and with any rounds that `wanted` adds."""
    refusal = None
    for place, (folder, stored) in enumerate(store):
        plan = continued(stored.plan, replace(wanted.plan, seed=stored.plan.seed) if any_seed else wanted.plan)
        adds = plan.additions > stored.plan.additions
        if (stored.finished or stored.plan.additions) and _is_within(plan, stored.plan):
            plan = stored.plan
        difference = experiment_difference(replace(stored, plan=plan) if adds else stored, replace(wanted, plan=plan))
        if not difference and (place == 0 or not stored.finished):
            if adds:
                stored = replace(stored, command=wanted.command, folder=wanted.folder, script=wanted.script)
            return folder, replace(stored, plan=plan, finished=False)
        if not difference:
            break
        if place == 0 and not stored.finished:
            refusal = CannotResumeError(stored, wanted, difference)
    if refusal:
        raise refusal
    return None


def _is_within(new: Plan, old: Plan) -> bool:
    """Whether it only asks for fewer rounds, as the first command does after rounds were added."""
    rest_is_equal = (new.adaptive, new.threshold_pct, new.seed) == (old.adaptive, old.threshold_pct, old.seed)
    return rest_is_equal and new.iterations < old.iterations and new.profiled_rounds <= old.profiled_rounds


def continued(old: Plan, new: Plan) -> Plan:
    """More rounds after a report are one more chance of a false alarm, which the plan must record."""
    adds = new.iterations > old.iterations and (new.threshold_pct, new.seed) == (old.threshold_pct, old.seed)
    earlier_looks = old.earlier_looks + (len(looks(old)) if adds else 0)
    return replace(new, additions=old.additions + adds, earlier_looks=earlier_looks)


def forget_failures(folder: Path, tasks: Sequence[Task]) -> list[str]:
    """Have failed commands run again, since the cause may be gone. Gives a warning about each.

    The other sides' runs go too, from the failed round on: they are of use only in pairs.
    """
    recording = recordings.load(folder)
    measured = [run for run in recording.runs if run.variant in tasks[0].commands]
    failed = [run for run in measured if run.stops_task and run.status != "missing"]
    if not failed:
        return []
    first = {(run.case, run.kind): run.round for run in sorted(failed, key=lambda run: -run.round)}
    again = {id(run) for run in measured if run.round >= first.get((run.task_case, run.kind), math.inf)}
    recordings.keep_only(folder, recording.experiment.id, [run for run in recording.runs if id(run) not in again])
    return [f"{run.case} was run again, after {run.variant} {run.reason}" for run in failed if run.kind == "bare"]
