"""What `go test -bench` prints."""

import re
from dataclasses import replace
from functools import cache

from pipeline.model.metrics import Metric, own_metric
from pipeline.model.runs import Case
from pipeline.readers.benchmarks.results import NOT_A_NUMBER, Reading, Results, metric_name, printed, sized

ROW = r"^Benchmark\S*\s+\d+\s+[\d.]+ \S+/op\b"
_UNITS = {
    "ns/op": own_metric("time_ns", "ns", title="Time per iteration"),
    "MB/s": replace(own_metric("mb_per_s", "MB/s", lower_is_better=False, title="Bandwidth"), follows="time_ns"),
    "B/op": own_metric("alloc_bytes", "B", title="Bytes allocated per iteration"),
    "allocs/op": own_metric("allocs", title="Allocations per iteration"),
}
_COUNTS = ("B/op", "allocs/op")
_NAME = re.compile(r"Benchmark(?![a-z])\S*")
_FIGURES = re.compile(r"\s*\d+((?:\s+(?:[-+]?\d[\d.e+-]*|NaN|[-+]Inf) \S+)+)\s*")
_OUTCOME = re.compile(r"--- (FAIL|SKIP): (\S+).*\n(?:[ \t]+(?!---)(\S.*))?")
_PROCESSORS = re.compile(r"-\d+$")
_END = re.compile(r"^(ok|FAIL) *\t(\S+)(.*)$", re.MULTILINE)


def read(text: str, said: str = "") -> Results:
    results = Results()
    # Each package's lines end with its name. A test binary that is run by itself prints no such line.
    *pieces, rest = _END.split(text)
    blocks = [*zip(pieces[::4], pieces[1::4], pieces[2::4], pieces[3::4], strict=True), (rest, "", "", "")]
    rows = [_rows(lines, package) for lines, _, package, _ in blocks]
    endings = {"".join(_PROCESSORS.findall(name)) for block in rows for _, name, _ in block}
    # The ending is GOMAXPROCS, which differs between machines. It stays where -cpu has given several.
    ending = endings.pop() if len(endings) == 1 else ""

    def case_of(package: str, name: str) -> Case:
        test, size = sized(name.removesuffix(ending))
        prefix = f"{package}." if package else ""
        return results.named(prefix + name, Case(prefix + test, size))

    for (lines, status, package, remark), block in zip(blocks, rows, strict=True):
        for own, name, figures in block:
            for number, unit in zip(figures[::2], figures[1::2], strict=True):
                reading = printed(number) or NOT_A_NUMBER
                results.add(case_of(own, name), _metric(unit), Reading(reading.value) if unit in _COUNTS else reading)
        package = package or "".join(re.findall(r"^pkg: (\S+)", lines, re.MULTILINE)[-1:])
        outcomes = _OUTCOME.findall(f"{lines}\n")
        for outcome, name, message in outcomes:
            if outcome == "SKIP" and name.startswith("Benchmark"):
                results.skipped[case_of(package, name)] = f"it was skipped: {message}".removesuffix(": ")
            # The parent of a failed benchmark fails with it.
            elif outcome == "FAIL" and not any(other.startswith(f"{name}/") for _, other, _ in outcomes):
                results.failed[case_of(package, name)] = f"failed: {message}" if message else "failed"
        has_failed = status == "FAIL" or re.search(r"^FAIL$", lines, re.MULTILINE)
        is_told = any(outcome == "FAIL" for outcome, _, _ in outcomes)
        if re.search(r"^panic: ", lines, re.MULTILINE) or (has_failed and (status or package) and not is_told):
            results.error = f"reported that {package or 'a package'} failed{remark if '[' in remark else ''}"
    return results


def _rows(text: str, package: str) -> list[tuple[str, str, list[str]]]:
    """Package, name, and numbers and units in turn. What a benchmark prints comes between its name and its numbers."""
    rows, name = [], ""
    for line in text.splitlines():
        if line.startswith("pkg: "):
            package = line.removeprefix("pkg: ").strip()
        elif found := _NAME.match(line):
            name, line = found[0], line[found.end() :]
        if name and (figures := _FIGURES.fullmatch(line)):
            rows.append((package, name, figures[1].split()))
            name = ""
    return rows


@cache
def _metric(unit: str) -> Metric:
    """Nothing says whether more of an author's own unit is better."""
    name = metric_name(unit)
    is_taken = name in (metric.name for metric in _UNITS.values())
    return _UNITS.get(unit) or replace(own_metric(f"counter_{name}" if is_taken else name, unit), role="undefined")
