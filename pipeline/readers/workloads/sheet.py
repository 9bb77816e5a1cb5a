"""A CSV file of a workload, row by row: gzipped or not, and as a spreadsheet may have saved it."""

import codecs
import csv
import gzip
import io
import math
import re
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from decimal import Decimal
from itertools import islice
from pathlib import Path

from pipeline.readers.sqlite import is_gzipped
from variants.errors import UsageError

LIMIT_MB = 8192
"""Of one file, unpacked."""
_LONGEST_LINE = 1 << 24
_TITLE_LINES = 10
_NO_VALUE = {"", "n/a", "na", "none", "null", "#n/a"}
_ROUNDED_CLOCK = re.compile(r"\d[.,]\d{1,7}E\+?1\d", re.IGNORECASE)
# The names of Omniperf 1.x and of rocprof's own files.
_OLD_NAMES = {
    "kernelname": "kernel_name",
    "index": "dispatch_id",
    "gpu-id": "gpu_id",
    "grd": "grid_size",
    "wgr": "workgroup_size",
    "beginns": "start_timestamp",
    "endns": "end_timestamp",
}


def _as_cp1252(error: UnicodeError) -> tuple[str, int]:
    assert isinstance(error, UnicodeDecodeError)
    return error.object[error.start : error.end].decode("cp1252", errors="replace"), error.end


codecs.register_error("windows", _as_cp1252)


def column_key(title: str) -> str:
    key = title.strip().lower().replace(" ", "_")
    return _OLD_NAMES.get(key, key)


class Sheet:
    def __init__(self, path: Path, stream: io.TextIOWrapper, landmark: str) -> None:
        self.path, self._stream, self._line = path, stream, 0
        self.rounded_clock = ""
        """A timestamp that has lost its last digits, if one was met."""
        self._lines = self._counted_lines()
        self.header, self._separator = self._find_header(landmark)
        self.places = {column_key(title): place for place, title in reversed(list(enumerate(self.header)))}

    def rows(self) -> Iterator[list[str]]:
        width = len(self.header)
        for row in csv.reader(self._lines, delimiter=self._separator, skipinitialspace=True, strict=True):
            if len(row) == width and row[0] and row[0] != self.header[0]:
                yield row
            elif any(map(str.strip, row)) and [cell.strip() for cell in row[:width]] != self.header:
                if len(row) < width or any(map(str.strip, row[width:])):
                    raise self.error(f"has {len(row)} values, and the header has {width}. Was the file cut short?")
                yield row

    def number(self, text: str) -> float | None:
        """None for a cell that holds no value."""
        try:
            value = float(text)
        except ValueError:
            if text.strip().lower() in _NO_VALUE:
                return None
            # Only where semicolons part the cells is a comma surely a decimal mark.
            if self._separator == ";" and text.count(",") == 1 and "." not in text:
                return self.number(text.replace(",", "."))
            raise self.error(f"has '{text[:40]}' where a plain number belongs.") from None
        return value if math.isfinite(value) else None

    def clock(self, text: str) -> float | None:
        """A timestamp, which has more digits than a float holds."""
        if text.isdecimal() and len(text) < 30:
            return int(text)
        if _ROUNDED_CLOCK.fullmatch(text.strip()):
            self.rounded_clock = text
            return None
        return None if self.number(text) is None else round(Decimal(text.strip().replace(",", ".")))

    def error(self, problem: str) -> UsageError:
        return UsageError(f"{self.path}: line {self._line} {problem} Use the file as rocprof-compute wrote it.")

    def _counted_lines(self) -> Iterator[str]:
        size = 0
        while line := self._stream.readline(_LONGEST_LINE):
            self._line += 1
            size += len(line)
            if size > LIMIT_MB << 20:
                raise _too_large(self.path)
            yield line.replace("\xa0", " ")

    def _find_header(self, landmark: str) -> tuple[list[str], str]:
        for line in islice(filter(str.strip, self._lines), _TITLE_LINES):
            separator = max(",;\t|", key=line.count)
            titles = [title.strip(' "\ufeff\r\n') for title in line.split(separator)]
            if landmark in map(column_key, titles):
                while not titles[-1]:
                    titles.pop()
                return titles, separator
        return [], ","


@contextmanager
def open_sheet(path: Path, landmark: str) -> Iterator[Sheet]:
    """The header is the line that has the column `landmark`, and is empty if none has."""
    csv.field_size_limit(_LONGEST_LINE)
    try:
        if path.stat().st_size > LIMIT_MB << 20:
            raise _too_large(path)
        with gzip.GzipFile(path) if is_gzipped(path) else path.open("rb") as raw:
            wide = raw.read(2) in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
            raw.seek(0)
            with io.TextIOWrapper(raw, "utf-16" if wide else "utf-8-sig", "replace" if wide else "windows") as stream:
                yield Sheet(path, stream, landmark)
    except (gzip.BadGzipFile, EOFError, zlib.error, csv.Error) as error:
        raise UsageError(f"{path} is damaged or cut short ({error}). Copy or record the workload again.") from None
    except OSError as error:
        raise UsageError(f"Cannot read {path}: {error.strerror}. Check the path.") from None


def _too_large(path: Path) -> UsageError:
    return UsageError(
        f"{path} holds over {LIMIT_MB} MB, the limit for a workload's file. Profile fewer dispatches or blocks."
    )
