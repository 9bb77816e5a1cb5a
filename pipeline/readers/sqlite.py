"""SQLite files that other programs wrote: read, and never changed."""

import gzip
import sqlite3
import tempfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

from variants.errors import UsageError

_SQLITE = b"SQLite format 3\0"
_GZIP = b"\x1f\x8b"


def is_database(path: Path) -> bool:
    """Whether the file starts like a SQLite database, gzipped or not."""
    try:
        if not path.is_file():
            return False
        with gzip.open(path) if is_gzipped(path) else path.open("rb") as stream:
            return stream.read(len(_SQLITE)) == _SQLITE
    except (OSError, EOFError, zlib.error):
        return False


def is_gzipped(path: Path) -> bool:
    with path.open("rb") as stream:
        return stream.read(len(_GZIP)) == _GZIP


@contextmanager
def open_database(path: Path, what: str, limit_mb: int) -> Iterator[sqlite3.Connection]:
    """A read-only connection. `what` names the kind of file in errors, as 'a trace'.

    The limit applies to the unpacked size. Any SQLite error inside the block becomes a UsageError.
    """
    with ExitStack() as stack:
        try:
            size = path.stat().st_size
            if size > limit_mb << 20:
                raise _too_large(path, f"{size >> 20} MB", what, limit_mb)
            plain = path
            if is_gzipped(path):
                plain = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="perf-compare-"))) / "unpacked.db"
                _unpack(path, plain, what, limit_mb)
        except (gzip.BadGzipFile, EOFError, zlib.error) as error:
            raise _damaged(path, what, error) from None
        except OSError as error:
            raise UsageError(f"Cannot read {path} as {what}: {error.strerror}. Check the path.") from None
        try:
            yield stack.enter_context(closing(_connect(plain)))
        except sqlite3.Error as error:
            raise _damaged(path, what, error) from None


def tables(database: sqlite3.Connection, *, views: bool = True) -> set[str]:
    kinds = ("table", "view" if views else "table")
    return {name for (name,) in database.execute("SELECT name FROM sqlite_master WHERE type IN (?, ?)", kinds)}


def columns(database: sqlite3.Connection, table: str) -> list[str]:
    """Empty where there is no such table or view."""
    return [row[1] for row in database.execute(f"PRAGMA table_info({quoted(table)})")]


def quoted(name: str) -> str:
    """A table's or column's name, for use in a query."""
    return '"' + name.replace('"', '""') + '"'


def _connect(path: Path) -> sqlite3.Connection:
    path = path.resolve()
    # Even a read-only connection leaves -wal and -shm files beside a database in WAL mode, and fails where it cannot.
    # `immutable` prevents that, but would miss the rows that are still in a log.
    log = path.with_name(f"{path.name}-wal")
    immutable = "" if log.exists() and log.stat().st_size else "&immutable=1"
    database = sqlite3.connect(f"{path.as_uri()}?mode=ro{immutable}", uri=True)
    database.text_factory = lambda data: data.decode(errors="replace")
    return database


def _unpack(path: Path, target: Path, what: str, limit_mb: int) -> None:
    with gzip.open(path) as source, target.open("wb") as sink:
        while chunk := source.read(1 << 20):
            if sink.tell() + len(chunk) > limit_mb << 20:
                raise _too_large(path, f"over {limit_mb} MB when unpacked", what, limit_mb)
            sink.write(chunk)


def _too_large(path: Path, size: str, what: str, limit_mb: int) -> UsageError:
    return UsageError(f"{path} has {size}, and the limit for {what} is {limit_mb} MB. Record a shorter run.")


def _damaged(path: Path, what: str, error: Exception) -> UsageError:
    return UsageError(
        f"Cannot read {path} as {what}: {error}. It is damaged, cut short or of another kind; copy or record it again."
    )
