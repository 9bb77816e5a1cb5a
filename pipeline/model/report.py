"""The report: everything that the analysis concludes. Renderers only show it."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from pipeline.model.changed_code import Coverage
from pipeline.model.gate import Condition
from pipeline.model.hotspots import Explanation
from pipeline.model.kernel_times import KernelCause
from pipeline.model.kernels import PURPOSE, KernelReport
from pipeline.model.memory import MemoryExplanation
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
    """All values of one metric for one test and side, as a table with a row per round and a column per size."""

    test: str
    variant: str
    metric: str
    sizes: tuple[Size, ...]
    rounds: tuple[tuple[str, int], ...]
    """The session and the round of each row."""
    values: Floats
    """The measured values, with NaN where there is none."""
    kept: NDArray[np.bool_]
    """True for each value that is present and is not an outlier.

    Outliers lie below `low_fence` or above `high_fence`.
    """
    median: Floats
    low_fence: Floats
    high_fence: Floats
    definition: Metric
    steps: tuple[float, ...] = ()
    """For each size, the step to which the program rounds what it prints: 0.01 for '1.25'.

    Empty if it does not round.
    """


@dataclass(frozen=True, slots=True)
class Result:
    """One cell: a variant compared with the baseline, in one metric of one case."""

    test: str
    size: Size
    variant: str
    metric: str
    baseline: float | None
    """The baseline's median after outlier removal."""
    value: float | None
    """The variant's median after outlier removal."""
    change_pct: float | None
    """The change from `baseline` to `value`. The verdict does not rest on this, but on `estimate_pct`."""
    interval_pct: tuple[float, float] | None
    """The confidence interval of `estimate_pct`."""
    verdict: Verdict
    runs: int
    """The number of the variant's runs that gave a value."""
    outliers: int
    """How many of those values the variant's median leaves out."""
    output: OutputStatus
    definition: Metric
    paired: bool | None = None
    """Whether the sides were compared round by round. None if there is no estimate."""
    detectable_pct: float | None = None
    """The smallest change that a measurement like this one would detect with a probability of 80%."""
    runs_needed: int | None = None
    """For an inconclusive cell, about how many rounds would settle it; None if no number would."""
    note: str = ""
    spiky: bool = False
    """Whether `note` is about outliers that the medians hide."""
    by_round_pct: float | None = None
    """The change as estimated round by round. It is set only where `change_pct` is so far from it as to mislead."""
    estimate_pct: float | None = None
    """The estimated change, on which the interval and the verdict are based. It may differ from `change_pct`."""
    pairing: Pairing | None = None
    """How the sides took turns, or None if they did not."""
    lengthened: bool = False
    """Whether the values are times measured in lockstep, and so longer than those of a side that runs alone."""
    is_minor: bool = False
    """Whether the cell is undecided, but cannot change the answer for its case."""
    difference: tuple[float, float, float] | None = None
    """The change in the metric's unit, and the low and high end of its interval.

    It is set only where values of zero or less make a ratio impossible. The percentages are then relative to the
    baseline's absolute value, so that an increase is still positive. A change from zero has no percentage.
    """
    is_withheld: bool = False
    """Whether the verdict is withheld because the values say nothing about the code, such as the time of a harness."""
    threshold_pct: float = 5.0
    is_only_shown: bool = False
    """Whether the configuration leaves this metric out of the gate. The cell still gets a verdict."""
    error: float | None = None
    """The standard error of the logarithm of the ratio, where there is one."""
    obstacle: Obstacle = ""
    """The reason, if any, why more rounds would not give a verdict. `note` gives the same reason in words."""

    @property
    def case(self) -> Case:
        return Case(self.test, self.size)

    @property
    def is_judged(self) -> bool:
        """Whether the cell's metric has the role `judged`, and so is of a kind that can trip the gate.

        A cell of a profiled metric has a verdict too, but is not judged in this sense. `counts` says whether this
        particular cell can trip the gate.
        """
        return self.definition.role == "judged"

    @property
    def counts(self) -> bool:
        """Whether the cell's verdict affects the overall answer and the gate."""
        return self.is_judged and not (self.is_only_shown or self.is_minor)

    @property
    def has_change(self) -> bool:
        """Whether a change could be computed from the two sides' values. That change may be zero."""
        return self.change_pct is not None or self.difference is not None

    @property
    def shown_pct(self) -> float | None:
        """The change to show beside the verdict. With too few runs for an estimate, it is that of the medians."""
        return self.change_pct if self.estimate_pct is None else self.estimate_pct

    @property
    def extent(self) -> float:
        """How large the change is in either direction, for sorting. A half counts as much as a double.

        A change from zero or to zero is larger than any other.
        """
        if self.shown_pct is None:
            return math.inf if self.difference else 0.0
        return abs(math.log1p(self.shown_pct / 100)) if self.shown_pct > -100 else math.inf

    @property
    def gain_pct(self) -> float | None:
        """The change, with its sign chosen so that a positive number is an improvement."""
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
class SlowerMiddle:
    """A range of a curve's sizes at which a variant is slower, although its smallest and largest size are not."""

    test: str
    variant: str
    first: Size
    last: Size
    warning: str
    """The finding in words, as it stands in `Report.warnings`."""


