"""Files too large to read at once, as streams of bytes or text, gzipped or not.

`what` names the kind of file in errors, as 'a trace'.
"""

import gzip
import io
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO, TextIO, cast

from variants.system.errors import UsageError
from variants.system.text import decode, encoding_of

CHUNK = 1 << 20
UNREADABLE = (OSError, EOFError, zlib.error)
_GZIP = b"\x1f\x8b"


def is_gzipped(path: Path) -> bool:
    with path.open("rb") as stream:
        return stream.read(len(_GZIP)) == _GZIP


def head(path: Path, size: int) -> bytes:
    """Up to `size` bytes from the start of a file, unpacked. A damaged file gives fewer, and a folder or pipe none."""
    data = b""
    with suppress(*UNREADABLE):
        if path.is_file():
            with _open(path) as stream:
                while len(data) < size and (chunk := cast(io.BufferedIOBase, stream).read1(size - len(data))):
                    data += chunk
    return data


def first_text(path: Path) -> str:
    """The start of a file as text, long enough to recognise its format."""
    return decode(_whole_characters(head(path, 1 << 16)))


def chunks(path: Path, what: str) -> Iterator[bytes]:
    with _open_bytes(path, what) as stream:
        while chunk := stream.read(CHUNK):
            yield chunk


@contextmanager
def open_text(path: Path, what: str) -> Iterator[TextIO]:
    encoding = encoding_of(_whole_characters(head(path, CHUNK)))
    # Python's decoders for these names drop the byte-order mark.
    encoding = {"utf-8": "utf-8-sig", "utf-16le": "utf-16", "utf-16be": "utf-16"}.get(encoding, encoding)
    with _open_bytes(path, what) as stream, io.TextIOWrapper(stream, encoding, "replace") as text:
        yield text


def size_of(path: Path, what: str) -> int:
    try:
        return path.stat().st_size
    except OSError as error:
        raise _unreadable(path, what, error) from None


def damaged(path: Path, what: str, cause: object) -> UsageError:
    return UsageError(f"Cannot read {path} as {what}: {cause}. It is damaged or cut short; copy or record it again.")


@contextmanager
def _open_bytes(path: Path, what: str) -> Iterator[BinaryIO]:
    try:
        with _open(path) as stream:
            yield stream
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise damaged(path, what, error) from None
    except OSError as error:
        raise _unreadable(path, what, error) from None


def _open(path: Path) -> BinaryIO:
    return cast(BinaryIO, gzip.open(path)) if is_gzipped(path) else path.open("rb")


def _whole_characters(start: bytes) -> bytes:
    """Shortens the bytes so that they do not end inside a character.

    The cut is after an ASCII byte at an even length, which ends a character both in UTF-8 and in UTF-16.
    """
    return start[: next((end for end in range(len(start) // 2 * 2, 0, -2) if start[end - 1] < 128), 0)]


def _unreadable(path: Path, what: str, error: OSError) -> UsageError:
    return UsageError(f"Cannot read {path} as {what}: {error.strerror}. Check the path.")
