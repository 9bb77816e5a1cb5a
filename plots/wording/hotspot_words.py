"""Turns one `Explanation` into headings, paragraphs and tables that both Markdown and the terminal can show."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from pipeline.model.hotspots import Explanation, Hotspot, LibraryCall, Split

PROFILED = "Times are profiled seconds: they explain a change, and only bare runs measure it."
_BOUND = {"python": "Python-bound", "native": "native-bound", "system": "system-heavy"}
_METRIC = {"python": "Python time", "native": "native time", "system": "system time"}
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


def seconds(value: float | None) -> str:
    return "not seen" if value is None else f"{value:.2f} s"


def change(value: float | None) -> str:
    return "-" if value is None else f"{round(value, 2) + 0.0:+.2f} s"


def credit(explanation: Explanation) -> str:
    """Returns the sentences that say which figures are from which profiler."""
    title = explanation.profiler.title
    if explanation.profiler.splits_time:
        return f"All figures are from {title}."
    if not explanation.split_by:
        return f"All figures are from {title}, which tells only work from waiting."
    return (
        f"Lines and their seconds are from {title}. Python, native and system time, and the places of awaits, are from "
        f"{explanation.split_by.title}'s own runs, and need not add up to them."
    )


def unplaced(explanation: Explanation) -> str:
    """Returns a clause such as 'for 40% of the run it waits in no code of the project, ...'.

    It is empty if the profiler attributed more than three quarters of the run to lines of the project.
    """
    if explanation.unplaced_share < 0.25:
        return ""
    share = explanation.unplaced_share
    return f"for {share:.0%} of the run it waits in no code of the project, as green threads do in their hub"


def kind(hotspot: Hotspot, is_wait: bool) -> str:
    """Returns the word for the hotspot's kind of time, such as 'native' or 'waiting'."""
    if is_wait:
        return "child process"
    if hotspot.kind_is_known:
        return hotspot.kind
    if hotspot.kind == "python":
        return "work"
    return "await" if hotspot.profiler.splits_time else "waiting"


def _cause(hotspot: Hotspot, is_wait: bool) -> str:
    what = "waiting for a child process" if is_wait else kind(hotspot, is_wait)
    what = _METRIC.get(what, what)
    text = f"{hotspot.place} in {hotspot.function}, {hotspot.status}, {change(hotspot.change_s)} of {what}"
    below = f"mostly in {hotspot.library[0].name}" if _is_mostly_in_one_call(hotspot) else ""
    return ", ".join(filter(None, (text, below, link_to_branch(hotspot)))) + _doubted(hotspot)


def _is_mostly_in_one_call(hotspot: Hotspot) -> bool:
    """Returns whether the hotspot's first library call accounts for more than half of its change."""
    grown = [abs((call.value_s or 0) - (call.baseline_s or 0)) for call in hotspot.library[:1]]
    return sum(grown) > abs(hotspot.change_s or 0) / 2


def _doubted(hotspot: Hotspot) -> str:
    return f" (doubtful: {hotspot.caveat})" if hotspot.caveat else ""


def in_short(hotspot: Hotspot) -> str:
    time = f"{change(hotspot.change_s)} by {hotspot.profiler.title}"
    return f"{time}, {hotspot.status}, {kind(hotspot, False)}{_doubted(hotspot)}"


def library(hotspot: Hotspot) -> str:
    def described(call: LibraryCall) -> str:
        time = change((call.value_s or 0) - (call.baseline_s or 0)) if hotspot.changed else seconds(call.value_s)
        return f"{call.name} {time}" + (f" (the most in {call.deepest})" if call.deepest else "")

    return ", ".join(map(described, hotspot.library))


class Cause(NamedTuple):
    """The cause of a case's change, in the few words that fit beside it in a table."""

    place: str
    """The file and line, or an empty string where nothing stands out."""
    text: str
    remarks: tuple[str, ...]
    profiler: str


def _largest(explanation: Explanation, sign: int) -> tuple[Hotspot | None, bool]:
    """Returns the line or function that changed most in the direction of `sign`, and whether it is a function."""
    line, function = (
        next((hotspot for hotspot in ranked if hotspot.changed and sign * (hotspot.change_s or 0) >= 0), None)
        for ranked in (explanation.changes, explanation.functions)
    )
    # A line whose change is small, though above the noise, must not be blamed if another function changed far more,
    # spread over many lines.
    return (function, True) if function and (line is None or _outweighs(function, line)) else (line, False)


