"""pytest-benchmark's JSON, and the failures that only pytest's own summary names."""

import re
from collections import defaultdict

from pydantic import BaseModel

from pipeline.model.metrics import own_metric
from pipeline.model.runs import Case
from pipeline.readers.benchmarks.results import Reading, Results, document

_TIME = own_metric("time_s", "s", title="Time per call")
_FAILURE = re.compile(r"^(?:FAILED|ERROR) ([^\n]+?::[^\s\[]+(?:\[.*?\])?)(?: - (.*))?$", re.MULTILINE)
_WHOLE = re.compile(r"\d{1,18}", re.ASCII)


class _Stats(BaseModel):
    median: float


class _Entry(BaseModel):
    fullname: str
    stats: _Stats


class _File(BaseModel):
    benchmarks: list[_Entry]


def read(text: str, said: str = "") -> Results:
    results = Results()
    entries = document(text, _File).benchmarks if text.strip() else []
    for entry in entries:
        results.add(results.named(entry.fullname, _case(entry.fullname)), _TIME, Reading(entry.stats.median))
    # A test whose assertion fails after its benchmark is in the file like any other.
    errors = _errors(said)
    namesakes: dict[str, list[str]] = defaultdict(list)
    for entry in entries:
        namesakes[entry.fullname.partition("::")[2]].append(entry.fullname)
    for name, message in _FAILURE.findall(said):
        inside = name.partition("::")[2]
        # The summary's paths start from the working folder, and the file's from pytest's root.
        if name not in namesakes[inside]:
            name = next((full for full in namesakes[inside] if full.endswith(f"/{name}")), name)
        message = errors.get(inside.replace("::", "."), message)
        results.failed[results.named(name, _case(name))] = f"failed: {message}" if message else "failed"
    return results


def _errors(said: str) -> dict[str, str]:
    """The error in each test's section. The summary cuts its own copy off at the width of a terminal."""
    _, *pieces = re.split(r"(?m)^_+ (?:ERROR at \w+ of )?(.+) _+$", said)
    found = (
        (title, re.search(r"(?m)^E +(.{1,300})", text)) for title, text in zip(pieces[::2], pieces[1::2], strict=True)
    )
    return {title: error[1] for title, error in found if error}


def _case(name: str) -> Case:
    """A parameter is the size if no other is a whole number: sort[64] is sort at 64, and sort[up-64] is sort[up-N]."""
    test, _, inside = name.removesuffix("]").partition("[")
    parts = inside.split("-")
    numbers = [part for part in parts if _WHOLE.fullmatch(part)]
    # An empty part is a minus sign.
    if len(numbers) != 1 or "" in parts or numbers[0] != str(int(numbers[0])):
        return Case(name)
    others = "-".join("N" if part in numbers else part for part in parts)
    return Case(test if len(parts) == 1 else f"{test}[{others}]", int(numbers[0]))
