"""Reads what `go test -bench` prints."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cache

from pipeline.model.metrics import Metric, own_metric
from pipeline.model.runs import Case
from pipeline.model.traits import Trait
from pipeline.readers.benchmarks import go_events, go_names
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
# A configuration line of Go's format. It describes the results below it, until its key is given another value.
_SETTING = re.compile(r"([a-z][^\sA-Z:]*):(?:[ \t]+(.*\S))?[ \t]*$")
# These keys say when or where a run was made, or begin a message. They do not say what was run.
_NOT_OF_THE_JOB = re.compile(
    r"(?:.*[-_])?(?:date|time|timestamp|elapsed|seed|pid|host|hostname|run|round|iteration)"
    r"|panic|error|warning|info|debug|log|testing|signal|coverage|make.*"
)
_PACKAGE_AFTER_OTHER_TEXT = re.compile(r"^.+(goarch: \w+\n).+(?=pkg: \S+$)", re.MULTILINE)
_END = re.compile(r"^(ok|FAIL)[ \t]+(\S+)([ \t]+(?:[\d.]+s\b|\(cached\)|\[).*|)$", re.MULTILINE)
_HARDWARE = {"goos": "system", "goarch": "architecture", "cpu": "CPU"}
_PRINTED_BY_GO = ("pkg", *_HARDWARE)


@dataclass
class _Row:
    """A name that `go test` printed, and what followed it."""

    name: str
    settings: dict[str, str]
    """The configuration lines that hold for this row, such as 'pkg: m/a'."""
    figures: list[tuple[str, str]] = field(default_factory=list)
    """The row's numbers, each with its unit."""
    is_certain: bool = True
    """Whether the name surely came from `go test`. The tested code may print a line that begins with 'Benchmark' too.
    """


@dataclass
class _Outcome:
    """A line such as '--- FAIL: BenchmarkA', with the message below it."""

    word: str
    name: str
    settings: dict[str, str]
    message: str

    @property
    def package(self) -> str:
        return self.settings["pkg"]


def read(text: str, said: str = "") -> Results:
    results = Results()
    text, damaged = go_events.as_text(text)
    if damaged:
        results.leave_out("an event of go test -json")
    rows: list[_Row] = []
    outcomes: list[_Outcome] = []
    lasting_settings: dict[str, str] = {}
    for lines, status, package, remark in _packages(_PACKAGE_AFTER_OTHER_TEXT.sub(r"\1", text)):
        own_rows, own_outcomes = _parse(lines.splitlines(), package, lasting_settings, results)
        rows += own_rows
        outcomes += own_outcomes
        package = package or "".join(re.findall(r"^pkg: (\S+)", lines, re.MULTILINE)[-1:])
        has_failed = status == "FAIL" or re.search(r"^FAIL$", lines, re.MULTILINE)
        names_the_failure = any(outcome.word == "FAIL" for outcome in own_outcomes)
        if re.search(r"^panic: ", lines, re.MULTILINE) or (has_failed and package and not names_the_failure):
            results.error = f"reported that {package or 'a package'} failed{remark if '[' in remark else ''}"
    _add(results, rows, outcomes)
    return results


def _packages(text: str) -> Iterator[tuple[str, str, str, str]]:
    """Yields each package's output, with the status, package name and remark from the line that ends it.

    That line is, for example, 'FAIL m/a [build failed]'. A test binary that is run directly ends with a bare PASS or
    FAIL, and then the status, name and remark are empty.
    """
    *pieces, rest = _END.split(text)
    yield from zip(pieces[::4], pieces[1::4], pieces[2::4], pieces[3::4], strict=True)
    for lines in re.split(r"(?m)(?<=^PASS\n)|(?<=^FAIL\n)", rest):
        yield lines, "", "", ""


def _parse(
    lines: list[str], package: str, lasting_settings: dict[str, str], results: Results
) -> tuple[list[_Row], list[_Outcome]]:
    """Reads the lines of one package. A benchmark's own output may come before its name, and before its numbers.

    Settings above the package's first row are added to `lasting_settings`, since they hold for later packages too.
    """
    # A benchmark that fails at once does so before the package is named.
    first_named = next((line.removeprefix("pkg: ").strip() for line in lines if line.startswith("pkg: ")), "")
    settings = {**lasting_settings, "pkg": package or first_named}
    rows: list[_Row] = []
    outcomes: list[_Outcome] = []
    open_row: _Row | None = None
    for place, line in enumerate(lines):
        outcome, figures = _OUTCOME.search(line), _figures(line)
        if (setting := _SETTING.match(line)) and not (outcome or figures or _NAME_AND_TAB.search(line)):
            key, value = setting[1], setting[2] or ""
            # What comes between a benchmark's name and its numbers was printed by the benchmark.
            is_from_a_benchmark = open_row is not None and (open_row.is_certain or open_row.name != "Benchmark")
            if key in _PRINTED_BY_GO:
                settings = {**settings, key: value}
            elif not (is_from_a_benchmark or _NOT_OF_THE_JOB.fullmatch(key) or value.startswith("downloading ")):
                settings = {**settings, key: value}
                if not rows:
                    lasting_settings[key] = value
            continue
        named = _name_in(line[: outcome.start()] if outcome else line, settings, has_figures=bool(figures))
        if named and (named.is_certain or not (open_row and open_row.is_certain)):
            rows.append(open_row := named)
        if outcome:
            below = re.match(r"[ \t]+(?!---)(\S.*)", "".join(lines[place + 1 : place + 2]))
            outcomes.append(_Outcome(outcome[1], outcome[2], settings, below[1] if below else ""))
            open_row = None
        elif figures and open_row:
            open_row.figures, open_row = figures, None
        elif any(unit in _UNITS for _, unit in figures):
            results.leave_out("numbers that follow no benchmark's name")
    return [row for row in rows if row.figures or row.is_certain], outcomes


