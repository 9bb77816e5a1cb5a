"""The written report on one explanation, as pieces that Markdown and the terminal both show."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from pipeline.model.hotspots import Explanation, Hotspot, LibraryCall, Split

PROFILED = "Times are profiled seconds: they explain a change, and only bare runs measure it."
_BOUND = {"python": "Python-bound", "native": "native-bound", "system": "system-heavy"}
_METRIC = {"python": "Python time", "native": "native time", "system": "system time"}
_TOP = 10
_WITH_LIBRARY = 5


class Code(str):
    """Text to be set as code."""


class Heading(NamedTuple):
    text: str


class Paragraph(NamedTuple):
    parts: Sequence[str]
    bullet: bool = False


class Table(NamedTuple):
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    numbers: Sequence[int]
    """The columns to be set flush right."""


class ShellCommand(NamedTuple):
    text: str


Piece = Heading | Paragraph | Table | ShellCommand


def seconds(value: float | None) -> str:
    return "not seen" if value is None else f"{value:.2f} s"


def change(value: float | None) -> str:
    return "-" if value is None else f"{round(value, 2) + 0.0:+.2f} s"


def credit(one: Explanation) -> str:
    """Which figure is from which profiler."""
    title = one.profiler.title
    if one.profiler.splits_time:
        return f"All figures are from {title}."
    if not one.split_by:
        return f"All figures are from {title}, which tells only work from waiting."
    return (
        f"Lines and their seconds are from {title}. Python, native and system time, and the places of awaits, are from "
        f"{one.split_by.title}'s own runs, and need not add up to them."
    )


def unplaced(one: Explanation) -> str:
    if one.unplaced_share < 0.25:
        return ""
    return (
        f"for {one.unplaced_share:.0%} of the run it waits in no code of the project, as green threads do in their hub"
    )


def kind(hotspot: Hotspot, is_wait: bool) -> str:
    if is_wait:
        return "child process"
    if hotspot.kind_is_known:
        return hotspot.kind
    return "work" if hotspot.kind == "python" else "await" if hotspot.profiler.splits_time else "waiting"


def _cause(hotspot: Hotspot, is_wait: bool) -> str:
    what = "waiting for a child process" if is_wait else kind(hotspot, is_wait)
    what = _METRIC.get(what, what)
    text = f"{hotspot.place} in {hotspot.function}, {hotspot.status}, {change(hotspot.change_s)} of {what}"
    below = f"mostly in {hotspot.library[0].name}" if _is_mostly_in_one(hotspot) else ""
    return ", ".join(filter(None, (text, below, link_to_branch(hotspot)))) + _doubted(hotspot)


def _is_mostly_in_one(hotspot: Hotspot) -> bool:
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
    """Of a changed case, in the few words that fit beside it."""

    place: str
    """Empty where nothing stands out."""
    text: str
    remarks: tuple[str, ...]
    profiler: str


def _largest(one: Explanation, sign: int) -> tuple[Hotspot | None, bool]:
    """The line or else the function that changed most, and whether it is a function."""
    line, function = (
        next((hotspot for hotspot in ranked if hotspot.changed and sign * (hotspot.change_s or 0) >= 0), None)
        for ranked in (one.changes, one.functions)
    )
    # A small line that passes the noise must not be blamed for what a function lost over many lines.
    return (function, True) if function and (line is None or _outweighs(function, line)) else (line, False)


def cause(one: Explanation, sign: int) -> Cause:
    found, is_function = _largest(one, sign)
    if found is None:
        return Cause("", "no single line stands out", tuple(filter(None, [unplaced(one)])), one.profiler.title)
    name = "" if found.function.startswith("<") else f" in {found.function}"
    text = f"{found.function} in {found.file}" if is_function and name else f"{found.place}{name}"
    remarks = (
        f"mostly in {found.library[0].name}" if _is_mostly_in_one(found) else "",
        "waiting for a child process" * (found in one.waits),
        "" if found.touched else link_to_branch(found),
        found.caveat and f"doubtful: {found.caveat}",
    )
    text += " (removed)" * (found.status == "gone" and found.touched)
    return Cause(found.place, text, tuple(filter(None, remarks)), found.profiler.title)


def largest_change(one: Explanation, sign: int = 0) -> str:
    """In a phrase, or nothing. A `sign` of 1 looks only at what got slower, and -1 at what got faster."""
    found, is_function = _largest(one, sign)
    if found and is_function:
        where = f"{found.function} in {found.file}"
        return f"{where}, {found.status}, {change(found.change_s)} over several lines{_doubted(found)}"
    return _cause(found, found in one.waits) if found else ""


def _outweighs(function: Hotspot, line: Hotspot) -> bool:
    elsewhere = (function.file, function.function) != (line.file, line.function)
    return elsewhere and abs(function.change_s or 0) > 2 * abs(line.change_s or 0)


def link_to_branch(hotspot: Hotspot) -> str:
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


def verdict(one: Explanation) -> str:
    subject = next(iter(one.args), "")
    subject = f"'{subject}'" if re.fullmatch(r"-{0,2}[^\W\d][\w-]*", subject) else "The program"
    parts = dict(zip(_BOUND.values(), one.split or (), strict=False))
    waits = one.child_s > one.elapsed_s / 2
    top = max(one.waits if waits else one.hotspots, key=lambda hotspot: hotspot.value_s or 0, default=None)
    if top and top.value_s:
        bound = "bound by child processes" if waits else max(parts, key=parts.__getitem__, default="")
        share = f"{top.share_pct:.0f}% of its {seconds(one.elapsed_s)}"
        text = f"{subject} is {bound}: {share} is" if bound else f"{subject} spends {share}"
        text += f" at {top.place} in {top.function}{_doubted(top)}"
    else:
        text = f"{subject} took {seconds(one.elapsed_s)}, and no line of the project stands out"
    text += f"; {unplaced(one)}" * bool(unplaced(one))
    if not one.baseline:
        return f"{text}."
    if largest := largest_change(one):
        return f"{text}; the largest change is at {largest}."
    return f"{text}; no line changed by more than the noise."


def pieces(one: Explanation, commands: Sequence[tuple[str, str]]) -> Iterator[Piece]:
    yield Heading("Verdict")
    yield Paragraph([verdict(one)])
    yield Heading("Top hotspots")
    yield from _top(one)
    yield Heading("By type")
    yield from _by_type(one)
    yield Heading("Recommendations")
    yield from _recommendations(one)
    yield Heading("Next steps")
    for purpose, command in commands:
        yield Paragraph([f"{purpose}:"])
        yield ShellCommand(command)


def _shown(one: Explanation) -> list[Hotspot]:
    if one.baseline:
        others = [hotspot for hotspot in (*one.hotspots, *one.waits) if not hotspot.changed]
        return (
            one.changes + sorted(others, key=lambda hotspot: -(hotspot.value_s or 0))[: max(_TOP - len(one.changes), 3)]
        )
    return sorted((*one.hotspots, *one.waits), key=lambda hotspot: -(hotspot.value_s or 0))[:_TOP]


def _top(one: Explanation) -> Iterator[Piece]:
    rows = []
    for rank, hotspot in enumerate(_shown(one), 1):
        share = "-" if hotspot.share_pct is None else f"{hotspot.share_pct:.0f}%"
        row = [f"{rank}{'?' * bool(hotspot.caveat)}", Code(hotspot.place), Code(hotspot.function)]
        row += [_time(hotspot, one.rounds), share, kind(hotspot, hotspot in one.waits)]
        if one.baseline:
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
        *(["Before", "Change", "Status"] if one.baseline else []),
    ]
    yield Table(header, rows, (0, 3, 4, 6, 7)) if rows else Paragraph(["No line was sampled often enough to show."])
    notes = [credit(one)]
    if one.rounds > 1 and rows:
        notes.append(f"Each time is the median of {one.rounds} rounds, with their range.")
    if any(None in (hotspot.baseline_s, hotspot.value_s) for hotspot in _shown(one)) and one.baseline:
        notes.append('"not seen" is below what sampling can see, which is not zero.')
    yield Paragraph([" ".join(notes)])
    yield from _remarks(_shown(one))
    functions = [function for function in one.functions if function.changed] if one.baseline else one.functions[:5]
    if functions:
        parts = ["Functions that changed: " if one.baseline else "By function: "]
        for function in functions[:_TOP]:
            name = f"{function.file} (top level)" if function.function.startswith("<") else function.function
            parts += [Code(name), f" {change(function.change_s) if one.baseline else seconds(function.value_s)}", ", "]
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


def _by_type(one: Explanation) -> Iterator[Piece]:
    if one.baseline_split:
        yield _changes_by_type(one, one.baseline_split)
    shown = [hotspot for hotspot in _shown(one) if hotspot.value_s]
    lines = [hotspot for hotspot in shown if hotspot not in one.waits]
    for (word, name), total_s in zip(_BOUND.items(), one.split or (), strict=False):
        known = [hotspot for hotspot in lines if hotspot.kind == word and hotspot.kind_is_known]
        yield _group(f"{name[0].upper()}{name[1:]} ({seconds(total_s)} in all)", known)
    for word, name in (("python", "Working"), ("system", "Waiting")):
        if unknown := [hotspot for hotspot in lines if hotspot.kind == word and not hotspot.kind_is_known]:
            yield _group(f"{name}, with no type from {one.split_by.title}" if one.split_by else name, unknown)
    if waits := [hotspot for hotspot in shown if hotspot in one.waits]:
        yield _group(f"Waiting for child processes ({seconds(one.child_s)} in all)", waits)
    idle = [h for h in lines if h.idle_s > (h.value_s or 0) / 2 and not (h.advice and h.advice.rule == "sleep")]
    if idle:
        yield _group("Perhaps I/O-bound (a hypothesis from little CPU time; no profiler measures I/O)", idle)


def _changes_by_type(one: Explanation, before: Split) -> Table:
    def row(name: str, old: Split | None, new: Split | None, total: float | None) -> list[str]:
        pairs = zip(old or (0, 0, 0), new or (0, 0, 0), strict=True)
        return [name, *(change(b - a) for a, b in pairs), change(total)]

    rows = [row(Code(h.place), h.baseline_split, h.split, h.change_s) for h in _shown(one) if h not in one.waits]
    if one.child_s or one.baseline_child_s:
        rows.append(["Child processes", "-", "-", "-", change(one.child_s - (one.baseline_child_s or 0))])
    whole = f"Elapsed, {seconds(one.baseline_elapsed_s)} to {seconds(one.elapsed_s)}"
    rows.append(row(whole, before, one.split, one.elapsed_s - (one.baseline_elapsed_s or 0)))
    total = "Total" if one.profiler.splits_time else f"Total ({one.profiler.title})"
    return Table(["Change at", "Python", "Native", "System", total], rows, (1, 2, 3, 4))


def _group(title: str, hotspots: Sequence[Hotspot]) -> Paragraph:
    return Paragraph([f"{title}: ", *(_listed(hotspots) or ["none of the top lines"])], bullet=True)


def _listed(hotspots: Sequence[Hotspot]) -> list[str]:
    return [part for hotspot in hotspots for part in (Code(hotspot.place), ", ")][:-1]


def _recommendations(one: Explanation) -> Iterator[Piece]:
    told: dict[str, str] = {}
    slower = [hotspot for hotspot in one.changes if (hotspot.change_s or 0) > 0]
    for hotspot in [*slower, *(h for h in sorted(_shown(one), key=lambda h: -(h.value_s or 0)) if h not in slower)]:
        if advice := hotspot.advice:
            text = f"As for {told[advice.text]}." if advice.text in told else advice.text
            told.setdefault(advice.text, hotspot.place)
            source = [" ", Code(hotspot.source[:100])] if hotspot.source else []
            saving = f" It could save at most {seconds(advice.saves_s)}."
            yield Paragraph([Code(hotspot.place), *source, f": {text}{saving}"], bullet=True)
    if not told:
        yield Paragraph(["None, without a hotspot."])
