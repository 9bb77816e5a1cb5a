"""Reads pytest-benchmark's JSON, and the failures that only pytest's own summary names."""

import re
from collections import defaultdict
from collections.abc import Collection
from typing import Any

from pydantic import BaseModel

from pipeline.model.metrics import own_metric
from pipeline.model.runs import Case
from pipeline.readers.benchmarks.documents import documents, validated
from pipeline.readers.benchmarks.pytest_parameters import traits_of
from pipeline.readers.benchmarks.results import Reading, Results

_TIME = own_metric("time_s", "s", title="Time per call")
_FAILURE = re.compile(r"^(?:FAILED|ERROR) (.+::.+)$", re.MULTILINE)
_END_OF_THE_TABLES = "Legend:\n  Outliers: "
_WHOLE = re.compile(r"\d{1,18}", re.ASCII)


class _Stats(BaseModel):
    median: float


class _PytestEntry(BaseModel):
    fullname: str
    stats: _Stats
    params: dict[str, Any] | None = None
    options: dict[str, Any] | None = None


class _PytestFile(BaseModel):
    machine_info: dict[str, Any] = {}
    benchmarks: list[_PytestEntry]


def read(text: str, said: str = "") -> Results:
    results = Results()
    files = [validated(document, _PytestFile) for document in documents(text) if "context" not in document]
    # The cases of each full name, grouped by the part of the name that follows the path.
    known: dict[str, dict[str, list[Case]]] = defaultdict(lambda: defaultdict(list))
    for file in files:
        _describe_machine(results, file.machine_info)
        for entry in file.benchmarks:
            # An entry holds the statistics of all its repetitions, so two entries are never pooled.
            traits = traits_of(entry.params or {}, entry.options or {})
            case = results.identify(case_of(entry.fullname), spelling=entry.fullname, traits=traits)
            results.add(case, _TIME, Reading(entry.stats.median))
            known[entry.fullname.partition("::")[2]][entry.fullname].append(case)
    # The JSON does not show that a test failed an assertion after its benchmark ran. So failures are read from what
    # pytest printed.
    errors = _errors(said)
    titles = {*errors, *(inside.replace("::", ".") for inside in known)}
    for line in _FAILURE.findall(said):
        name, message = _split_failure(line, titles)
        inside = name.partition("::")[2]
        cases = _cases_called(name, known[inside]) or [results.identify(case_of(name), name, spelling=name)]
        message = errors.get(inside.replace("::", "."), message)
        results.failed |= dict.fromkeys(cases, f"failed: {message}" if message else "failed")
    if said.count(_END_OF_THE_TABLES) > max(len(files), 1):
        results.remarks.append(
            "pytest ran more often than there is JSON for, and only the JSON is read. Give each run its own test."
        )
    return results


def _split_failure(line: str, titles: Collection[str]) -> tuple[str, str]:
    """Splits 'NAME - MESSAGE' from pytest's summary into the name and the message.

    Both may contain ' - ', so a split that gives the name of a test in `titles` is preferred.
    """
    ends = [found.start() for found in re.finditer(r"(?= - )|$", line) if "::" in line[: found.start()]]
    names = [line[:end] for end in ends]
    known = [name for name in names if name.partition("::")[2].replace("::", ".") in titles]
    whole = [name for name in names if name.count("[") == name.count("]") and name.endswith("]") == ("[" in name)]
    closed = [name for name in names if name.endswith("]")]
    name = known[-1] if known else (whole or closed or names)[0]
    return name, line[len(name) :].removeprefix(" - ")


def _cases_called(name: str, namesakes: dict[str, list[Case]]) -> list[Case]:
    """The cases of the test that the summary names.

    Paths in the summary start from the working folder, and those in the JSON from pytest's root, so their ends are
    compared.
    """
    tail = re.sub(r"^(\.\./)+", "", name)
    alike = (cases for full, cases in namesakes.items() if f"/{full}".endswith(f"/{tail}") or tail.endswith(f"/{full}"))
    return namesakes.get(name) or next(alike, [])


def _describe_machine(results: Results, machine: dict[str, Any]) -> None:
    results.host = str(machine.get("node", ""))
    results.note("hardware", "architecture", machine.get("machine"))
    results.note("hardware", "system", machine.get("system"))
    if isinstance(cpu := machine.get("cpu"), dict):
        results.note("hardware", "CPU", cpu.get("brand_raw") or cpu.get("brand"))
        results.note("hardware", "CPUs", cpu.get("count"))
    if version := machine.get("python_version"):
        results.note("build", "Python", f"{machine.get('python_implementation', '')} {version}")


def _errors(said: str) -> dict[str, str]:
    """The first error line of each failed test, by the title of the test's section in pytest's output.

    The short summary has the message too, but cuts it off at the width of the terminal.
    """
    _, *pieces = re.split(r"(?m)^_+ (?:ERROR at \w+ of )?(.+) _+$", said)
    found = (
        (title, re.search(r"(?m)^E +(.{1,300})", text)) for title, text in zip(pieces[::2], pieces[1::2], strict=True)
    )
    return {title: error[1] for title, error in found if error}


def case_of(name: str) -> Case:
    """The case for a test's name. If exactly one of the test's parameters is a whole number, that is the size.

    sort[64] is sort at the size 64, and sort[up-64] is sort[up-N] at the size 64.
    """
    test, _, inside = name.removesuffix("]").partition("[")
    parts = inside.split("-")
    numbers = [part for part in parts if _WHOLE.fullmatch(part)]
    # An empty part is a minus sign.
    if len(numbers) != 1 or "" in parts or numbers[0] != str(int(numbers[0])):
        return Case(name)
    others = "-".join("N" if part in numbers else part for part in parts)
    return Case(test if len(parts) == 1 else f"{test}[{others}]", int(numbers[0]))
