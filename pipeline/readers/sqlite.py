"""Opens the SQLite files of other programs without ever changing them."""

import shutil
import sqlite3
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

from pipeline.readers import streams
from variants.system.errors import UsageError
from variants.system.text import decode_output

_SQLITE = b"SQLite format 3\0"
_JOURNAL_SUFFIXES = ("-wal", "-journal")


def is_database(path: Path) -> bool:
    """Whether the file starts like a SQLite database, gzipped or not."""
    return streams.head(path, len(_SQLITE)) == _SQLITE


@contextmanager
def open_database(path: Path, what: str, limit_mb: int) -> Iterator[sqlite3.Connection]:
    """A connection that leaves the file and its folder alone. `what` names the kind of file in errors, as 'a trace'.

    The limit applies to the unpacked size. Any SQLite error inside the block becomes a UsageError.
    """
    if (size := streams.size_of(path, what)) > limit_mb << 20:
        raise _too_large(path, f"{size >> 20} MB", what, limit_mb)
    real = path.resolve()
    journals = {
        end: journal
        for end in _JOURNAL_SUFFIXES
        if (journal := Path(f"{real}{end}")).is_file() and journal.stat().st_size
    }
    with ExitStack() as stack:
        # Without `immutable`, even a read-only connection leaves files beside a database in WAL mode.
        address = f"{real.as_uri()}?mode=ro&immutable=1"
        # A profiler that was killed leaves a journal, without which rows are missing or half-written. Applying the
        # journal changes the database, so that is done on a copy.
        if journals or streams.is_gzipped(path):
            copy = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="perf-compare-"))).resolve() / "copy.db"
            _copy(path, journals, copy, what, limit_mb)
            address = copy.as_uri()
        try:
            database = stack.enter_context(closing(sqlite3.connect(address, uri=True)))
            database.text_factory = decode_output
            yield database
        except sqlite3.Error as error:
            raise streams.damaged(path, what, error) from None


def tables(database: sqlite3.Connection, *, views: bool = True) -> set[str]:
    kinds = ("table", "view" if views else "table")
    return {name for (name,) in database.execute("SELECT name FROM sqlite_master WHERE type IN (?, ?)", kinds)}


def columns(database: sqlite3.Connection, table: str) -> list[str]:
    """The names of a table's or view's columns. The list is empty if it does not exist."""
    return [row[1] for row in database.execute(f"PRAGMA table_info({quoted(table)})")]


def quoted(name: str) -> str:
    """A table's or column's name, for use in a query."""
    return '"' + name.replace('"', '""') + '"'


def _copy(path: Path, journals: dict[str, Path], target: Path, what: str, limit_mb: int) -> None:
    try:
        with target.open("wb") as sink:
            for chunk in streams.chunks(path, what):
                if sink.tell() + len(chunk) > limit_mb << 20:
                    raise _too_large(path, f"over {limit_mb} MB when unpacked", what, limit_mb)
                sink.write(chunk)
        for end, journal in journals.items():
            shutil.copyfile(journal, f"{target}{end}")
    except OSError as error:
        raise UsageError(
            f"Cannot make a working copy of {path} in {target.parents[1]}: {error.strerror}. "
            "Set TMPDIR to a folder with room for it."
        ) from None


def _too_large(path: Path, size: str, what: str, limit_mb: int) -> UsageError:
    return UsageError(f"{path} has {size}, and the limit for {what} is {limit_mb} MB. Record a shorter run.")
