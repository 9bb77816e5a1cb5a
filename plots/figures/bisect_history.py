"""Draws bisect.png, with a panel for each chain of commits (`Line`) that was searched.

A panel has a row for each commit, oldest on top, which shows the change against the start of the chain.
"""

from itertools import groupby
from pathlib import Path

from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.ticker import FuncFormatter, MaxNLocator

from pipeline.model.bisection import Bisection, Line, SearchedCommit
from pipeline.model.names import plural
from plots.figures import canvas, fonts
from plots.wording import bisect_words as says
from plots.wording import words

_WIDTH_IN, _LABELS_IN, _NUMBERS_IN = 11.5, 4.6, 2.3
_ROW_IN, _HEAD_IN, _PANEL_IN, _FOOT_IN = 0.26, 0.75, 1.0, 0.35
_ALL_ROWS_UP_TO = 32
_INTERMITTENT = "darkviolet"
# The marker, colour and legend text for each state of a commit. The markers differ, so that the picture can be read
# without colour.
_STYLES = {
    "before": ("o", "tab:blue", "under half of the change"),
    "after": ("s", "tab:orange", "over half of the change"),
    "measured": ("D", "dimgray", "measured"),
}


def draw(found: Bisection, path: Path) -> None:
    panels = [(line, _rows(line)) for line in found.lines]
    height_in = _HEAD_IN + _FOOT_IN + sum(_PANEL_IN + _ROW_IN * (len(rows) + 1) for _, rows in panels)
    fonts.provide_for(repr(found.lines) + found.test)
    figure = canvas.new_figure(_WIDTH_IN, height_in)
    title = canvas.wrapped(says.headline(found), 105, 2)
    figure.text(0.5, 1 - 0.15 / height_in, title, ha="center", va="top", fontsize=12, fontweight="bold")
    top_in = height_in - _HEAD_IN
    for line, rows in panels:
        rows_in = _ROW_IN * (len(rows) + 1)
        box = (_LABELS_IN, top_in - 0.35 - rows_in, _WIDTH_IN - _LABELS_IN - _NUMBERS_IN, rows_in)
        left, bottom, width, height = (
            inches / whole for inches, whole in zip(box, (_WIDTH_IN, height_in) * 2, strict=True)
        )
        _panel(figure.add_axes((left, bottom, width, height)), found, line, rows)
        top_in -= rows_in + _PANEL_IN
    states = {entry.state for line in found.lines for entry in line.commits}
    handles: list[Line2D | Patch] = [
        Line2D([], [], marker=marker, color=colour, label=label)
        for state, (marker, colour, label) in _STYLES.items()
        if state in states
    ]
    if "after" in states:
        handles.append(Line2D([], [], color="gray", linestyle="--", label="half of the ends' change"))
    if found.intermittent:
        handles.append(Patch(color=_INTERMITTENT, label=f"commit that {says.INTERMITTENT}"))
    if handles:
        figure.legend(handles=handles, loc="lower center", ncols=len(handles), frameon=False, fontsize=9)
    canvas.save(figure, path)


def _rows(line: Line) -> list[SearchedCommit | int]:
    """Returns a panel's rows, one for each commit.

    In a long chain, consecutive commits that were not measured share one row, which is given as their count.
    """
    if len(line.commits) <= _ALL_ROWS_UP_TO:
        return list(line.commits)
    rows: list[SearchedCommit | int] = []
    for untried, group in groupby(line.commits, lambda entry: entry.state == "unmeasured"):
        entries = list(group)
        rows += [len(entries)] if untried and len(entries) > 1 else entries
    return rows


def _panel(axes: Axes, found: Bisection, line: Line, rows: list[SearchedCommit | int]) -> None:
    names = [plural(row, "commit") if isinstance(row, int) else says.commit_text(row.commit) for row in rows]
    labels = [canvas.shortened(name, 64).ljust(64) for name in (says.commit_text(line.start), *names)]
    axes.set_yticks(range(len(labels)), labels, fontsize=8, family="monospace")
    axes.set_ylim(len(rows) + 0.5, -0.5)
    axes.axvline(0, color="black", linewidth=0.8)
    axes.plot(0, 0, "ko")
    _beside(axes, 0, "start")
    commits = [line.start, *(None if isinstance(row, int) else row.commit for row in rows)]
    for commit, label in zip(commits, axes.get_yticklabels(), strict=True):
        if commit and commit.id in found.intermittent:
            label.set_color(_INTERMITTENT)
    for place, (row, label) in enumerate(zip(rows, axes.get_yticklabels()[1:], strict=True), 1):
        if isinstance(row, int) or row.state == "unmeasured":
            label.set_color("gray")
            continue
        _mark(axes, place, row)
        if line == found.decisive and row.commit in line.suspects and found.outcome in ("found", "blocked"):
            axes.axhspan(place - 0.5, place + 0.5, color="gold", alpha=0.35, linewidth=0)
            label.set_fontweight("bold")
    # From a start of zero there are no percentages, so the axis is in the metric's own unit.
    last = line.commits[-1].result if line.commits else None
    whole = last.difference[0] if last and last.shown_pct is None and last.difference else None
    if line.half_pct is not None:
        axes.axvline(line.half_pct if whole is None else whole / 2, color="gray", linestyle="--", linewidth=1)
    if whole is None:
        low, high = axes.get_xlim()
        axes.set_xlim(min(low, -5), max(high, 5))
    axes.xaxis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10]))
    axes.xaxis.set_major_formatter(
        FuncFormatter(lambda value, _: f"{value:+g}{'%' * (whole is None)}" if value else "0")
    )
    axes.grid(axis="x", alpha=0.25)
    axes.set_title(says.line_title(line), fontsize=10)
    if found.ends:
        metric = found.ends.definition
        better = "lower" if metric.lower_is_better else "higher"
        axes.set_xlabel(f"Change in {metric.name}, with its interval; {better} is better", fontsize=9)


def _mark(axes: Axes, place: int, entry: SearchedCommit) -> None:
    result = entry.result
    if result and result.shown_pct is None and result.difference:
        marker, colour, _ = _STYLES[entry.state]
        axes.plot(result.difference[1:], (place, place), color=colour, marker="|")
        axes.plot(result.difference[0], place, marker=marker, color=colour)
        _beside(axes, place, f"{words.from_zero(result).strip()}, {plural(result.runs, 'round')}")
        return
    if result is None or result.shown_pct is None:
        _beside(axes, place, "skipped: cannot be measured", "firebrick")
        return
    marker, colour, _ = _STYLES[entry.state]
    if result.interval_pct:
        axes.plot(result.interval_pct, (place, place), color=colour, marker="|")
    axes.plot(result.shown_pct, place, marker=marker, color=colour)
    _beside(axes, place, f"{words.percent(result.shown_pct)}, {plural(result.runs, 'round')}")


def _beside(axes: Axes, place: int, text: str, colour: str = "black") -> None:
    axes.text(1.02, place, text, transform=axes.get_yaxis_transform(), va="center", fontsize=9, color=colour)
