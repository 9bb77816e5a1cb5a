"""Finds the cases whose change is worth a closer look with an instrument."""

import math
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from pipeline.analysis.verdicts.results import compare
from pipeline.analysis.verdicts.twins import aligned
from pipeline.model.metrics import Quantity
from pipeline.model.report import Result
from pipeline.model.runs import Case, Recording

# A change above this counts even if it is undecided. Too few rounds leave even a large change undecided, and the user
# wants to know its cause all the same.
_LARGE_PCT = 25
# If the CPU time changed by less than this share of the change in wall time, the change is one of waiting.
_LEAST_SHARE_OF_WORK = 0.25


class TaskChange(NamedTuple):
    """What changed in the results of one task."""

    quantities: frozenset[Quantity]
    """Such as time or bytes. Of the amounts of memory, only the process's peak counts, since only that is profiled."""
    rows: list[Case]
    """The benchmarks inside the task whose speed changed, the largest change first."""
    is_only_waiting: bool
    """Whether the speed changed only in the wall time, and the CPU time did not change with it."""


def changes_by_task(recording: Recording) -> dict[Case, TaskChange]:
    """Returns the change of each task that has one. The key is the case of the command that was run."""
    task_of = {run.case: run.task_case for run in aligned(recording).runs if run.kind == "bare"}
    results: dict[Case, list[Result]] = defaultdict(list)
    for result in compare(recording):
        if result.is_judged and result.case in task_of:
            results[task_of[result.case]].append(result)
    changes = {task: _change(task, of_task) for task, of_task in results.items()}
    return {task: change for task, change in changes.items() if change.quantities}


def _change(task: Case, results: Sequence[Result]) -> TaskChange:
    changed = [result for result in results if _has_changed(result)]
    in_speed = [result for result in changed if result.definition.quantity != "bytes"]
    in_memory = [result for result in changed if result.metric == "peak_rss_mb"]
    # Verdicts come before undecided changes, and slowdowns before gains.
    order = {"worse": 0, "better": 1}
    in_speed.sort(key=lambda result: (order.get(result.verdict, 2), -abs(math.log(_ratio(result)))))
    cpu = {result.variant: result for result in results if result.metric == "cpu_s"}
    wall = [result for result in in_speed if result.metric == "wall_s"]
    is_only_waiting = (
        bool(wall)
        and not any(result.definition.is_self_reported for result in in_speed)
        and all(_is_waiting(result, cpu.get(result.variant)) for result in wall)
    )
    return TaskChange(
        frozenset(result.definition.quantity for result in (*in_speed, *in_memory)),
        list(dict.fromkeys(result.case for result in in_speed if result.case != task)),
        is_only_waiting,
    )


def _has_changed(result: Result) -> bool:
    if result.verdict != "inconclusive":
        return result.verdict in ("better", "worse")
    # An undecided part of another metric does not count. For example, the CPU time of a program that mostly waits is a
    # few milliseconds, and often differs widely between the sides by chance.
    return not result.definition.part_of and abs(result.shown_pct or 0) > _LARGE_PCT


def _ratio(result: Result) -> float:
    return max(1 + (result.shown_pct or 0) / 100, 1e-9)


def _is_waiting(wall: Result, cpu: Result | None) -> bool:
    if cpu is None:
        return False
    wall_change, cpu_change = ((result.baseline or 0) * (_ratio(result) - 1) for result in (wall, cpu))
    return bool(wall_change) and cpu_change / wall_change < _LEAST_SHARE_OF_WORK
