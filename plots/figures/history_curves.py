"""Draws history.png: for each case, a panel with its change since the first commit, along the branch."""

import math
from collections.abc import Sequence
from pathlib import Path

from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.ticker import FuncFormatter, MaxNLocator

from pipeline.model.history import History, LevelCurve
from plots.figures import canvas, fonts
from plots.wording import history_words as says

_WIDTH_IN, _PANEL_IN, _REST_IN = 10.0, 2.2, 1.6
_MOST_PANELS, _MOST_LABELS, _TITLE_LETTERS = 6, 4, 110
_LINE, _BAND = "tab:blue", 0.2
_STEPS = {"worse": ("s", "tab:red"), "better": ("o", "tab:green")}
_UNDECIDED, _INTERMITTENT, _BROKEN = ("o", "darkorange"), ("^", "tab:purple"), ("x", "dimgray")
_GAP, _RELEASE = "gainsboro", "black"


def draw(history: History, path: Path) -> None:
    every = says.leading_curves(history)
    curves = every[:_MOST_PANELS]
    title = _in_lines(says.headline(history))
    below = says.extent(history) + f"; {len(curves)} of {len(every)} charts" * (len(every) > len(curves))
    releases = says.release_labels(history).values()
    fonts.provide_for(
        "".join([title, below, *releases, *(f"{curve.case}{curve.definition.label}" for curve in curves)])
    )
    figure = canvas.new_figure(_WIDTH_IN, _REST_IN + _PANEL_IN * len(curves))
    figure.set_layout_engine("constrained")
    figure.suptitle(f"{title}\n{canvas.shortened(below, 120)}", fontsize=11)
    panels: list[Axes] = [*figure.subplots(len(curves), sharex=True, squeeze=False).flat] if curves else []
    for axes, curve in zip(panels, curves, strict=True):
        _panel(axes, history, curve)
    if curves:
        _commit_axis(panels[-1], history)
        figure.legend(handles=_legend(curves), loc="outside lower center", ncols=4, frameon=False, fontsize=9)
    canvas.save(figure, path)


def _in_lines(headline: str) -> str:
    """Returns the headline in lines. It breaks only between clauses, so that '3 undecided' stays together."""
    first, *clauses = headline.split("; ")
    lines = [first]
    for clause in clauses:
        if len(f"{lines[-1]}; {clause}") <= _TITLE_LETTERS:
            lines[-1] += f"; {clause}"
        else:
            lines.append(clause)
    return "\n".join(canvas.shortened(line, _TITLE_LETTERS) for line in lines)


def _panel(axes: Axes, history: History, curve: LevelCurve) -> None:
    name = f"{canvas.shortened(str(curve.case), 70)}: {canvas.shortened(curve.definition.title, 30)}"
    axes.set_title(
        f"{name} ({'lower' if curve.definition.lower_is_better else 'higher'} is better)", fontsize=10, loc="left"
    )
    axes.axhline(0, color="black", linewidth=0.6)
    for stretch in curve.stretches:
        places, levels, intervals, _ = zip(*stretch, strict=True)
        lows, highs = zip(*intervals, strict=True)
        if len(stretch) > 1:
            axes.fill_between(places, lows, highs, color=_LINE, alpha=_BAND, linewidth=0)
        else:
            axes.vlines(places, lows, highs, color=_LINE, alpha=_BAND, linewidth=5)
        axes.plot(places, levels, color=_LINE, marker=".", markersize=4, linewidth=1.3)
    for left, right in curve.bridges:
        axes.plot((left.place, right.place), (left.level_pct, right.level_pct), ":", color=_LINE, linewidth=1)
    for point in curve.direct:
        axes.plot(point.place, point.level_pct, "D", color="black", markersize=5, fillstyle="none")
    _open_questions(axes, history, curve)
    _releases(axes, history)
    _steps(axes, history, curve)
    axes.margins(y=0.4)
    # The axis spans at least ±5%, so that the noise of a flat curve does not look like a change.
    low, high = axes.get_ylim()
    axes.set_ylim(min(low, -5), max(high, 5))
    axes.yaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:+g}%" if value else "0"))
    axes.grid(alpha=0.3)


