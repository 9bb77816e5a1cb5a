"""per_test/<test>_latency.png: the curve over size, or the samples where a test has one size."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import FuncFormatter, LogLocator, NullLocator

from pipeline.model.metrics import METRICS
from pipeline.model.names import file_name
from pipeline.model.report import Report, Series
from pipeline.model.runs import TestInfo
from plots import words
from plots.figures import canvas

_DRAWN = ("wall_s", "peak_rss_mb", "kernel_us", "msg_latency_us", "msg_bw_gbs")


def write(report: Report, folder: Path) -> None:
    places = {v.name: place + (not report.baseline) for place, v in enumerate(report.experiment.variants)}
    for test in report.tests:
        series = sorted(report.series_of[test.name], key=lambda one: places[one.variant])
        panels = [panel for metric in _DRAWN if (panel := [one for one in series if one.metric == metric])]
        if panels:
            _draw(test, panels, places, folder / "per_test" / f"{file_name(test.name)}_latency.png")


def _draw(test: TestInfo, panels: Sequence[Sequence[Series]], places: dict[str, int], path: Path) -> None:
    figure = canvas.new_figure(6.5 * len(panels) if len(panels) > 1 else 10, 6)
    figure.set_layout_engine("constrained")
    for axes, panel in zip(figure.subplots(1, len(panels), squeeze=False)[0], panels, strict=True):
        if len({size for one in panel for size in one.sizes}) > 1:
            _curves(axes, test, panel, places)
        else:
            _samples(axes, panel, places)
        axes.set_ylabel(METRICS[panel[0].metric].label)
        axes.grid(True, which="both", alpha=0.3)
    if any((np.isfinite(one.values) & ~one.kept).any() for panel in panels for one in panel):
        figure.axes[0].plot([], [], "x", color="#555555", label="removed outlier")
    figure.legend(*figure.axes[0].get_legend_handles_labels(), loc="outside lower center", ncols=4, fontsize=9)
    figure.suptitle(canvas.shortened(test.name, 90))
    canvas.save(figure, path)


def _curves(axes: Axes, test: TestInfo, panel: Sequence[Series], places: dict[str, int]) -> None:
    for one in panel:
        colour, marker, dashes = canvas.style(places[one.variant])
        sizes = np.array(one.sizes, dtype=float)
        label = canvas.shortened(one.variant, 36)
        axes.plot(sizes, one.median, color=colour, marker=marker, ls=dashes, markersize=4, linewidth=1.5, label=label)
        kept = np.where(one.kept, one.values, np.nan)
        axes.fill_between(sizes, np.fmin.reduce(kept), np.fmax.reduce(kept), color=colour, alpha=0.15, linewidth=0)
        rows, columns = np.nonzero(np.isfinite(one.values) & ~one.kept)
        axes.plot(sizes[columns], one.values[rows, columns], "x", color=colour, markersize=6)
    ticks = sorted({size or 0 for one in panel for size in one.sizes})
    if ticks[0] > 0 and ticks[-1] >= 8 * ticks[0]:
        axes.set_xscale("log", base=2)
    ticks = ticks[:: len(ticks) // 10 + 1]
    axes.set_xticks(ticks, [words.size_text(size, test.sizes_are_bytes) for size in ticks], rotation=45, ha="right")
    axes.set_xlabel(canvas.shortened(test.size_label, 60))
    values = np.concatenate([one.values.ravel() for one in panel])
    if np.nanmin(values) > 0 and np.nanmax(values) > 8 * np.nanmin(values):
        axes.set_yscale("log")
        axes.yaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
        axes.yaxis.set_minor_locator(NullLocator())
        axes.yaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:.0f}" if value >= 10 else f"{value:g}"))
    else:
        axes.set_ylim(0, np.nanmax(values) * 1.08 or 1)


def _samples(axes: Axes, panel: Sequence[Series], places: dict[str, int]) -> None:
    for position, one in enumerate(panel):
        colour, marker, _ = canvas.style(places[one.variant])
        values, kept = one.values[:, 0], one.kept[:, 0]
        spread = position + (np.linspace(-0.25, 0.25, len(values)) if len(values) > 1 else np.zeros(1))
        axes.plot(spread[kept], values[kept], marker, color=colour, alpha=0.75, label=canvas.shortened(one.variant, 36))
        axes.plot(spread[~kept], values[~kept], "x", color=colour, markersize=7)
        axes.hlines(one.median[0], position - 0.35, position + 0.35, color=colour, linewidth=2)
    names = [canvas.shortened(one.variant, 22) for one in panel]
    crowded = len(names) * max(map(len, names)) > 60
    axes.set_xticks(range(len(panel)), names, rotation=35 if crowded else 0, ha="right" if crowded else "center")
    axes.set_xlim(-0.6, len(panel) - 0.4)
    axes.set_ylim(0, max(np.nanmax(one.values) for one in panel) * 1.08 or 1)
    axes.set_xlabel("Runs in order, and their median")
