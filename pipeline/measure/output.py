"""A run's output in the form in which it is compared and stored."""

import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import filterfalse
from pathlib import Path

from variants.system.text import decode_output

_PIECE_BYTES = 1 << 18
_ESCAPES = re.compile(r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b]*(?:\x07|\x1b\\))")


def plain(text: str, paths: Mapping[str, str]) -> str:
    """Without colours, and with a fixed word for each folder that differs between the sides."""
    text = _ESCAPES.sub("", text)
    for path in sorted(paths, key=len, reverse=True):
        text = text.replace(path, paths[path])
    return text


def normalised(output: Path, paths: Mapping[str, str], ignored: Sequence[str]) -> Iterator[str]:
    """In pieces of whole lines, since a list of all lines takes many times the memory of the text."""
    patterns = [re.compile(pattern) for pattern in ignored]
    with output.open("rb") as stream:
        while piece := stream.read(_PIECE_BYTES) + stream.readline():
            lines = plain(decode_output(piece), paths).splitlines()
            for pattern in patterns:
                lines = list(filterfalse(pattern.search, lines))
            yield "\n".join([*map(str.rstrip, lines), ""])
