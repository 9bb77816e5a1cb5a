"""The number that a group of a pattern found, with the unit that is printed beside it."""

import re

from pipeline.model import units
from pipeline.readers.benchmarks.results import Reading, printed

_NUMBER_AND_REST = re.compile(r"([-+\u2212]?[\d.,]*\d\.?(?:[eE][-+]?\d+)?)(.*)", re.DOTALL)
_REST_OF_NUMBER = re.compile(r"(?:\.\d+)?(?:[eE][-+]\d+)?(?![.\d]\d)")
_WORD = r"[^\W\d_]+"
_UNIT = rf"(?:{_WORD})?(?: ?/ ?{_WORD}| per {_WORD})|{_WORD}"
# A word may name the next number instead, as in 'rows=5 s=3' and 'rows: 5 s: 3'.
_AFTER = re.compile(rf"(?! [^\W\dKMGB]: ?\d)[ \t\u00a0\u202f]*[(\[]?({_UNIT})(?![\w/]| ?=)")
_PREFIX_AND_WORD = re.compile(rf"[ \t]*([kKMGT]) +({_UNIT})(?![\w/]| ?=)")
_BEFORE = re.compile(rf"[(\[]({_UNIT})[)\]][ \t:=]*$")
# As Go and the shell print a longer time: 1m30.5s.
_DURATION = re.compile(r"(?:(\d{1,9})h ?)?(?:(\d{1,9})m(?:in)? ?)?(\d{1,9}(?:\.\d+)?) ?s\b")
_REACH = 60


def quantity_at(match: re.Match[str], group: str, expected: str = "") -> Reading | None:
    """The unit is in the group `unit`, or else after the number, or in brackets before it.

    A word is only taken for a unit if it is a known one, or a multiple of the `expected` one.
    """
    text, (start, end) = match.string, match.span(group)
    parts = _NUMBER_AND_REST.fullmatch(match[group].strip().rstrip(",;").removesuffix("."))
    if not (parts and printed(parts[1])):
        return None
    start += match[group].index(parts[1])
    # A pattern that was written for 900 must not read 1.8 or 1.2e+06 as 1.
    more = _REST_OF_NUMBER.match(text, start + len(parts[1]))
    number = parts[1] + (more[0] if more and printed(parts[1] + more[0]) else "")
    reading = printed(number)
    assert reading

    def is_unit(word: str) -> bool:
        return bool(word and (units.parse(word) or units.factor(word, expected)))

    duration = _DURATION.match(text, start)
    if duration and (duration[1] or duration[2]) and (seconds := printed(duration[3])):
        return Reading(int(duration[1] or 0) * 3600 + int(duration[2] or 0) * 60 + seconds.value, seconds.step, "s")
    if parts[2].strip() and not is_unit(parts[2].strip()):
        return None
    if group == "value" and (unit := match.groupdict().get("unit")):
        return reading._replace(unit=unit.strip()[:_REACH])
    after = text[start + len(number) : end + _REACH]
    before = _BEFORE.search(text, max(start - _REACH, 0), start)
    prefixed, following = _PREFIX_AND_WORD.match(after), _AFTER.match(after)
    candidates = [
        f"{prefixed[1]} {prefixed[2]}" if prefixed else "",
        following[1] if following else "",
        following[1].partition(" per ")[0] if following else "",
        before[1] if before else "",
    ]
    return reading._replace(unit=next(filter(is_unit, candidates), ""))
