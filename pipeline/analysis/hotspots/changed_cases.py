"""Finds the cases whose change is worth a closer look with an instrument."""

from collections import defaultdict

from pipeline.analysis.verdicts.results import compare
from pipeline.model.metrics import Quantity
from pipeline.model.report import Result
from pipeline.model.runs import Case, Recording

# A change above this counts even if it is undecided. Too few rounds leave even a large change undecided, and the user
# wants to know its cause all the same.
_LARGE_PCT = 25


def changed_quantities(recording: Recording) -> dict[Case, frozenset[Quantity]]:
    """Returns the quantities that changed, such as time or bytes, for each task.

    The key is the case of the command that was run, since one command may yield many benchmarks.
    """
    task_of = {run.case: run.task_case for run in recording.runs}
    changed: dict[Case, frozenset[Quantity]] = defaultdict(frozenset)
    for result in compare(recording):
        if result.is_judged and result.case in task_of and _has_changed(result):
            changed[task_of[result.case]] |= {result.definition.quantity}
    return changed


def _has_changed(result: Result) -> bool:
    if result.verdict != "inconclusive":
        return result.verdict in ("better", "worse")
    # An undecided part of another metric does not count. For example, the CPU time of a program that mostly waits is a
    # few milliseconds, and often differs widely between the sides by chance.
    return not result.definition.part_of and abs(result.shown_pct or 0) > _LARGE_PCT
