"""Turns the parameters and options of a pytest-benchmark entry into traits.

They are needed to check that the sides ran the same thing: an id such as test_a[data0] does not show the values.
"""

import json
import re
from collections.abc import Iterator, Mapping
from typing import Any

from pipeline.model.traits import Trait

_WALL_CLOCKS = ("perf_counter", "time", "monotonic", "default_timer")
# These parts of a value differ between processes or between checkouts, though the value means the same.
_ADDRESS = re.compile(r"(?<=\bat )0x[0-9a-fA-F]+|(?<=\bid=')\d+")
_FOLDERS = re.compile(r"(?<![\w.}/:])(?:[A-Za-z]:)?(?:(?:/|\\\\)[^/\\\s'\"]+){2,}(?:/|\\\\)")
_SET = re.compile(r"\{([^{}:]+)\}")


def traits_of(parameters: Mapping[str, Any], options: Mapping[str, Any]) -> Iterator[Trait]:
    for name, value in parameters.items():
        yield Trait("parameter", name, _comparable(value))
        # A list of random data differs in every run, so its length is a trait too, which can still be compared.
        if isinstance(value, list):
            yield Trait("parameter", f"len({name})", str(len(value)))
    if timer := str(options.get("timer") or "").rpartition(".")[2]:
        yield Trait("parameter", "timer", "a wall clock" if timer in _WALL_CLOCKS else timer)
    if options.get("disable_gc") is not None:
        yield Trait("parameter", "disable_gc", json.dumps(options["disable_gc"]))


def _comparable(value: object) -> str:
    """The value as text, without addresses and the folders of absolute paths, and with sets in order."""
    text = _FOLDERS.sub(".../", _ADDRESS.sub("...", json.dumps(value, sort_keys=True, ensure_ascii=False)))
    return _SET.sub(lambda items: "{" + ", ".join(sorted(items[1].split(", "))) + "}", text)
