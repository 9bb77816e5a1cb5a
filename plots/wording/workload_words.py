"""What the terminal and the page say about a GPU workload."""

from collections.abc import Iterator, Mapping

from pipeline.model.kernel_names import short_names
from pipeline.model.workloads import BoundKind, Workload
from plots.wording.gpu_quantities import counted, time_text

BOUND_LABELS: Mapping[BoundKind, str] = {
    "memory": "Memory-bound",
    "compute": "Compute-bound",
    "memory and compute": "Memory- and compute-bound",
    "partly memory": "Partly memory-bound",
    "partly compute": "Partly compute-bound",
    "latency": "Latency-bound",
    "unknown": "Cannot be told",
}
BOUND_MEANINGS: Mapping[BoundKind, str] = {
    "memory": "Moving data limits its speed, so it would gain most from moving less.",
    "compute": "The GPU's arithmetic limits its speed, so it would gain most from fewer or cheaper operations.",
    "memory and compute": "Both moving data and arithmetic limit its speed.",
    "partly memory": "Its time goes partly to moving data, and partly to waiting.",
    "partly compute": "Its time goes partly to arithmetic, and partly to waiting.",
    "latency": "It leaves most of the GPU unused, because it waits or has too little work.",
    "unknown": "",
}


def summary(workload: Workload) -> Iterator[str]:
    """Yields the lines that the terminal shows for a workload."""
    calls = sum(kernel.calls for kernel in workload.kernels)
    what = counted(len(workload.counters), "counter") if workload.counters else counted(len(workload.metrics), "metric")
    kernels, dispatches = counted(len(workload.kernels), "kernel"), counted(calls, "dispatch", "dispatches")
    yield f"{workload.name} ({workload.layout}): {kernels}, {dispatches}, {what}"
    if workload.kernels:
        yield from (f"  {line}" for line in _top_kernel(workload))
    yield from (f"  Note: {note}" for note in workload.notes)


def _top_kernel(workload: Workload) -> Iterator[str]:
    kernel = workload.kernels[0]
    name = short_names(other.name for other in workload.kernels)[kernel.name]
    total = sum(other.timing.total_ns for other in workload.kernels if other.timing)
    if total and kernel.timing:
        spent_ns = kernel.timing.total_ns
        yield f"Most time: {name}, {time_text(spent_ns)} ({spent_ns / total:.1%} of all kernel time)"
    else:
        yield f"First kernel, as none was timed: {name}"
    if bound := kernel.bound:
        label = "What bounds it cannot be told" if bound.kind == "unknown" else BOUND_LABELS[bound.kind]
        yield f"{label}. {bound.reason}"
        yield from (f"  {sign}" for sign in bound.signs)
        yield from (f"  Not known: {gap}" for gap in bound.missing)
