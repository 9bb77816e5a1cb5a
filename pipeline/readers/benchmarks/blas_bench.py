"""What rocblas-bench and hipblaslt-bench print: a line of titles and a line of values for each problem."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise, takewhile

from pipeline.model.metrics import own_metric
from pipeline.model.runs import Case
from pipeline.readers.benchmarks.results import NOT_A_NUMBER, Results, printed, size_in

HEADER = r"^\S*,(?:roc|hip)blas(?:lt)?-(?:Gflops|GB/s),(?:\S*,)?us\b"
_TIME = own_metric("time_us", "us", title="Time per call")
_RATES = {
    "Gflops": replace(own_metric("gflops", "GFLOP/s", lower_is_better=False, title="Throughput"), follows="time_us"),
    "GB/s": replace(own_metric("gb_per_s", "GB/s", lower_is_better=False, title="Bandwidth"), follows="time_us"),
}
_RATE = re.compile(r"(?:roc|hip)blas(?:lt)?-(Gflops|GB/s)")
_TITLES = re.compile(r"\s*(?:\[(\d+)\]:)?([A-Za-z]\w*,.*\bus\b.*)")
_DIMENSIONS = ("m", "n", "k")
_LETTERS = ("transA", "transB", "side", "uplo", "diag")
_TYPES = ("a_type", "b_type", "c_type", "d_type", "compute_type")
_USUAL = {"batch_count": "1", "activation_type": "none"}
# These describe the solution or the measurement, not the problem.
_VARYING = re.compile(r"iters|freq|clk|sou?lution|splitk|wgm|_gran|tiles_|num_cu|mem_(read|write)", re.IGNORECASE)
_Row = dict[str, str]


def read(text: str, said: str = "") -> Results:
    results = Results()
    alike: dict[Case, list[list[_Row]]] = defaultdict(list)
    for solutions in _problems(text, results):
        alike[_case(solutions[0])].append(solutions)
    for short, problems in alike.items():
        given = [_parameters(solutions[0]) for solutions in problems]
        differing = [title for title in given[0] if len({one.get(title) for one in given}) > 1]
        for solutions, parameters in zip(problems, given, strict=True):
            more = (f"{title}={parameters.get(title)}" for title in differing)
            _add(results, Case(" ".join([short.test, *more]), short.size), solutions)
    return results


def _problems(text: str, results: Results) -> Iterator[list[_Row]]:
    """The rows of each problem: one for every solution that was tried, and the winner's once more."""
    solutions: list[_Row] = []
    lines = ["", *filter(str.strip, text.splitlines()), ""]
    for above, (line, below) in zip(lines, pairwise(lines[1:]), strict=False):
        header = _TITLES.match(line)
        titles = [title.strip() for title in header[2].split(",")] if header else []
        if not (header and "us" in titles):
            continue
        # A complex number is (1,0), in quotes or not.
        cells = [cell.strip() for cell in re.findall(r'(?:^|,)((?:\([^()]*\)|"[^"]*"|[^,])*)', below)]
        if len(cells) != len(titles):
            results.remarks[:] = ["rows that are cut off or damaged were left out."]
            continue
        if solutions and header[1] in (None, "0") and not above.startswith("Winner"):
            yield solutions
            solutions = []
        row = dict(zip(titles, cells, strict=True))
        if solutions and _parameters(row) != _parameters(solutions[0]):
            yield solutions
            solutions = []
        solutions.append(row)
    if solutions:
        yield solutions


def _parameters(row: _Row) -> _Row:
    titles = takewhile(lambda title: title != "us" and not _RATE.fullmatch(title), row)
    return {title: row[title] for title in titles if not _VARYING.search(title)}


def _case(row: _Row) -> Case:
    """The first dimension is the size. The others are in the name, unless all are equal."""
    dimensions = {title.upper(): cell for title, cell in row.items() if title.lower() in _DIMENSIONS}
    first = next(iter(dimensions.values()), "")
    is_square = len(set(dimensions.values())) == 1
    shape = ["=".join(dimensions)] if is_square else [f"{title}={cell}" for title, cell in dimensions.items()][1:]
    words = [
        row.get("function"),
        "".join(row.get(title, "") for title in _LETTERS),
        *dict.fromkeys(row.get(title) for title in _TYPES),
        *shape,
        *(f"{title}={row[title]}" for title, usual in _USUAL.items() if row.get(title, usual) != usual),
    ]
    return Case(" ".join(filter(None, words)) or "problem", size_in(first))


def _add(results: Results, case: Case, solutions: list[_Row]) -> None:
    best = min(solutions, key=lambda row: printed(row["us"]) or NOT_A_NUMBER)
    results.add(case, _TIME, printed(best["us"]) or NOT_A_NUMBER)
    for title, cell in best.items():
        if (rate := _RATE.fullmatch(title)) and (reading := printed(cell)):
            results.add(case, _RATES[rate[1]], reading)
    for title, cell in (item for row in solutions for item in row.items()):
        if title.startswith(("norm_error", "atol", "rtol")) and printed(cell) is None:
            results.failed[case] = f"computed wrong results ({title} is {cell})"
