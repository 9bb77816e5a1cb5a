"""Draws the heatmap with rocSHMEM's colours and signs: a positive change is better, and green.

Only cells whose verdict is `better` or `worse` are coloured by their change.
"""

import gc
import math
from collections.abc import Collection, Iterator, Sequence
from functools import partial
from itertools import product
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import BoundaryNorm, ListedColormap
from matplotlib.font_manager import FontProperties
from matplotlib.patches import Rectangle
from matplotlib.textpath import text_to_path

from pipeline.model.report import Report, Result
from pipeline.model.runs import Case, SideInfo
from plots.figures import canvas, fonts
from plots.figures.cores import Drawing
from plots.wording import amounts, words
from plots.wording.notes import notes_by_test

ROWS_PER_PAGE = 50
MOST_PAGES_OF_BENCHMARKS = 4
"""The most pages of a heatmap that has metrics which programs report themselves.

Such programs can report thousands of benchmarks. report.html and the tables have them all.
"""
BOUNDS = (-100, -50, -20, -10, 0, 10, 20, 50, 100, 500)
COLOURS = ("#b2182b", "#d6604d", "#f4a582", "#fbc9ae", "#a1d99b", "#74c476", "#31a354", "#006d2c", "#00441b")
FILLS = {"same": "#f7f7f7", "inconclusive": "#e2e2e2", "missing": "#ffffff", "failed": "#303030"}
_KEY = (
    "▲ better;  ▼ worse;  = same (within {threshold});  ? inconclusive (≈ iterations that would settle it);  "
    "≠ output differs"
)
_MOST_WIDE_COLUMNS = 12
_LONGEST_ONE_LINE_TITLE = 50
_LABEL_POINTS = 9.5


def drawings(report: Report, folder: Path) -> list[Drawing]:
    if not report.compared:
        return []
    profiled = [result for result in report.results if not result.is_judged]
    return [
        *_pages(report, report.judged, folder / "heatmap_summary", "Performance"),
        *_pages(report, profiled, folder / "heatmap_profiled", "Profiled time (explains, never gates)"),
    ]


def _pages(report: Report, results: Sequence[Result], stem: Path, subject: str) -> Iterator[Drawing]:
    """Yields one drawing function for each page of a heatmap. With several pages, the worst rows come first."""
    rows: dict[Case, list[Result]] = {}
    for result in results:
        rows.setdefault(result.case, []).append(result)
    pages, noted = math.ceil(len(rows) / ROWS_PER_PAGE), notes_by_test(report).keys()
    order = list(rows)
    if pages > 1:
        order = list(dict.fromkeys(result.case for result in words.worst_first(results)))
        # A row with a note, or whose output differs, must stay ahead of the rows that need no attention.
        order.sort(key=lambda case: case.test not in noted and all(map(_is_quiet, rows[case])))
    columns = list(product(report.compared, words.metrics_of(report, results)))
    drawn = (
        min(pages, MOST_PAGES_OF_BENCHMARKS) if any(result.definition.is_self_reported for result in results) else pages
    )
    for page in range(drawn):
        cases = order[page * ROWS_PER_PAGE : (page + 1) * ROWS_PER_PAGE]
        title = f"{subject} vs {_baseline_label(report)}"
        title += ("\n" if len(title) > _LONGEST_ONE_LINE_TITLE else " ") + "(% change, + is better)"
        title += f"\nworst first, page {page + 1} of {drawn}" if pages > 1 else ""
        title += f"; all {len(rows)} rows are in report.html" if drawn < pages else ""
        path = stem.with_name(f"{stem.name}_{page + 1}.png" if page else f"{stem.name}.png")
        yield partial(_draw, report, {case: rows[case] for case in cases}, noted, columns, title, path)


def _baseline_label(report: Report) -> str:
    name, commit = canvas.shortened(str(report.baseline), 30), _commit_of(report.experiment.variants[0])
    return f"{name} at {commit}" if commit else name


def _commit_of(side: SideInfo) -> str:
    """Returns the side's commit as a reader can look it up in git, or an empty string if it has none."""
    # The id of a snapshot exists only in our work folder. Its origin names the commit that it was made from.
    return side.origin if side.uncommitted else (side.commit or "")[:9]


def _is_quiet(result: Result) -> bool:
    return result.verdict not in ("failed", "worse") and result.output != "differs"


