"""Commits that are measured together, and how their runs become a result for each pair."""

from collections.abc import Collection
from dataclasses import dataclass, replace

from pipeline.analysis.verdicts import stopping
from pipeline.analysis.verdicts.results import compare
from pipeline.model.commits import CommitPair, PairResult, Purpose, TaskSeries
from pipeline.model.report import Result
from pipeline.model.runs import Case, Recording


@dataclass(frozen=True)
class CommitGroup:
    """Commits that take turns in one experiment. A commit that is in two pairs is still run only once per round."""

    purpose: Purpose
    series: tuple[TaskSeries, ...]
    pairs: tuple[tuple[str, str], ...]
    """The ids of the earlier and the later commit of each comparison."""
    undecided: stopping.Undecided
    """Picks the cells that need more rounds. The experiment stops when there are none."""
    cells: frozenset[tuple[Case, str]] = frozenset()
    """The cases and metrics that the group is to answer for. If empty, all of them."""
    rate_share: float = 1.0
    """The experiment's part of the false-alarm rate."""
    is_repeat: bool = False
    """Whether the pairs are measured again because an earlier run of `history` left them undecided."""

    @property
    def commits(self) -> list[str]:
        return list(dict.fromkeys(commit for pair in self.pairs for commit in pair))

    def borrows_packages(self, commit: str) -> bool:
        """Whether this commit is built with the packages of the group's first commit, in place of its own."""
        return self.purpose == "code" and commit != self.commits[0]

    def without(self, commits: Collection[str]) -> "CommitGroup":
        """Return the group without the pairs that contain any of these commits."""
        return replace(self, pairs=tuple(pair for pair in self.pairs if set(pair).isdisjoint(commits)))

    def cells_of(self, recording: Recording, before: str, after: str) -> list[Result]:
        """Return the cells of one pair, as if it had been measured alone. `before` and `after` name its two sides."""
        sides = {side.name: side for side in recording.experiment.variants}
        experiment = replace(recording.experiment, variants=(sides[before], sides[after]))
        runs = tuple(run for run in recording.runs if run.variant in (before, after))
        cells = compare(replace(recording, experiment=experiment, runs=runs))
        return [cell for cell in cells if cell.is_judged and (not self.cells or (cell.case, cell.metric) in self.cells)]

    def empty_result(self, series: TaskSeries, before: str, after: str) -> PairResult:
        return PairResult(CommitPair(series, self.purpose, before, after), is_repeat=self.is_repeat)
