"""Why a hotspot may not be the line that does the work. docs/hotspots.md lists the cases."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from pipeline.model import waits
from pipeline.model.hotspots import Edit, Hotspot
from pipeline.model.names import listing

_BEGINS_FUNCTION = re.compile(r"(?:async\s+)?def\s|@")
_MOST_UNSEEN = 0.25
_MOST_NEARBY = 3


class Circumstances(NamedTuple):
    from_outside: bool
    """py-spy found it. A sampler inside the process sees only the places where Python handles signals."""
    is_await: bool
    is_idle: bool
    inside: str
    """The library in which most of its time is."""
    in_loop: bool
    unseen_share: float
    has_rivals: bool = False
    """It is one of several waits, in other tasks or threads, that went on at the same time."""


def caveat(hotspot: Hotspot, how: Circumstances, edits: Sequence[Edit]) -> str:
    """`edits` is empty where the sides' source is not known, or equal."""
    here = [edit for edit in edits if edit.file == hotspot.file and (edit.line != hotspot.line or edit.removed)]
    near = sorted(here or edits, key=lambda edit: (edit.function != hotspot.function, abs(edit.line - hotspot.line)))
    near = [edit for edit in near if (edit.file, edit.line) != (hotspot.file, hotspot.line)]
    doubt = _doubt(hotspot, how, bool(near))
    if doubt and near and hotspot.changed:
        places = list(dict.fromkeys(f"{edit.file}:{edit.line}" for edit in near))[:_MOST_NEARBY]
        return f"{doubt}; touched nearby: {listing(places)}"
    return doubt


def _doubt(hotspot: Hotspot, how: Circumstances, has_other_edits: bool) -> str:
    # In a busy thread that holds the interpreter's lock, Scalene books the work on the main thread's wait as its own.
    if waits.is_for_others(hotspot.source, how.inside) and (how.is_idle or not how.from_outside):
        return "this line waits for another thread or process, where the work is"
    if _BEGINS_FUNCTION.match(hotspot.source) and (how.is_await or not how.from_outside):
        if how.is_await:
            return "Scalene names only the coroutine here; the await is in it, or in one that it calls"
        return "Scalene samples where a function begins, so this time belongs to code that ran just before"
    if how.has_rivals and not hotspot.touched:
        return "other tasks or threads wait at the same time, and this one may not be what holds the program up"
    if how.from_outside or how.is_await:
        is_unexplained = hotspot.changed and how.is_idle and not hotspot.touched
        return "this line only waits, and what it waits for was not seen" if is_unexplained else ""
    if how.unseen_share > _MOST_UNSEEN:
        return f"Scalene took no sample in {how.unseen_share:.0%} of the run, and spreads that time over its lines"
    if not hotspot.changed:
        return ""
    if not hotspot.touched:
        return "this line is untouched, and Scalene may book a line's time on one that runs after it"
    if has_other_edits:
        moves = "shares a loop's time among its lines" if how.in_loop else "may book a line's time on the next"
        return f"Scalene {moves}"
    return ""
