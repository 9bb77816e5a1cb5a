"""What is measured along a branch, and what is concluded from it. Renderers only show the conclusions."""

from collections import defaultdict
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise
from typing import Literal, NamedTuple

from pipeline.model.commits import Commit
from pipeline.model.gate import Condition
from pipeline.model.metrics import Metric
from pipeline.model.report import Result
from pipeline.model.runs import Case, Size

Purpose = Literal["link", "check", "code", "anchor", "drift"]
"""Why two commits are compared.

A `link` joins neighbours among the measured commits. A `check` confirms a link's change with new rounds, and `code`
repeats it with equal packages on both sides. An `anchor` holds a commit directly against the first one, and so does
`drift`, more exactly, for the last.
"""
Origin = Literal["code", "packages", "both"]


class Track(NamedTuple):
    """One command that is followed along the branch. It may yield many cases."""

    test: str
    size: Size
    definition: str
    """A digest. When the test changes, it is another track."""

    @property
    def case(self) -> Case:
        return Case(self.test, self.size)


class Pair(NamedTuple):
    track: Track
    purpose: Purpose
    before: str
    after: str


class IntermittentFailure(NamedTuple):
    """A failed run of a commit that has also run well. This is part of the stored format."""

    commit: str
    test: str
    size: Size
    reason: str

    @property
    def case(self) -> Case:
        return Case(self.test, self.size)


@dataclass(frozen=True)
class Reading:
    """What came of measuring a pair."""

    pair: Pair
    results: tuple[Result, ...] = ()
    """Empty if nothing was run."""
    troubles: Mapping[str, str] = field(default_factory=dict)
    """By commit, why it does not build or run."""
    experiment: str = ""
    """Its id, which starts with the date."""
    host: str = ""
    packages: tuple[str, ...] = ()
    """Those that differ between the two, as 'numpy 1.26.4 → 2.0.0'."""
    only_packages: bool = False
    """Whether no file but a list of packages differs."""
    comparison: str = ""
    """The whole report's folder, relative to the output folder."""
    causes: Mapping[str, str] = field(default_factory=dict)
    """By case as text, what its hotspots say."""
    other_output: tuple[str, ...] = ()
    """The cases, as text, whose output differs."""
    caveats: tuple[str, ...] = ()
    """Sentences on why the change may not be the measured code's."""
    intermittent: tuple[IntermittentFailure, ...] = ()
    """Where one of the two commits both ran well and failed within this experiment."""
    is_repeat: bool = False
    """Whether it is a link that was measured again, and has only the cells that were undecided until then."""

    @cached_property
    def of(self) -> Mapping[Case, list[Result]]:
        grouped = defaultdict(list)
        for result in self.results:
            grouped[result.case].append(result)
        return dict(grouped)


class Announced(NamedTuple):
    """What tells one step from another, so that each is new only once."""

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
    check: Reading
    origin: Origin
    """`both` also where the two could not be told apart."""
    is_new: bool = False

    @property
    def key(self) -> Announced:
        return Announced(self.commit.id, *self.result.case, self.result.metric, self.result.verdict)

    @property
    def keys(self) -> list[Announced]:
        """With those that it gets if it moves to a candidate."""
        return [self.key._replace(commit=commit.id) for commit in (self.commit, *self.candidates)]

    @property
    def cause(self) -> str:
        """Profiles tell where time goes, and nothing about memory."""
        return "" if self.result.definition.quantity == "bytes" else self.check.causes.get(str(self.result.case), "")


class Span(NamedTuple):
    """Two commits, compared directly."""

    before: Commit
    after: Commit
    result: Result
    name: str = ""
    """What the user calls `before`."""


class Point(NamedTuple):
    place: int
    """In `History.commits`."""
    level_pct: float
    """Against the curve's first commit."""
    interval_pct: tuple[float, float]
    is_joined: bool
    """False for the first point, and where the change from the one before is not known."""


@dataclass(frozen=True)
class Curve:
    case: Case
    definition: Metric
    points: tuple[Point, ...]
    direct: tuple[Point, ...]
    """Commits that were measured against the first one itself."""
    broken: tuple[int, ...]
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
    """Where the repository's host shows things. Each has {} for the id or the number, or is empty."""

    commit: str = ""
    pull_request: str = ""


@dataclass(frozen=True)
class History:
    commits: tuple[Commit, ...]
    """The start, and then every commit that touches the project."""
    measured: frozenset[str] = frozenset()
    """The start and the commits that were compared with an earlier one, except those in any test's gap."""
    steps: tuple[Step, ...] = ()
    """The worst first."""
    drifts: tuple[Span, ...] = ()
    undecided: tuple[Span, ...] = ()
    """Where a step was neither confirmed nor ruled out."""
    broken: tuple[Broken, ...] = ()
    curves: tuple[Curve, ...] = ()
    gaps: tuple[Gap, ...] = ()
    """The widest first."""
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
        is_undecided = any(span.result.counts for span in self.undecided)
        return ("worse" in fail_on and self.has_new_regression) or ("undecided" in fail_on and is_undecided)