def cause(explanation: Explanation, sign: int) -> Cause:
    """Returns the cause of a slowdown if `sign` is 1, or of a speed-up if it is -1."""
    hotspot, is_function = _largest(explanation, sign)
    if hotspot is None:
        return Cause(
            "", "no single line stands out", tuple(filter(None, [unplaced(explanation)])), explanation.profiler.title
        )
    name = "" if hotspot.function.startswith("<") else f" in {hotspot.function}"
    text = f"{hotspot.function} in {hotspot.file}" if is_function and name else f"{hotspot.place}{name}"
    remarks = (
        f"mostly in {hotspot.library[0].name}" if _is_mostly_in_one_call(hotspot) else "",
        "waiting for a child process" if hotspot in explanation.waits else "",
        "" if hotspot.touched else link_to_branch(hotspot),
        hotspot.caveat and f"doubtful: {hotspot.caveat}",
    )
    if hotspot.status == "gone" and hotspot.touched:
        text += " (removed)"
    return Cause(hotspot.place, text, tuple(filter(None, remarks)), hotspot.profiler.title)


def largest_change(explanation: Explanation, sign: int = 0) -> str:
    """Returns a phrase on the largest change, or an empty string if nothing changed.

    A `sign` of 1 looks only at what got slower, and -1 only at what got faster.
    """
    hotspot, is_function = _largest(explanation, sign)
    if hotspot and is_function:
        where = f"{hotspot.function} in {hotspot.file}"
        return f"{where}, {hotspot.status}, {change(hotspot.change_s)} over several lines{_doubted(hotspot)}"
    return _cause(hotspot, hotspot in explanation.waits) if hotspot else ""


def _outweighs(function: Hotspot, line: Hotspot) -> bool:
    elsewhere = (function.file, function.function) != (line.file, line.function)
    return elsewhere and abs(function.change_s or 0) > 2 * abs(line.change_s or 0)


def link_to_branch(hotspot: Hotspot) -> str:
    """Returns a phrase that links the hotspot to the variant's edits, or else names its caller, or an empty string.

    Examples are 'on a touched line' and 'called through a.py:12 in parse'. A touched line is one that the variant
    added, changed or removed.
    """
    if hotspot.touched:
        return "on a touched line"
    if hotspot.suspect:
        edit, reason = hotspot.suspect
        subject = f"removing '{edit.text[:60]}' at" if edit.removed else "the touched line"
        return f"likely caused by {subject} {edit.file}:{edit.line}, which {reason}"
    if not hotspot.through:
        return ""
    caller = f"{hotspot.through.file}:{hotspot.through.line} in {hotspot.through.function}"
    return f"called through {'the touched line ' if hotspot.through_touched else ''}{caller}"


def verdict(explanation: Explanation) -> str:
    """Returns the sentence that opens the report: where the time goes, and what changed most."""
    subject = next(iter(explanation.args), "")
    subject = f"'{subject}'" if re.fullmatch(r"-{0,2}[^\W\d][\w-]*", subject) else "The program"
    parts = dict(zip(_BOUND.values(), explanation.split or (), strict=False))
    waits = explanation.child_s > explanation.elapsed_s / 2
    top = max(
        explanation.waits if waits else explanation.hotspots, key=lambda hotspot: hotspot.value_s or 0, default=None
    )
    if top and top.value_s:
        bound = "bound by child processes" if waits else max(parts, key=parts.__getitem__, default="")
        share = f"{top.share_pct:.0f}% of its {seconds(explanation.elapsed_s)}"
        text = f"{subject} is {bound}: {share} is" if bound else f"{subject} spends {share}"
        text += f" at {top.place} in {top.function}{_doubted(top)}"
    else:
        text = f"{subject} took {seconds(explanation.elapsed_s)}, and no line of the project stands out"
    if clause := unplaced(explanation):
        text += f"; {clause}"
    if not explanation.baseline:
        return f"{text}."
    if largest := largest_change(explanation):
        return f"{text}; the largest change is at {largest}."
    return f"{text}; no line changed by more than the noise."


def pieces(explanation: Explanation, commands: Sequence[tuple[str, str]]) -> Iterator[Piece]:
    """Yields the whole report. `commands` are the next steps, each as its purpose and its shell command."""
    yield Heading("Verdict")
    yield Paragraph([verdict(explanation)])
    yield Heading("Top hotspots")
    yield from _top(explanation)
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
        row = [f"{rank}?" if hotspot.caveat else str(rank), Code(hotspot.place), Code(hotspot.function)]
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
            name = f"{function.file} (top level)" if function.function.startswith("<") else function.function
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
    for hotspot in hotspots:
        if hotspot.changed and not hotspot.touched and (link := link_to_branch(hotspot)):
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
    for (word, name), total_s in zip(_BOUND.items(), explanation.split or (), strict=False):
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
        if hotspot not in explanation.waits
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
    for hotspot in [*slower, *(hotspot for hotspot in by_time if hotspot not in slower)]:
        if advice := hotspot.advice:
            text = f"As for {first_place_of[advice.text]}." if advice.text in first_place_of else advice.text
            first_place_of.setdefault(advice.text, hotspot.place)
            source = [" ", Code(hotspot.source[:100])] if hotspot.source else []
            saving = f" It could save at most {seconds(advice.saves_s)}."
            yield Paragraph([Code(hotspot.place), *source, f": {text}{saving}"], bullet=True)
    if not first_place_of:
        yield Paragraph(["None, without a hotspot."])
