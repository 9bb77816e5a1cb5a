"""Reads the tables of nccl-tests and rccl-tests."""

import re
from dataclasses import dataclass, field, replace

from pipeline.model import units
from pipeline.model.metrics import Metric, own_metric
from pipeline.model.runs import Case
from pipeline.readers.benchmarks.nccl_launch import NcclLaunch
from pipeline.readers.benchmarks.results import NOT_A_NUMBER, Reading, Results, UnreadableError, printed

HEADER = r"#\s+size\s+count\s+type\b.*\balgbw\s+busbw\b.*"
_TIME = own_metric("time_us", "us", title="Time per call")
# algbw is left out: it is the size over the time.
_BUS = replace(own_metric("busbw_gbs", "GB/s", lower_is_better=False, title="Bus bandwidth"), follows="time_us")
_PLACES = ("out-of-place", "in-place")
_PLACE = re.compile("|".join(_PLACES))
_UNITS = re.compile(r"#\s+\(B\)\s+\(elements\)\s+\((\S+)\)\s+\(\S+\)\s+\((\S+)\)")
# A row is printed in pieces, and the library's log can come between them.
_LOG = re.compile(r"(?:\[\d{4}-[^\]\n]*\] )?[A-Za-z][\w.-]{0,200}:\d+:\d+ \[\d+\] [^\n]*\n")
_ROW = re.compile(r"(?:^|(?<=\s))(\d{1,18})\s+(\d{1,18})\s+([a-z]\w*)(?:\s+([a-z]\w*))?(?=\s+-?\d|\s*$)", re.ASCII)
_CELL = re.compile(r"\s+(-?\d+(?:\.\d+)?(?:e[-+]\d+)?|N/A|-?nan|-?inf)\*?(?![\d.:/-])")
_TYPE = re.compile(r"u?int\d*|char|half|float|double|bfloat16|b?fp?\d\w*")
# The pieces that the program prints in one go, and that may follow an unfinished line of the log: the start of a row, a
# comment, or (`_TIMES`) the time and bandwidths of one placement.
_START_OF_A_LINE = re.compile(
    rf"\s\d{{1,18}}\s+\d{{1,18}}\s+(?:{_TYPE.pattern})\b"
    r"|#\s+(?:Collective test|nThread|Rank|size|\(B\)|out-of-place|in-place|Out of bounds|Avg bus|Blocking)"
)
_TIMES = re.compile(r"\s+\d[\d.e+]*\s+\d+\.\d\d\s+\d+\.\d\d(?!\s+\d+\.\d\d\s)\s")
_MOST_LINES_INSIDE_A_ROW = 20
_FAILED = re.compile(
    r"^#\s*((?:Out of bounds values|Avg bus bandwidth)\s*:.*FAILED)|(Test \w+ failure.*)", re.MULTILINE
)


@dataclass(eq=False)
class _Table:
    """The table that one run of one program printed.

    Rows with the same size, type and operation are repetitions, such as --run_cycles makes.
    """

    name: str
    titles: list[str]
    """The titles of the columns with numbers, which follow the type and the operation."""
    places: list[str]
    """The placements that the table has columns for: out-of-place, in-place, or both."""
    ranks_if_unnamed: int
    """The number of ranks, if the collective is not named and there are several; otherwise zero."""
    rows: list[tuple[re.Match[str], list[str]]] = field(default_factory=list)
    time_unit: str = _TIME.unit
    bandwidth_unit: str = _BUS.unit

    @property
    def counts_per_rank(self) -> bool:
        """Whether the column `count` gives the elements of one rank, and not of the whole message.

        If the output does not name the collective, this tells reduce_scatter from all_reduce.
        """
        return any(
            int(row[1]) == int(row[2]) * _element_bytes(row[3]) * self.ranks_if_unnamed > 0 for row, _ in self.rows
        )

    @property
    def starts(self) -> list[int]:
        """For each placement, the index of its first column, which is the time."""
        return [place - 1 for place, title in enumerate(self.titles) if title == "algbw"]

    @property
    def width(self) -> int:
        """The number of columns up to the last one that is read."""
        return self.starts[-1] + (4 if "#wrong" in self.titles else 3)


