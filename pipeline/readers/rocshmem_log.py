"""Reads one log of rocSHMEM's functional tests. The layout has changed, so columns are found by their titles."""

import math
import re
import sys
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from pipeline.model import units
from pipeline.model.runs import Curve
from pipeline.readers.log_jobs import without_labels
from pipeline.readers.log_lines import may_have_prefixes, without_colours
from variants.system.text import read_text

LIMIT_MB = 64
_HEADER = re.compile(r"Latency( AVG)? \(\S{1,4}\).*Bandwidth \(")
_HEADER_AFTER_A_LABEL = re.compile(r"# (?<=[\t ]# )(?:Size|Volume) ")
# A title may hold single spaces, and a long title may touch the next one with no space between them.
_BETWEEN_TITLES = re.compile(r"[,\t]|\s{2,}|(?<=\))|(?<=Msgs)|(?<=WGs)|(?=# of timed)")
_BLOCK = re.compile(r"#+ *Message Size (\d{1,19})\b")
# The number of digits is limited, so that no sum of values and no axis of a plot overflows.
_NUMBER = r"(?:\d{1,30}\.\d{1,30}(?:[eE][-+]?\d\d?|)|\d{1,30}(?:[eE][-+]?\d\d?|)|-?inf|-?nan|N/A)"
# Matches the start of a row, or the end of a row that follows a message without a newline.
_LIKE_A_ROW = re.compile(r"\s*\d[\d.]*(?:[\s,]+\d|[\s,]*$)|.{0,500}\d\.\d\d[ ,]+\d{1,19}\.\d\d[ ,]*$")
_CRASH = re.compile(
    r"^\s*error = -?[1-9]|[Dd]ata validation error|HIP error: |Error allocating memory from symmetric heap"
    r"|Segmentation fault|Memory access fault|MPI_ABORT was invoked|Primary job +terminated"
    r"|(?:mpirun|mpiexec|prterun) (?:noticed that|detected that|has exited due to|was unable to)"
    r"|time limit for job execution"
)
_CURRENT_HEADER = "# Volume (B)  Msg Size (B)  # of timed Msgs  Latency (us)  Bandwidth (GB/s)  Msg Rate (Msg/s)"


@dataclass(frozen=True, slots=True)
class Log:
    tables: tuple[tuple[str, Curve], ...]
    """Each table's data type and its curve. The type is empty where the header names none."""
    damaged_rows: int
    crash: str
    """The first line that shows that the test failed, or the empty string."""

    @property
    def rows(self) -> int:
        return sum(len(curve.sizes) for _, curve in self.tables)


class _Columns(NamedTuple):
    """The layout of a table: its number of columns, and the indexes of the columns that are read."""

    width: int
    size: int | None
    latency: int
    bandwidth: int
    factors: tuple[float, float]
    """The factors that convert the units in the titles to microseconds and to GB/s."""
    whole_rows: re.Pattern[str]
    leading_row: re.Pattern[str]
    """Matches a row that no newline ends, since another process's message or the end of the file follows it."""


@dataclass
class _LogTable:
    data_type: str
    width: int
    points: dict[int, tuple[float, float]] = field(default_factory=dict)
    ended: bool = False


def read_log(path: Path) -> Log:
    return parse_log(read_text(path, "a rocSHMEM log", LIMIT_MB))


def parse_log(text: str) -> Log:
    text = without_colours(text)
    if may_have_prefixes(text) or _HEADER_AFTER_A_LABEL.search(text):
        text = without_labels(text)
    columns, data_type = _columns(_CURRENT_HEADER), ""
    tables: list[_LogTable] = []
    position, damaged, crash, block_size = 0, 0, "", None
    while position < len(text):
        # Nearly all of a log is whole rows, which one match takes together.
        rows = columns.whole_rows.match(text, position) if columns else None
        end = rows.end() if rows else text.find("\n", position) + 1 or len(text)
        line, position = text[position:end], end
        if not rows:
            crash = crash or (line.strip()[:200] if _CRASH.search(line) else "")
            if _HEADER.search(line[:500]):
                titles, _, data_type = line[:500].partition("Type:")
                columns, data_type = _columns(titles.strip()), data_type.strip(" ,\t\n")
                # A new header starts the table of another data type, even if it names none. The exception is the
                # layout with a 'Message Size' block for each size, which repeats the header in every block.
                if tables and block_size is None:
                    tables[-1].ended = True
            elif block := _BLOCK.match(line.lstrip()):
                block_size = int(block[1])
            elif _LIKE_A_ROW.match(line):
                rows = columns and _complete_row(line, columns)
                damaged += not rows
        if rows and columns:
            damaged += _add(tables, data_type, columns, rows[0].replace(",", " ").split(), block_size)
            block_size = None
    return Log(tuple((table.data_type, _curve(table)) for table in tables), damaged, crash)