def _name_in(line: str, settings: dict[str, str], *, has_figures: bool) -> _Row | None:
    """A new row, still without numbers, for the benchmark that the line names. It is None if the line names none."""
    if found := _NAME_AND_TAB.search(line):
        return _Row(found[1], settings)
    # Text that was copied from a terminal or a web page has spaces for its tabs.
    found = _NAME.search(line)
    if found and not line.startswith("=== "):
        has_ending = bool(go_names.ENDING.search(found[0]))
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
    endings = {"".join(go_names.ENDING.findall(row.name)) for row in rows}
    # A name's ending, such as -8, is GOMAXPROCS, which differs between machines. It only stays in the name if the rows
    # have different endings.
    has_several = len(endings) > 1
    ending = next(iter(endings)) if len(endings) == 1 else ""
    is_doubtful = bool(ending) and not go_names.is_surely_gomaxprocs(ending, [row.name for row in rows])
    if (len(endings) == 1 or "" in endings) and not is_doubtful:
        results.note("hardware", "GOMAXPROCS", ending.removeprefix("-") or "1")
    latest: dict[tuple[object, ...], Case] = {}

    def case_of(name: str, settings: dict[str, str], *, is_outcome: bool = False) -> Case:
        own_settings = sorted(item for item in settings.items() if item[1] and item[0] not in _PRINTED_BY_GO)
        benchmark = (settings["pkg"], name.removesuffix(ending), *own_settings)
        # A benchmark may fail before Go has printed the hardware, which is part of `job` below. So a failure or skip
        # goes to the latest case with the same package, name and settings.
        if is_outcome and benchmark in latest:
            return latest[benchmark]
        prefix = f"{settings['pkg']}." if settings["pkg"] else ""
        short, full = (Case(prefix + test, size) for test, size in map(sized, (name.removesuffix(ending), name)))
        traits = [Trait("setting", key, value) for key, value in own_settings]
        traits += [Trait("go_ending", "", ending)] if is_doubtful else []
        # By Go's format, the lines with one name under the same settings are repetitions, as -count makes them.
        job = (benchmark, *(settings.get(key) for key in _HARDWARE))
        latest[benchmark] = results.identify(
            short, job, spelling=prefix + name, full=full if has_several or full != short else None, traits=traits
        )
        return latest[benchmark]

    failed_or_skipped = {
        (outcome.package, outcome.name.removesuffix(ending)) for outcome in outcomes if outcome.word != "BENCH"
    }
    for row in rows:
        package = row.settings["pkg"]
        if row.figures:
            case = case_of(row.name, row.settings)
            for number, unit in row.figures:
                reading = printed(number) or NOT_A_NUMBER
                results.add(case, _metric(unit), Reading(reading.value) if unit in _COUNTS else reading)
            for key, label in _HARDWARE.items():
                results.note("hardware", label, row.settings.get(key))
        elif (package, row.name.removesuffix(ending)) not in failed_or_skipped:
            results.leave_out(row.name)
    # Go also reports the parent of a failed sub-benchmark as failed. Only the sub-benchmark is kept.
    failures = [outcome for outcome in outcomes if outcome.word == "FAIL"]
    parents = {(failure.package, failure.name[:end]) for failure in failures for end in _slashes(failure.name)}
    for outcome in outcomes:
        is_skip = outcome.word == "SKIP" and outcome.name.startswith("Benchmark")
        if is_skip or (outcome.word == "FAIL" and (outcome.package, outcome.name) not in parents):
            reasons, reason = (results.skipped, "it was skipped") if is_skip else (results.failed, "failed")
            case = case_of(outcome.name, outcome.settings, is_outcome=True)
            reasons[case] = f"{reason}: {outcome.message}".removesuffix(": ")


def _slashes(name: str) -> list[int]:
    return [place for place, letter in enumerate(name) if letter == "/"]


@cache
def _metric(unit: str) -> Metric:
    """The metric for a unit that Go printed, such as ns/op.

    A unit that the benchmark's author added gets the role "undefined", since nothing says whether more is better.
    """
    name = metric_name(unit)
    is_taken = name in (metric.name for metric in _UNITS.values())
    return _UNITS.get(unit) or replace(own_metric(f"counter_{name}" if is_taken else name, unit), role="undefined")
