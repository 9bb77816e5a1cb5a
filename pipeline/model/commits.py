"""Commits, and what comes of measuring one against another. `bisect` and `history` share these types."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal, NamedTuple

from pipeline.model.report import Result
from pipeline.model.runs import Case, Size

Purpose = Literal["link", "check", "code", "anchor", "drift"]
"""Why two commits are compared. `bisect` needs only `link` and `check`.

- link: looks for a change between two commits.
- check: confirms a link's change with new rounds. Only checks are profiled.
- code: repeats a check with the earlier commit's packages on both sides.
- anchor: compares a commit directly with the first commit of a history.
- drift: compares the last commit directly with the first or with a release, more precisely than an anchor. This is the
  code's total change over time, not the drift of the machine.
"""


@dataclass(frozen=True)
class Commit:
    id: str
    parents: tuple[str, ...]
    """The ids of the parents. The parent on the chain of commits that is being followed comes first."""
    subject: str = ""
    author: str = ""
    date: str = ""
    reverts: tuple[str, ...] = ()
    """The commits that its message says it reverts."""

    @property
    def short(self) -> str:
        return self.id[:9]


class TaskSeries(NamedTuple):
    """A test at one size, followed from commit to commit. Its command may yield many cases, one for each benchmark."""

    test: str
    size: Size
    definition: str = ""
    """A digest of the test's command, input and build. In a stored history, a test that changes starts a new series."""

    @property
    def case(self) -> Case:
        return Case(self.test, self.size)


class CommitPair(NamedTuple):
    series: TaskSeries
    purpose: Purpose
    before: str
    after: str

    @property
    def commits(self) -> tuple[str, str]:
        return self.before, self.after


class IntermittentFailure(NamedTuple):
    """A failed run of a commit that has worked in other runs. This is part of the stored format."""

    commit: str
    test: str
    size: Size
    reason: str

    @property
    def case(self) -> Case:
        return Case(self.test, self.size)


@dataclass(frozen=True)
class PairResult:
    """The result of measuring one task series on a pair of commits."""

    pair: CommitPair
    cells: tuple[Result, ...] = ()
    """The later commit against the earlier one, for each case and metric. It is empty if nothing was run."""
    failures: Mapping[str, str] = field(default_factory=dict)
    """For each commit that gave no value, why it does not build or run."""
    experiment: str = ""
    """The id of the experiment, which starts with its date."""
    host: str = ""
    packages: tuple[str, ...] = ()
    """The packages that differ between the two commits, each as 'numpy 1.26.4 → 2.0.0'."""
    only_packages: bool = False
    """Whether the commits differ in no file but a list of packages."""
    comparison: str = ""
    """The folder with the whole report of a check, relative to the output folder."""
    causes: Mapping[str, str] = field(default_factory=dict)
    """What the hotspots say about each case that changed. The keys are cases as text."""
    other_output: tuple[str, ...] = ()
    """The cases, as text, in which the two commits print different output."""
    caveats: tuple[str, ...] = ()
    """Sentences on why the change may not be due to the measured code."""
    intermittent: tuple[IntermittentFailure, ...] = ()
    """The cases in which one of the two commits both worked and failed within this experiment."""
    is_repeat: bool = False
    """Whether this result is from measuring a link again. It then has only the cells that were still undecided."""

    @cached_property
    def by_case(self) -> Mapping[Case, list[Result]]:
        grouped = defaultdict(list)
        for cell in self.cells:
            grouped[cell.case].append(cell)
        return dict(grouped)

    @property
    def has_change(self) -> bool:
        """Whether any cell has comparable values for both commits. The values need not differ."""
        return any(cell.has_change for cell in self.cells)
