"""Files too large to read at once, as streams of bytes or text, gzipped or not.

`what` names the kind of file in errors, as 'a trace'.
"""

import codecs
import gzip
import io
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO, TextIO, cast

from variants.system.errors import UsageError

CHUNK = 1 << 20
UNREADABLE = (OSError, EOFError, zlib.error)
_GZIP = b"\x1f\x8b"


def _as_cp1252(error: UnicodeError) -> tuple[str, int]:
    assert isinstance(error, UnicodeDecodeError)
    return error.object[error.start : error.end].decode("cp1252", errors="replace"), error.end


# A stream cannot be decoded a second time, so the fallback applies to each byte that is no UTF-8.
codecs.register_error("windows", _as_cp1252)


def is_gzipped(path: Path) -> bool:
    with path.open("rb") as stream:
        return stream.read(len(_GZIP)) == _GZIP


def head(path: Path, size: int) -> bytes:
    """As much of the start as can be read; nothing of what is no ordinary file."""
    data = b""
    with suppress(*UNREADABLE):
        if path.is_file():
            with _open(path) as stream:
                while len(data) < size and (chunk := cast(io.BufferedIOBase, stream).read1(size - len(data))):
                    data += chunk
    return data


def first_text(path: Path) -> str:
    """Enough to tell a format by."""
    start = head(path, 1 << 16)
    return start.decode(*_encoding(start))


def chunks(path: Path, what: str) -> Iterator[bytes]:
    with _open_bytes(path, what) as stream:
        while chunk := stream.read(CHUNK):
            yield chunk


@contextmanager
def open_text(path: Path, what: str) -> Iterator[TextIO]:
    with _open_bytes(path, what) as stream, io.TextIOWrapper(stream, *_encoding(head(path, 2))) as text:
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


def _encoding(start: bytes) -> tuple[str, str]:
    """With the way of handling errors."""
    wide = start.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    return ("utf-16", "replace") if wide else ("utf-8-sig", "windows")


def _unreadable(path: Path, what: str, error: OSError) -> UsageError:
    return UsageError(f"Cannot read {path} as {what}: {error.strerror}. Check the path.")
