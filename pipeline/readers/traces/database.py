"""What the readers of rocpd and .rpd databases share: SQL that counts timed rows and selects those in a time range."""

import sqlite3
from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path

from pipeline.readers import sqlite
from pipeline.readers.clocks import YOUNGEST_CLOCK_NS
from pipeline.readers.traces import files
from pipeline.readers.traces.builder import OUTSIDE, TraceBuilder


@dataclass(frozen=True)
class TimedTable:
    """A table of events or samples. Queries call it `t`."""

    name: str
    start: str = "t.start"
    end: str = "t.end"

    @property
    def source(self) -> str:
        return f"{sqlite.quoted(self.name)} t"

    def within(self, builder: TraceBuilder) -> str:
        """An SQL condition that selects the rows in the builder's time range.

        Rows without times are selected too, so that the builder counts them as left out.
        """
        if not builder.range_ns:
            return "1"
        first, last = builder.range_ns
        return f"coalesce({self.start} <= {last:d} AND max({self.start}, {self.end}) >= {first:d}, 1)"


TimedTables = Callable[[sqlite3.Connection, Path], list[TimedTable]]


def connect(path: Path) -> AbstractContextManager[sqlite3.Connection]:
    return sqlite.open_database(path, files.WHAT, files.RANGE_LIMIT_MB)


def count(timed_tables: TimedTables, path: Path) -> int:
    with connect(path) as database:
        sources = [
            f"SELECT 1 FROM {table.source} LIMIT {files.MOST_EVENTS + 1}" for table in timed_tables(database, path)
        ]
        return sum(database.execute(f"SELECT count(*) FROM ({rows})").fetchone()[0] for rows in sources)


def earliest(timed_tables: TimedTables, path: Path) -> int | None:
    with connect(path) as database:
        firsts = [
            database.execute(
                f"SELECT min({table.start}) FROM {table.source} "
                f"WHERE typeof({table.start}) = 'integer' AND {table.end} >= 0 "
                f"AND ({table.start} > 0 OR {table.start} = 0 AND {table.end} BETWEEN 1 AND {YOUNGEST_CLOCK_NS})"
            ).fetchone()[0]
            for table in timed_tables(database, path)
        ]
    return min((first for first in firsts if first is not None), default=None)


def announce(database: sqlite3.Connection, builder: TraceBuilder, tables: Iterable[TimedTable]) -> None:
    """Counts the rows inside and outside the builder's time range, if it has one, before any row is read.

    Those outside are recorded as left out. If those inside exceed the limit on events, UsageError is raised.
    """
    expected = 0
    for table in tables if builder.range_ns else ():
        rows, kept = database.execute(f"SELECT count(*), total({table.within(builder)}) FROM {table.source}").fetchone()
        builder.left_out[OUTSIDE] += rows - int(kept)
        expected += int(kept)
        builder.expect(expected)


def optional(database: sqlite3.Connection, table: str, alias: str, wanted: str) -> str:
    """The wanted columns for a SELECT, with NULL for those that this version of the schema lacks."""
    present = set(sqlite.columns(database, table))
    return ", ".join(f"{alias}.{name}" if name in present else "NULL" for name in wanted.split())


def report_unread(
    database: sqlite3.Connection, builder: TraceBuilder, read: set[str], suffixes: Sequence[str] = ()
) -> None:
    """Counts the rows of every table that is not in `read` as left out. Tables are named without their `suffixes`."""
    # Views and virtual tables have no page of their own, and so no rows.
    query = "SELECT name FROM sqlite_master WHERE type = 'table' AND rootpage > 0 ORDER BY name"
    for (table,) in database.execute(query).fetchall():
        if table not in read and not table.startswith("sqlite_"):
            (rows,) = database.execute(f"SELECT count(*) FROM {sqlite.quoted(table)}").fetchone()
            name = min([table, *map(table.removesuffix, suffixes)], key=len)
            builder.left_out[f"rows of the table {builder.mask(name)}"] += rows
