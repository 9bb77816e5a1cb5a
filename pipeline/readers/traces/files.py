"""Trace files as bytes and text, gzipped or not, and the limits on their size."""

import codecs
import gzip
import io
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO, TextIO, cast

from pipeline.readers.sqlite import is_gzipped
from variants.errors import UsageError

MOST_EVENTS = 5_000_000
# For what has to be unpacked or parsed from end to end. A plain database can be asked for its number of events.
WHOLE_LIMIT_MB = 2048
RANGE_LIMIT_MB = 65_536
SELECT_A_RANGE = "Select a part of it with --time-range START:END, such as --time-range 0:2 for the first two seconds."
_CHUNK = 1 << 20
_UNREADABLE = (OSError, EOFError, zlib.error)


@contextmanager
def open_bytes(path: Path) -> Iterator[BinaryIO]:
    try:
        with _open(path) as stream:
            yield stream
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise damaged(path, str(error)) from None
    except OSError as error:
        raise UsageError(f"Cannot read {path} as a trace: {error.strerror}. Check the path.") from None


@contextmanager
def open_text(path: Path) -> Iterator[TextIO]:
    encoding = encoding_of(head(path))
    with open_bytes(path) as stream, io.TextIOWrapper(stream, encoding, errors="replace") as text:
        yield text


def head(path: Path, size: int = _CHUNK) -> bytes:
    """As much of the start as can be read."""
    data = b""
    with suppress(*_UNREADABLE), _open(path) as stream:
        while len(data) < size and (chunk := cast(io.BufferedIOBase, stream).read1(size - len(data))):
            data += chunk
    return data


def encoding_of(start: bytes) -> str:
    if start.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return "utf-16"
    try:
        codecs.getincrementaldecoder("utf-8")().decode(start)
    except UnicodeDecodeError:
        return "cp1252"
    return "utf-8-sig"


def occurrences(path: Path, word: bytes) -> int:
    """A quick count that parses nothing. It stops once there are too many."""
    count, tail = 0, b""
    with open_bytes(path) as stream:
        while count <= MOST_EVENTS and (chunk := stream.read(_CHUNK)):
            count += (tail + chunk).count(word)
            tail = chunk[len(chunk) - len(word) + 1 :]
    return count


def check_size(path: Path, *, database: bool, ranged: bool) -> None:
    packed = is_gzipped(path)
    limit_mb = RANGE_LIMIT_MB if ranged or (database and not packed) else WHOLE_LIMIT_MB
    if path.stat().st_size <= limit_mb << 20 and not (packed and _unpacks_past(path, limit_mb << 20)):
        return
    size = f"{path} has over {limit_mb:,} MB{' when unpacked' if packed else ''}"
    if limit_mb == RANGE_LIMIT_MB:
        raise UsageError(f"{size}, the limit for a trace even with --time-range. Record a shorter run.")
    raise UsageError(f"{size}, the limit for reading a whole trace. {SELECT_A_RANGE}")


def damaged(path: Path, cause: str) -> UsageError:
    return UsageError(f"Cannot read {path} as a trace: {cause}. It is damaged or cut short; copy or record it again.")


def _open(path: Path) -> BinaryIO:
    return cast(BinaryIO, gzip.open(path)) if is_gzipped(path) else path.open("rb")


def _unpacks_past(path: Path, limit: int) -> bool:
    packed_size = path.stat().st_size
    # Deflate shrinks nothing to less than a 1032nd.
    if packed_size * 1032 <= limit:
        return False
    with path.open("rb") as raw:
        raw.seek(-4, io.SEEK_END)
        declared = int.from_bytes(raw.read(4), "little")
        raw.seek(0)
        size = 0
        try:
            with gzip.open(raw) as stream:
                while chunk := stream.read(_CHUNK):
                    size += len(chunk)
                    # The declared size wraps at 4 GB and is noise in a file cut short, so it needs a second witness.
                    projected = size * packed_size // raw.tell() if size > limit // 16 else 0
                    if size > limit or min(declared, projected) > limit:
                        return True
        except _UNREADABLE as error:
            raise damaged(path, str(error)) from None
    return False
