"""Writes workloads.html, and gives report.html the same five views."""

from pathlib import Path

from pipeline.model.workloads import GpuViews
from plots.html import page
from plots.html.workload_data import page_data
from plots.wording.words import printable
from plots.wording.workload_words import summary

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
    styles = ("workloads/workloads.css",)
    return [
        page.Section(f"gpu-{name}", title, f"workloads/{name}.js", data, styles, group, shared=_shared(name))
        for name, title in _VIEWS.items()
    ]


def _shared(view: str) -> tuple[str, ...]:
    """Returns the URL parameters that a view shares with others: the workload, the kernel and added metrics.

    The comparison shares none, since the user chooses the two things to compare there.
    """
    return () if view == "comparison" else ("w", "k", "m")


def write(views: GpuViews, folder: Path) -> list[str]:
    """Writes the page, and returns the lines for the terminal."""
    count = len(views.workloads)
    title = ", ".join(workload.name for workload in views.workloads) if count <= 2 else f"{count} GPU workloads"
    page.write(folder / FILE, title, sections(views, group=""), "GPU views")
    return [printable(line).replace("\n", " ") for workload in views.workloads for line in summary(workload)]
