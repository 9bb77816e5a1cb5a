"""Run a failed warm-up or round again, so that a test that fails now and then still gets its rounds.

A round is repeated for all sides, and the attempt that failed is thrown away. The stored rounds are therefore whole
pairs, and as many as were planned, so that the statistics and their error rates are those of a test that never fails.
"""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import TypeVar

from pipeline.model.failures import failure_of
from pipeline.model.runs import Case, Run

# A command is given up after this many failures. A side that never works then costs fewer runs than one that does,
# which has a warm-up and at least five rounds.
MOST_FAILURES = 5
# A command that times out is given up sooner, since each try takes the test's whole time limit.
MOST_TIMEOUTS = 2
_Attempt = TypeVar("_Attempt")
_Subject = tuple[str, Case]
"""Something that can fail: a side's name, with the case of its whole command or of one benchmark in that command."""


class Retries:
    """Repeats failed attempts, and remembers what one worker has seen work and fail.

    If it is not `enabled`, nothing is repeated.
    """

    def __init__(self, *, enabled: bool) -> None:
        self._enabled = enabled
        self._has_worked: set[_Subject] = set()
        self._given_up: set[_Subject] = set()
        self._unreported: dict[_Subject, Run] = {}
        """The failed runs that were thrown away, and that no stored run mentions yet."""

    def persist(self, attempt: Callable[[], _Attempt], runs_of: Callable[[_Attempt], Sequence[Run]]) -> _Attempt:
        """Repeat the attempt until nothing fails in it, except what has failed too often to be tried again."""
        counts: Counter[_Subject] = Counter()
        while True:
            outcome = attempt()
            runs = [run for run in runs_of(outcome) if run.kind == "bare" and self._enabled]
            failed = {
                (run.variant, run.case): run for run in runs if run.stops_task or run.status in ("failed", "timeout")
            }
            self._has_worked |= {subject for run in runs for subject in _shown_to_work(run)}.difference(failed)
            counts.update(failed.keys())
            for subject, run in failed.items():
                if counts[subject] >= (MOST_TIMEOUTS if run.status == "timeout" else MOST_FAILURES):
                    self._given_up.add(subject)
            if self._given_up.issuperset(failed):
                return outcome
            self._unreported |= failed

    def marked(self, run: Run) -> Run:
        """Return the run, marked as intermittent if its command or its benchmark has both worked and failed."""
        if run.kind != "bare":
            return run
        if run.status != "ok":
            return replace(run, intermittent_case=run.case) if (run.variant, run.case) in self._has_worked else run
        for subject in _shown_to_work(run):
            if subject not in self._given_up and (failure := self._unreported.pop(subject, None)):
                return replace(run, intermittent_case=failure.case, reason=failure_of(failure))
        return run


def _shown_to_work(run: Run) -> tuple[_Subject, ...]:
    return ((run.variant, run.case), (run.variant, run.task_case)) if run.status == "ok" else ()
