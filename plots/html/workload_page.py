"""workloads.html, and the same five views for report.html."""

from pathlib import Path

from pipeline.model.kernel_names import short_names
from pipeline.model.workloads import GpuViews, Workload
from plots.html import page
from plots.html.workload_data import page_data
from plots.wording.words import printable

FILE = "workloads.html"
_VIEWS = {
    "summary": "Summary",
    "kernels": "Kernel details",
    "table": "Table",
    "workload": "Workload details",
    "comparison": "Comparison",
}


def sections(views: GpuViews, group: str = "GPU") -> list[page.Section]:
    data = page_data(views)
    return [
        page.Section(f"gpu-{name}", title, f"workloads/{name}.js", data, ("workloads/workloads.css",), group)
        for name, title in _VIEWS.items()
    ]


def write(views: GpuViews, folder: Path) -> list[str]:
    """Gives lines for the terminal."""
    count = len(views.workloads)
    title = ", ".join(one.name for one in views.workloads) if count <= 2 else f"{count} GPU workloads"
    page.write(folder / FILE, title, sections(views, group=""), "GPU views")
    return [printable(line).replace("\n", " ") for workload in views.workloads for line in _lines(workload)]


def _lines(workload: Workload) -> list[str]:
    calls = sum(kernel.calls for kernel in workload.kernels)
    what = f"{len(workload.counters)} counters" if workload.counters else f"{len(workload.metrics)} metrics"
    lines = [f"{workload.name} ({workload.layout}): {len(workload.kernels)} kernel(s), {calls} dispatch(es), {what}"]
    total = sum(kernel.timing.total_ns for kernel in workload.kernels if kernel.timing)
    if total and (timing := workload.kernels[0].timing):
        name = short_names(kernel.name for kernel in workload.kernels)[workload.kernels[0].name]
        lines.append(f"  Most time: {name}, {timing.total_ns:,.0f} ns ({timing.total_ns / total:.1%})")
    return [*lines, *(f"  Note: {note}" for note in workload.notes)]
