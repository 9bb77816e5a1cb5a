"""Every picture of a report."""

from pathlib import Path

from pipeline.model.report import Report
from plots.figures import cores, curves, heatmap


def write(report: Report, folder: Path) -> None:
    # The heatmaps take longest, so they start first.
    cores.draw_all([*heatmap.drawings(report, folder), *curves.drawings(report, folder)])
