"""What `go test -bench` prints."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cache

from pipeline.model.metrics import Metric, own_metric
from pipeline.model.runs import Case
from pipeline.readers.benchmarks import go_events
from pipeline.readers.benchmarks.results import NOT_A_NUMBER, Reading, Results, metric_name, printed, sized

ROW = r"^Benchmark\S*\s+\d+\s+[\d.]+ \S+/op\b|\d\t *[\d.]+ ns/op\b"
_UNITS = {
    "ns/op": own_metric("time_ns", "ns", title="Time per iteration"),
    "MB/s": replace(own_metric("mb_per_s", "MB/s", lower_is_better=False, title="Bandwidth"), follows="time_ns"),
    "B/op": own_metric("alloc_bytes", "B", title="Bytes allocated per iteration"),
    "allocs/op": own_metric("allocs", title="Allocations per iteration"),
}
_COUNTS = ("B/op", "allocs/op")
_NAME = re.compile(r"Benchmark(?![a-z])\S*")
_NAME_AND_TAB = re.compile(r"(Benchmark(?![a-z])\S{0,1000}) *\t")
_NUMBER = re.compile(r"[-+]?\d[\d.e+-]*|NaN|[-+]Inf")
_OUTCOME = re.compile(r"--- (FAIL|SKIP|BENCH): (\S+)")
_PROCESSORS = re.compile(r"-\d+$")
_SETTING = re.compile(r"(goos|goarch|cpu|pkg): (.*\S)")
_END = re.compile(r"^(ok|FAIL)[ \t]+(\S+)([ \t]+(?:[\d.]+s\b|\(cached\)|\[).*|)$", re.MULTILINE)
_HARDWARE = {"goos": "system", "goarch": "architecture", "cpu": "CPU"}


@dataclass
class _Row:
    """A name that `go test` printed, and what followed it."""

    name: str
    settings: dict[str, str]
    """The lines such as 'pkg: m/a' that hold for it."""
    figures: list[tuple[str, str]] = field(default_factory=list)
    """Numbers with their units."""
    is_certain: bool = True
    """Whether `go test` printed the name. A line of the program's own may begin with 'Benchmark' too."""


@dataclass
class _Outcome:
    word: str
    name: str
    package: str
    message: str


def read(text: str, said: str = "") -> Results:
    results = Results()
    text, damaged = go_events.as_text(text)
    if damaged:
        results.leave_out("an event of go test -json")
    rows: list[_Row] = []
    outcomes: list[_Outcome] = []
    for lines, status, package, remark in _packages(text):
        own_rows, own_outcomes = _parse(lines.splitlines(), package, results)
        rows += own_rows
        outcomes += own_outcomes
        package = package or "".join(re.findall(r"^pkg: (\S+)", lines, re.MULTILINE)[-1:])
        has_failed = status == "FAIL" or re.search(r"^FAIL$", lines, re.MULTILINE)
        is_told = any(outcome.word == "FAIL" for outcome in own_outcomes)
        if re.search(r"^panic: ", lines, re.MULTILINE) or (has_failed and package and not is_told):
            results.error = f"reported that {package or 'a package'} failed{remark if '[' in remark else ''}"
    _add(results, rows, outcomes)
    return results


def _packages(text: str) -> Iterator[tuple[str, str, str, str]]:
    """Each package's lines, and the status, name and remark that end them. A test binary prints only the status."""
    *pieces, rest = _END.split(text)
    yield from zip(pieces[::4], pieces[1::4], pieces[2::4], pieces[3::4], strict=True)
    for lines in re.split(r"(?m)(?<=^PASS\n)|(?<=^FAIL\n)", rest):
        yield lines, "", "", ""


def _parse(lines: list[str], package: str, results: Results) -> tuple[list[_Row], list[_Outcome]]:
    """What a benchmark prints comes before its name, and between its name and its numbers."""
    # A benchmark that fails at once does so before the package is named.
    first_named = next((line.removeprefix("pkg: ").strip() for line in lines if line.startswith("pkg: ")), "")
    settings = {"pkg": package or first_named}
    rows: list[_Row] = []
    outcomes: list[_Outcome] = []
    waiting: _Row | None = None
    for place, line in enumerate(lines):
        if setting := _SETTING.match(line):
            settings = {**settings, setting[1]: setting[2]}
            continue
        outcome, figures = _OUTCOME.search(line), _figures(line)
        named = _name_in(line[: outcome.start()] if outcome else line, settings, has_figures=bool(figures))
        if named and (named.is_certain or not (waiting and waiting.is_certain)):
            rows.append(waiting := named)
        if outcome:
            below = re.match(r"[ \t]+(?!---)(\S.*)", "".join(lines[place + 1 : place + 2]))
            outcomes.append(_Outcome(outcome[1], outcome[2], settings["pkg"], below[1] if below else ""))
            waiting = None
        elif figures and waiting:
            waiting.figures, waiting = figures, None
        elif any(unit in _UNITS for _, unit in figures):
            results.leave_out("numbers that follow no benchmark's name")
    return [row for row in rows if row.figures or row.is_certain], outcomes


