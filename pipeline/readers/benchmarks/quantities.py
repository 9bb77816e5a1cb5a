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
_PREFIX_AND_WORD = re.compile(rf"[ \t]*([kKMGT]|(?i:thousand|million|billion|trillion)s?) +({_UNIT})(?![\w/]| ?=)")
_FIGURE = r"\d[\d.,]*(?:[eE][-+]?\d+)?"
# A unit that is printed once after several figures is that of all: 900 ± 3 ns, (900 ± 3) ns, 880/900/950 ns.
_MORE_FIGURES = re.compile(
    rf"(?:[ \t]*[(\[]?[ \t]*(?:±|\+/?[-\u2212]|\\pm)[ \t]*{_FIGURE}(?: ?%)?[ \t]*[)\]]?"
    rf"|(?:/|-|\u2013| ?\.\.\.? ?| to ){_FIGURE}|\({_FIGURE}\))*[)\]]?"
)
# The unit may have a column or a key of its own: '900 | ns |', '900,ns' and '900, "unit": "ns"'.
_OWN_FIELD = re.compile(
    rf"""["']?[ \t]*(?:[|\u2502,;][ \t]*|[,;]?[ \t]*["']?units?["']?[ \t]*[:=][ \t]*)["']?({_UNIT})["']?"""
    r"[ \t]*(?:[|\u2502,;}]|$)",
    re.MULTILINE,
)
_NEXT_WORD = re.compile(rf"[ \t]?({_WORD})(?![\w/]| ?[=:])")
# A word of its own, or a part of one such as latency_ns, that does not directly follow a number.
_FREE_WORD = re.compile(rf"(?<![^\W_])(?<!\d )(?<!/){_WORD}(?:/{_WORD})?")
_BEFORE = re.compile(rf"[(\[]({_UNIT})[)\]][ \t:=]*$")
# As Go and the shell print a longer time: 1m30.5s.
_DURATION = re.compile(r"(?:(\d{1,9})h ?)?(?:(\d{1,9})m(?:in)? ?)?(\d{1,9}(?:\.\d+)?) ?s\b")
_REACH = 60


def quantity_at(match: re.Match[str], group: str, expected: str = "") -> Reading | None:
    """The number that a group matched, with its unit. It is None if the group holds no number.

    The unit is in the group `unit`, or else after the number, or in brackets before it.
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
    after = _after_figures(text, start + len(number), end)
    before = _BEFORE.search(text, max(start - _REACH, 0), start)
    prefixed, following = _PREFIX_AND_WORD.match(after), _AFTER.match(after)
    own_field = _OWN_FIELD.match(after)
    candidates = [
        f"{prefixed[1]} {prefixed[2]}" if prefixed else "",
        following[1] if following else "",
        following[1].partition(" per ")[0] if following else "",
        before[1] if before else "",
        own_field[1] if own_field else "",
    ]
    return reading._replace(unit=next(filter(is_unit, candidates), ""))


def possible_units(match: re.Match[str]) -> str:
    """The words on a value's line that may be its unit, joined by spaces. This is for when `quantity_at` found none.

    They are the word after the number, and every known unit that follows no other number, as in 'latency_ns: 900'.
    """
    text, (start, end) = match.string, match.span("value")
    before = text[max(start - _REACH, 0) : start].rpartition("\n")[2]
    after = _after_figures(text, end, end).partition("\n")[0]
    words = [word for word in _FREE_WORD.findall(f"{before} {after}") if len(word) > 1 and units.parse(word)]
    if next_word := _NEXT_WORD.match(after):
        # '1 item' and '2 items' have the same unit.
        words.append(next_word[1].lower().removesuffix("s") if len(next_word[1]) > 3 else next_word[1])
    return " ".join(dict.fromkeys(words))


def _after_figures(text: str, end_of_number: int, end_of_group: int) -> str:
    """The text after a number, skipping further figures that share its unit: 'ns' for the 900 in '900 ± 3 ns'."""
    figures = _MORE_FIGURES.match(text, end_of_number)
    assert figures
    return text[figures.end() : max(figures.end(), end_of_group) + _REACH]
