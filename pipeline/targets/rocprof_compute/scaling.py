"""Scales a recorded workload to any number of kernel dispatches, and checks that `analyze` read that many."""

import csv
import gzip
import io
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from decimal import Decimal
from functools import cache
from pathlib import Path
from typing import NamedTuple, TextIO

from pipeline.measure.work import FinishedProcess
from pipeline.model.names import plural
from pipeline.model.runs import Run
from variants.system.files import copy_writable, files_under
from variants.system.text import decode

METHOD = 2
"""A version number in the cache key of a scaled recording. Increase it whenever the output of `scale` changes."""
_SUMMARY = "pmc_kernel_top.csv"
"""The file with each kernel's number of dispatches, which `analyze` writes into the workload."""
_TIMES = ("start_timestamp", "end_timestamp", "dispatchns", "completens")


class _DispatchTable(NamedTuple):
    """A CSV file of a recording, with its rows grouped by dispatch."""

    header: list[str]
    id_column: int
    dispatches: list[list[list[str]]]
    """The rows of each dispatch, in the order of their ids."""


def scale(source: Path, destination: Path, dispatches: int) -> None:
    """Copy a recording, and repeat or cut its rows so that each table of dispatches has `dispatches` of them."""
    for file in (file for file in files_under(source) if file.name != _SUMMARY):
        target, table = destination / file.relative_to(source), _table(file)
        if table is None:
            copy_writable(file, target)
            continue
        target.parent.mkdir(parents=True, exist_ok=True)
        with _for_writing(target) as stream:
            writer = csv.writer(stream, lineterminator="\n")
            writer.writerow(table.header)
            writer.writerows(_repeated(table, dispatches))


def _repeated(table: _DispatchTable, count: int) -> Iterator[list[str]]:
    """Yield the rows of `count` dispatches, by repeating the recorded ones.

    Each repeat gets new ids and later times, since newer versions tell dispatches apart by their times alone.
    """
    columns = [column for column, name in enumerate(table.header) if name.lower() in _TIMES]
    times = [Decimal(row[column]) for rows in table.dispatches for row in rows for column in columns if row[column]]
    span = int(max(times, default=0) - min(times, default=0)) + 1
    first = int(float(table.dispatches[0][0][table.id_column]))
    for number in range(count):
        repeat, position = divmod(number, len(table.dispatches))
        for row in map(list, table.dispatches[position]):
            row[table.id_column] = str(first + number)
            for column in (column for column in columns if row[column]):
                row[column] = f"{Decimal(row[column]) + repeat * span:f}"
            yield row


def _for_writing(path: Path) -> TextIO:
    if path.suffix == ".gz":
        return gzip.open(path, "wt", compresslevel=1, encoding="utf-8", newline="")
    return path.open("w", encoding="utf-8", newline="")


@cache
def bytes_per_dispatch(folder: Path) -> float:
    return sum(
        len(",".join(row)) for table in filter(None, map(_table, files_under(folder))) for row in table.dispatches[0]
    )


def _table(file: Path) -> _DispatchTable | None:
    """Read a file of a recording, or return None if it is no CSV file with dispatches."""
    if not file.name.endswith((".csv", ".csv.gz")):
        return None
    data = gzip.decompress(file.read_bytes()) if file.suffix == ".gz" else file.read_bytes()
    header, *rows = [row for row in csv.reader(io.StringIO(decode(data))) if row] or [[]]
    column = next((place for place, name in enumerate(header) if name.lower() == "dispatch_id"), None)
    if column is None or not rows:
        return None
    groups = defaultdict(list)
    for row in rows:
        groups[int(float(row[column]))].append(row)
    return _DispatchTable(header, column, [groups[number] for number in sorted(groups)])


def check_count(process: FinishedProcess) -> list[Run]:
    """Fail the run if `analyze` read another number of dispatches than the recording was scaled to.

    A version that reads a table which we did not scale would otherwise succeed, on the few dispatches that were
    recorded.
    """
    run = process.run
    if run.status != "ok":
        return [run]
    count = _dispatches_read(process.scratch)
    if count is None:
        note = f"{run.variant} wrote no {_SUMMARY} with counts, so it is not confirmed that it read all dispatches."
        return [replace(run, notes=(*run.notes, note))]
    if count != run.size:
        reason = (
            f"read {plural(count, 'dispatch', 'dispatches')} of a recording that was scaled to {run.size}. "
            "If its format has changed, give a recording of the size that you want with --workload."
        )
        return [replace(run, status="failed", values={}, blobs={}, reason=reason)]
    return [run]


def _dispatches_read(scratch: Path) -> int | None:
    try:
        rows = csv.DictReader(io.StringIO(decode(next(scratch.rglob(_SUMMARY)).read_bytes())))
        return sum(int(float(row["Count"])) for row in rows)
    except (StopIteration, KeyError, ValueError, TypeError):
        return None
