"""Find the stored experiment that a new one goes on with."""

from dataclasses import replace
from pathlib import Path

from pipeline.engine.differences import experiment_difference
from pipeline.model.runs import Experiment
from pipeline.store.experiments import Store
from variants.system.errors import UsageError


class CannotResumeError(UsageError):
    """The newest experiment is unfinished, and is not the one that is wanted."""

    def __init__(self, stored: Experiment, wanted: Experiment, difference: str) -> None:
        super().__init__(f"the interrupted run is from {difference}.")
        self.stored, self.wanted = stored, wanted


def to_resume(store: Store, wanted: Experiment, *, any_seed: bool) -> tuple[Path, Experiment] | None:
    refusal = None
    for place, (folder, stored) in enumerate(store):
        plan = replace(wanted.plan, seed=stored.plan.seed) if any_seed else wanted.plan
        difference = experiment_difference(stored, replace(wanted, plan=plan))
        # The newest may have been measured to its end, and interrupted while it was drawn.
        if not difference and (place == 0 or not stored.finished):
            return folder, stored
        if not difference:
            break
        if place == 0 and not stored.finished:
            refusal = CannotResumeError(stored, wanted, difference)
    if refusal:
        raise refusal
    return None
