"""What `history` concludes about a branch. Renderers only show the conclusions."""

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
"""What brought a step. It is `both` also where the code and the packages could not be told apart."""


class Announced(NamedTuple):
    """The identity of a step. It is stored when a run has reported the step, so that each step is new only once."""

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
    """The commits between the two, which cannot be measured and may have brought it instead."""
    result: Result
    check: PairResult
    origin: Origin
    is_new: bool = False

    @property
    def key(self) -> Announced:
        return Announced(self.commit.id, *self.result.case, self.result.metric, self.result.verdict)

    @property
    def keys(self) -> list[Announced]:
        """Its own key, and those that it would have if a candidate were later found to have brought it."""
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


class Point(NamedTuple):
    """A commit on a curve."""

    place: int
    """The commit's index in `History.commits`."""
    level_pct: float
    """The change against the curve's first commit."""
    interval_pct: tuple[float, float]
    is_joined: bool
    """False for the first point, and where the change from the one before is not known."""


@dataclass(frozen=True)
class LevelCurve:
    """One metric of one case along the branch."""

    case: Case
    definition: Metric
    points: tuple[Point, ...]
    direct: tuple[Point, ...]
    """Commits that were measured against the first one itself."""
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
        """The runs of points along which the level is known at every commit."""
        found: list[list[Point]] = []
        for point in self.points:
            if found and point.is_joined and point.place == found[-1][-1].place + 1:
                found[-1].append(point)
            else:
                found.append([point])
        return found

    @property
    def bridges(self) -> list[tuple[Point, Point]]:
        """The pairs of points that were compared across commits whose own level is unknown."""
        return [(left[-1], right[0]) for left, right in pairwise(self.stretches) if right[0].is_joined]


class Broken(NamedTuple):
    """A commit that does not build, or that fails in these cases."""

    commit: Commit
    reason: str
    cases: tuple[Case, ...]
    is_intermittent: bool = False
    """Whether it failed in some runs only. Its speed is known if an experiment got through without a failure."""


class Gap(NamedTuple):
    """Consecutive commits that were not measured. A change may have come and gone among them."""

    commits: tuple[Commit, ...]
    cases: tuple[Case, ...]


class Links(NamedTuple):
    """Templates for addresses on the repository's host, with {} for the id or the number. Unknown ones are empty."""

    commit: str = ""
    pull_request: str = ""


@dataclass(frozen=True)
class History:
    commits: tuple[Commit, ...]
    """The start, and then every commit that touches the project."""
    measured: frozenset[str] = frozenset()
    """The start and the commits that were compared with an earlier one, except those in any test's gap."""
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
    """The commits that run, but whose own change is unknown, because no earlier commit does."""
    title: str = ""
    links: Links = field(default_factory=Links)
    imported: frozenset[str] = frozenset()
    """Commits off the branch's first parents. A number in their subject may be of another repository."""
    comparisons: Mapping[str, str] = field(default_factory=dict)
    """The folders of whole reports that are still there, each with the path of its page if it has one."""
    warnings: tuple[str, ...] = ()
    finished: bool = True

    @property
    def has_new_regression(self) -> bool:
        return any(step.is_new and step.result.verdict == "worse" and step.result.counts for step in self.steps)

    def trips(self, fail_on: Collection[Condition]) -> bool:
        """A step trips the gate once. What is undecided trips it until it is settled."""
        is_undecided = any(change.result.counts for change in self.undecided)
        return ("worse" in fail_on and self.has_new_regression) or ("undecided" in fail_on and is_undecided)