def read(text: str, said: str = "") -> Results:
    results, launch = Results(), NcclLaunch()
    text = _without_log(text)
    lines = text.splitlines()
    table: _Table | None = None
    tables: list[_Table] = []
    places: list[str] = []
    for number, line in enumerate(lines):
        if header := re.search(HEADER, line):
            table, places = _table(launch, header[0].split()[1:], places), []
            tables.append(table)
            launch.has_table = True
            for gpu in launch.gpus:
                results.note("hardware", "GPU", gpu)
        elif (row := _ROW.search(line)) and (_TYPE.fullmatch(row[3]) or not line[: row.start()].strip()):
            below = lines[number + 1 : number + 1 + _MOST_LINES_INSIDE_A_ROW]
            if table and (cells := _cells(line[row.end() :], below, table.width)):
                table.rows.append((row, cells))
            elif _TYPE.fullmatch(row[3]):
                results.leave_out(f"the row of {row[3]} at size {row[1]}")
        elif "#" in line:
            launch = launch.after(line)
            places = _PLACE.findall(line) or places
            table = table if launch.has_table else None
            if table and (found := _UNITS.search(line)):
                table.time_unit, table.bandwidth_unit = found.groups()
    for table in tables:
        name = f"{table.name} count-per-rank" if table.counts_per_rank else table.name
        for row, cells in table.rows:
            _add_row(results, table, name, row, cells)
    for summary, crash in _FAILED.findall(text):
        if crash or not (results.failed and summary.startswith("Out of bounds")):
            results.error = f"reported '{' '.join((summary or crash).split())}'"
    return results


def _without_log(text: str) -> str:
    """Removes NCCL's log. Where a line of the log is unfinished, the program's output after it is kept."""

    def output_after(log: re.Match[str]) -> str:
        if start := _START_OF_A_LINE.search(log[0]):
            return f"\n{log[0][start.start() :]}"
        return log[0][times.start() :] if (times := _TIMES.search(log[0])) else ""

    # The output that is kept may have more of the log in it.
    for _ in range(_MOST_LINES_INSIDE_A_ROW):
        text, count = _LOG.subn(output_after, text)
        if not count:
            break
    return text


def _table(launch: NcclLaunch, titles: list[str], places: list[str]) -> _Table:
    numeric = [title for title in titles[3:] if title != "redop"]
    count = numeric.count("algbw")
    if not 0 < count <= len(_PLACES):
        raise UnreadableError("the titles of a table are damaged")
    # rccl-tests can leave the out-of-place columns out.
    places = places if len(places) == count else list(_PLACES[-count:])
    name = " ".join([*launch.words, *["cputime"] * ("cputime" in titles)])
    return _Table(name, numeric, places, launch.ranks if launch.ranks > 1 and not launch.collective else 0)


def _element_bytes(data_type: str) -> int:
    bits = re.search(r"8|16|32|64", data_type)
    return int(bits[0]) // 8 if bits else {"char": 1, "half": 2, "double": 8}.get(data_type, 4)


def _cells(rest: str, below: list[str], width: int) -> list[str]:
    """The numbers of a row, or an empty list if there are fewer than `width`.

    `rest` is the row's line after the type and operation. If other output interrupted the row, its remaining numbers
    are taken from the lines `below`.
    """
    cells = _leading_cells(rest)
    for line in below:
        if len(cells) >= width or _ROW.search(line) or line.startswith("#"):
            break
        # The program prints at least three numbers at once.
        if len(more := _leading_cells(f" {line}")) >= 3:
            cells += more
    return cells if len(cells) >= width else []


def _leading_cells(text: str) -> list[str]:
    cells, position = [], 0
    while cell := _CELL.match(text, position):
        cells.append(cell[1])
        position = cell.end()
    return cells


def _add_row(results: Results, table: _Table, prefix: str, row: re.Match[str], cells: list[str]) -> None:
    size, _, data_type, operation = row.groups()
    root = dict(zip(table.titles, cells, strict=False)).get("root", "-1")
    words = (prefix, data_type, operation, f"root {root}" * (root != "-1"))
    name = " ".join(word for word in words if word and word != "none")
    for place, start in zip(table.places, table.starts, strict=True):
        case = results.identify(Case(f"{name} {place}", int(size)), table)
        results.add(case, _TIME, _reading(cells[start], table.time_unit, _TIME))
        if case.size:
            results.add(case, _BUS, _reading(cells[start + 2], table.bandwidth_unit, _BUS))
        # Older versions have the column `error` in place of `#wrong`. It is not read: it holds the largest deviation,
        # which need not be zero, and only the summary says whether that is too large.
        wrong = printed(cells[start + 3]) if "#wrong" in table.titles else None
        if wrong and wrong.value:
            results.failed[case] = f"computed wrong results (#wrong is {wrong.value:g})"


def _reading(cell: str, unit: str, metric: Metric) -> Reading:
    factor = units.factor(unit, metric.unit)
    if factor is None:
        raise UnreadableError(f"a table has the unit '{unit}' where {metric.unit} or the like is expected")
    return (printed(cell) or NOT_A_NUMBER).times(factor)