def _releases(axes: Axes, history: History) -> None:
    for place, label in says.release_labels(history).items():
        axes.axvline(place, color=_RELEASE, linestyle="--", linewidth=1)
        axes.annotate(
            canvas.shortened(label, 24),
            (place, 1),
            (-2, -3),
            xycoords=axes.get_xaxis_transform(),
            textcoords="offset points",
            rotation=90,
            ha="right",
            va="top",
            color=_RELEASE,
            fontsize=8,
        )


def _open_questions(axes: Axes, history: History, curve: LevelCurve) -> None:
    """Marks the gaps, the failures and the undecided changes. Without marks, the curve would look certain there."""
    along_the_axis = axes.get_xaxis_transform()
    stretches = [(first - 0.5, last - first + 1) for first, last in curve.gaps]
    axes.broken_barh(stretches, (0, 1), color=_GAP, linewidth=0, zorder=0, transform=along_the_axis)
    for places, (marker, colour) in ((curve.broken, _BROKEN), (curve.intermittent, _INTERMITTENT)):
        axes.plot(places, [0.04] * len(places), marker, color=colour, transform=along_the_axis)
    # The ids of the failed commits, as far as they have room. The undecided ones are listed beside the picture.
    labelled = -math.inf
    for place in sorted({*curve.broken, *curve.intermittent}):
        if place - labelled > len(history.commits) / 10:
            labelled = place
            axes.annotate(
                history.commits[place].short,
                (place, 0.08),
                xycoords=along_the_axis,
                ha="center",
                color=_BROKEN[1],
                fontsize=7,
            )
    levels, (marker, colour) = {point.place: point.level_pct for point in curve.points}, _UNDECIDED
    undecided = [levels[place] for place in curve.undecided]
    axes.plot(curve.undecided, undecided, marker, color=colour, markersize=8, fillstyle="none")


def _steps(axes: Axes, history: History, curve: LevelCurve) -> None:
    points = {history.commits[point.place].id: point for point in curve.points}
    own = [
        step for step in history.steps if (step.result.case, step.result.metric) == (curve.case, curve.definition.name)
    ]
    labelled: list[float] = []
    for step in (step for step in own if step.commit.id in points):
        point, (marker, colour) = points[step.commit.id], _STEPS[step.result.verdict]
        axes.plot(point.place, point.level_pct, marker, color=colour, markersize=7)
        across = point.place / len(history.commits)
        if len(labelled) < _MOST_LABELS and all(abs(across - other) > 0.1 for other in labelled):
            labelled.append(across)
            up = math.copysign(1, step.result.shown_pct or 1)
            axes.annotate(
                f"{says.suspects(step)}\n{says.change(step.result)}",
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


def _legend(curves: Sequence[LevelCurve]) -> list[Line2D | Patch]:
    def mark(marker: str, colour: str, label: str, *, is_hollow: bool = False) -> Line2D:
        face = "none" if is_hollow else colour
        return Line2D([], [], color=colour, marker=marker, linestyle="", label=label, markerfacecolor=face)

    where_present: list[tuple[Line2D | Patch, bool]] = [
        (Patch(color=_GAP, label="not measured yet"), any(curve.gaps for curve in curves)),
        (
            Line2D([], [], color=_LINE, linestyle=":", label="unknown in between"),
            any(curve.bridges for curve in curves),
        ),
        (mark(*_UNDECIDED, "undecided", is_hollow=True), any(curve.undecided for curve in curves)),
        (mark(*_INTERMITTENT, "failed in some runs"), any(curve.intermittent for curve in curves)),
        (mark(*_BROKEN, "broken"), any(curve.broken for curve in curves)),
    ]
    return [
        Patch(color=_LINE, alpha=_BAND, label="against the first commit, with 95% band"),
        mark("D", "black", "measured directly", is_hollow=True),
        *(mark(*style, f"step for the {verdict}") for verdict, style in _STEPS.items()),
        *(entry for entry, is_present in where_present if is_present),
    ]
