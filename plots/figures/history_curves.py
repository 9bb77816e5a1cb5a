"""history.png: a panel for each case, with its level along the branch."""

import math
from itertools import pairwise
from pathlib import Path

from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.ticker import FuncFormatter, MaxNLocator

from pipeline.model.history import Curve, History
from plots.figures import canvas, fonts
from plots.wording import history_words as says

_WIDTH_IN, _PANEL_IN, _REST_IN = 10.0, 2.2, 1.6
_MOST_PANELS, _MOST_LABELS, _TITLE_LETTERS = 6, 4, 110
_LINE, _BAND = "tab:blue", 0.2
_STEPS = {"worse": ("s", "tab:red"), "better": ("o", "tab:green")}


def draw(history: History, path: Path) -> None:
    every = says.leading_curves(history)
    curves = every[:_MOST_PANELS]
    headline = says.headline(history)
    lines = headline.split("; ", 1) if len(headline) > _TITLE_LETTERS else [headline]
    title = "\n".join(canvas.shortened(line, _TITLE_LETTERS) for line in lines)
    below = says.extent(history) + f"; {len(curves)} of {len(every)} charts" * (len(every) > len(curves))
    fonts.provide_for("".join([title, below, *(f"{one.case}{one.definition.label}" for one in curves)]))
    figure = canvas.new_figure(_WIDTH_IN, _REST_IN + _PANEL_IN * len(curves))
    figure.set_layout_engine("constrained")
    figure.suptitle(f"{title}\n{canvas.shortened(below, 120)}", fontsize=11)
    panels: list[Axes] = [*figure.subplots(len(curves), sharex=True, squeeze=False).flat] if curves else []
    for axes, curve in zip(panels, curves, strict=True):
        _panel(axes, history, curve)
    if curves:
        _commit_axis(panels[-1], history)
        figure.legend(handles=_legend(history), loc="outside lower center", ncols=6, frameon=False, fontsize=9)
    canvas.save(figure, path)


def _panel(axes: Axes, history: History, curve: Curve) -> None:
    name = f"{canvas.shortened(str(curve.case), 70)}: {canvas.shortened(curve.definition.title, 30)}"
    axes.set_title(
        f"{name} ({'lower' if curve.definition.lower_is_better else 'higher'} is better)", fontsize=10, loc="left"
    )
    axes.axhline(0, color="black", linewidth=0.6)
    cuts = [at for at, point in enumerate(curve.points) if not point.is_joined]
    for first, end in pairwise([*cuts, len(curve.points)]):
        places, levels, intervals, _ = zip(*curve.points[first:end], strict=True)
        lows, highs = zip(*intervals, strict=True)
        axes.fill_between(places, lows, highs, color=_LINE, alpha=_BAND, linewidth=0)
        axes.plot(places, levels, color=_LINE, marker=".", markersize=4, linewidth=1.3)
    for point in curve.direct:
        axes.plot(point.place, point.level_pct, "D", color="black", markersize=5, fillstyle="none")
    axes.plot(curve.broken, [0.04] * len(curve.broken), "x", color="dimgray", transform=axes.get_xaxis_transform())
    _steps(axes, history, curve)
    axes.margins(y=0.4)
    # A flat curve must not be blown up until its noise looks like news.
    low, high = axes.get_ylim()
    axes.set_ylim(min(low, -5), max(high, 5))
    axes.yaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:+g}%" if value else "0"))
    axes.grid(alpha=0.3)


def _steps(axes: Axes, history: History, curve: Curve) -> None:
    points = {history.commits[point.place].id: point for point in curve.points}
    own = [one for one in history.steps if (one.result.case, one.result.metric) == (curve.case, curve.definition.name)]
    labelled: list[float] = []
    for step in own:
        point, (marker, colour) = points[step.commit.id], _STEPS[step.result.verdict]
        axes.plot(point.place, point.level_pct, marker, color=colour, markersize=7)
        across = point.place / len(history.commits)
        if len(labelled) < _MOST_LABELS and all(abs(across - other) > 0.1 for other in labelled):
            labelled.append(across)
            up = math.copysign(1, step.result.shown_pct or 1)
            axes.annotate(
                f"{step.commit.short}\n{says.change(step.result)}",
                (point.place, point.level_pct),
                (0, 7 * up),
                textcoords="offset points",
                ha="right" if across > 0.93 else "center",
                va="bottom" if up > 0 else "top",
                color=colour,
                fontsize=8,
            )


def _commit_axis(axes: Axes, history: History) -> None:
    def label(place: float, _: object) -> str:
        is_commit = place == int(place) and 0 <= place < len(history.commits)
        return f"{history.commits[int(place)].short}\n{history.commits[int(place)].date}" if is_commit else ""

    room = max(len(history.commits) / 50, 0.3)
    axes.set_xlim(-room, len(history.commits) - 1 + room)
    axes.xaxis.set_major_locator(MaxNLocator(8, integer=True))
    axes.xaxis.set_major_formatter(FuncFormatter(label))
    axes.tick_params(axis="x", labelsize=8)


def _legend(history: History) -> list[Line2D | Patch]:
    def mark(marker: str, colour: str, label: str) -> Line2D:
        return Line2D(
            [],
            [],
            color=colour,
            marker=marker,
            linestyle="",
            label=label,
            markerfacecolor="none" if marker == "D" else colour,
        )

    return [
        Patch(color=_LINE, alpha=_BAND, label="against the first commit, with 95% band"),
        mark("D", "black", "measured directly"),
        *(mark(*style, f"step for the {verdict}") for verdict, style in _STEPS.items()),
        *([mark("x", "dimgray", "broken")] if any(curve.broken for curve in history.curves) else []),
    ]
