"""What `history` concludes about a branch. Renderers only show the conclusions.

A *step* is a confirmed change at one commit. A *drift* is the total change from the first commit, or from a release, to
the last commit. A *place* is a commit's index in `History.commits`. A *link* compares a measured commit with the
previous measured one, and a *check* measures a link's suspected change again.
"""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Literal, NamedTuple

from pipeline.model.commits import Commit, PairResult
from pipeline.model.gate import Condition
from pipeline.model.metrics import Metric
from pipeline.model.report import Result
from pipeline.model.runs import Case, Size

Origin = Literal["code", "packages", "both"]
"""What caused a step. `both` is also used where the effects of the code and the packages could not be told apart."""


class Announced(NamedTuple):
    """The identity of a step.

    It is stored once the step has been reported, so that the step counts as new only once.
    """

    commit: str
    test: str
    size: Size
    metric: str
    verdict: str


@dataclass(frozen=True)
class Step:
    """A confirmed change of one metric of one case."""

    commit: Commit
    before: Commit
    candidates: tuple[Commit, ...]
    """The commits between `before` and `commit`. They cannot be measured, so any of them may be the real cause."""
    result: Result
    check: PairResult
    origin: Origin
    is_new: bool = False

    @property
    def key(self) -> Announced:
        return Announced(self.commit.id, *self.result.case, self.result.metric, self.result.verdict)

    @property
    def keys(self) -> list[Announced]:
        """The step's key, and the keys that it would have if one of `candidates` later proved to be the cause."""
        return [self.key._replace(commit=commit.id) for commit in (self.commit, *self.candidates)]

    @property
    def cause(self) -> str:
        """What the hotspots say about the step. A step in memory has no cause, since the profiles are of time."""
        return "" if self.result.definition.quantity == "bytes" else self.check.causes.get(str(self.result.case), "")


class CommitChange(NamedTuple):
    """One cell of two commits that were compared directly: a drift, or an undecided change."""

    before: Commit
    after: Commit
    result: Result
    name: str = ""
    """The name that the user gave `before`, such as a release's tag."""


class Release(NamedTuple):
    """A revision that the user named, such as a tag, from which a drift is measured."""

    name: str
    place: int | None
    """The place of the newest commit that the release contains, or None if it does not contain the first."""


class Point(NamedTuple):
    """A commit on a curve."""

    place: int
    """The commit's index in `History.commits`."""
    level_pct: float
    """The change in percent since the curve's first commit."""
    interval_pct: tuple[float, float]
    is_joined: bool
    """Whether the change from the previous point is known. False for the first point."""


@dataclass(frozen=True)
class LevelCurve:
    """One metric of one case along the branch."""

    case: Case
    definition: Metric
    points: tuple[Point, ...]
    direct: tuple[Point, ...]
    """The points that were measured directly against the first commit, instead of being added up link by link."""
    broken: tuple[int, ...]
    """The places of the commits that never gave a value."""
    intermittent: tuple[int, ...]
    """The places of the commits that failed in some runs only."""
    undecided: tuple[int, ...]
    """The places of the points whose change from the one before is undecided."""
    gaps: tuple[tuple[int, int], ...]
    """The first and the last place of each stretch of commits that were not measured."""

    @property
    def stretches(self) -> list[list[Point]]:
        """The points, split into groups of consecutive commits in which each point is joined to the previous one."""
        found: list[list[Point]] = []
        for point in self.points:
            if found and point.is_joined and point.place == found[-1][-1].place + 1:
                found[-1].append(point)
            else:
                found.append([point])
        return found

    @property
    def bridges(self) -> list[tuple[Point, Point]]:
        """The pairs of points that were compared with each other, although unmeasured or broken commits lie between."""
        return [(left[-1], right[0]) for left, right in pairwise(self.stretches) if right[0].is_joined]


class Broken(NamedTuple):
    """A commit that does not build, or whose tests fail in `cases`."""

    commit: Commit
    reason: str
    cases: tuple[Case, ...]
    is_intermittent: bool = False
    """Whether the commit failed in some runs and worked in others.

    Such a commit still has a measured speed if it got through at least one experiment without failing.
    """


class Gap(NamedTuple):
    """Consecutive commits that were not measured. A change may have come and gone among them."""

    commits: tuple[Commit, ...]
    cases: tuple[Case, ...]


class Links(NamedTuple):
    """URL templates for the site that hosts the repository. Each is empty if it is not known.

    `{}` stands for the commit's id, or for the pull request's number.
    """

    commit: str = ""
    pull_request: str = ""


@dataclass(frozen=True)
class History:
    commits: tuple[Commit, ...]
    """The commit at which the history starts, and then every later commit that touches the project."""
    measured: frozenset[str] = frozenset()
    """The ids of the first commit and of those that were compared with an earlier one, unless they lie in a gap."""
    steps: tuple[Step, ...] = ()
    """The confirmed steps, the worst first."""
    drifts: tuple[CommitChange, ...] = ()
    undecided: tuple[CommitChange, ...] = ()
    """The changes where a step was neither confirmed nor ruled out."""
    broken: tuple[Broken, ...] = ()
    curves: tuple[LevelCurve, ...] = ()
    gaps: tuple[Gap, ...] = ()
    """The stretches that are not measured yet, the widest first."""
    uncompared: frozenset[str] = frozenset()
    """The ids of the commits that run, but whose change is unknown because no earlier commit runs."""
    releases: tuple[Release, ...] = ()
    title: str = ""
    links: Links = field(default_factory=Links)
    imported: frozenset[str] = frozenset()
    """The ids of the commits that are not on the branch's first-parent chain, as when a merge imported the project.

    A pull request number in the subject of such a commit may belong to another repository.
    """
    comparisons: Mapping[str, str] = field(default_factory=dict)
    """For each folder that still holds a check's full report, the path of the report's page, if it has one."""
    warnings: tuple[str, ...] = ()
    finished: bool = True

    @property
    def has_new_regression(self) -> bool:
        return any(step.is_new and step.result.verdict == "worse" and step.result.counts for step in self.steps)

    def trips(self, fail_on: Collection[Condition]) -> bool:
        """Returns whether a condition in `fail_on` holds.

        A step for the worse trips the gate only while it is new. An undecided change trips it until it is settled.
        """
        is_undecided = any(change.result.counts for change in self.undecided)
        return ("worse" in fail_on and self.has_new_regression) or ("undecided" in fail_on and is_undecided)
