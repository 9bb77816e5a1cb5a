"""Says why a hotspot may not be the line that does the work.

A line that only waits is doubtful because the work is elsewhere. The other doubts are mostly about an *inexact*
profiler, such as Scalene, which samples by a signal. Python handles a signal only at a call, at the end of a loop or at
the start of a function. So the time of `x in a_long_list` is attributed to code that runs later. Scalene also shares a
loop's time evenly among its lines. And it takes no samples during a wait for a child process or a pipe, but spreads
that time over the lines that it saw.
"""

import re
from collections.abc import Sequence
from typing import NamedTuple

from pipeline.model import waits
from pipeline.model.hotspots import Edit, Hotspot
from pipeline.model.names import listing
from pipeline.model.profilers import Profiler

_BEGINS_FUNCTION = re.compile(r"(?:async\s+)?def\s|@")
_MOST_UNSEEN = 0.25
"""If an inexact profiler took no samples in over this share of the run, the lines that it found get a caveat."""
_MOST_NEARBY = 3
"""The most edited lines that a caveat names."""


class Circumstances(NamedTuple):
    """How a hotspot's time was observed."""

    inexact: Profiler | None
    """The profiler that found the line, if it may attribute time to the wrong line. None if it is exact."""
    await_seen_by: Profiler | None
    """If the line's time is that of a suspended task, the profiler that saw the task there."""
    is_idle: bool
    inside: str
    """The library in which the line spends most of its time."""
    in_loop: bool
    unseen_share: float
    has_rivals: bool = False
    """Whether the line is one of several waits, in other tasks or threads, that went on at the same time."""
    has_gap: bool = False
    """Whether the profiler missed a large part of the run."""


def caveat(hotspot: Hotspot, how: Circumstances, edits: Sequence[Edit]) -> str:
    """Returns the hotspot's caveat, or an empty string. If the line's time changed, the caveat names the nearest edits.

    `edits` is empty if the sides' source is not known, or is the same.
    """
    here = [edit for edit in edits if edit.file == hotspot.file and (edit.line != hotspot.line or edit.removed)]
    near = sorted(here or edits, key=lambda edit: (edit.function != hotspot.function, abs(edit.line - hotspot.line)))
    near = [edit for edit in near if (edit.file, edit.line) != (hotspot.file, hotspot.line)]
    doubt = _doubt(hotspot, how, bool(near))
    if doubt and near and hotspot.changed:
        places = list(dict.fromkeys(f"{edit.file}:{edit.line}" for edit in near))[:_MOST_NEARBY]
        return f"{doubt}; touched nearby: {listing(places)}"
    return doubt


def _doubt(hotspot: Hotspot, how: Circumstances, has_other_edits: bool) -> str:
    if how.has_gap and hotspot.changed:
        return f"{hotspot.profiler.title} missed part of the CPU time, and the cause may lie there"
    # While a busy thread holds the GIL, an inexact profiler attributes that thread's work to the line at which the main
    # thread waits.
    if waits.is_for_others(hotspot.source, how.inside) and (how.is_idle or how.inexact):
        return "this line waits for another thread or process, where the work is"
    if _BEGINS_FUNCTION.match(hotspot.source):
        if how.await_seen_by:
            return (
                f"{how.await_seen_by.title} names only the coroutine here; the await is in it, or in one that it calls"
            )
        if how.inexact:
            consequence = "this time belongs to code that ran just before"
            return f"{how.inexact.title} samples where a function begins, so {consequence}"
    if how.has_rivals and not hotspot.touched:
        return "other tasks or threads wait at the same time, and this one may not be what holds the program up"
    if how.await_seen_by or not how.inexact:
        is_unexplained = hotspot.changed and how.is_idle and not hotspot.touched
        return "this line only waits, and what it waits for was not seen" if is_unexplained else ""
    profiler = how.inexact.title
    if how.unseen_share > _MOST_UNSEEN:
        return f"{profiler} took no sample in {how.unseen_share:.0%} of the run, and spreads that time over its lines"
    if not hotspot.changed:
        return ""
    if not hotspot.touched:
        return f"this line is untouched, and {profiler} may book a line's time on one that runs after it"
    if has_other_edits:
        moves = "shares a loop's time among its lines" if how.in_loop else "may book a line's time on the next"
        return f"{profiler} {moves}"
    return ""
