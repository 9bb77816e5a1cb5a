"""Draws the heatmaps and the per-test pictures of a report."""

from importlib import import_module
from pathlib import Path

from pipeline.model.report import Report
from plots.figures import cores, curves, fonts, heatmap


def write(report: Report, folder: Path) -> None:
    names = [side.name for side in report.experiment.variants] + [metric.label for metric in report.metrics.values()]
    fonts.provide_for("".join([*names, *(test.name + test.size_label + test.skipped for test in report.tests)]))
    pages = heatmap.drawings(report, folder)
    if len(pages) > 2:
        # With many pages every drawing process needs seaborn, so import it once, before they start. With only a page or
        # two, the other processes can draw curves during the second that the import takes.
        import_module("seaborn")
    # The heatmaps take longest, so they start first.
    cores.draw_all([*pages, *curves.drawings(report, folder)])
