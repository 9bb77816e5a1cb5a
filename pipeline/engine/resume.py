"""Find the stored experiment that --resume continues, and make it ready for more rounds."""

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
    """Return the folder of the experiment to continue, and that experiment; or None if there is none.

    A matching experiment is continued if it is the newest one, or if it is unfinished. It is returned as unfinished,
    with any rounds that `wanted` adds. If there is none and the newest experiment is unfinished, this raises
    `CannotResumeError`, since the user most likely meant that one.
    """
    refusal = None
    for position, (folder, stored) in enumerate(store):
        plan = continued(stored.plan, replace(wanted.plan, seed=stored.plan.seed) if any_seed else wanted.plan)
        adds_rounds = plan.additions > stored.plan.additions
        if (stored.finished or stored.plan.additions) and _is_within(plan, stored.plan):
            plan = stored.plan
        difference = experiment_difference(
            replace(stored, plan=plan) if adds_rounds else stored, replace(wanted, plan=plan)
        )
        if not difference and (position == 0 or not stored.finished):
            if adds_rounds:
                stored = replace(stored, command=wanted.command, folder=wanted.folder, script=wanted.script)
            return folder, replace(stored, plan=plan, finished=False)
        if not difference:
            break
        if position == 0 and not stored.finished:
            refusal = CannotResumeError(stored, wanted, difference)
    if refusal:
        raise refusal
    return None


def _is_within(new: Plan, old: Plan) -> bool:
    """Return whether the plan `new` asks for fewer rounds than `old`, and is otherwise compatible with it.

    That happens when the user adds rounds to an experiment, and then repeats the original command with --resume.
    """
    # The advised command adds its rounds with --iterations auto, even to an experiment that began with a fixed number.
    is_same_mode = new.adaptive == old.adaptive or (old.adaptive and old.additions > 0)
    rest_is_equal = is_same_mode and (new.threshold_pct, new.seed) == (old.threshold_pct, old.seed)
    return rest_is_equal and new.iterations < old.iterations and new.profiled_rounds <= old.profiled_rounds


def continued(old: Plan, new: Plan) -> Plan:
    """Return the plan `new`, with a record of the rounds that were added since the experiment began.

    Adding rounds after seeing a report gives noise one more chance to cause a false alarm, so the verdicts must know
    how often that was done.
    """
    adds_rounds = new.iterations > old.iterations and (new.threshold_pct, new.seed) == (old.threshold_pct, old.seed)
    earlier_looks = old.earlier_looks + (len(looks(old)) if adds_rounds else 0)
    return replace(new, additions=old.additions + adds_rounds, earlier_looks=earlier_looks)


def forget_failures(folder: Path, tasks: Sequence[Task]) -> list[str]:
    """Remove failed runs from the store, so that they run again: their cause may be gone. Return warnings about that.

    The other sides' runs are removed too, from the failed round on, because runs are only useful in pairs.
    """
    recording = recordings.load(folder)
    measured = [run for run in recording.runs if run.variant in tasks[0].commands]
    failed = [run for run in measured if run.stops_task and run.status != "missing"]
    if not failed:
        return []
    first_failed_round = {(run.case, run.kind): run.round for run in sorted(failed, key=lambda run: -run.round)}
    to_repeat = {
        id(run) for run in measured if run.round >= first_failed_round.get((run.task_case, run.kind), math.inf)
    }
    recordings.keep_only(folder, recording.experiment.id, [run for run in recording.runs if id(run) not in to_repeat])
    return [f"{run.case} was run again, after {run.variant} {run.reason}" for run in failed if run.kind == "bare"]
