"""What one process reported, whatever its format, and the runs that are stored for it."""

import math
import re
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, field, replace
from statistics import median
from typing import NamedTuple, TypeVar

from pydantic import BaseModel, ValidationError

from pipeline.model.metrics import Metric
from pipeline.model.runs import Case, Run, Size

LIMIT_MB = 512
MOST_BENCHMARKS = 20_000
LARGEST = 1e30
_NUMBER = re.compile(r"[-+]?(?=\.?\d)(?:[1-9]\d{0,2}(?:,\d{3})+|\d*)(?:\.(\d*))?(?:[eE]([-+]?\d{1,3}))?", re.ASCII)
_ARGUMENT = re.compile(r"(\w+[:=])?(\d{1,18})", re.ASCII)
_SETTINGS = ("threads:", "iterations:", "repeats:", "min_time:", "min_warmup_time:")
_Document = TypeVar("_Document", bound=BaseModel)


class UnreadableError(ValueError):
    """The message is a clause that says what is wrong with the results."""


class Reading(NamedTuple):
    value: float
    step: float = 0.0
    """The worth of its last digit; zero if it is exact."""


NOT_A_NUMBER = Reading(math.nan)


@dataclass
class Results:
    """A `Case` here has the harness's own name for a benchmark, less its size."""

    readings: dict[Case, dict[str, list[Reading]]] = field(default_factory=dict)
    metrics: dict[str, Metric] = field(default_factory=dict)
    failed: dict[Case, str] = field(default_factory=dict)
    skipped: dict[Case, str] = field(default_factory=dict)
    error: str = ""
    """A failure that no single benchmark accounts for."""
    remarks: list[str] = field(default_factory=list)
    spellings: dict[Case, str] = field(default_factory=dict)
    """Names as the harness prints them, with the size inside."""

    @property
    def cases(self) -> list[Case]:
        return list({**self.readings, **self.skipped, **self.failed})

    @property
    def undefined(self) -> list[str]:
        """The counters of a benchmark's author, of which nothing says which way is better."""
        return [name for name, metric in self.metrics.items() if metric.role == "undefined"]

    def add(self, case: Case, metric: Metric, reading: Reading) -> None:
        if not abs(reading.value) < LARGEST:
            if metric.role == "judged":
                self.failed[case] = f"reported {reading.value} for {metric.name}"
            return
        if abs(reading.value) <= 1 / LARGEST:
            reading = Reading(0.0, reading.step)
        self.metrics.setdefault(metric.name, metric)
        self.readings.setdefault(case, {}).setdefault(metric.name, []).append(reading)
        if len(self.readings) > MOST_BENCHMARKS:
            raise UnreadableError(f"there are more than {MOST_BENCHMARKS} benchmarks, which is the limit")

    def drop(self, metrics: Collection[str]) -> None:
        self.metrics = {name: metric for name, metric in self.metrics.items() if name not in metrics}
        kept = ({name: found[name] for name in found if name not in metrics} for found in self.readings.values())
        self.readings = {case: found for case, found in zip(self.readings, kept, strict=True) if found}

    def named(self, spelling: str, case: Case) -> Case:
        self.spellings[case] = spelling
        return case


def printed(text: str) -> Reading | None:
    """A number as a program prints it, with a decimal point and perhaps commas between thousands."""
    text = text.strip().replace("\u2212", "-")
    parts = _NUMBER.fullmatch(text)
    if not parts:
        return None
    power = int(parts[2] or 0) - len(parts[1] or "")
    return Reading(float(text.replace(",", "")), float(f"1e{min(max(power, -29), 29)}"))


def size_in(text: str) -> Size:
    reading = printed(text)
    if reading is None or not 0 <= reading.value < LARGEST:
        return None
    return int(reading.value) if reading.value.is_integer() else reading.value


def sized(name: str) -> Case:
    """The first number between slashes is the size: sort/64 is sort at 64, and sort/n:64/2 is sort/n:N/2 at 64."""
    parts = name.split("/")
    for place, part in enumerate(parts[1:], 1):
        if (found := _ARGUMENT.fullmatch(part)) and found[1] not in _SETTINGS:
            is_plain = place == len(parts) - 1 and not found[1]
            parts[place : place + 1] = [] if is_plain else [f"{found[1] or ''}N"]
            return Case("/".join(parts), int(found[2]))
    return Case(name)


def metric_name(text: str) -> str:
    """For a counter or a unit that the benchmark's author has named."""
    name = re.sub(r"\W+", "_", text.replace("/", "_per_").replace("%", "_pct"), flags=re.ASCII).strip("_")
    return name if name[:1].isalpha() else f"counter_{name}"


def document(text: str, shape: type[_Document]) -> _Document:
    try:
        return shape.model_validate_json(text)
    except ValidationError as error:
        first = error.errors(include_input=False)[0]
        where = f" at {'.'.join(map(str, first['loc']))}" if first["loc"] else ""
        raise UnreadableError(f"the JSON is cut off or damaged ({first['msg']}{where})") from None


def as_runs(results: Results, like: Run, placed: Callable[[Case], Case] = lambda case: case) -> Iterator[Run]:
    """A run for each benchmark. Repetitions in one process are not independent, so their median is its one value."""
    for case in results.cases:
        test, size = placed(case)
        if case in results.failed:
            yield replace(like, test=test, size=size, status="failed", reason=f"{results.failed[case].rstrip('.')}.")
        elif readings := results.readings.get(case):
            values = {name: median(one.value for one in found) for name, found in readings.items()}
            steps = {name: _finest([one.step for one in found]) for name, found in readings.items()}
            yield replace(like, test=test, size=size, values=values, steps={k: v for k, v in steps.items() if v})
        else:
            yield replace(like, test=test, size=size, status="missing", reason=results.skipped[case])


def _finest(steps: list[float]) -> float:
    """Many programs leave trailing zeros out, so the longest number shows how they round."""
    return min(filter(None, steps), default=0.0)
