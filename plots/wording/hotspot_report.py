"""Turns one `Explanation` into headings, paragraphs and tables that both Markdown and the terminal can show."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from pipeline.model.hotspots import Explanation, Hotspot, Split
from plots.wording.hotspot_words import (
    BOUND,
    change,
    credit,
    function_name,
    how_to_get_lines,
    kind,
    library,
    link_to_branch,
    seconds,
    verdict,
)

_TOP = 10
_WITH_LIBRARY = 5
"""The most hotspots whose library calls are listed."""


class Code(str):
    """A string that is shown as code: in backticks in Markdown, and coloured in the terminal."""


class Heading(NamedTuple):
    text: str


class Paragraph(NamedTuple):
    parts: Sequence[str]
    bullet: bool = False


class TablePiece(NamedTuple):
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    numbers: Sequence[int]
    """The indexes of the columns that hold numbers, and are aligned to the right."""


class ShellCommand(NamedTuple):
    text: str


Piece = Heading | Paragraph | TablePiece | ShellCommand


def pieces(explanation: Explanation, commands: Sequence[tuple[str, str]]) -> Iterator[Piece]:
    """Yields the whole report. `commands` are the next steps, each as its purpose and its shell command."""
    yield Heading("Verdict")
    yield Paragraph([verdict(explanation)])
    yield Heading("Top hotspots")
    yield from _top(explanation)
    if explanation.profiler.code == "python":
        yield Heading("By type")
        yield from _by_type(explanation)
    yield Heading("Recommendations")
    yield from _recommendations(explanation)
    yield Heading("Next steps")
    for purpose, command in commands:
        yield Paragraph([f"{purpose}:"])
        yield ShellCommand(command)


def _shown(explanation: Explanation) -> list[Hotspot]:
    """Returns the hotspots for the table: those that changed, and then the most expensive others."""
    if explanation.baseline:
        others = [hotspot for hotspot in (*explanation.hotspots, *explanation.waits) if not hotspot.changed]
        return (
            explanation.changes
            + sorted(others, key=lambda hotspot: -(hotspot.value_s or 0))[: max(_TOP - len(explanation.changes), 3)]
        )
    return sorted((*explanation.hotspots, *explanation.waits), key=lambda hotspot: -(hotspot.value_s or 0))[:_TOP]


def _top(explanation: Explanation) -> Iterator[Piece]:
    rows = []
    for rank, hotspot in enumerate(_shown(explanation), 1):
        share = "-" if hotspot.share_pct is None else f"{hotspot.share_pct:.0f}%"
        row = [f"{rank}?" if hotspot.caveat else str(rank), Code(hotspot.place), Code(function_name(hotspot.function))]
        row += [_time(hotspot, explanation.rounds), share, kind(hotspot, hotspot in explanation.waits)]
        if explanation.baseline:
            status = f"{hotspot.status}, touched" if hotspot.touched else str(hotspot.status)
            row += [seconds(hotspot.baseline_s), change(hotspot.change_s), status]
        rows.append(row)
    header = [
        "#",
        "Line",
        "Function",
        "Time",
        "Share",
        "Type",
        *(["Before", "Change", "Status"] if explanation.baseline else []),
    ]
    yield (
        TablePiece(header, rows, (0, 3, 4, 6, 7)) if rows else Paragraph(["No line was sampled often enough to show."])
    )
    notes = [credit(explanation)]
    if explanation.rounds > 1 and rows:
        notes.append(f"Each time is the median of {explanation.rounds} rounds, with their range.")
    if any(None in (hotspot.baseline_s, hotspot.value_s) for hotspot in _shown(explanation)) and explanation.baseline:
        notes.append('"not seen" is below what sampling can see, which is not zero.')
    yield Paragraph([" ".join(notes)])
    yield from _remarks(_shown(explanation))
    functions = (
        [function for function in explanation.functions if function.changed]
        if explanation.baseline
        else explanation.functions[:5]
    )
    if functions:
        parts = ["Functions that changed: " if explanation.baseline else "By function: "]
        for function in functions[:_TOP]:
            name = (
                f"{function.file} (top level)"
                if function.function.startswith("<")
                else function_name(function.function)
            )
            parts += [
                Code(name),
                f" {change(function.change_s) if explanation.baseline else seconds(function.value_s)}",
                ", ",
            ]
        yield Paragraph([*parts[:-1], "."])


def _remarks(hotspots: Sequence[Hotspot]) -> Iterator[Piece]:
    doubted: dict[str, list[Hotspot]] = {}
    for hotspot in hotspots:
        if hotspot.caveat:
            doubted.setdefault(hotspot.caveat, []).append(hotspot)
    for caveat, group in doubted.items():
        yield Paragraph(["Doubtful (?): ", *_listed(group), f": {caveat}."], True)
    for clause in dict.fromkeys(how_to_get_lines(hotspot.frame) for hotspot in hotspots if not hotspot.line):
        yield Paragraph([f"{clause}."], True)
    for hotspot in hotspots:
        if hotspot.changed and hotspot.line and not hotspot.touched and (link := link_to_branch(hotspot)):
            yield Paragraph([Code(hotspot.place), f" is untouched; the change is {link}."], True)
    for hotspot in [hotspot for hotspot in hotspots if hotspot.library][:_WITH_LIBRARY]:
        yield Paragraph(["Under ", Code(hotspot.place), f": {library(hotspot)}."], True)


def _time(hotspot: Hotspot, rounds: int) -> str:
    spread = f" ({hotspot.range_s[0]:.2f}–{hotspot.range_s[1]:.2f})" if hotspot.range_s and rounds > 1 else ""
    return seconds(hotspot.value_s) + spread


def _by_type(explanation: Explanation) -> Iterator[Piece]:
    if explanation.baseline_split:
        yield _changes_by_type(explanation, explanation.baseline_split)
    shown = [hotspot for hotspot in _shown(explanation) if hotspot.value_s]
    lines = [hotspot for hotspot in shown if hotspot not in explanation.waits]
    for (word, name), total_s in zip(BOUND.items(), explanation.split or (), strict=False):
        known = [hotspot for hotspot in lines if hotspot.kind == word and hotspot.kind_is_known]
        yield _group(f"{name[0].upper()}{name[1:]} ({seconds(total_s)} in all)", known)
    for word, name in (("python", "Working"), ("system", "Waiting")):
        if unknown := [hotspot for hotspot in lines if hotspot.kind == word and not hotspot.kind_is_known]:
            yield _group(
                f"{name}, with no type from {explanation.split_by.title}" if explanation.split_by else name, unknown
            )
    if waits := [hotspot for hotspot in shown if hotspot in explanation.waits]:
        yield _group(f"Waiting for child processes ({seconds(explanation.child_s)} in all)", waits)
    idle = [
        hotspot
        for hotspot in lines
        if hotspot.idle_s > (hotspot.value_s or 0) / 2 and not (hotspot.advice and hotspot.advice.rule == "sleep")
    ]
    if idle:
        yield _group("Perhaps I/O-bound (a hypothesis from little CPU time; no profiler measures I/O)", idle)


def _changes_by_type(explanation: Explanation, before: Split) -> TablePiece:
    def row(name: str, old: Split | None, new: Split | None, total: float | None) -> list[str]:
        pairs = zip(old or (0, 0, 0), new or (0, 0, 0), strict=True)
        return [name, *(change(b - a) for a, b in pairs), change(total)]

    rows = [
        row(Code(hotspot.place), hotspot.baseline_split, hotspot.split, hotspot.change_s)
        for hotspot in _shown(explanation)
        if hotspot not in explanation.waits and hotspot.profiler.code == "python"
    ]
    if explanation.child_s or explanation.baseline_child_s:
        rows.append(
            ["Child processes", "-", "-", "-", change(explanation.child_s - (explanation.baseline_child_s or 0))]
        )
    whole = f"Elapsed, {seconds(explanation.baseline_elapsed_s)} to {seconds(explanation.elapsed_s)}"
    rows.append(row(whole, before, explanation.split, explanation.elapsed_s - (explanation.baseline_elapsed_s or 0)))
    total = "Total" if explanation.profiler.splits_time else f"Total ({explanation.profiler.title})"
    return TablePiece(["Change at", "Python", "Native", "System", total], rows, (1, 2, 3, 4))


def _group(title: str, hotspots: Sequence[Hotspot]) -> Paragraph:
    return Paragraph([f"{title}: ", *(_listed(hotspots) or ["none of the top lines"])], bullet=True)


def _listed(hotspots: Sequence[Hotspot]) -> list[str]:
    return [part for hotspot in hotspots for part in (Code(hotspot.place), ", ")][:-1]


def _recommendations(explanation: Explanation) -> Iterator[Piece]:
    first_place_of: dict[str, str] = {}
    slower = [hotspot for hotspot in explanation.changes if (hotspot.change_s or 0) > 0]
    by_time = sorted(_shown(explanation), key=lambda hotspot: -(hotspot.value_s or 0))
    # Where some lines got slower, advice on the others would only distract from them.
    for hotspot in slower or by_time:
        if (advice := hotspot.advice) and not hotspot.calls_extension:
            text = f"As for {first_place_of[advice.text]}." if advice.text in first_place_of else advice.text
            first_place_of.setdefault(advice.text, hotspot.place)
            source = [" ", Code(hotspot.source[:100])] if hotspot.source else []
            saving = f" It could save at most {seconds(advice.saves_s)}."
            yield Paragraph([Code(hotspot.place), *source, f": {text}{saving}"], bullet=True)
    if not first_place_of:
        yield Paragraph(["None, without a hotspot."])
