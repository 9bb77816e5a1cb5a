"""A part of an open file, which is read piece by piece, so that a file of any size takes little memory."""

import io
import os
import struct
from typing import Any

LARGEST_PIECE_MB = 200
"""The limit on what is read at once: the metadata of a code object, a table of symbols, or one function."""
CHUNK = 1 << 20


class DamagedError(Exception):
    """A binary cannot be read. The message completes a sentence that starts with the file's name."""

    fix = "Build or copy it again."


class UnsupportedError(DamagedError):
    """A binary may be sound, but is beyond what can be read."""

    def __init__(self, message: str, fix: str) -> None:
        super().__init__(message)
        self.fix = fix


class Window(io.RawIOBase):
    """The `size` bytes from `start` in a file. It is a stream too, for pyelftools. Closing it leaves the file open."""

    def __init__(self, descriptor: int, start: int, size: int) -> None:
        self._descriptor, self._start, self.size = descriptor, start, size
        self._position = 0

    def part(self, offset: int, size: int) -> "Window":
        self._check(offset, size)
        return Window(self._descriptor, self._start + offset, size)

    def piece(self, offset: int, size: int) -> bytes:
        self._check(offset, size)
        if size > LARGEST_PIECE_MB << 20:
            raise UnsupportedError(
                f"has a table or a function of {size >> 20} MB, and the limit is {LARGEST_PIECE_MB} MB",
                "If the file is sound, build it in smaller parts.",
            )
        content = os.pread(self._descriptor, size, self._start + offset)
        if len(content) < size:
            raise DamagedError("became shorter while it was read")
        return content

    def up_to(self, offset: int, size: int) -> bytes:
        """Like `piece`, but stop at the window's end."""
        return self.piece(min(offset, self.size), max(0, min(size, self.size - offset)))

    def unpack(self, layout: str, offset: int) -> tuple[Any, ...]:
        return struct.unpack(layout, self.piece(offset, struct.calcsize(layout)))

    def _check(self, offset: int, size: int) -> None:
        if offset < 0 or size < 0 or offset + size > self.size:
            raise DamagedError("is cut off or damaged: it refers to data beyond its end")

    def read(self, size: int = -1) -> bytes:
        content = self.up_to(self._position, self.size if size < 0 else size)
        self._position += len(content)
        return content

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        self._position = offset + (0, self._position, self.size)[whence]
        return self._position

    def tell(self) -> int:
        return self._position
