"""Decides when `--iterations auto` stops measuring a test.

The results are examined only after certain fixed numbers of rounds. Each examination is a *look*. The allowed error
rates are divided among the looks, so they hold no matter at which look a test stops.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence

from pipeline.model.report import Result
from pipeline.model.runs import Case, Plan, Run

Undecided = Callable[[Sequence[Result]], Iterable[Result]]
"""A rule that picks the cells whose tests need more rounds."""
# Five is the smallest number of rounds from which trimming removes a value. GROWTH is tuned; see
# benchmarks/constants.py.
_FIRST_LOOK = 5
GROWTH = 1.4
"""The number of rounds grows by about this factor from one look to the next."""
_MOST_ADVISED_GROWTH = 10
"""The advised number of rounds ignores cases that need over this many times their present rounds, unless all do."""


def looks(plan: Plan) -> list[int]:
    """Returns the numbers of rounds after which a test may stop: 5, 7, 10, 14, 20, 30 for the default limit."""
    counts = []
    count = _FIRST_LOOK
    while plan.adaptive and count * 1.1 < plan.iterations:
        counts.append(count)
        count = round(count * GROWTH)
    return [*counts, plan.iterations]


def undecided(results: Sequence[Result]) -> list[Result]:
    """Returns the cells that more rounds could settle, and that could change the answer."""
    return [result for result in results if result.counts and result.verdict == "inconclusive" and result.runs_needed]


def rounds_needed(results: Sequence[Result]) -> int | None:
    """Returns the number of rounds to advise, or None if more rounds would settle no cell that counts.

    The number is enough for all cells of the undecided cases, except for cases that are so near the threshold that they
    would need far more. If all cases are that near, it is enough for the one that needs the fewest.
    """
    by_case: dict[Case, list[tuple[int, int]]] = defaultdict(list)
    for result in undecided(results):
        by_case[result.case].append((result.runs_needed or 0, result.runs))
    needs = [max(cells) for cells in by_case.values()]
    within_reach = [needed for needed, runs in needs if needed <= _MOST_ADVISED_GROWTH * runs]
    return max(within_reach, default=min((needed for needed, _ in needs), default=None))


def next_rounds(
    tasks: Sequence[Case], runs: Sequence[Run], results: Sequence[Result], plan: Plan, rule: Undecided = undecided
) -> dict[Case, int]:
    """Returns the number of bare rounds that each task should have by the next look.

    A cell can become undecided again as the noise of the other cells becomes known; its task then goes on.
    """
    going_on = _tasks_of(runs, {result.case for result in rule(results)})
    rounds_done: dict[Case, set[int]] = defaultdict(set)
    for run in runs:
        if run.kind == "bare" and run.round:
            rounds_done[run.task_case].add(run.round)
    steps = looks(plan)
    wanted = {}
    for task in tasks:
        done = len(rounds_done[task])
        if plan.additions and done and task not in going_on:
            # The rounds are added for other tasks. This one keeps its number, even if that is not one of the looks.
            wanted[task] = done
            continue
        least = done + 1 if task in going_on else done
        wanted[task] = next((step for step in steps if step >= least), steps[-1])
    return wanted


def worth_explaining(runs: Sequence[Run], results: Iterable[Result]) -> set[Case]:
    """Returns the tasks in which a metric with the role `judged` got better or worse."""
    return _tasks_of(
        runs, {result.case for result in results if result.is_judged and result.verdict in ("better", "worse")}
    )


def not_shown_unchanged(runs: Sequence[Run], results: Iterable[Result]) -> set[Case]:
    """Returns the tasks in which a metric with the role `judged` has any verdict other than `same`."""
    return _tasks_of(runs, {result.case for result in results if result.is_judged and result.verdict != "same"})


def _tasks_of(runs: Iterable[Run], cases: set[Case]) -> set[Case]:
    return {run.task_case for run in runs if run.case in cases}