def _name_in(line: str, settings: dict[str, str], *, has_figures: bool) -> _Row | None:
    if found := _NAME_AND_TAB.search(line):
        return _Row(found[1], settings)
    # Text that was copied from a terminal or a web page has spaces for its tabs.
    found = _NAME.search(line)
    if found and not line.startswith("=== "):
        has_ending = bool(_PROCESSORS.search(found[0]))
        if has_ending or not any(map(str.isalpha, line[: found.start()])):
            return _Row(found[0], settings, is_certain=has_ending and (has_figures or found.end() < len(line)))
    return None


def _figures(line: str) -> list[tuple[str, str]]:
    """The numbers and units that end the line, if a count of iterations comes before them."""
    words, pairs = line.split(), []
    while len(words) > 2 and _NUMBER.fullmatch(words[-2]) and not _NUMBER.fullmatch(words[-1]):
        unit, number = words.pop(), words.pop()
        pairs.append((number, unit))
    if not (pairs and words[-1][-1].isdigit()):
        return []
    is_as_printed = re.search(rf"\d\t *{re.escape(pairs[-1][0])} ", line) or (_NAME.match(line) and len(words) == 2)
    return pairs[::-1] if is_as_printed or any(unit.endswith("/op") for _, unit in pairs) else []


def _add(results: Results, rows: list[_Row], outcomes: list[_Outcome]) -> None:
    endings = {"".join(_PROCESSORS.findall(row.name)) for row in rows}
    # The ending is GOMAXPROCS, which differs between machines. It stays where -cpu has given several.
    has_several = len(endings) > 1
    ending = next(iter(endings)) if len(endings) == 1 else ""
    if len(endings) == 1 or "" in endings:
        results.note("hardware", "GOMAXPROCS", ending.removeprefix("-") or "1")
    cases: dict[tuple[str, str], Case] = {}

    def case_of(package: str, name: str, machine: tuple[str, ...] = ()) -> Case:
        prefix = f"{package}." if package else ""
        short, full = (Case(prefix + test, size) for test, size in map(sized, (name.removesuffix(ending), name)))
        # By Go's format, the lines with one name under the same settings are repetitions, as -count makes them.
        job = (name.removesuffix(ending), machine)
        cases[package, job[0]] = results.identify(
            short, job, spelling=prefix + name, full=full if has_several or full != short else None
        )
        return cases[package, job[0]]

    ended = {(outcome.package, outcome.name.removesuffix(ending)) for outcome in outcomes if outcome.word != "BENCH"}
    for row in rows:
        package = row.settings["pkg"]
        if row.figures:
            case = case_of(package, row.name, tuple(row.settings.get(key, "") for key in _HARDWARE))
            for number, unit in row.figures:
                reading = printed(number) or NOT_A_NUMBER
                results.add(case, _metric(unit), Reading(reading.value) if unit in _COUNTS else reading)
            for key, label in _HARDWARE.items():
                results.note("hardware", label, row.settings.get(key))
        elif (package, row.name.removesuffix(ending)) not in ended:
            results.leave_out(row.name)
    # The parent of a failed benchmark fails with it.
    failures = [outcome for outcome in outcomes if outcome.word == "FAIL"]
    parents = {(failure.package, failure.name[:end]) for failure in failures for end in _slashes(failure.name)}
    for outcome in outcomes:
        is_skip = outcome.word == "SKIP" and outcome.name.startswith("Benchmark")
        if is_skip or (outcome.word == "FAIL" and (outcome.package, outcome.name) not in parents):
            known = cases.get((outcome.package, outcome.name.removesuffix(ending)))
            reasons, reason = (results.skipped, "it was skipped") if is_skip else (results.failed, "failed")
            reasons[known or case_of(outcome.package, outcome.name)] = f"{reason}: {outcome.message}".removesuffix(": ")


def _slashes(name: str) -> list[int]:
    return [place for place, letter in enumerate(name) if letter == "/"]


@cache
def _metric(unit: str) -> Metric:
    """Nothing says whether more of an author's own unit is better."""
    name = metric_name(unit)
    is_taken = name in (metric.name for metric in _UNITS.values())
    return _UNITS.get(unit) or replace(own_metric(f"counter_{name}" if is_taken else name, unit), role="undefined")
