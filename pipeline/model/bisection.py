"""What `bisect` concludes. Renderers only show these conclusions.

A *line* is a chain of commits, and its *ends* are its start and its last commit. The search follows one cell that
changed between the ends. A *suspect* is a commit that seems to have brought that change.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from pipeline.model.commits import Commit
from pipeline.model.report import Report, Result

SearchOutcome = Literal["found", "gradual", "unchanged", "blocked", "inconclusive", "interrupted"]


@dataclass(frozen=True)
class SearchedCommit:
    """A commit on the searched line."""

    commit: Commit
    state: Literal["before", "after", "measured", "skipped", "unmeasured"] = "unmeasured"
    """Where the commit stands in the search.

    - before: it has less than half of the change between the ends.
    - after: it has half of that change or more.
    - measured: it is the last commit of a line whose ends were compared, but which was not searched.
    - skipped: it cannot be built or run.
    """
    result: Result | None = None
    """This commit compared with the start of the line, in the cell that the search follows."""
    reason: str = ""
    """Why the commit was skipped."""


@dataclass(frozen=True)
class Undoing:
    """A later commit that undid a suspect's change, or may have undone it."""

    suspect: Commit
    commit: Commit
    result: Result | None
    """The commit compared with its parent.

    If that pair cannot be measured, the nearest working commits on either side are compared instead. None if that fails
    too.
    """


@dataclass(frozen=True)
class Line:
    """A chain of commits to search: the main one from baseline to branch, or one that a merge brought in."""

    start: Commit
    commits: tuple[SearchedCommit, ...]
    """The commits after the start, oldest first. The last is the line's other end."""
    merge: Commit | None = None
    """The merge that brought this line, unless it is the main one."""
    half_pct: float | None = None
    """Half of the change between the ends, which divides the commits into `before` and `after`."""
    suspects: tuple[Commit, ...] = ()
    """The commit at which the search ended, preceded by any just before it that could not be measured."""
    check: Result | None = None
    """The confirmation: the last suspect compared, in new rounds, with the parent of the first suspect."""
    share_pct: float | None = None
    """The change that `check` found, as a percentage of the change between the ends."""
    overshoots: bool = False
    """Whether `check` found a far larger change than the one between the ends.

    For a merged line that was not searched: whether the line's change is far larger than that of its merge.
    """
    undone: Undoing | None = None

    @property
    def unchecked(self) -> int:
        """The number of commits after the suspects for which no measurement shows that the change is still there."""
        if not self.suspects:
            return 0
        place = [searched.commit for searched in self.commits].index(self.suspects[-1])
        return sum(searched.state != "after" for searched in self.commits[place + 1 :])


@dataclass(frozen=True)
class Bisection:
    outcome: SearchOutcome
    test: str
    ends: Result | None
    """The branch compared with the baseline, in the cell that the search followed.

    None if their code is the same, so that nothing was measured.
    """
    lines: tuple[Line, ...]
    """The main line, and then each merged line that the search looked into."""
    decisive: Line | None = None
    """The line that the outcome is about."""
    report: Report | None = None
    """The full report, with hotspots, that compares the commit that was found with its parent."""
    warnings: tuple[str, ...] = ()
    intermittent: Mapping[str, str] = field(default_factory=dict)
    """For each commit whose test failed in some runs and worked in others, why it last failed. Keyed by commit id."""

    @property
    def commit(self) -> Commit | None:
        return self.decisive.suspects[0] if self.decisive and self.outcome == "found" else None

    @property
    def finished(self) -> bool:
        return self.outcome != "interrupted"

    @property
    def regressed(self) -> bool:
        """Whether the branch is worse than the baseline, even if no commit is named."""
        return self.ends is not None and self.ends.verdict == "worse"
