"""The commits whose test has failed in some runs and worked in others."""

from collections.abc import Iterator, Sequence

from pipeline.model.history import IntermittentFailure, Reading
from pipeline.model.runs import Case


def intermittent_failures(readings: Sequence[Reading]) -> list[IntermittentFailure]:
    """One for each experiment, commit and case, oldest first.

    `readings` are all that were ever stored for a track, since a later success does not undo a failure. Where neither
    commit of a pair gave any value, as with a full disk or a failed build, that is not held against the commits.
    """
    # A commit that is given the packages of another one may well fail for that reason.
    readings = [reading for reading in readings if reading.pair.purpose != "code"]
    has_worked = {
        (commit, case) for reading in readings for commit, cases in _working_cases(reading).items() for case in cases
    }
    failures: dict[tuple[str, str, Case], IntermittentFailure] = {}
    for reading in readings:
        contradicted = [failure for failure in _lone_failures(reading) if (failure.commit, failure.case) in has_worked]
        for failure in (*contradicted, *reading.intermittent):
            failures[reading.experiment, failure.commit, failure.case] = failure
    return list(failures.values())


def _working_cases(reading: Reading) -> dict[str, set[Case]]:
    """For each of the two commits, the cases in which it gave a value."""
    return {
        reading.pair.before: {result.case for result in reading.results if result.baseline is not None},
        reading.pair.after: {result.case for result in reading.results if result.value is not None},
    }


def _lone_failures(reading: Reading) -> Iterator[IntermittentFailure]:
    """Where one commit gave no value while the other one did."""
    working, (_, _, before, after) = _working_cases(reading), reading.pair
    for commit, other in ((before, after), (after, before)):
        for case, results in reading.of.items():
            if case in working[other] and case not in working[commit]:
                yield IntermittentFailure(commit, *case, reading.troubles.get(commit, results[0].note))
