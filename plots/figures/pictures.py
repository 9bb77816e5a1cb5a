"""Every picture of a report."""

from pathlib import Path

from pipeline.model.report import Report
from plots.figures import curves, heatmap


def write(report: Report, folder: Path) -> None:
    heatmap.write(report, folder)
    curves.write(report, folder)
