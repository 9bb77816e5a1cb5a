"""Draws a bar chart of the lines that gained and lost the most time in a changed test."""

from collections import defaultdict
from pathlib import Path

from pipeline.model.hotspots import Explanation, Hotspot, case_file_name
from pipeline.model.names import file_name
from pipeline.model.report import Report
from plots.exports.hotspots import changed_cases, title
from plots.figures import canvas, fonts
from plots.wording import hotspot_words
from plots.wording.words import plural

_MOST_ROWS = 12
_FEWEST_ROWS = 6
_SLOWER, _FASTER, _SAME = "#d73027", "#1a9850", "#c4c4c4"
_WIDTH_IN, _ROW_IN, _TOP_IN, _BOTTOM_IN = 11.0, 0.46, 0.55, 0.95
_NOTE_IN = 0.17
_LONGEST_PLACE = 52


def write(report: Report, folder: Path) -> None:
    verdicts = changed_cases(report)
    names: dict[str, int] = defaultdict(int)
    for explanation in report.explanations:
        if explanation.baseline and (explanation.case, explanation.variant) in verdicts:
            name = f"{case_file_name(explanation.case)}_{file_name(explanation.variant)}"
            names[name] += 1
            if names[name] > 1:
                name += f"-{names[name]}"
            draw(explanation, f"{explanation.case}: {title(explanation)}", folder / "per_test" / f"{name}_hotspots.png")


def draw(explanation: Explanation, heading: str, path: Path) -> None:
    others = [hotspot for hotspot in (*explanation.hotspots, *explanation.waits) if not hotspot.changed]
    others.sort(key=lambda hotspot: -abs(hotspot.change_s or 0))
    rows = explanation.changes[:_MOST_ROWS] + others[: max(_FEWEST_ROWS - len(explanation.changes), 0)]
    if not rows:
        return
    rows.sort(key=lambda hotspot: -(hotspot.change_s or 0))
    caveats = list(dict.fromkeys(hotspot.caveat for hotspot in rows if hotspot.caveat))
    notes = [canvas.shortened(f"Doubtful ({number}): {text}.", 190) for number, text in enumerate(caveats, 1)]
    bottom_in = _BOTTOM_IN + _NOTE_IN * len(notes)
    height_in = _TOP_IN + _ROW_IN * len(rows) + bottom_in
    fonts.provide_for("".join([heading, *notes, *(text for hotspot in rows for text in _names(hotspot))]))
    figure = canvas.new_figure(_WIDTH_IN, height_in)
    axes = figure.add_axes((0.42, bottom_in / height_in, 0.39, _ROW_IN * len(rows) / height_in))
    beside = axes.get_yaxis_transform()
    for row, hotspot in enumerate(rows):
        change_s = hotspot.change_s or 0.0
        colour = _SAME
        if hotspot.changed:
            colour = _SLOWER if change_s > 0 else _FASTER
        axes.barh(row, change_s, 0.6, color=colour, alpha=0.5 if hotspot.caveat else 1)
        axes.plot(hotspot.interval_s or (), (row, row), color="#333333", linewidth=0.9, marker="|")
        weight = "bold" if hotspot.changed else "normal"
        numbers = _numbers(hotspot, explanation, caveats)
        for x, side, (upper, lower) in ((-0.02, "right", _names(hotspot)), (1.03, "left", numbers)):
            axes.text(x, row - 0.04, upper, transform=beside, ha=side, va="bottom", size=9, weight=weight)
            axes.text(x, row + 0.05, lower, transform=beside, ha=side, va="top", size=8, color="#555555")
    axes.axvline(0, color="black", linewidth=0.8)
    axes.use_sticky_edges = False
    axes.set(
        ylim=(len(rows) - 0.5, -0.5),
        yticks=[],
        xlabel=f"Change in seconds under {explanation.profiler.title} (right is slower)",
    )
    axes.spines[["left", "top", "right"]].set_visible(False)
    axes.grid(axis="x", alpha=0.3)
    axes.set_axisbelow(True)
    figure.text(
        0.5, 1 - 0.15 / height_in, canvas.shortened(heading, 100), ha="center", va="top", size=12, weight="bold"
    )
    elapsed = (
        f"{hotspot_words.seconds(explanation.baseline_elapsed_s)} to {hotspot_words.seconds(explanation.elapsed_s)}"
    )
    rounds = plural(explanation.rounds, "round")
    note = f"Whole run: {elapsed}. Lines show the noise of {rounds}; grey bars are not shown to differ."
    for place, text in enumerate(reversed([*notes, note])):
        figure.text(0.5, (0.12 + _NOTE_IN * place) / height_in, text, ha="center", size=8, color="#555555")
    canvas.save(figure, path)


def _names(hotspot: Hotspot) -> tuple[str, str]:
    frame = hotspot.frame
    if len(hotspot_words.where(frame)) > _LONGEST_PLACE:
        # Leave out the folders and the outer namespaces, so that the line's number stays.
        function = "::".join(frame.function.split("::")[-2:])
        frame = frame._replace(file=frame.file.rpartition("/")[2], function=function)
    return canvas.shortened(hotspot_words.where(frame), _LONGEST_PLACE), canvas.shortened(hotspot.source, 70)


def _numbers(hotspot: Hotspot, explanation: Explanation, caveats: list[str]) -> tuple[str, str]:
    marks = [hotspot_words.kind(hotspot, hotspot in explanation.waits)]
    if hotspot.touched:
        marks.append("touched")
    if hotspot.caveat:
        marks.append(f"doubtful ({caveats.index(hotspot.caveat) + 1})")
    return f"{hotspot_words.change(hotspot.change_s)}, {hotspot.status}", ", ".join(marks)
