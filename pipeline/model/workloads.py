"""What rocprof-compute recorded on a GPU.

A `Workload` is also stored, as a blob: add to its fields with a default, and never rename or remove one.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from pipeline.model.runs import Case

BLOB_ROLE = "workload"
KERNEL_METRIC = "kernel_us"
Values = tuple[float | None, ...]
"""One for each statistic of each metric of a workload, in that order; or empty, where none was kept."""


@dataclass(frozen=True, slots=True)
class GpuMetric:
    table: str
    sub_table: str
    name: str
    statistics: tuple[str, ...]
    unit: str = ""
    description: str = ""
    id: str = ""
    """rocprof-compute's `block.table.row`. It changes between versions, so nothing is matched by it."""
    kind: Literal["metric", "counter", "derived"] = "metric"
    """As the file has it; a raw hardware counter; or worked out by us from counters."""


@dataclass(frozen=True, slots=True)
class Dispatch:
    id: int | None
    gpu: int | None
    duration_ns: float | None
    start_ns: float | None = None
    """Since the workload's first dispatch."""


@dataclass(frozen=True, slots=True)
class Timing:
    total_ns: float
    mean_ns: float
    median_ns: float
    min_ns: float
    max_ns: float


@dataclass(frozen=True)
class RooflinePoint:
    gflops: float
    intensity: Mapping[str, float]
    """FLOP per byte, by memory level."""
    rates: Mapping[str, float] = field(default_factory=dict)
    """GOP/s by data type, as `FP32` or `INT8`. A type that is absent was not counted."""
    bandwidths: Mapping[str, float] = field(default_factory=dict)
    """GB/s by memory level."""


@dataclass(frozen=True)
class Limit:
    """How near a kernel comes to one thing that the GPU can do only so fast."""

    name: str
    side: Literal["memory", "compute"]
    share_pct: float | None
    detail: str
    """What follows the share, as 'of the measured peak (5 of 10 GB/s)'; or why there is none."""


BoundKind = Literal["memory", "compute", "memory and compute", "partly memory", "partly compute", "latency", "unknown"]


@dataclass(frozen=True)
class Bound:
    """What holds a kernel back."""

    kind: BoundKind
    reason: str
    limits: tuple[Limit, ...] = ()
    missing: tuple[str, ...] = ()
    """Sentences on what is not known, and why."""
    signs: tuple[str, ...] = ()
    """Sentences on where latency comes from."""


@dataclass(frozen=True)
class Kernel:
    name: str
    calls: int
    timing: Timing | None
    dispatches: tuple[Dispatch, ...] = ()
    """The first ones; `calls` and `timing` cover all."""
    values: Values = ()
    roofline: RooflinePoint | None = None
    why_no_point: str = ""
    bound: Bound | None = None
    """These two are worked out for each report, and not stored."""


@dataclass(frozen=True)
class Workload:
    name: str
    source: str
    layout: str
    """In words: 'analysis database, schema 1.3.0', or 'workload folder, long form'."""
    kernels: tuple[Kernel, ...]
    """The one with most time first."""
    metrics: tuple[GpuMetric, ...] = ()
    values: Values = ()
    """Over all kernels."""
    system: Mapping[str, str] = field(default_factory=dict)
    config: Mapping[str, str] = field(default_factory=dict)
    ceilings: Mapping[str, float] = field(default_factory=dict)
    """By the roofline benchmark's names: `HBMBw` in GB/s, `FP32Flops` in GFLOP/s, `I8Ops` in GOP/s."""
    timed_by: str = ""
    """How a dispatch that ran once in each pass got one duration."""
    notes: tuple[str, ...] = ()
    doubt: str = ""
    """Why its numbers are not measurements."""
    roofline_remark: str = ""
    """What the profiler's log says about leaving the roofline benchmark out."""
    averages_ratios: bool = False
    """Whether a metric is the mean of the dispatches' ratios, in which a short one weighs as much as a long one."""
    why_no_peaks: str = ""
    why_no_roofline: str = ""
    """These two are worked out for each report, and not stored."""

    @property
    def counters(self) -> set[str]:
        return {metric.name for metric in self.metrics if metric.kind == "counter"}


@dataclass(frozen=True)
class KernelVerdict:
    """A copy of the report's cell for one kernel."""

    test: str
    kernel: str
    baseline_us: float | None
    value_us: float | None
    change_pct: float | None
    interval_pct: tuple[float, float] | None
    verdict: str


@dataclass(frozen=True)
class Pairing:
    """What one test wrote on the baseline and on a variant, as places in `GpuViews.workloads`."""

    case: Case
    variant: str
    before: int
    after: int
    counters_added: tuple[str, ...]
    counters_removed: tuple[str, ...]
    verdicts: tuple[KernelVerdict, ...]


@dataclass(frozen=True)
class GpuViews:
    workloads: tuple[Workload, ...]
    pairings: tuple[Pairing, ...] = ()


def kernel_test(profile_test: str, short_name: str) -> str:
    """The name of the test that holds one kernel's durations."""
    return f"{profile_test}: {short_name}"
