"""The time of each GPU kernel of a test, and what explains a change in it.

A test with kernel times gets a *tracing test* beside it, which runs the same command under rocprofv3. Each kernel is a
row of that test.
"""

import re
from typing import NamedTuple

from pipeline.model.kernel_names import canonical, shortened, without_parameters
from pipeline.model.kernels import KernelChange
from pipeline.model.profilers import TRACER
from pipeline.model.runs import Case
from pipeline.model.workloads import Bound

COUNTERS = "rocprof-compute"
"""The kind of a run that collects the hardware counters of the kernels that changed most."""
TOTAL, DISPATCHES, PER_DISPATCH = "kernel_s", "kernel_dispatches", "kernel_dispatch_us"
GPUS_ROLE, ANALYSIS_ROLE = "gpus", "kernel-metrics"
"""The roles of two blobs: the architectures that a trace names, and by kernel the metrics that `analyze` printed."""
_SUFFIX = f" (under {TRACER})"
_LONGEST_NAME = 100


def tracing_test(test: str) -> str:
    return test + _SUFFIX


def traced_test(name: str) -> str | None:
    """Return the test that a tracing test of this name runs, or None if it is no tracing test."""
    return name.removesuffix(_SUFFIX) if name.endswith(_SUFFIX) else None


def row_name(kernel: str, *, with_parameters: bool = False) -> str:
    """Return the name of a kernel's row, after the test's name. It is the same whichever tool demangled the kernel."""
    name = re.sub(r"(?<=>) (?=>)", "", canonical(kernel))
    return shortened(name.removeprefix("void ") if with_parameters else without_parameters(name), _LONGEST_NAME)


def is_row_of(row: str, kernel: str) -> bool:
    """Whether a row with this name, after the test's, is about this kernel."""
    return row in (row_name(kernel), row_name(kernel, with_parameters=True))


class Reading(NamedTuple):
    """One of rocprof-compute's metrics for one kernel. It is stored."""

    table: str
    name: str
    unit: str
    value: float


class Move(NamedTuple):
    name: str
    unit: str
    baseline: float
    value: float


class Counters(NamedTuple):
    """What one profile of each side by rocprof-compute says about a kernel."""

    moves: tuple[Move, ...]
    """The metrics that moved most."""
    bound: Bound | None
    """What bounds the kernel on the variant."""
    workloads: tuple[int, int]
    """The places of the baseline's and the variant's workload in `GpuViews.workloads`."""


class KernelCause(NamedTuple):
    """What is known of why a kernel's time changed, besides the cells of its row."""

    case: Case
    variant: str
    compiled: tuple[KernelChange, ...] = ()
    """What the compiler made of the kernel, the worst first. If the trace names the GPU, it is for that one only."""
    counters: Counters | None = None
