"""The commits whose test has failed in some runs and worked in others."""

from collections.abc import Iterator, Sequence

from pipeline.model.commits import IntermittentFailure, PairResult
from pipeline.model.failures import failure_of
from pipeline.model.runs import Case, Run


def within_experiment(runs: Sequence[Run]) -> dict[tuple[str, Case], str]:
    """For each side and case that has both worked and failed, why it last failed. Profiled runs do not count."""
    bare = [run for run in runs if run.kind == "bare"]
    has_worked = {(run.variant, case) for run in bare if run.status == "ok" for case in (run.case, run.task_case)}
    reasons = {}
    for run in bare:
        if run.status == "ok" and run.intermittent_case:
            reasons[run.variant, run.intermittent_case] = run.reason
        elif run.status != "ok" and (run.intermittent_case or (run.variant, run.case) in has_worked):
            reasons[run.variant, run.case] = failure_of(run)
    return reasons


def across_experiments(results: Sequence[PairResult]) -> list[IntermittentFailure]:
    """Return the intermittent failures in these results, oldest first: one for each experiment, commit and case.

    Pass all results, including replaced ones, since a later success does not cancel a failure. If neither commit of a
    pair gave a value, as with a full disk or a failed build, that counts as a failure of neither.
    """
    # A `code` result runs a commit with another commit's packages. A failure there may be due to the packages.
    results = [result for result in results if result.pair.purpose != "code"]
    has_worked = {
        (commit, case) for result in results for commit, cases in _working_cases(result).items() for case in cases
    }
    failures: dict[tuple[str, str, Case], IntermittentFailure] = {}
    for result in results:
        contradicted = [failure for failure in _lone_failures(result) if (failure.commit, failure.case) in has_worked]
        for failure in (*contradicted, *result.intermittent):
            failures[result.experiment, failure.commit, failure.case] = failure
    return list(failures.values())


def _working_cases(result: PairResult) -> dict[str, set[Case]]:
    """For each of the two commits, the cases in which it gave a value."""
    return {
        result.pair.before: {cell.case for cell in result.cells if cell.baseline is not None},
        result.pair.after: {cell.case for cell in result.cells if cell.value is not None},
    }


def _lone_failures(result: PairResult) -> Iterator[IntermittentFailure]:
    """The cases in which one commit gave no value while the other one did."""
    working, (before, after) = _working_cases(result), result.pair.commits
    for commit, other in ((before, after), (after, before)):
        for case, cells in result.by_case.items():
            if case in working[other] and case not in working[commit]:
                yield IntermittentFailure(commit, *case, result.failures.get(commit, cells[0].note))
