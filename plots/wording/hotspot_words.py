"""The phrases and sentences about a hotspot, and about the cause of a change in time."""

import re
from typing import Literal, NamedTuple

from pipeline.model.hotspots import Explanation, Frame, Hotspot, LibraryCall
from pipeline.model.memory import MemoryHotspot
from pipeline.model.names import plural
from pipeline.model.runs import Case

PROFILED = "These times were taken under a profiler. They explain a change; the verdict comes from runs without one."
BOUND = {"python": "Python-bound", "native": "native-bound", "system": "system-heavy"}
_SPREAD = {"function": "spread over several lines of that function", "call": "spread over the functions that it calls"}
_METRIC = {"python": "Python time", "native": "native time", "system": "system time"}


def seconds(value: float | None) -> str:
    return "not seen" if value is None else f"{value:.2f} s"


def change(value: float | None) -> str:
    return "-" if value is None else f"{round(value, 2) + 0.0:+.2f} s"


def credit(explanation: Explanation) -> str:
    """Returns the sentences that say which figures are from which profiler."""
    of_extension = {
        line.profiler.title for line in explanation.hotspots if line.profiler.code != explanation.profiler.code
    }
    sentences = [
        _main_credit(explanation),
        *(f"The lines of compiled code are from {title}." for title in of_extension),
    ]
    if explanation.iterations:
        sentences.append(
            f"The benchmark ran alone, and its times are for {plural(explanation.iterations, 'iteration')}."
        )
    return " ".join(sentences)


def _main_credit(explanation: Explanation) -> str:
    title = explanation.profiler.title
    if explanation.profiler.code == "compiled":
        return f"All figures are CPU seconds from {title}, which sees no waiting."
    if explanation.profiler.splits_time:
        return f"All figures are from {title}."
    if not explanation.split_by:
        return f"All figures are from {title}, which tells only work from waiting."
    return (
        f"Lines and their seconds are from {title}. Python, native and system time, and the places of awaits, are from "
        f"{explanation.split_by.title}'s own runs, and need not add up to them."
    )


def function_name(function: str) -> str:
    return function or "(stripped)"


def where(frame: Frame) -> str:
    """Returns a place such as 'sort.c:12 in merge', with as much of that as is known."""
    if not frame.function:
        return f"somewhere in {frame.file}"
    if not frame.line:
        return f"{frame.function} in {frame.file}"
    return frame.place if frame.function.startswith("<") else f"{frame.place} in {frame.function}"


def how_to_get_lines(frame: Frame) -> str:
    """Returns a clause on what compiled code lacks if the frame has no line, and otherwise an empty string."""
    if frame.line:
        return ""
    how = "with -g (for Cargo, with CARGO_PROFILE_RELEASE_DEBUG=1)"
    if frame.function:
        return f"{frame.file} has no debug information, so build it {how} to see the line"
    return f"{frame.file} is stripped, so build it without stripping, and {how}, to see the function and the line"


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
    place = f"{hotspot.place} in {hotspot.function}" if hotspot.line else where(hotspot.frame)
    text = f"{place}, {hotspot.status}, {change(hotspot.change_s)} of {what}"
    below = f"mostly in {hotspot.library[0].name}" if _is_mostly_in_one_call(hotspot) else ""
    return ", ".join(filter(None, (text, below, link_to_branch(hotspot), how_to_get_lines(hotspot.frame)))) + _doubted(
        hotspot
    )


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
    case: Case
    """The case that was profiled. For one of several results that a program reports, it is the whole program's."""
    source: str = ""
    """The line's text."""
    link: str = ""
    """The address, within report.html, of a view that shows more."""

    @property
    def remarks_with_link(self) -> tuple[str, ...]:
        """The remarks, for a reader who is not in the page."""
        return (*self.remarks, f"see report.html{self.link}") if self.link else self.remarks


def _largest(explanation: Explanation, sign: int) -> tuple[Hotspot | None, Literal["line", "function", "call"]]:
    """Returns what changed most in the direction of `sign`: a line, a function, or an edited line with its calls."""
    line, function, call = (
        next(
            (hotspot for hotspot in ranked if hotspot and hotspot.changed and sign * (hotspot.change_s or 0) >= 0), None
        )
        for ranked in (explanation.changes, explanation.functions, [explanation.edited_call])
    )
    # A line whose change is small, though above the noise, must not be blamed if a function or a call changed far more,
    # spread over many lines.
    if call and all(abs(call.change_s or 0) > 2 * abs(part.change_s or 0) for part in (line, function) if part):
        return call, "call"
    if function and (line is None or _outweighs(function, line)):
        return function, "function" if function.line else "line"
    return line, "line"