@lru_cache(maxsize=64)
def _columns(header: str) -> _Columns | None:
    titles = [title for piece in _BETWEEN_TITLES.split(header) if (title := piece.strip("# "))]

    def place(*starts: str) -> int | None:
        return next((index for index, title in enumerate(titles) if title.startswith(starts)), None)

    size, latency, bandwidth = place("Msg Size", "Size"), place("Latency"), place("Bandwidth", "NW Bandwidth")
    if latency is None or bandwidth is None:
        return None
    to_us, to_gbs = (
        units.factor(titles[index].partition("(")[2].rstrip(")"), unit)
        for index, unit in ((latency, "us"), (bandwidth, "GB/s"))
    )
    if not (to_us and to_gbs):
        return None
    gap, end = (r" *,[ \t]*", r"(?: *,)?") if "," in header else (r"[ \t]+", "")
    row = r"[ \t]*" + gap.join(r"\d{1,19}" if index == size else _NUMBER for index in range(len(titles))) + end
    leading = re.compile(row + r"(?![\d.]|[ \t,]+\d)", re.ASCII)
    whole_rows = re.compile(rf"(?:{row}[ \t]*\n){{1,256}}", re.ASCII)
    return _Columns(len(titles), size, latency, bandwidth, (to_us, to_gbs), whole_rows, leading)


def _complete_row(line: str, columns: _Columns) -> re.Match[str] | None:
    row = columns.leading_row.match(line)
    last_column_is_read = columns.width - 1 in (columns.size, columns.latency, columns.bandwidth)
    # Every value has two decimals, so fewer mean that the last one was cut short.
    return None if row and last_column_is_read and not re.search(r"\.\d\d$", row[0]) else row


def _add(tables: list[_LogTable], data_type: str, columns: _Columns, cells: list[str], block_size: int | None) -> int:
    """Adds the rows in `cells` to the tables, and returns how many were left out for lack of a size.

    A size that the latest table already has starts a new table.
    """
    width = columns.width
    if columns.size is None:
        sizes = [] if block_size is None else [block_size]
    else:
        sizes = list(map(int, cells[columns.size :: width]))
    latencies = _floats(cells[columns.latency :: width], columns.factors[0])
    points = zip(latencies, _floats(cells[columns.bandwidth :: width], columns.factors[1]), strict=True)
    table = tables[-1] if tables and (tables[-1].data_type, tables[-1].width) == (data_type, width) else None
    for size, point in zip(sizes, points, strict=False):
        if table is None or table.ended or size in table.points:
            tables.append(table := _LogTable(data_type, width))
        table.points[size] = point
    return len(cells) // width - len(sizes)


def _floats(cells: list[str], factor: float) -> list[float]:
    values = list(map(float, [cell.replace("N/A", "nan") for cell in cells] if "N/A" in cells else cells))
    values = values if factor == 1 else [value * factor for value in values]
    return values if math.isfinite(sum(values)) else [value if math.isfinite(value) else math.nan for value in values]


def _curve(table: _LogTable) -> Curve:
    sizes = _shared(tuple(sorted(table.points)))
    latency, bandwidth = zip(*map(table.points.__getitem__, sizes), strict=True)
    return Curve(sizes, {"msg_latency_us": latency, "msg_bw_gbs": bandwidth}, sys.intern(f"{table.width} columns"))


@lru_cache(maxsize=256)
def _shared(sizes: tuple[int, ...]) -> tuple[int, ...]:
    """Returns the cached tuple that equals `sizes`, so that thousands of logs with the same sizes share one copy."""
    return sizes
