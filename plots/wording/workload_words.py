"""What the terminal and the page say about a GPU workload."""

from collections.abc import Iterator, Mapping

from pipeline.model.kernel_names import short_names
from pipeline.model.names import plural
from pipeline.model.workloads import BoundKind, Workload

BOUND_LABELS: Mapping[BoundKind, str] = {
    "memory": "Memory-bound",
    "compute": "Compute-bound",
    "memory and compute": "Memory- and compute-bound",
    "partly memory": "Partly memory-bound",
    "partly compute": "Partly compute-bound",
    "latency": "Latency-bound",
    "unknown": "Cannot be told",
}


def summary(workload: Workload) -> Iterator[str]:
    """Yields the lines that the terminal shows for a workload."""
    calls = sum(kernel.calls for kernel in workload.kernels)
    what = plural(len(workload.counters), "counter") if workload.counters else plural(len(workload.metrics), "metric")
    yield f"{workload.name} ({workload.layout}): {len(workload.kernels)} kernel(s), {calls} dispatch(es), {what}"
    if workload.kernels:
        yield from (f"  {line}" for line in _top_kernel(workload))
    yield from (f"  Note: {note}" for note in workload.notes)


def _top_kernel(workload: Workload) -> Iterator[str]:
    kernel = workload.kernels[0]
    name = short_names(other.name for other in workload.kernels)[kernel.name]
    total = sum(other.timing.total_ns for other in workload.kernels if other.timing)
    if total and kernel.timing:
        yield f"Most time: {name}, {kernel.timing.total_ns:,.0f} ns ({kernel.timing.total_ns / total:.1%})"
    else:
        yield f"First kernel, as none was timed: {name}"
    if bound := kernel.bound:
        label = "What bounds it cannot be told" if bound.kind == "unknown" else BOUND_LABELS[bound.kind]
        yield f"{label}. {bound.reason}"
        yield from (f"  {sign}" for sign in bound.signs)
        yield from (f"  Not known: {gap}" for gap in bound.missing)
