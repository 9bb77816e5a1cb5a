"""When `--iterations auto` stops.

Results are looked at only after a few set numbers of rounds, and the allowed errors are shared among
these looks. So the error rates hold wherever a test stops.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence

from pipeline.model.report import Result
from pipeline.model.runs import Case, Plan, Run

Undecided = Callable[[Sequence[Result]], Iterable[Result]]
# Five is the fewest rounds of which the trimming removes any. The growth is tuned; see benchmarks/constants.py.
_FIRST_LOOK = 5
GROWTH = 1.4
_MOST_ADVISED_GROWTH = 10


def looks(plan: Plan) -> list[int]:
    """The numbers of rounds after which a test may stop: 5, 7, 10, 14, 20, 30 for the default limit."""
    counts = []
    count = _FIRST_LOOK
    while plan.adaptive and count * 1.1 < plan.iterations:
        counts.append(count)
        count = round(count * GROWTH)
    return [*counts, plan.iterations]


def undecided(results: Sequence[Result]) -> list[Result]:
    """The cells that more rounds could settle, and that could change the answer."""
    return [r for r in results if r.counts and r.verdict == "inconclusive" and r.runs_needed]


def rounds_needed(results: Sequence[Result]) -> int | None:
    """Enough for all undecided cells, except those so near the threshold that they would take far more."""
    needs = [(result.runs_needed or 0, result.runs) for result in undecided(results)]
    within_reach = [needed for needed, runs in needs if needed <= _MOST_ADVISED_GROWTH * runs]
    return max(within_reach, default=min((needed for needed, _ in needs), default=None))


def next_rounds(
    tasks: Sequence[Case], runs: Sequence[Run], results: Sequence[Result], plan: Plan, rule: Undecided = undecided
) -> dict[Case, int]:
    """The number of bare rounds that each task should have by the next look.

    A cell can become undecided again as its neighbours' noise becomes known; its task then goes on.
    """
    going_on = _tasks_of(runs, {result.case for result in rule(results)})
    numbers: dict[Case, set[int]] = defaultdict(set)
    for run in runs:
        if run.kind == "bare" and run.round:
            numbers[run.task_case].add(run.round)
    steps = looks(plan)
    wanted = {}
    for task in tasks:
        done = len(numbers[task])
        wanted[task] = next((step for step in steps if step >= done + (task in going_on)), steps[-1])
    return wanted


def worth_explaining(runs: Sequence[Run], results: Iterable[Result]) -> set[Case]:
    return _tasks_of(
        runs, {result.case for result in results if result.gates and result.verdict in ("better", "worse")}
    )


def not_shown_unchanged(runs: Sequence[Run], results: Iterable[Result]) -> set[Case]:
    return _tasks_of(runs, {result.case for result in results if result.gates and result.verdict != "same"})


def _tasks_of(runs: Iterable[Run], cases: set[Case]) -> set[Case]:
    return {run.task_case for run in runs if run.case in cases}
