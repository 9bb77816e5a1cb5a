"""What `bisect` concludes. Renderers only show it."""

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
    """`before` has less than half of the ends' change and `after` more; `measured` is an end not searched from."""
    result: Result | None = None
    """The followed cell of this commit against the start of the line."""
    reason: str = ""
    """Why it was skipped."""


@dataclass(frozen=True)
class Undoing:
    """A later commit that took a suspect's change back, or may have."""

    suspect: Commit
    commit: Commit
    result: Result | None
    """The commit against its parent, or else across the broken commits around it. None if neither can be measured."""


@dataclass(frozen=True)
class Line:
    """A chain of commits that is searched: the main one from baseline to branch, or a side that a merge brings."""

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
    """The confirmation: new rounds of the last suspect against the parent of the first."""
    share_pct: float | None = None
    """The part of the ends' change that `check` found."""
    overshoots: bool = False
    """Whether `check` far exceeds the ends' change. For a side that was not searched: whether it exceeds its merge."""
    undone: Undoing | None = None

    @property
    def unchecked(self) -> int:
        """How many commits after the suspects were not shown to have the change still."""
        if not self.suspects:
            return 0
        place = [searched.commit for searched in self.commits].index(self.suspects[-1])
        return sum(searched.state != "after" for searched in self.commits[place + 1 :])


@dataclass(frozen=True)
class Bisection:
    outcome: SearchOutcome
    test: str
    ends: Result | None
    """The cell that was followed; None where no code differs, so that nothing was measured."""
    lines: tuple[Line, ...]
    """The main line, and then each side of a merge that was looked into."""
    decisive: Line | None = None
    """The line that the outcome is about."""
    report: Report | None = None
    """The whole report, with hotspots, of the commit that was found against its parent."""
    warnings: tuple[str, ...] = ()
    intermittent: Mapping[str, str] = field(default_factory=dict)
    """By id, the commits whose test failed in some runs and worked in others, with the last failure's reason."""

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
