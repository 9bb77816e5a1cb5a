"""The units that programs print beside their numbers, and how to convert between them."""

import itertools
import re
from functools import lru_cache
from typing import NamedTuple

_SECONDS = {
    **dict.fromkeys(("ps", "psec", "pico", "picosec", "picosecond"), 1e-12),
    **dict.fromkeys(("ns", "nsec", "nano", "nanosec", "nanosecond"), 1e-9),
    **dict.fromkeys(("us", "usec", "micro", "microsec", "microsecond"), 1e-6),
    **dict.fromkeys(("ms", "msec", "milli", "millisec", "millisecond"), 1e-3),
    **dict.fromkeys(("s", "sec", "second"), 1.0),
    **dict.fromkeys(("m", "min", "minute"), 60.0),
    **dict.fromkeys(("h", "hr", "hour"), 3600.0),
}
_PREFIX_WORDS = {"thousand": "k", "million": "M", "mio": "M", "billion": "G", "bn": "G", "trillion": "T"}
_LONG_PREFIXES = {"kilo": "k", "mega": "M", "giga": "G", "tera": "T", "kibi": "Ki", "mebi": "Mi", "gibi": "Gi"}
_POWERS = {"": 0, "k": 1, "K": 1, "M": 2, "G": 3, "T": 4, "P": 5}
_PREFIXES = {"n": 1e-9, "u": 1e-6, "m": 1e-3, **{prefix: 1000.0**power for prefix, power in _POWERS.items()}}
_PREFIXED = re.compile(r"(?:([kKMGTP])(i?) ?)?(.*)")
# Words that are units by themselves. Any other word, such as 'tokens', is a unit only in a rate per time.
_THINGS = {
    **dict.fromkeys(("B", "byte", "bytes"), "byte"),
    **dict.fromkeys(("b", "bit", "bits"), "bit"),
    **dict.fromkeys(("flop", "flops"), "flop"),
    **dict.fromkeys(("op", "ops"), "op"),
    **dict.fromkeys(("cycle", "cycles"), "cycle"),
}
_COUNTED = ("item", "elem", "element", "tok", "token", "it", "req", "msg", "key", "row", "sample", "event")
_RATES = {"Hz": "/s", "bps": "bit/s", "Bps": "B/s", "flops": "flop/s"}


class Unit(NamedTuple):
    of: str
    """What is counted: 'second', 'byte', a word that the program chose such as 'token', or '' for a bare number."""
    per: str
    """The denominator, such as 'second' for MB/s or 'op' for ns/op. Empty if there is none."""
    scale: float


@lru_cache(maxsize=1024)
def parse(text: str) -> Unit | None:
    """Returns the unit that the text names, or None if it is not known. An empty text is the unit of a bare number.

    A megabyte of memory has 1024 kilobytes. In a rate it has 1000, unless it is written MiB.
    """
    text = text.strip().replace("\u00b5", "u").replace("\u03bc", "u").replace("\u039c", "u").replace(" per ", "/")
    top, slash, bottom = _with_short_prefix(text).partition("/")
    prefix, binary, thing = _split_prefix(top)
    if not slash and (rate := _RATES.get(thing) or _RATES.get(thing.lower())):
        return parse(prefix + binary + rate)
    bottom_s = _seconds(bottom)
    per, divisor = ("second", bottom_s) if bottom_s else (bottom.lower().removesuffix("s"), 1.0)
    if top_s := _seconds(top):
        return Unit("second", per, top_s / divisor)
    if " " in top and prefix and (top_s := _seconds(thing)):
        return Unit("second", per, 1000 ** _POWERS[prefix] * top_s / divisor)
    known = _THINGS.get(thing) or _THINGS.get(thing.lower())
    if thing and not (known or (thing.isalpha() and bottom_s)):
        return None
    base = 1024 if binary or (known == "byte" and not bottom_s) else 1000
    return Unit(known or thing.lower().removesuffix("s"), per, base ** _POWERS[prefix] / divisor)


def factor(source: str, target: str) -> float | None:
    """What a value in `source` is multiplied by to give it in `target`; None if they measure different things."""
    if source == target:
        return 1.0
    old, new = parse(source), parse(target)
    if old is None or new is None:
        return _by_prefixes(source, target)
    # 'ns' beside 'ns/op', and 'k/s' beside 'tokens/s', are short ways to write the same thing.
    is_same_time = old.of == new.of == "second" and not (old.per and new.per)
    is_same_rate = old.per == new.per == "second" and not (old.of and new.of)
    return old.scale / new.scale if old[:2] == new[:2] or is_same_time or is_same_rate else None


def _by_prefixes(source: str, target: str) -> float | None:
    """Returns the factor between two unknown units that differ only by a prefix, such as kWh and Wh. Otherwise None."""
    for old, new in itertools.product(_PREFIXES, repeat=2):
        stem = source.removeprefix(old).strip()
        if stem and source.startswith(old) and target.startswith(new) and stem == target.removeprefix(new).strip():
            return _PREFIXES[old] / _PREFIXES[new]
    return None


def _with_short_prefix(text: str) -> str:
    """'million ops/s' becomes 'M ops/s', 'megabytes' becomes 'Mbytes', and 'mb' becomes 'MB'."""
    if word := re.match(rf"({'|'.join(_PREFIX_WORDS)})s?\b", text, re.IGNORECASE):
        return _PREFIX_WORDS[word[1].lower()] + text[word.end() :]
    if word := re.match(rf"({'|'.join(_LONG_PREFIXES)})(?=byte|bit|flop)", text, re.IGNORECASE):
        return _LONG_PREFIXES[word[1].lower()] + text[word.end() :]
    if word := re.match(r"([kmgt])(i?)b\b", text):
        return f"{word[1].upper()}{word[2]}B{text[word.end() :]}"
    return text


def _seconds(word: str) -> float | None:
    # Capitals matter in short words: M is a million, and m a minute. Nobody means megaseconds by MS, though.
    word = word.strip().lower() if len(word) > 2 or word.upper() in ("NS", "US", "MS", "S") else word
    return _SECONDS.get(word) or (_SECONDS.get(word.removesuffix("s")) if len(word) > 2 else None)


def _split_prefix(word: str) -> tuple[str, str, str]:
    """Splits a unit into its prefix, the binary marker and the rest: 'MiB' gives ('M', 'i', 'B').

    The first letter of a word such as 'Tokens' or 'keys' is not taken for a prefix.
    """
    found = _PREFIXED.fullmatch(word)
    if not (found and found[1]):
        return "", "", word
    prefix, binary, rest = found.groups()
    if binary and rest not in ("", "B", "b") and rest.lower() not in _THINGS:
        binary, rest = "", binary + rest
    is_known = any(form in known for form in (rest, rest.lower()) for known in (_THINGS, _RATES))
    is_prefix = not rest or is_known or rest.lower().removesuffix("s") in _COUNTED or " " in word or rest.istitle()
    return (prefix, binary, rest) if is_prefix else ("", "", word)
