"""Read the tables that `rocprof-compute analyze` prints.

Its files have changed their flags and their form with most releases, while these tables have stayed.
"""

import math
import re
from collections.abc import Iterator

from pipeline.model.kernel_times import Reading

_TITLE = re.compile(r"\d+\.\d+ (\S.*)")
_METRIC_ID = re.compile(r"\d+\.\d+\.\d+")
_COLOUR = re.compile(r"\x1b\[[\d;]*m")


def readings(printed: str) -> Iterator[Reading]:
    """Yield the average of each metric that has one."""
    for table, row in _rows(_COLOUR.sub("", printed)):
        try:
            value = float(row.get("Avg", row.get("Value", "")))
        except ValueError:
            continue
        if math.isfinite(value) and row.get("Metric"):
            yield Reading(table, row["Metric"], row.get("Unit", row.get("Units", "")), value)


def _rows(printed: str) -> list[tuple[str, dict[str, str]]]:
    """Return each row of a metric by its columns, with its table's title. A long cell goes on in the next lines."""
    rows: list[tuple[str, dict[str, str]]] = []
    header: list[str] = []
    title, is_in_a_row = "", False
    for line in printed.splitlines():
        cells = [cell.strip() for cell in line.split("│")[1:-1]]
        if heading := _TITLE.fullmatch(line.strip()):
            title, header = heading[1], []
        elif cells[:1] == ["Metric_ID"]:
            header = cells
        elif cells and len(cells) == len(header):
            if _METRIC_ID.fullmatch(cells[0]):
                rows.append((title, dict(zip(header, cells, strict=True))))
                is_in_a_row = True
            elif is_in_a_row and not cells[0]:
                for column, cell in zip(header, cells, strict=True):
                    rows[-1][1][column] = f"{rows[-1][1][column]} {cell}".strip()
            continue
        is_in_a_row = False
    return rows
