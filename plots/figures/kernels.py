"""Draws kernels.png: a row for each GPU kernel that differs and a column for each figure, in the heatmap's colours."""

from bisect import bisect_right
from pathlib import Path

from matplotlib.patches import Rectangle

from pipeline.model.kernels import Figures, KernelChange
from pipeline.model.report import Report
from plots.figures import canvas, fonts
from plots.figures.heatmap import BOUNDS, COLOURS, FILLS
from plots.wording import kernel_words, words

_MOST_ROWS = 40
_DECIDING = ("vgpr_spills", "sgpr_spills", "scratch_bytes", "occupancy")
_COLUMNS = (*_DECIDING, *(name for name in Figures._fields if name not in _DECIDING))
_CHANGED_FILL = "#dbe7f5"
_LABEL_IN, _CELL_IN, _ROW_IN, _TOP_IN, _BOTTOM_IN = 4.4, 1.2, 0.42, 1.05, 0.6
_KEY = "▼ worse;  ▲ better;  blue: changed, which is neither. Occupancy is in waves per SIMD. "


def write(report: Report, folder: Path) -> None:
    if not (report.kernels and (rows := _rows(report))):
        return
    shown = rows[:_MOST_ROWS]
    names = canvas.told_apart([kernel_words.short_name(change.latest.kernel.name) for change in shown], 52)
    title = _title(report, len(shown), len(rows))
    fonts.provide_for("".join([title, *names, *(_subtitle(change, report) for change in shown)]))
    grid_w, grid_h = _CELL_IN * len(_COLUMNS), _ROW_IN * len(shown)
    width, height = _LABEL_IN + grid_w + 0.2, _TOP_IN + grid_h + _BOTTOM_IN
    figure = canvas.new_figure(width, height)
    axes = figure.add_axes((_LABEL_IN / width, _BOTTOM_IN / height, grid_w / width, grid_h / height))
    axes.set(xlim=(0, len(_COLUMNS)), ylim=(len(shown), 0))
    axes.set_axis_off()
    for column, name in enumerate(_COLUMNS):
        axes.text(column + 0.5, -0.15, kernel_words.FIGURE_TITLES[name], ha="center", va="bottom", size=9.5)
    for row, (change, label) in enumerate(zip(shown, names, strict=True)):
        axes.text(-0.08, row + 0.5, label, ha="right", va="bottom", size=9.5)
        axes.text(-0.08, row + 0.56, _subtitle(change, report), ha="right", va="top", size=8, color="#555555")
        for column, name in enumerate(_COLUMNS):
            fill, ink, mark = _look(change, name)
            text = mark + kernel_words.before_and_after(change, name)
            axes.add_artist(Rectangle((column, row), 1, 1, facecolor=fill, edgecolor="white", linewidth=1.5))
            style = {"color": ink, "weight": "bold" if mark else "normal", "size": 9.5 if len(text) < 14 else 7.5}
            axes.text(column + 0.5, row + 0.52, text, style, ha="center", va="center")
    figure.text(0.5, 1 - 0.15 / height, title, ha="center", va="top", size=12)
    key = (_KEY if report.kernels.differing else "") + kernel_words.NO_CLAIM
    figure.text(0.15 / width, 0.15 / height, key, size=8.5, color="#444444")
    canvas.save(figure, folder / "kernels.png")


def _rows(report: Report) -> list[KernelChange]:
    """Returns the kernels that differ. If none does, it returns the heaviest ones."""
    assert report.kernels
    if report.kernels.differing:
        return [finding.change for finding in kernel_words.findings(report.kernels.differing)]
    last_side = dict(list(report.kernels.sides.items())[-1:])
    return kernel_words.heaviest_rows(last_side)


def _title(report: Report, shown: int, count: int) -> str:
    assert report.kernels
    sides = report.experiment.variants
    names = [canvas.shortened(side.name, 30) + (f" ({side.commit[:9]})" if side.commit else "") for side in sides]
    subject = f"{', '.join(names[1:4])} vs {names[0]}" if report.baseline else ", ".join(names[:3])
    if report.kernels.differing:
        part = f"the worst {shown} of the {count:,} that differ" if shown < count else "those that differ"
    else:
        part = f"the {shown} heaviest of {count:,}" if shown < count else words.plural(count, "kernel")
        part = f"none differs; {part}" if report.kernels.counts else part
    return f"GPU kernels: {subject}\n{part}"


def _subtitle(change: KernelChange, report: Report) -> str:
    kernel = change.latest.kernel
    variant = change.variant if len(report.compared) > 1 else ""
    parts = (variant, kernel.arch, kernel.source or kernel.file, "" if change.status == "same" else change.status)
    return canvas.shortened(" · ".join(filter(None, parts)), 66)


def _look(change: KernelChange, name: str) -> tuple[str, str, str]:
    """Returns a cell's fill, the colour of its text, and its mark."""
    old, new = (getattr(side.figures, name) if side else None for side in (change.baseline, change.value))
    if old is None or new is None or old == new:
        return FILLS["same"], "#101010", ""
    if name not in _DECIDING:
        return _CHANGED_FILL, "#101010", ""
    growth_pct = 100 * (new - old) / old if old else 100
    gain_pct = growth_pct if name == "occupancy" else -growth_pct
    fill = COLOURS[min(max(bisect_right(BOUNDS, gain_pct) - 1, 0), len(COLOURS) - 1)]
    return fill, "#101010" if -50 <= gain_pct < 50 else "white", "▲ " if gain_pct > 0 else "▼ "
