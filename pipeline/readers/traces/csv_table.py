"""rocprofv3's CSV files row by row, also after a spreadsheet has saved them."""

import csv
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from pipeline.readers.traces import files
from variants.errors import UsageError

# Each kind of file, by columns that only it has. They are read in this order, since the later ones lack the process.
KINDS = {
    "agents": {"node_id", "logical_node_id", "agent_type"},
    "calls": {"domain", "function", "start_timestamp", "end_timestamp"},
    "kernels": {"kind", "kernel_name", "start_timestamp", "end_timestamp"},
    "counters": {"counter_name", "counter_value", "kernel_name", "agent_id", "start_timestamp", "end_timestamp"},
    "copies": {"direction", "start_timestamp", "end_timestamp"},
    "memory": {"kind", "operation", "start_timestamp", "end_timestamp"},
}
_TITLE_LINES = 20
# Kernel names from templates outgrow the csv module's default.
_LONGEST_FIELD = 1 << 24
_GROUPED = re.compile(r"\d{1,3}(?:([,.' \u00a0\u202f])\d{3})(?:\1\d{3})*")
Row = dict[str, str]


@dataclass(frozen=True)
class Header:
    kind: str
    line: int
    delimiter: str
    names: list[str]


def find_header(lines: Iterable[str]) -> Header | None:
    for number, line in enumerate(islice(lines, _TITLE_LINES), 1):
        for delimiter in ",;\t|":
            names = [name.strip().strip("\"'").strip().lower() for name in line.split(delimiter)]
            for kind, needed in KINDS.items():
                if needed <= set(names):
                    return Header(kind, number, delimiter, names)
    return None


def header_of(start: bytes) -> Header | None:
    return find_header(start[: 1 << 16].decode(files.encoding_of(start), errors="replace").splitlines())


class Table:
    def __init__(self, path: Path) -> None:
        self.path, self.line, self.header = path, 0, header_of(files.head(path))

    def __iter__(self) -> Iterator[Row]:
        """Rows by lower-case column name."""
        csv.field_size_limit(_LONGEST_FIELD)
        with files.open_text(self.path) as text:
            if not (header := find_header(text)):
                raise files.damaged(self.path, "it has no header")
            names = header.names
            needed = max(index for index, name in enumerate(names) if name) + 1
            reader = csv.reader(text, delimiter=header.delimiter, skipinitialspace=True, strict=False)
            try:
                for cells in reader:
                    self.line = header.line + reader.line_num
                    if not any(cells) or (len(cells) == 1 and not cells[0].strip()):
                        continue
                    if len(cells) < needed or any(cells[len(names) :]):
                        raise files.damaged(self.path, f"line {self.line} has {len(cells)} fields, not {needed}")
                    # Files that were joined with cat repeat their header.
                    if cells[0].lstrip("\ufeff").strip('"').lower() != names[0] or not names[0]:
                        yield dict(zip(names, map(str.strip, cells), strict=False))
            except csv.Error as error:
                raise files.damaged(self.path, f"{error} after line {self.line}") from None

    def whole(self, row: Row, column: str) -> int | None:
        text = row.get(column)
        try:
            return int(text) if text else None
        except ValueError:
            assert text
            if _GROUPED.fullmatch(text):
                return int(re.sub(r"\D", "", text))
            if re.fullmatch(r"\d+[.,]0*", text):
                return int(re.split("[.,]", text)[0])
            raise self._unreadable(column, text, "a whole number") from None

    def number(self, row: Row, column: str) -> float | None:
        text = row[column]
        decimal_comma = self.header is not None and self.header.delimiter != ","
        try:
            return float(text.replace(",", ".") if decimal_comma else text) if text else None
        except ValueError:
            raise self._unreadable(column, text, "a plain number") from None

    def _unreadable(self, column: str, text: str, expected: str) -> UsageError:
        return UsageError(
            f"{self.path}, line {self.line}: {column} is {text[:40]!r}, not {expected}. "
            "Spreadsheets round and reformat long numbers; use the file as rocprofv3 wrote it."
        )
