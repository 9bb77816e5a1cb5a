"""A run's output in the form in which it is compared and stored."""

import hashlib
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import filterfalse
from typing import BinaryIO

from variants.system.process import OUTPUT_LIMIT_BYTES
from variants.system.text import decode_output

_PIECE_BYTES = 1 << 18
_LONGEST_LINE_BYTES = 1 << 22
# A longer line is cut after one of these, so that no path, secret or character is cut in two.
_SEPARATORS = (b" ", b",", b'"', b"\0")
_ESCAPES = re.compile(r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b]*(?:\x07|\x1b\\))")


def plain(text: str, paths: Mapping[str, str]) -> str:
    """Remove colour codes, and replace each folder in `paths` by its placeholder.

    Each side has different folders, so without this the sides' texts could not be equal.
    """
    text = _ESCAPES.sub("", text)
    for path in sorted(paths, key=len, reverse=True):
        text = text.replace(path, paths[path])
    return text


def normalised(stream: BinaryIO, paths: Mapping[str, str], ignored: Sequence[str]) -> Iterator[str]:
    """Yield the output as plain text, without trailing spaces and without the lines that match an `ignored` pattern.

    It is yielded in pieces, so that output of any size takes the same memory.
    """
    patterns = [re.compile(pattern) for pattern in ignored]
    for piece, ends_a_line in _pieces(stream):
        lines = plain(decode_output(piece), paths).splitlines()
        start_of_next = "" if ends_a_line or not lines else lines.pop()
        for pattern in patterns:
            lines = list(filterfalse(pattern.search, lines))
            start_of_next = "" if pattern.search(start_of_next) else start_of_next
        yield "\n".join([*map(str.rstrip, lines), start_of_next])


def abridged(pieces: Iterable[str], limit: int = OUTPUT_LIMIT_BYTES) -> Iterator[str]:
    """Yield the first `limit` characters, and then one line with a digest of the rest.

    Because of the digest, two abridged texts are equal only if the whole texts are.
    """
    rest, rest_length = hashlib.sha256(), 0
    for piece in pieces:
        kept, beyond = piece[:limit], piece[limit:]
        limit -= len(kept)
        rest.update(beyond.encode())
        rest_length += len(beyond)
        yield kept
    if rest_length:
        yield f"\n(and {rest_length:,} more characters, whose SHA-256 digest is {rest.hexdigest()})\n"


def _pieces(stream: BinaryIO) -> Iterator[tuple[bytes, bool]]:
    """Yield the stream in pieces, each with whether it ends a line. Every piece does, unless a line is very long."""
    carried = b""
    while piece := carried + stream.read(_PIECE_BYTES):
        end_of_line = stream.readline(_LONGEST_LINE_BYTES)
        piece, carried = piece + end_of_line, b""
        is_whole = len(end_of_line) < _LONGEST_LINE_BYTES or end_of_line.endswith(b"\n")
        if not is_whole:
            # The last byte is always carried over, so that a later piece ends the line.
            cut = max(map(end_of_line[:-1].rfind, _SEPARATORS)) + 1 or len(end_of_line) - 1
            piece, carried = piece[: cut - len(end_of_line)], end_of_line[cut:]
        yield piece, is_whole
