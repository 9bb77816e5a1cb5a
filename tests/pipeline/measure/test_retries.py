"""Which failures a worker tries again, and what it stores of them. On scripted runs."""

from itertools import count

import pytest

from pipeline.measure.retries import MOST_FAILURES, MOST_TIMEOUTS, Retries
from pipeline.model.runs import Case, Run

WORK = Case("work")


class Rounds:
    """Each side's script gives the status of its nth run."""

    def __init__(self, *, enabled=True, kind="bare", **scripts):
        self.retries, self.kind, self.scripts, self.attempts = Retries(enabled=enabled), kind, scripts, count(1)

    def attempt(self):
        number = next(self.attempts)
        statuses = {side: script(number) for side, script in self.scripts.items()}
        return [
            Run(*WORK, side, 1, "s", self.kind, status, {"n": number}, reason="lost a race" * (status != "ok"))
            for side, status in statuses.items()
        ]

    def stored(self):
        return [self.retries.marked(run) for run in self.retries.persist(self.attempt, list)]


def failing(when, status="failed"):
    return lambda number: status if when(number) else "ok"


NEVER = failing(lambda _: False)


@pytest.mark.parametrize("status", ["failed", "timeout", "missing"])
def test_a_failure_of_the_very_first_run_is_tried_again_and_remembered(status):
    good, flaky = Rounds(good=NEVER, flaky=failing(lambda number: number == 1, status)).stored()
    assert (flaky.status, flaky.intermittent_case, flaky.reason) == ("ok", WORK, "lost a race")
    assert (good.intermittent_case, good.values) == (None, flaky.values)


def test_sides_that_fail_one_run_in_six_get_all_their_rounds_in_whole_pairs():
    rounds = Rounds(first=failing(lambda number: number % 6 == 0), second=failing(lambda number: number % 6 == 1))
    pairs = [rounds.stored() for _ in range(30)]
    assert all(first.status == second.status == "ok" and first.values == second.values for first, second in pairs)


@pytest.mark.parametrize(("status", "tries"), [("failed", MOST_FAILURES), ("timeout", MOST_TIMEOUTS)])
def test_a_side_that_never_works_is_given_up_and_is_not_called_intermittent(status, tries):
    good, broken = Rounds(good=NEVER, broken=lambda _: status).stored()
    assert (good.status, broken.status, broken.intermittent_case, broken.values) == ("ok", status, None, {"n": tries})


def test_a_side_that_worked_once_and_never_again_is_intermittent():
    rounds = Rounds(side=failing(lambda number: number > 1))
    (warm_up,), (failed,) = rounds.stored(), rounds.stored()
    assert (warm_up.intermittent_case, failed.status, failed.intermittent_case) == (None, "failed", WORK)


def test_sides_that_fail_in_turns_do_not_go_on_for_ever():
    rounds = Rounds(odd=failing(lambda number: number % 2), even=failing(lambda number: not number % 2))
    assert [(run.status, run.intermittent_case) for run in rounds.stored()] == [("failed", WORK), ("ok", WORK)]


def test_a_benchmark_that_always_fails_is_tried_again_only_in_the_first_round():
    retries, attempts = Retries(enabled=True), count()

    def attempt():
        next(attempts)
        return [Run(f"work/{row}", None, "side", 1, "s", status=row, job=WORK) for row in ("ok", "failed")]

    runs = [retries.marked(run) for _ in range(3) for run in retries.persist(attempt, list)]
    assert (next(attempts), {run.intermittent_case for run in runs}) == (MOST_FAILURES + 2, {None})


@pytest.mark.parametrize("settings", [{"enabled": False}, {"kind": "scalene"}])
def test_the_main_command_and_the_profilers_believe_the_first_failure(settings):
    (run,) = Rounds(side=failing(lambda number: number == 1), **settings).stored()
    assert (run.status, run.intermittent_case) == ("failed", None)
