"""The commits whose test has failed in some runs of a search and worked in others."""

from collections.abc import Mapping, Sequence

from pipeline.commands.shared.commits import intermittent_in
from pipeline.model.failures import failure_of
from pipeline.model.runs import Case, Run


class FailureRecord:
    """It spans the whole search, since a commit may run well in one pair and fail in another."""

    def __init__(self) -> None:
        self._has_worked: set[tuple[str, Case]] = set()
        self._reasons: dict[tuple[str, Case], str] = {}

    def add(self, runs: Sequence[Run], commits: Mapping[str, str]) -> None:
        """`commits` go by the names of their sides."""
        for run in (run for run in runs if run.kind == "bare"):
            commit = commits[run.variant]
            if run.status == "ok":
                self._has_worked.update([(commit, run.case), (commit, run.task_case)])
            else:
                self._reasons[commit, run.case] = failure_of(run)
        for (side, case), reason in intermittent_in(runs).items():
            self._has_worked.add((commits[side], case))
            self._reasons[commits[side], case] = reason

    def has_worked(self, commit: str, case: Case) -> bool:
        return (commit, case) in self._has_worked

    def intermittent(self) -> dict[str, str]:
        """By commit, why it last failed."""
        return {commit: reason for (commit, case), reason in self._reasons.items() if self.has_worked(commit, case)}
