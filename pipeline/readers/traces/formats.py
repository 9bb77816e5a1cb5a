"""Tells the formats apart by content, and reads a set of files as one trace."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from pipeline.model.traces import Trace
from pipeline.readers import sqlite, streams
from pipeline.readers.traces import database, files, rocpd, rpd, sdk_csv, sdk_json
from pipeline.readers.traces.assemble import assemble
from pipeline.readers.traces.builder import LATEST_NS, TraceBuilder


@dataclass(frozen=True)
class TraceFormat:
    name: str
    count: Callable[[Path], int]
    """Estimates the number of events in a file without reading them."""
    earliest: Callable[[Path], int | None]
    """Finds the first timestamp in a file."""
    read: Callable[[Sequence[Path], TraceBuilder], None]


@contextmanager
def _errors_as_damage(path: Path) -> Iterator[None]:
    """Turns the errors that a record of the wrong shape causes into a UsageError that names the file."""
    try:
        yield
    except KeyError as error:
        raise streams.damaged(path, files.WHAT, f"a record lacks {error}") from None
    except ValueError as error:
        raise streams.damaged(path, files.WHAT, error) from None
    except (TypeError, AttributeError, IndexError, OverflowError, RecursionError) as error:
        raise streams.damaged(path, files.WHAT, f"a value has the wrong type or size ({error})") from None


def _for_each_file(read: Callable[[Path, TraceBuilder], None]) -> Callable[[Sequence[Path], TraceBuilder], None]:
    def read_all(paths: Sequence[Path], builder: TraceBuilder) -> None:
        for path in paths:
            with _errors_as_damage(path):
                read(path, builder)

    return read_all


def _database(name: str, tables: database.TimedTables, read: Callable[[Path, TraceBuilder], None]) -> TraceFormat:
    return TraceFormat(name, partial(database.count, tables), partial(database.earliest, tables), _for_each_file(read))


ROCPD = _database("rocpd", rocpd.timed_tables, rocpd.read)
RPD = _database(".rpd", rpd.timed_tables, rpd.read)
JSON = TraceFormat("rocprofv3 JSON", sdk_json.count, sdk_json.earliest, _for_each_file(sdk_json.read))
CSV = TraceFormat("rocprofv3 CSV", sdk_csv.count, sdk_csv.earliest, sdk_csv.read)
RICHEST_FIRST = (ROCPD, RPD, JSON, CSV)


def format_of(path: Path) -> TraceFormat | None:
    if sqlite.is_database(path):
        start = streams.head(path, streams.CHUNK)
        # The tables' names are nearly always in the file's first pages. Only if they are not is the database opened,
        # which may mean unpacking all of it.
        if b"compute_metadata" not in start and b"rocpd_event" not in start and b"rocpd_api" not in start:
            with database.connect(path) as opened:
                start = " ".join(sqlite.tables(opened)).encode()
        return ROCPD if b"rocpd_event" in start else RPD if b"rocpd_api" in start else None
    text = streams.first_text(path)
    if text.lstrip().startswith("{"):
        return JSON if f'"{sdk_json.ROOT_KEY}"' in text else None
    return CSV if sdk_csv.kind_of(text) else None


def read_trace(name: str, kind: TraceFormat, paths: Sequence[Path], range_ns: tuple[int, int] | None = None) -> Trace:
    """Reads files of one format as one trace. `range_ns` counts from the first timestamp in any of them."""
    for path in paths:
        files.check_size(path, database=kind in (ROCPD, RPD), ranged=bool(range_ns))
    origin_ns = None
    if range_ns:
        origin_ns = min((first for first in map(kind.earliest, paths) if first is not None), default=0)
        builder = TraceBuilder(name, (min(origin_ns + range_ns[0], LATEST_NS), min(origin_ns + range_ns[1], LATEST_NS)))
    else:
        builder, expected = TraceBuilder(name, None), 0
        for path in paths:
            expected += kind.count(path)
            builder.expect(expected)
    with _errors_as_damage(paths[0] if len(paths) == 1 else paths[0].parent):
        kind.read(paths, builder)
        return assemble(builder, kind.name, [path.name for path in paths], origin_ns)
