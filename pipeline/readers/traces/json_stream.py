"""Walks a JSON document that is too large for memory. The standard decoder parses each part that is asked for.

ijson does the same job, but takes several times as long on a trace; `python -m benchmarks.json_streaming` shows that.
"""

import json
import re
from collections.abc import Iterator
from typing import Any, TextIO

_CHUNK = 1 << 22
_LARGEST_VALUE = 1 << 26
_NEXT = re.compile(r"\S")
_decode = json.JSONDecoder().raw_decode


class JsonStream:
    """A cursor in a JSON text. Its methods raise ValueError where the text is not valid JSON."""

    def __init__(self, text: TextIO) -> None:
        self._source, self._buffer, self._at = text, "", 0

    def keys(self) -> Iterator[str]:
        """Yields the keys of the object at the cursor. After each key, the caller must read or skip its value."""
        for _ in self._parts("{", "}"):
            key = self.value()
            self._take(":")
            yield key

    def items(self) -> Iterator[None]:
        """Yields once for each item of the array at the cursor. Each time, the caller must read or skip the item."""
        return self._parts("[", "]")

    def values(self) -> Iterator[Any]:
        return (self.value() for _ in self.items())

    def value(self) -> Any:
        self.peek()
        while True:
            try:
                value, end = _decode(self._buffer, self._at)
            except json.JSONDecodeError as error:
                if len(self._buffer) - self._at > _LARGEST_VALUE or not self._fill():
                    raise ValueError(f"its JSON is not valid ({error.msg.removesuffix(' at').lower()})") from None
                continue
            # A number that nearly ends the buffer may go on in the next chunk.
            if end + 2 < len(self._buffer) or not self._fill():
                self._at = end
                return value

    def skip(self) -> None:
        if self.peek() == "{":
            for _ in self.keys():
                self.skip()
        elif self.peek() == "[":
            for _ in self.values():
                pass
        else:
            self.value()

    def peek(self) -> str:
        """The next character that is not white space, or nothing at the end."""
        while not (found := _NEXT.search(self._buffer, self._at)):
            self._at = len(self._buffer)
            if not self._fill():
                return ""
        self._at = found.start()
        return found[0]

    def _parts(self, opening: str, closing: str) -> Iterator[None]:
        self._take(opening)
        if self.peek() == closing:
            self._at += 1
            return
        yield
        while self._take("," + closing) == ",":
            yield

    def _take(self, expected: str) -> str:
        found = self.peek()
        if not found or found not in expected:
            raise ValueError(f"its JSON has {found!r} in place of {expected[0]!r}" if found else "its JSON ends early")
        self._at += 1
        return found

    def _fill(self) -> bool:
        chunk = self._source.read(_CHUNK)
        if chunk:
            self._buffer, self._at = self._buffer[self._at :] + chunk, 0
        return bool(chunk)
