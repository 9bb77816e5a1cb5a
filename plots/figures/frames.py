"""Axes, titles and legends that are drawn once and used by many pictures.

Ticks and text take nearly all of the time that matplotlib needs for a curve. Axis limits are rounded outwards, so most
tests of a suite have the same empty axes, called a frame, and only their lines are drawn anew.
"""

import math
from collections.abc import Iterable
from functools import lru_cache
from typing import Any, NamedTuple

from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.text import Text
from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullLocator
from PIL import Image

from plots.figures import canvas

_PLOT_HEIGHT_IN = 4.6
_LOG_STEPS = (1, 2, 5, 10)
_LINEAR_STEPS = (1, 1.25, 1.5, 2, 2.5, 3, 4, 5, 6, 8, 10)


class Axis(NamedTuple):
    label: str
    limits: tuple[float, float]
    log: bool


class PanelFrame(NamedTuple):
    """The empty axes of one panel, with their labels and ticks. Panels with equal frames share one drawing of them."""

    width_in: float
    x: Axis
    y: Axis
    ticks: tuple[tuple[float, str], ...]
    slanted: bool


def value_axis(label: str, least: float, most: float, *, may_be_log: bool) -> Axis:
    """Returns an axis for these values.

    It starts at zero, or is logarithmic if the small values would otherwise vanish.
    """
    if may_be_log and least > 0 and most > 8 * least:
        low = 10.0 ** math.floor(math.log10(least / 1.08))
        bottom = max(step * low for step in _LOG_STEPS[:-1] if step * low <= least / 1.07)
        return Axis(label, (bottom, _rounded_up(most * 1.08, _LOG_STEPS)), True)
    if least < 0:
        top = _rounded_up(most * 1.03, _LINEAR_STEPS) if most > 0 else 0
        return Axis(label, (-_rounded_up(-least * 1.03, _LINEAR_STEPS), top), False)
    return Axis(label, (0, _rounded_up(most * 1.03, _LINEAR_STEPS) if most > 0 else 1), False)


def _rounded_up(value: float, steps: Iterable[float]) -> float:
    unit = 10.0 ** math.floor(math.log10(value))
    return min((step * unit for step in steps if step * unit >= value), default=value)


def panel(frame: PanelFrame, artists: Iterable[Artist]) -> Image.Image:
    """Draws the artists on the frame. The image is valid only until the same frame is used again."""
    axes, empty = _drawn(frame)
    canvas.agg(axes.figure).restore_region(empty)  # type: ignore[arg-type,no-untyped-call]
    for artist in artists:
        artist.set_figure(axes.figure)
        artist.set_transform(axes.transData)
        artist.set_clip_box(axes.bbox)
        axes.draw_artist(artist)
    return canvas.pixels(axes.figure)  # type: ignore[arg-type]


@lru_cache(maxsize=6)
def _drawn(frame: PanelFrame) -> tuple[Axes, Any]:
    """Draws a frame, and returns its axes and a copy of its pixels, from which the empty frame can be restored."""
    longest = max(len(text) for _, text in frame.ticks)
    below = 0.55 + (0.06 * longest if frame.slanted else 0.05)
    height = _PLOT_HEIGHT_IN + below + 0.1
    figure = canvas.new_figure(frame.width_in, height)
    axes = figure.add_axes((1 / frame.width_in, below / height, 1 - 1.25 / frame.width_in, _PLOT_HEIGHT_IN / height))
    if frame.x.log:
        axes.set_xscale("log", base=2)
    if frame.y.log:
        axes.set_yscale("log")
        decades = math.log10(frame.y.limits[1] / frame.y.limits[0])
        axes.yaxis.set_major_locator(LogLocator(subs=(1, 2, 5) if decades < 7 else (1,), numticks=25))
    else:
        axes.yaxis.set_major_locator(MaxNLocator(8, steps=[1, 2, 2.5, 5, 10]))
    axes.yaxis.set_major_formatter(
        FuncFormatter(lambda value, _: f"{value:.0f}" if 1e3 <= value < 1e7 else f"{value:g}".replace("e+0", "e"))
    )
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_minor_locator(NullLocator())
    slant: dict[str, Any] = {"rotation": 45, "ha": "right", "rotation_mode": "anchor"} if frame.slanted else {}
    axes.set_xticks([place for place, _ in frame.ticks], [text for _, text in frame.ticks], **slant)
    axes.set(xlim=frame.x.limits, ylim=frame.y.limits)
    axes.grid(True, alpha=0.3)
    # The labels get fixed positions. Otherwise an axis would lay out all its ticks once more to find room for each.
    axes.set(xlabel=frame.x.label, ylabel=frame.y.label)
    axes.xaxis.set_label_coords(0.5, (0.25 - below) / _PLOT_HEIGHT_IN)
    axes.yaxis.set_label_coords(-0.72 / (frame.width_in - 1.25), 0.5)
    axes.set_title("", y=1)
    figure.canvas.draw()
    return axes, canvas.agg(figure).copy_from_bbox(figure.bbox)  # type: ignore[no-untyped-call]


def line_of_text(text: str, width_in: float, points: float) -> Image.Image:
    label = _label(width_in, points)
    label.set_text(text)
    label.figure.canvas.draw()
    return canvas.pixels(label.figure).copy()  # type: ignore[arg-type]


@lru_cache(maxsize=8)
def _label(width_in: float, points: float) -> Text:
    return canvas.new_figure(width_in, points / 30).text(0.5, 0.4, "", ha="center", va="center", fontsize=points)


@lru_cache(maxsize=16)
def legend(entries: tuple[tuple[int, str], ...], width_in: float, *, lines: bool) -> Image.Image:
    """Draws a legend. `entries` has each side's place, as `canvas.style` takes it, and its label."""
    handles = []
    for place, label in entries:
        colour, marker, dashes = canvas.style(place)
        handles.append(Line2D([], [], color=colour, marker=marker, ls=dashes if lines else "", ms=5, label=label))
    handles.append(Line2D([], [], color="#555555", marker="x", ls="", label="removed outlier"))
    if lines:
        handles.append(Line2D([], [], color="#dddddd", linewidth=8, solid_capstyle="butt", label="range of the rest"))
    widest = 0.85 + 0.075 * max(len(str(handle.get_label())) for handle in handles)
    rows = math.ceil(len(handles) / max(int(width_in / widest), 1))
    figure = canvas.new_figure(width_in, 0.25 + 0.2 * rows)
    figure.legend(handles=handles, loc="center", ncols=math.ceil(len(handles) / rows), fontsize=9, handlelength=3)
    figure.canvas.draw()
    return canvas.pixels(figure).copy()
