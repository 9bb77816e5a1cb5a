"""Reads a CSV file of a ROCm profiler row by row. It may be gzipped, or a spreadsheet may have saved it."""

import csv
import math
import re
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import contextmanager
from decimal import Decimal
from itertools import islice
from pathlib import Path
from typing import NamedTuple, TextIO

from pipeline.model.names import plural
from pipeline.readers import streams
from variants.system.errors import UsageError

# Kernel names from templates outgrow the csv module's default.
_LONGEST_LINE = 1 << 24
_TITLE_LINES = 20
_NO_VALUE = {"", "n/a", "na", "none", "null", "#n/a"}
_GROUPED = re.compile(r"\d{1,3}(?:(?:[,' \u202f]\d{3})+|(?:\.\d{3}){2,})")
_THOUSANDS_OR_DECIMALS = re.compile(r"\s*[1-9]\d{0,2}\.\d{3}\s*")
# Spreadsheets write a capital E. pandas writes a small one, and all the digits that it has.
_ROUNDED = re.compile(r"\d(?:[.,]\d*)?E\+?\d+|\d(?:[.,]\d{1,7})?e\+?\d+")
# The column names of Omniperf 1.x and of rocprof's own files, with today's names for them.
_OLD_NAMES = {
    "kernelname": "kernel_name",
    "index": "dispatch_id",
    "gpu-id": "gpu_id",
    "grd": "grid_size",
    "wgr": "workgroup_size",
    "beginns": "start_timestamp",
    "endns": "end_timestamp",
}
IsHeader = Callable[[Collection[str]], object]
"""A function that says whether a line is the header. It gets the line's cells in the form of `Header.keys`."""


class Header(NamedTuple):
    titles: list[str]
    keys: list[str]
    """The titles in lower case, with underscores for spaces, and with the names in `_OLD_NAMES` replaced."""
    separator: str


def find_header(lines: Iterable[str], is_header: IsHeader) -> Header:
    """Finds the header and its separator among the first lines. If there is none, the result has no titles."""
    for line in islice(filter(str.strip, lines), _TITLE_LINES):
        for separator in ",;\t|":
            titles = [title.strip(" \"'\xa0\r\n") for title in line.split(separator)]
            while titles and not titles[-1]:
                titles.pop()
            plain = [title.lower().replace(" ", "_") for title in titles]
            # Beside Dispatch_ID, a column 'index' is only a table's row number.
            renamed = {old: new for old, new in _OLD_NAMES.items() if new not in plain}
            keys = [renamed.get(key, key) for key in plain]
            if is_header(keys):
                return Header(titles, keys, separator)
    return Header([], [], ",")


class Sheet:
    """An open CSV file. `places` gives each column's index by its key (see `Header.keys`)."""

    def __init__(self, path: Path, lines: Iterator[str], is_header: IsHeader) -> None:
        self.path, self._line = path, 0
        self.rounded = ""
        """An example of a whole number that a spreadsheet has rounded, such as 1.23E+15, once one has been read."""
        self._lines = self._counted(lines)
        self.titles, self.keys, self._separator = find_header(self._lines, is_header)
        self.places = {key: place for place, key in reversed(list(enumerate(self.keys)))}

    def rows(self) -> Iterator[list[str]]:
        """The rows below the header, without empty rows and the repeated headers of files that were joined."""
        width = len(self.titles)
        # Not strict, since rocprofv3 does not escape the quotes in a marker's message.
        for row in csv.reader(self._lines, delimiter=self._separator, skipinitialspace=True):
            if len(row) == width and row[0] and row[0].rstrip() != self.titles[0]:
                yield row
            elif any(map(str.strip, row)) and [cell.strip() for cell in row[:width]] != self.titles:
                if len(row) < width or any(map(str.strip, row[width:])):
                    values = plural(len(row), "value")
                    raise self.error(f"has {values}, and the header has {width}. Was the file cut short?")
                yield row

    def number(self, text: str) -> float | None:
        """The number in a cell, or None if the cell holds no value."""
        # Files with semicolons between their cells have decimal commas, so there a point may mark thousands.
        if self._separator == ";":
            if _THOUSANDS_OR_DECIMALS.fullmatch(text):
                raise self.error(f"has '{text.strip()}', whose point may mark thousands or decimals.")
            if text.count(",") == 1 and "." not in text:
                text = text.replace(",", ".")
        try:
            value = float(text)
        except ValueError:
            if text.strip().lower() in _NO_VALUE:
                return None
            raise self.error(f"has '{text[:40]}' where a plain number belongs.") from None
        return value if math.isfinite(value) else None

    def whole(self, text: str) -> int | None:
        """The exact integer in a cell, such as a timestamp, which has more digits than a float holds.

        It is None if the cell holds no value, or one that a spreadsheet has rounded.
        """
        if text.isdecimal() and len(text) < 30:
            return int(text)
        text = text.strip()
        if len(text) < 40 and _GROUPED.fullmatch(text):
            return int(re.sub(r"\D", "", text))
        if self.number(text) is None:
            return None
        exact = Decimal(text.replace(",", "."))
        if _ROUNDED.fullmatch(text) and exact.adjusted() >= len(exact.as_tuple().digits):
            self.rounded = text
            return None
        return round(exact)

    def error(self, problem: str) -> UsageError:
        return UsageError(f"{self.path}: line {self._line} {problem} Use the file as the profiler wrote it.")

    def _counted(self, lines: Iterator[str]) -> Iterator[str]:
        for self._line, line in enumerate(lines, 1):
            yield line if line.isascii() else line.lstrip("\ufeff").replace("\xa0", " ")


@contextmanager
def open_sheet(path: Path, is_header: IsHeader, what: str, limit_mb: int) -> Iterator[Sheet]:
    """Opens a CSV file. `what` names its kind in errors, as 'a trace'. The limit applies to the unpacked size."""
    too_large = UsageError(f"{path} holds over {limit_mb} MB, the limit for {what}. Record a shorter run.")

    def lines(text: TextIO) -> Iterator[str]:
        left = limit_mb << 20
        while line := text.readline(_LONGEST_LINE):
            if (left := left - len(line)) < 0:
                raise too_large
            yield line

    if streams.size_of(path, what) > limit_mb << 20:
        raise too_large
    csv.field_size_limit(_LONGEST_LINE)
    with streams.open_text(path, what) as text:
        try:
            yield Sheet(path, lines(text), is_header)
        except csv.Error as error:
            raise streams.damaged(path, what, error) from None