@dataclass(frozen=True)
class Overall:
    """One variant's change in one metric, as the geometric mean over the cases that every variant has."""

    variant: str
    metric: str
    change_pct: float
    interval_pct: tuple[float, float] | None
    cases: int
    estimate_pct: float
    """The geometric mean of the cells' estimated changes. `interval_pct` belongs to this figure."""


@dataclass(frozen=True)
class CasePairing:
    """Whether the sides of one case ran in lockstep or sequentially."""

    case: Case
    pairing: Pairing
    reason: str
    """Why they were paired in that way, as a clause that follows 'because'."""
    is_lengthened: bool
    """Whether any round of the case ran in lockstep, which lengthens the times."""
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
    memory_explanations: tuple[MemoryExplanation, ...] = ()
    files: Mapping[str, bytes] = field(default_factory=dict)
    """Stored files that go into the output folder as they are, by relative path."""
    gpu: GpuViews | None = None
    """The workloads that `profile` tests wrote."""
    pairings: tuple[CasePairing, ...] = ()
    would_gain_from_lockstep: bool = False
    """Whether `--pairing auto` would probably settle a case that is undecided."""
    rounds_needed: int | None = None
    """About how many rounds in total would settle the undecided cells. None if more rounds would settle no cell."""
    set_up_failed: bool = False
    """Whether every test failed alike on all sides, which points to the machine or the test definitions."""
    code_checked: frozenset[str] = frozenset()
    """The sides that were observed, in every case, to use no code of another side or of the user's checkout."""
    coverage: tuple[Coverage, ...] = ()
    """For each variant that changes code, how much of the changed code the tests ran."""
    kernels: KernelReport | None = None
    """What the compiler made of the GPU kernels, if any side's build has some."""
    kernel_causes: Mapping[tuple[Case, str], KernelCause] = field(default_factory=dict)
    """By row and variant, what is known about each GPU kernel whose time changed."""
    rows_of: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    """For each test whose program reports named results, such as a suite's benchmarks, the names of those results."""
    slower_middles: tuple[SlowerMiddle, ...] = ()
    gate: tuple[Condition, ...] = ()
    """The conditions on which the gate fails."""
    tripped: tuple[Condition, ...] = ()
    """The conditions of the gate that hold."""

    @property
    def baseline(self) -> str | None:
        return self.experiment.variants[0].name if self.experiment.has_baseline else None

    @property
    def compared(self) -> list[str]:
        """The names of the variants that are compared with the baseline. Empty if there is no baseline."""
        return [variant.name for variant in self.experiment.variants[1:]] if self.baseline else []

    @property
    def is_only_about_kernels(self) -> bool:
        """Whether nothing was run, because only the kernels in the binaries were asked about."""
        return self.experiment.purpose == PURPOSE

    @property
    def judged(self) -> list[Result]:
        return [result for result in self.results if result.is_judged]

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

    @cached_property
    def comparison_of(self) -> Mapping[tuple[Case, str], Explanation]:
        """By case and variant, the explanation that compares its time with the baseline's."""
        compared = [explanation for explanation in self.explanations if explanation.baseline]
        return {
            (case, explanation.variant): explanation
            for explanation in compared
            for case in (explanation.case, *explanation.rows)
        }

    @cached_property
    def memory_of(self) -> Mapping[tuple[Case, str], MemoryExplanation]:
        return {(explanation.case, explanation.variant): explanation for explanation in self.memory_explanations}
