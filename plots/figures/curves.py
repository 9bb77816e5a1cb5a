"""Draws per_test/<test>_latency.png: the curve over the sizes, or the single samples if a test has only one size."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
from matplotlib.artist import Artist
from matplotlib.lines import Line2D
from matplotlib.patches import Polygon
from PIL import Image

from pipeline.model.names import file_name
from pipeline.model.report import Report, Series
from pipeline.model.runs import TestInfo
from plots.figures import canvas, frames
from plots.figures.cores import Drawing
from plots.figures.frames import Axis, PanelFrame
from plots.wording import words
from plots.wording.notes import notes_by_test

MOST_BENCHMARKS = 60
"""Of the benchmarks that programs report themselves, only this many get a picture, the worst first.

report.html can draw any of the others.
"""
_MOST_PANELS = 4
_MOST_TICKS = 10
_MOST_MARKERS = 40


class _SideStyle(NamedTuple):
    """How a side is drawn and named in a picture."""

    place: int
    """The number that `canvas.style` takes; 0 is the baseline."""
    label: str
    """The side's name in the legend."""
    tick: str
    """A shorter form of the name, for the axis."""


class _Panel(NamedTuple):
    """The plot of one metric, with a series for each side."""

    frame: PanelFrame
    series: Sequence[Series]
    over_size: bool
    zero_at: float = 0
    """The position on the x axis at which a size of zero is drawn.

    A logarithmic axis has no zero, so a positive stand-in lets the other sizes still have such an axis.
    """


def drawings(report: Report, folder: Path) -> list[Drawing]:
    """Returns one function for each test, which draws that test's picture.

    Pictures with the same axes are adjacent in the list, so that `frames` can reuse its cached drawing of the axes.
    """
    names = report.experiment.side_names
    labels = zip(names, canvas.told_apart(names, 44), canvas.told_apart(names, 20), strict=True)
    sides = {name: _SideStyle(place + (not report.baseline), *texts) for place, (name, *texts) in enumerate(labels)}
    failed = {(failure.case.test, failure.variant) for failure in report.failures}
    notes, pictures = notes_by_test(report), []
    benchmarks = dict.fromkeys(
        result.test
        for result in words.worst_first(result for result in report.results if result.definition.is_self_reported)
    )
    left_out = set(list(benchmarks)[MOST_BENCHMARKS:])
    for test in (test for test in report.tests if test.name not in left_out):
        plotted = [series for series in report.series_of[test.name] if series.definition.plotted and series.kept.any()]
        plotted.sort(key=lambda series: sides[series.variant].place)
        groups = [
            group for metric in report.metrics if (group := [series for series in plotted if series.metric == metric])
        ]
        if test.name in benchmarks:
            # Where there is no room for all, the metrics that changed come first.
            worst = [result.metric for result in words.worst_first(report.results_of[test.name])]
            ranked = sorted(groups, key=lambda group: [*worst, group[0].metric].index(group[0].metric))
            groups = [group for group in groups if any(group is chosen for chosen in ranked[:_MOST_PANELS])]
        if groups:
            lengthened = {result.metric for result in report.results_of[test.name] if result.lengthened}
            width_in = 6.5 if len(groups) > 1 else 10
            panels = [_panel(test, group, sides, width_in, group[0].metric in lengthened) for group in groups]
            # The legend marks a side that failed or whose output differs, since its curve may only look better because
            # it did less work.
            remarks = dict.fromkeys({*names} - {series.variant for series in plotted}, " (missing)")
            remarks |= {
                result.variant: " (output differs)"
                for result in report.results_of[test.name]
                if result.output == "differs"
            }
            remarks |= {name: " (failed)" for name in names if (test.name, name) in failed}
            entries = tuple((side.place, side.label + remarks.get(name, "")) for name, side in sides.items())
            path = folder / "per_test" / f"{file_name(test.name)}_latency.png"
            draw = partial(_draw, test.name, notes.get(test.name, []), panels, sides, entries, path)
            pictures.append(([panel.frame for panel in reversed(panels)], draw))
    return [draw for _, draw in sorted(pictures, key=lambda pair: pair[0])]