def _draw(
    report: Report,
    rows: dict[Case, list[Result]],
    noted: Collection[str],
    columns: list[tuple[str, str]],
    title: str,
    path: Path,
) -> None:
    import seaborn

    # The previous page left tens of megabytes in reference cycles. The collector counts objects and not bytes, so it
    # would not run by itself.
    gc.collect()

    short = canvas.told_apart([str(case) for case in rows], 48)
    labels = [f"{label} *" if case.test in noted else label for label, case in zip(short, rows, strict=True)]
    per_variant, narrow = len(columns) // len(report.compared), len(columns) > _MOST_WIDE_COLUMNS
    cell_in = 0.72 if narrow else max(1.35, min(2.2, 7.5 / len(columns)))
    names = _headings(report, int(per_variant * cell_in / 0.098) - 1)
    limits = {result.threshold_pct for results in rows.values() for result in results}
    notes = [
        _KEY.format(threshold=f"{limits.pop():g}%" if len(limits) == 1 else "its threshold"),
        *words.skipped_lines(report)[:4],
    ]
    if any(case.test in noted for case in rows):
        notes.append("* has a note in heatmap_summary.txt")
    left, grid_w = 0.3 + max(map(_width_in, labels)), cell_in * len(columns)
    grid_h = max((0.36 if narrow else 0.28) * len(rows), min(2.2, 0.6 * len(rows)))
    top = 0.5 + 0.22 * title.count("\n")
    bottom = 0.7 + 0.18 * max(name.count("\n") for name in names) + 0.19 * len(notes)
    width, height = max(left + grid_w + 1.35, 9.5), top + max(grid_h, 2.2) + bottom
    figure = canvas.new_figure(width, height)
    axes = figure.add_axes((left / width, 1 - (top + grid_h) / height, grid_w / width, grid_h / height))
    bar_h = min(max(grid_h, 2.2), 6)
    bar = figure.add_axes(((left + grid_w + 0.25) / width, 1 - (top + bar_h) / height, 0.22 / width, bar_h / height))
    places = {column: place for place, column in enumerate(columns)}
    cells = [
        (row, places[result.variant, result.metric], result)
        for row, results in enumerate(rows.values())
        for result in results
    ]
    gains = np.full((len(rows), len(columns)), np.nan)
    for row, column, result in cells:
        if result.verdict in ("better", "worse"):
            gains[row, column] = np.clip(_gain(result), BOUNDS[0], BOUNDS[-1] - 1)
    seaborn.heatmap(
        gains,
        ax=axes,
        cbar_ax=bar,
        cmap=ListedColormap(COLOURS),
        norm=BoundaryNorm(BOUNDS, len(COLOURS)),
        vmin=BOUNDS[0],
        vmax=BOUNDS[-1],
        linewidths=1,
        xticklabels=False,
        yticklabels=False,
        cbar_kws={"label": "% change (green = better)", "ticks": BOUNDS},
    )
    for row, column, result in cells:
        _mark(axes, row, column, result, narrow)
    axes.set_yticks(np.arange(len(rows)) + 0.5, labels, fontsize=_LABEL_POINTS)
    metrics = list(dict.fromkeys(metric for _, metric in columns))
    titles = canvas.told_apart([report.metrics[metric].short for metric in metrics], int(cell_in / 0.085))
    axes.set_xticks(np.arange(len(columns)) + 0.5, titles * len(report.compared))
    for place, name in enumerate(names):
        where = ((place + 0.5) / len(names), 0)
        axes.annotate(name, where, (0, -22), "axes fraction", "offset points", ha="center", va="top", weight="bold")
        if place:
            axes.axvline(place * per_variant, color="#555555", linewidth=1.2)
    axes.set_title(title)
    figure.text(
        0.15 / width,
        0.1 / height,
        "\n".join(canvas.shortened(note, 135) for note in notes),
        fontsize=8.5,
        color="#444444",
    )
    canvas.save(figure, path)


def _gain(result: Result) -> float:
    """Returns the gain that chooses the cell's colour. A change from zero has no percentage, and counts as infinite."""
    return (math.inf if result.verdict == "better" else -math.inf) if result.gain_pct is None else result.gain_pct


def _width_in(label: str) -> float:
    with canvas.quietly():
        points = text_to_path.get_text_width_height_descent(
            label, FontProperties(family=fonts.families(), size=_LABEL_POINTS), ismath=False
        )[0]
    return float(points) / 72 * 1.03


def _headings(report: Report, width: int) -> list[str]:
    labels = canvas.told_apart(report.compared, 3 * width)
    headings = []
    for label, variant in zip(labels, report.experiment.variants[1:], strict=True):
        heading = canvas.wrapped(label, width, 3)
        if (commit := _commit_of(variant)) and commit != label:
            heading += "\n" + canvas.wrapped(commit, max(width, 9), 5)
        headings.append(heading)
    return headings


def _mark(axes: Axes, row: int, column: int, result: Result, narrow: bool) -> None:
    """Writes a cell's text, and fills the cell if it has no colour."""
    gain, decided = result.gain_pct, result.verdict in ("better", "worse")
    if not decided:
        hatch = "////" if result.verdict == "missing" else None
        fill = Rectangle((column, row), 1, 1, facecolor=FILLS[result.verdict], edgecolor="white", linewidth=1)
        axes.add_artist(fill)
        if hatch:
            axes.add_artist(Rectangle((column, row), 1, 1, fill=False, hatch=hatch, edgecolor="#dddddd", linewidth=0))
    if times := amounts.factor(result):
        figure = times
        if decided:
            figure += ("\n" if narrow else " ") + amounts.direction(result)
    elif gain is None:
        figure = "from 0" if result.difference else "n/a"
    elif abs(gain) >= 1000:
        figure = f"{gain / 1000:+.0f}k"
    else:
        figure = words.percent(gain).removesuffix("%")
    text = {
        "better": f"▲ {figure}",
        "worse": f"▼ {figure}",
        "same": f"= {figure}",
        "inconclusive": f"? {figure}",
        "failed": "✕ failed",
        "missing": "missing",
    }[result.verdict]
    extras = []
    if result.verdict == "inconclusive" and result.counts and result.runs_needed:
        extras.append(f"(≈{result.runs_needed})")
    if result.output == "differs":
        extras.append("≠")
    if result.verdict == "failed" or (decided and not -50 <= _gain(result) < 50):
        # These cells have a dark fill.
        colour = "white"
    elif result.verdict in ("inconclusive", "missing"):
        colour = "#404040"
    else:
        colour = "#101010"
    axes.text(
        column + 0.5,
        row + 0.52,
        ("\n" if narrow and "\n" not in text else " ").join([text, " ".join(extras)]) if extras else text,
        ha="center",
        va="center",
        fontsize=8.5 if narrow or len(text + "".join(extras)) > 14 else 9.5,
        linespacing=1,
        color=colour,
        weight="bold" if decided or result.verdict == "failed" else "normal",
        style="italic" if result.verdict == "inconclusive" else "normal",
    )
