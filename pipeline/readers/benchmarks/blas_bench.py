"""Reads what rocblas-bench and hipblaslt-bench print: a line of titles and a line of values for each problem."""

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import takewhile

from pipeline.model.metrics import own_metric
from pipeline.model.runs import Case
from pipeline.readers.benchmarks.blas_names import case_of
from pipeline.readers.benchmarks.results import NOT_A_NUMBER, Results, printed

HEADER = r",(?:roc|hip)blas(?:lt)?-(?:Gflops|GB/s),(?:\S*,)?us\b"
NAMING_FLAGS = ("--log_function_name", "--log_datatype")
"""The flags that make rocblas-bench print the function and the data types, which it otherwise leaves out."""
_TIME = own_metric("time_us", "us", title="Time per call")
_RATES = {
    "Gflops": replace(own_metric("gflops", "GFLOP/s", lower_is_better=False, title="Throughput"), follows="time_us"),
    "GB/s": replace(own_metric("gb_per_s", "GB/s", lower_is_better=False, title="Bandwidth"), follows="time_us"),
}
_RATE = re.compile(r"(?:roc|hip)blas(?:lt)?-(Gflops|GB/s)")
_TITLES = re.compile(r"(?:\[(\d{1,9})\]:)?(?<!\w)([A-Za-z]\w*(?:, ?[A-Za-z][\w/%-]*)+)")
# A complex number is (1,0), in quotes or not.
_CELLS = re.compile(r'(?:^|,)((?:\([^()]*\)|"[^"]*"|[^,])*)')
_NUMBERS = re.compile(r"(?:^|,) *-?[\d.]+ *, *[-\d(.]")
_DEVICE = re.compile(r"^Device ID \d+ : (.*\S)", re.MULTILINE)
# Titles of columns that describe the solution or the measurement. They are not parameters of the problem.
_VARYING = re.compile(
    r"iters|freq|clk|sou?lution|splitk|wgm|_gran|tiles_|num_cu|mem_(read|write)|efficiency", re.IGNORECASE
)
_Row = dict[str, str]


def read(text: str, said: str = "") -> Results:
    results, is_unnamed = Results(), False
    for solutions in _problems(text, results):
        # Two problems that print alike may differ in what is not printed, such as their data. So none is a repetition.
        _add(results, results.identify(case_of(_parameters(solutions[0]))), solutions)
        is_rocblas = any(title.startswith("rocblas-") for title in solutions[0])
        is_unnamed |= is_rocblas and not {"function", "a_type"}.issubset(solutions[0])
    for device in _DEVICE.findall(text):
        results.note("hardware", "GPU", device.partition(":")[0])
    if is_unnamed:
        results.remarks.append(
            "rocblas-bench did not print the function and the types, so nothing shows that the versions ran the same "
            f"ones. Run it with {' '.join(NAMING_FLAGS)}."
        )
    if "NO solution found" in text:
        results.remarks.append("a problem found no solution, and has no result.")
    return results


def _problems(text: str, results: Results) -> Iterator[list[_Row]]:
    """Yields the rows of each problem: one for each solution that was tried, and the winning solution's row again."""
    solutions: list[_Row] = []
    last_index: int | None = None
    for row, index, is_winner in _rows(text, results):
        is_next = index is not None and last_index is not None and index > last_index
        if solutions and not ((is_next or is_winner) and _parameters(row) == _parameters(solutions[0])):
            yield solutions
            solutions = []
        solutions.append(row)
        last_index = None if is_winner else index
    if solutions:
        yield solutions


def _rows(text: str, results: Results) -> Iterator[tuple[_Row, int | None, bool]]:
    """Yields each row, the index of its solution, and whether a 'Winner' line announced it.

    A row is a line of titles with its line of values. Other output may come between the two.
    """
    titles: list[str] = []
    index: int | None = None
    is_winner, is_waiting = False, False
    for line in text.splitlines():
        header = next((found for found in _TITLES.finditer(line) if re.search(r", ?us(,|$)", found[2])), None)
        if header:
            if is_waiting:
                results.leave_out("titles without their values")
            titles, is_waiting = [title.strip() for title in header[2].split(",")], True
            index = int(header[1]) if header[1] else None
        elif line.lstrip().startswith("Winner"):
            is_winner = True
        elif 2 * line.count(",") >= len(titles) and _NUMBERS.search(line):
            cells = [cell.strip() for cell in _CELLS.findall(line)]
            if len(cells) == len(titles):
                # Progress marks may come before the first value.
                cells[0] = (cells[0].split() or [""])[-1].lstrip(".*#=>|")
                yield dict(zip(titles, cells, strict=True)), index, is_winner
            else:
                results.leave_out(f"the row that begins with {','.join(cells[:3])[:40]}")
            is_winner, is_waiting = False, False
    if is_waiting:
        results.leave_out("titles without their values")


def _parameters(row: _Row) -> _Row:
    titles = takewhile(lambda title: title != "us" and not _RATE.fullmatch(title), row)
    return {title: row[title] for title in titles if not _VARYING.search(title)}


def _add(results: Results, case: Case, solutions: list[_Row]) -> None:
    timed = [(reading, row) for row in solutions if (reading := printed(row["us"]))]
    time, best = min(timed, key=lambda pair: pair[0].value, default=(NOT_A_NUMBER, solutions[0]))
    results.add(case, _TIME, time)
    for title, cell in best.items():
        if (rate := _RATE.fullmatch(title)) and (reading := printed(cell)):
            results.add(case, _RATES[rate[1]], reading)
    # These programs print a norm error without judging its size. So a problem fails only if the cell is not a number.
    for title, cell in (item for row in solutions for item in row.items()):
        if title.startswith(("norm_error", "atol", "rtol")) and printed(cell) is None:
            results.failed[case] = f"computed wrong results ({title} is {cell})"