def _panel(
    test: TestInfo, all_series: Sequence[Series], sides: Mapping[str, _SideStyle], width_in: float, is_lengthened: bool
) -> _Panel:
    """Lays out the axes and ticks for one metric's series."""
    metric = all_series[0].definition
    values = np.concatenate([series.values[np.isfinite(series.values)] for series in all_series])
    sizes = sorted({size or 0 for series in all_series for size in series.sizes})
    may_be_log = len(sizes) > 1 and metric.lower_is_better
    label = f"{metric.label}, on a shared CPU" if is_lengthened else metric.label
    y = frames.value_axis(label, float(values.min()), float(values.max()), may_be_log=may_be_log)
    if len(sizes) == 1:
        ticks = tuple((float(position), sides[series.variant].tick) for position, series in enumerate(all_series))
        at = "" if all_series[0].sizes[0] is None else f", at {words.size_text(sizes[0], test.sizes_are_bytes)}"
        x = Axis(f"Runs in order, and their median{at}", (-0.6, len(all_series) - 0.4), False)
        crowded = len(ticks) * max(len(text) + 2 for _, text in ticks) * 0.085 > width_in - 1.25
        return _Panel(PanelFrame(width_in, x, y, ticks, crowded), all_series, False)
    zero_at = sizes[1] / 4 if not sizes[0] and sizes[-1] >= 8 * sizes[1] else 0
    drawn = [size or zero_at for size in sizes]
    first, last, log = drawn[0], drawn[-1], drawn[0] > 0 and drawn[-1] >= 8 * drawn[0]
    margin = (last / first) ** 0.04 if log else (last - first) * 0.04
    limits = (first / margin, last * margin) if log else (first - margin, last + margin)
    places = np.log(np.array(drawn, dtype=float)) if log else np.array(drawn, dtype=float)
    # A size gets a tick only if it is far enough from the last one that has a tick.
    shown = [0]
    for index, place in enumerate(places):
        room = (places[-1] - places[0]) / (_MOST_TICKS if len(sizes) > _MOST_TICKS else 2.5 * _MOST_TICKS)
        if place - places[shown[-1]] >= room:
            shown.append(index)
    ticks = tuple((float(drawn[index]), words.size_text(sizes[index], test.sizes_are_bytes)) for index in shown)
    slanted = len(ticks) > 6 or max(len(text) for _, text in ticks) > 4
    x = Axis(canvas.shortened(test.size_label, 60), limits, log)
    return _Panel(PanelFrame(width_in, x, y, ticks, slanted), all_series, True, zero_at)


def _draw(
    title: str,
    notes: Sequence[str],
    panels: Sequence[_Panel],
    sides: Mapping[str, _SideStyle],
    entries: tuple[tuple[int, str], ...],
    path: Path,
) -> None:
    width_in = sum(panel.frame.width_in for panel in panels)
    with canvas.quietly():
        texts = [(canvas.shortened(title, int(width_in * 9)), 12)]
        texts += [(line, 9) for note in notes[:4] for line in canvas.wrapped(note, int(width_in * 14), 2).split("\n")]
        rows = [[frames.line_of_text(text, width_in, points)] for text, points in texts]
        rows.append([frames.panel(panel.frame, _artists(panel, sides)) for panel in panels])
        rows.append([frames.legend(entries, width_in, lines=any(panel.over_size for panel in panels))])
    heights = [max(image.height for image in row) for row in rows]
    page = Image.new("RGB", (rows[0][0].width, sum(heights)), "white")
    for number, row in enumerate(rows):
        for column, image in enumerate(row):
            page.paste(image, (column * image.width, sum(heights[:number])))
    canvas.save_image(page, path)


def _artists(panel: _Panel, sides: Mapping[str, _SideStyle]) -> Iterator[Artist]:
    """Yields what is drawn for each series: its median, its range or its samples, and crosses for its outliers."""
    for position, series in enumerate(panel.series):
        colour, marker, dashes = canvas.style(sides[series.variant].place)
        removed = np.isfinite(series.values) & ~series.kept
        if panel.over_size:
            places = np.broadcast_to(
                np.array([size or panel.zero_at for size in series.sizes], float), series.values.shape
            )
            has_median = np.isfinite(series.median)
            sizes, kept = places[0, has_median], np.where(series.kept, series.values, np.nan)[:, has_median]
            outline = np.column_stack([np.r_[sizes, sizes[::-1]], np.r_[np.nanmin(kept, 0), np.nanmax(kept, 0)[::-1]]])
            yield Polygon(outline, facecolor=colour, alpha=0.15, linewidth=0)
            every, points = len(sizes) // _MOST_MARKERS + 1, 4 if len(sizes) > _MOST_TICKS else 6.5
            yield Line2D(
                sizes,
                series.median[has_median],
                lw=1.5,
                ls=dashes,
                color=colour,
                marker=marker,
                ms=points,
                markevery=every,
            )
        else:
            spread = np.linspace(-0.25, 0.25, len(series.values)) if len(series.values) > 1 else np.zeros(1)
            places = position + spread[:, None]
            yield Line2D(
                places[series.kept], series.values[series.kept], ls="", color=colour, marker=marker, alpha=0.75
            )
            yield Line2D([position - 0.35, position + 0.35], [series.median[0]] * 2, lw=2, color=colour)
        yield Line2D(places[removed], series.values[removed], ls="", color=colour, marker="x", markersize=5, mew=0.9)
