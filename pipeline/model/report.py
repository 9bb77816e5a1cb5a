"""The report: everything that the analysis concludes. Renderers only show it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from pipeline.model.changed_code import Coverage
from pipeline.model.gate import Condition
from pipeline.model.hotspots import Explanation
from pipeline.model.metrics import Metric
from pipeline.model.pairing import Cause, Pairing
from pipeline.model.runs import Case, Experiment, Size, TestInfo
from pipeline.model.workloads import GpuViews

Verdict = Literal["worse", "better", "same", "inconclusive", "failed", "missing"]
OutputStatus = Literal["same", "differs", "unchecked"]
Obstacle = Literal["", "rounding", "drift", "unfinished_work", "moved_work"]
Floats = NDArray[np.float64]


@dataclass(frozen=True, slots=True)
class Series:
    """Every value of one metric of one test and variant: a row per round, a column per size, NaN where none."""

    test: str
    variant: str
    metric: str
    sizes: tuple[Size, ...]
    rounds: tuple[tuple[str, int], ...]
    """Sitting and round of each row."""
    values: Floats
    """The sitting and the round of each row."""
    kept: NDArray[np.bool_]
    """Which values are present and are no outliers, that is, lie within the IQR fences."""
    median: Floats
    low_fence: Floats
    high_fence: Floats
    definition: Metric
    steps: tuple[float, ...] = ()
    """For each size, the worth of the last digit that the program printed. Empty if it does not round."""


@dataclass(frozen=True, slots=True)
class Result:
    """One cell: a variant against the baseline."""

    test: str
    size: Size
    variant: str
    metric: str
    baseline: float | None
    value: float | None
    change_pct: float | None
    """The change from `baseline` to `value`, which are the medians after outlier removal."""
    interval_pct: tuple[float, float] | None
    verdict: Verdict
    runs: int
    outliers: int
    output: OutputStatus
    definition: Metric
    paired: bool | None = None
    """Whether the sides were compared round by round. None if there is no estimate."""
    detectable_pct: float | None = None
    """The smallest change that these runs would have shown four times in five."""
    runs_needed: int | None = None
    """For an inconclusive cell, about how many rounds would settle it; None if no number would."""
    note: str = ""
    spiky: bool = False
    """Whether `note` is about outliers that the medians hide."""
    by_round_pct: float | None = None
    """The change as estimated round by round. It is set only where the change of the medians is far from it."""
    estimate_pct: float | None = None
    """The change that the interval and the verdict are about."""
    pairing: Pairing | None = None
    """How the sides took turns, or None if they did not."""
    lengthened: bool = False
    """Whether its values are seconds on a shared CPU, and so longer than those of a run alone."""
    is_minor: bool = False
    """Whether the cell is undecided, but cannot change the answer for its case."""
    difference: tuple[float, float, float] | None = None
    """The change in the metric's own unit, and its interval, where values of zero or less rule a ratio out.

    The percentages are then of the baseline's magnitude, so that more is still positive. From zero, there are none.
    """
    is_withheld: bool = False
    """Whether the verdict is withheld because the values say nothing about the code, such as the time of a harness."""
    threshold_pct: float = 5.0
    is_only_shown: bool = False
    """Whether the configuration leaves its metric out of the gate. It has a verdict all the same."""
    error: float | None = None
    """The standard error of the logarithm of the ratio, where there is one."""
    obstacle: Obstacle = ""
    """Why no number of rounds would give a verdict. `note` says that in words."""

    @property
    def case(self) -> Case:
        return Case(self.test, self.size)

    @property
    def gates(self) -> bool:
        """Whether the cell's metric is of the kind that can trip the gate. `counts` says whether this cell can."""
        return self.definition.role == "judged"

    @property
    def counts(self) -> bool:
        """Whether the cell has a say in the overall answer, and in the gate."""
        return self.gates and not (self.is_only_shown or self.is_minor)

    @property
    def has_change(self) -> bool:
        """Whether both sides have a value, and these can be compared."""
        return self.change_pct is not None or self.difference is not None

    @property
    def shown_pct(self) -> float | None:
        """The change to show beside the verdict. With too few runs for an estimate, it is that of the medians."""
        return self.change_pct if self.estimate_pct is None else self.estimate_pct

    @property
    def gain_pct(self) -> float | None:
        """The change, signed so that more is better."""
        if self.shown_pct is None:
            return None
        return -self.shown_pct if self.definition.lower_is_better else self.shown_pct


@dataclass(frozen=True)
class OutputCheck:
    case: Case
    variant: str
    status: OutputStatus
    detail: str = ""
    """A short diff, or the reason for `unchecked`."""
    is_excused: bool = False
    """Whether the output is unchecked on purpose, and so needs no warning."""


@dataclass(frozen=True)
class Failure:
    case: Case
    variant: str
    reason: str
    stderr: str


@dataclass(frozen=True)
class Overall:
    """One variant's change in one metric, as the geometric mean over the cases that every variant has."""

    variant: str
    metric: str
    change_pct: float
    interval_pct: tuple[float, float] | None
    cases: int
    estimate_pct: float
    """The mean of the cells' estimates, which the interval is about."""


@dataclass(frozen=True)
class CasePairing:
    """How the sides of one case took turns."""

    case: Case
    pairing: Pairing
    reason: str
    """Why they were paired in that way, as a clause that follows 'because'."""
    is_lengthened: bool
    """Whether any of its rounds shared a CPU."""
    cause: Cause | None = None


@dataclass(frozen=True)
class Report:
    experiment: Experiment
    tests: tuple[TestInfo, ...]
    """The experiment's tests, and those that only its runs name, such as the benchmarks inside a harness."""
    series: tuple[Series, ...]
    results: tuple[Result, ...]
    outputs: tuple[OutputCheck, ...]
    failures: tuple[Failure, ...]
    overall: tuple[Overall, ...]
    explanations: tuple[Explanation, ...]
    warnings: tuple[str, ...]
    metrics: Mapping[str, Metric]
    files: Mapping[str, bytes] = field(default_factory=dict)
    """Stored files that go into the output folder as they are, by relative path."""
    gpu: GpuViews | None = None
    """The workloads that `profile` tests wrote."""
    pairings: tuple[CasePairing, ...] = ()
    rounds_needed: int | None = None
    """About how many rounds in all would settle the undecided cells, where any number would."""
    set_up_failed: bool = False
    """Whether every test failed on all sides alike."""
    code_checked: frozenset[str] = frozenset()
    """The sides that were seen to run only their own code, in every case."""
    coverage: tuple[Coverage, ...] = ()
    """How much of its change the tests ran, for each variant that changes code."""
    tripped: tuple[Condition, ...] = ()
    """The conditions of the gate that hold."""

    @property
    def baseline(self) -> str | None:
        return self.experiment.variants[0].name if self.experiment.has_baseline else None

    @property
    def compared(self) -> list[str]:
        """The variants that have a column."""
        return [variant.name for variant in self.experiment.variants[1:]] if self.baseline else []

    @property
    def judged(self) -> list[Result]:
        return [result for result in self.results if result.gates]

    @cached_property
    def series_of(self) -> Mapping[str, list[Series]]:
        grouped: dict[str, list[Series]] = {test.name: [] for test in self.tests}
        for series in self.series:
            grouped[series.test].append(series)
        return grouped

    @cached_property
    def results_of(self) -> Mapping[str, list[Result]]:
        grouped: dict[str, list[Result]] = {test.name: [] for test in self.tests}
        for result in self.results:
            grouped[result.test].append(result)
        return grouped
