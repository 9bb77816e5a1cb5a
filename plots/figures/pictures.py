"""Every picture of a report."""

from importlib import import_module
from pathlib import Path

from pipeline.model.report import Report
from plots.figures import cores, curves, fonts, heatmap


def write(report: Report, folder: Path) -> None:
    names = [side.name for side in report.experiment.variants] + [metric.label for metric in report.metrics.values()]
    fonts.provide_for("".join([*names, *(test.name + test.size_label + test.skipped for test in report.tests)]))
    pages = heatmap.drawings(report, folder)
    if len(pages) > 2:
        # Every process will need it. For a page or two, the others draw curves during the second that it takes.
        import_module("seaborn")
    # The heatmaps take longest, so they start first.
    cores.draw_all([*pages, *curves.drawings(report, folder)])
