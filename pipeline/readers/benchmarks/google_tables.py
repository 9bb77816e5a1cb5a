"""Google Benchmark's console table and its CSV, as documents with the keys of its JSON."""

import csv
import re
from collections.abc import Iterator

from pipeline.readers.benchmarks.documents import Document
from pipeline.readers.benchmarks.results import Results, printed

HEADER = r"^Benchmark +Time +CPU +Iterations|^name,iterations,real_time,cpu_time"
_PROGRAM = re.compile(r"Running (\S+)$")
_TIME = r"(\d[\d.e+-]*) (ns|us|ms|s)"
_ROW = re.compile(rf"(\S.{{0,2000}}?) +{_TIME} +{_TIME} +\d+(?: (.*))?$")
_START_OF_A_ROW = re.compile(rf"(\S+)  +{_TIME}\b")
_NO_RESULT = re.compile(r"(\S.{0,2000}?) +(ERROR OCCURRED|SKIPPED): '(.*)'")
_COUNTERS = re.compile(r"^(?: *(?:\S+=)?-?\d\S*)* *")
_PROGRESS_MARKS = ".*#=>| "


def tables(text: str, results: Results) -> Iterator[Document]:
    """Yields a document for each table in `text`.

    Counters are not read, since the console rounds them and adds prefixes, such as k, whose size is ambiguous.
    """
    if not re.search(HEADER, text, re.MULTILINE):
        return
    program, csv_titles = "", None
    table: Document | None = None
    for line in text.splitlines():
        if running := _PROGRAM.match(line):
            program = running[1]
        elif re.match(HEADER, line):
            # With tabular counters, one program prints a new header whenever the counters change.
            yield from [table] if table else []
            table = {"context": {"executable": program}, "benchmarks": []}
            csv_titles = next(csv.reader([line])) if line.startswith("name,") else None
        elif table and (entry := _csv_entry(line, csv_titles) if csv_titles else _console_entry(line, results)):
            table["benchmarks"].append(entry)
    yield from [table] if table else []


def _console_entry(line: str, results: Results) -> Document | None:
    line = line.lstrip(_PROGRESS_MARKS)
    if row := _ROW.match(line):
        name, real_time, unit, cpu_time, _, rest = row.groups()
        return _timed(name, real_time, cpu_time, unit, label=_COUNTERS.sub("", rest or ""))
    if row := _NO_RESULT.match(line):
        name, outcome, message = row.groups()
        if outcome == "SKIPPED":
            return {"name": name, "skipped": True, "skip_message": message}
        return {"name": name, "error_occurred": True, "error_message": message}
    if start := _START_OF_A_ROW.match(line):
        results.leave_out(start[1])
    return None


def _csv_entry(line: str, titles: list[str]) -> Document | None:
    if not line.startswith('"'):
        return None
    try:
        row = dict(zip(titles, next(csv.reader([line])), strict=False))
    except csv.Error:
        return None
    if row.get("error_occurred") == "true":
        return {"name": row["name"], "error_occurred": True, "error_message": row.get("error_message", "")}
    # The rows of statistics without a unit, such as the complexity, are no results.
    if row["name"].endswith(("_cv", "_BigO", "_RMS")):
        return None
    times = (row.get(title, "") for title in ("real_time", "cpu_time", "time_unit"))
    return _timed(row["name"], *times, label=row.get("label", ""))


def _timed(name: str, real_time: str, cpu_time: str, unit: str, *, label: str) -> Document:
    real, cpu = printed(real_time), printed(cpu_time)
    if not (real and cpu and unit):
        return {"name": name}
    times = {"real_time": real.value, "real_step": real.step, "cpu_time": cpu.value, "cpu_step": cpu.step}
    return {"name": name, **times, "time_unit": unit, "label": label}
