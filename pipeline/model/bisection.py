"""What a search through history concludes. Renderers only show it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from pipeline.model.commits import Commit
from pipeline.model.report import Report, Result

Outcome = Literal["found", "gradual", "unchanged", "blocked", "inconclusive", "interrupted"]


@dataclass(frozen=True)
class Step:
    """A commit on the searched line."""

    commit: Commit
    state: Literal["before", "after", "measured", "skipped", "unmeasured"] = "unmeasured"
    """`before` has less than half of the ends' change and `after` more; `measured` is an end not searched from."""
    result: Result | None = None
    """Against the start of the line."""
    reason: str = ""
    """Why it was skipped."""


@dataclass(frozen=True)
class Undoing:
    """A later commit that took a suspect's change back, or may have."""

    suspect: Commit
    commit: Commit
    result: Result | None
    """Against its parent, or across the broken commits around it; None if neither could be measured."""


@dataclass(frozen=True)
class Line:
    start: Commit
    steps: tuple[Step, ...]
    """Oldest first; the last is the other end."""
    merge: Commit | None = None
    """For a side of history, the merge that brought it."""
    half_pct: float | None = None
    """The change that parts `before` from `after`."""
    suspects: tuple[Commit, ...] = ()
    """Where the search ended: one commit, and before it those that could not be measured."""
    check: Result | None = None
    """New rounds of the last suspect against the parent of the first."""
    share_pct: float | None = None
    """The part of the ends' change that `check` found."""
    overshoots: bool = False
    """`check` is far larger than the ends' change; or, on a side that was not searched, its own than the merge's."""
    undone: Undoing | None = None

    @property
    def unchecked(self) -> int:
        """How many commits after the suspects were not shown to have the change still."""
        later = self.steps[[step.commit for step in self.steps].index(self.suspects[-1]) + 1 :] if self.suspects else ()
        return sum(step.state != "after" for step in later)


@dataclass(frozen=True)
class Bisection:
    outcome: Outcome
    test: str
    ends: Result | None
    """The cell that was followed; None where no code differs, so that nothing was measured."""
    lines: tuple[Line, ...]
    """The main one, and then each side of a merge that was looked into."""
    decisive: Line | None = None
    """The one that the outcome is about."""
    report: Report | None = None
    """The commit that was found against its parent, with hotspots."""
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
