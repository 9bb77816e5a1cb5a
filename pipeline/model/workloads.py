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
"""A flat list of values: all statistics of the first of `Workload.metrics`, then all of the second, and so on.

It is empty if no values were kept.
"""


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
    """Whether it is a `metric` of the file, a raw hardware `counter`, or `derived` by us from counters."""


@dataclass(frozen=True, slots=True)
class Dispatch:
    id: int | None
    gpu: int | None
    duration_ns: float | None
    start_ns: float | None = None
    """The time since the workload's first dispatch."""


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
    """How near a kernel comes to one of the GPU's limits, such as its memory bandwidth."""

    name: str
    side: Literal["memory", "compute"]
    share_pct: float | None
    detail: str
    """The words that follow the share, such as 'of the measured peak (5 of 10 GB/s)'; or why the share is not known."""
    remedy: str = ""
    """A sentence on how to get a share that is not known."""


BoundKind = Literal["memory", "compute", "memory and compute", "partly memory", "partly compute", "latency", "unknown"]


@dataclass(frozen=True)
class Bound:
    """What limits a kernel's speed."""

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
    """The kernel's first dispatches only. `calls` and `timing` cover all of them."""
    values: Values = ()
    roofline: RooflinePoint | None = None
    why_no_point: str = ""
    bound: Bound | None = None
    """`why_no_point` and `bound` are worked out for each report, and not stored."""


@dataclass(frozen=True)
class Workload:
    name: str
    source: str
    layout: str
    """The form of the source in words: 'analysis database, schema 1.3.0', or 'workload folder, long form'."""
    kernels: tuple[Kernel, ...]
    """The kernels, the one with the most time first."""
    metrics: tuple[GpuMetric, ...] = ()
    values: Values = ()
    """The metrics' values over all kernels together."""
    system: Mapping[str, str] = field(default_factory=dict)
    config: Mapping[str, str] = field(default_factory=dict)
    ceilings: Mapping[str, float] = field(default_factory=dict)
    """The peaks that the roofline benchmark measured, under the benchmark's names for them.

    For example, `HBMBw` is in GB/s, `FP32Flops` in GFLOP/s and `I8Ops` in GOP/s.
    """
    timed_by: str = ""
    """In words, how one duration was chosen for a dispatch that ran once in each of the profiler's passes."""
    notes: tuple[str, ...] = ()
    doubt: str = ""
    """Why the workload's numbers are not real measurements. It is empty if they are."""
    roofline_remark: str = ""
    """What the profiler's log says about leaving the roofline benchmark out."""
    averages_ratios: bool = False
    """Whether each metric is a plain mean over dispatches, so that a short dispatch weighs as much as a long one."""
    why_no_peaks: str = ""
    why_no_roofline: str = ""
    """`why_no_peaks` and `why_no_roofline` are worked out for each report, and not stored."""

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
    """The workloads that one test wrote on the baseline and on a variant, as indexes into `GpuViews.workloads`."""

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