def cause(explanation: Explanation, sign: int) -> Cause:
    """Returns the cause of a slowdown if `sign` is 1, or of a speed-up if it is -1."""
    hotspot, extent = _largest(explanation, sign)
    if hotspot is None:
        is_unseen = explanation.profiler.code == "compiled" and not explanation.hotspots
        remark = "hardly a sample fell in compiled code of the project" if is_unseen else unplaced(explanation)
        remarks = tuple(filter(None, [remark]))
        return Cause("", "no single line stands out", remarks, explanation.profiler.title, explanation.case)
    text = where(hotspot.frame)
    phrases = (
        _SPREAD.get(extent, ""),
        f"mostly in {hotspot.library[0].name}" if _is_mostly_in_one_call(hotspot) else "",
        "waiting for a child process" if hotspot in explanation.waits else "",
        "" if hotspot.touched else link_to_branch(hotspot),
        how_to_get_lines(hotspot.frame),
        "in the whole program, which was not profiled row by row" if len(explanation.rows) > 1 else "",
        hotspot.caveat and f"doubtful: {hotspot.caveat}",
    )
    if hotspot.status == "gone" and hotspot.touched:
        text += " (removed)"
    remarks = tuple(filter(None, phrases))
    return Cause(hotspot.place, text, remarks, hotspot.profiler.title, explanation.case, hotspot.source)


def largest_change(explanation: Explanation, sign: int = 0) -> str:
    """Returns a phrase on the largest change, or an empty string if nothing changed.

    A `sign` of 1 looks only at what got slower, and -1 only at what got faster.
    """
    hotspot, extent = _largest(explanation, sign)
    if hotspot and extent == "function":
        spread = f"{change(hotspot.change_s)} over several lines, the most at line {hotspot.line}"
        return f"{hotspot.function} in {hotspot.file}, {hotspot.status}, {spread}{_doubted(hotspot)}"
    if hotspot and extent == "call":
        time = f"{change(hotspot.change_s)} {_SPREAD[extent]}"
        return f"{where(hotspot.frame)}, {hotspot.status}, {time}, {link_to_branch(hotspot)}{_doubted(hotspot)}"
    return _cause(hotspot, hotspot in explanation.waits) if hotspot else ""


def _outweighs(function: Hotspot, line: Hotspot) -> bool:
    elsewhere = (function.file, function.function) != (line.file, line.function)
    return elsewhere and abs(function.change_s or 0) > 2 * abs(line.change_s or 0)


def link_to_branch(hotspot: Hotspot | MemoryHotspot) -> str:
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
    caller = f"{hotspot.through.place} in {function_name(hotspot.through.function)}"
    return f"called through {'the touched line ' if hotspot.through_touched else ''}{caller}"


def verdict(explanation: Explanation) -> str:
    """Returns the sentence that opens the report: where the time goes, and what changed most."""
    subject = next(iter(explanation.args), "")
    subject = f"'{subject}'" if re.fullmatch(r"-{0,2}[^\W\d][\w-]*", subject) else "The program"
    parts = dict(zip(BOUND.values(), explanation.split or (), strict=False))
    waits = explanation.child_s > explanation.elapsed_s / 2
    lines = [hotspot for hotspot in explanation.hotspots if not hotspot.calls_extension]
    top = max(explanation.waits if waits else lines, key=lambda hotspot: hotspot.value_s or 0, default=None)
    if top and top.value_s:
        bound = "bound by child processes" if waits else max(parts, key=parts.__getitem__, default="")
        share = f"{top.share_pct:.0f}% of its {seconds(explanation.elapsed_s)}"
        text = f"{subject} is {bound}: {share} is" if bound else f"{subject} spends {share}"
        text += f" at {top.place} in {function_name(top.function)}{_doubted(top)}"
    else:
        text = f"{subject} took {seconds(explanation.elapsed_s)}, and no line of the project stands out"
    if clause := unplaced(explanation):
        text += f"; {clause}"
    if not explanation.baseline:
        return f"{text}."
    if largest := largest_change(explanation):
        return f"{text}; the largest change is at {largest}."
    return f"{text}; no line changed by more than the noise."
