"""Metrics that regular expressions find in what a program prints."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from pipeline.model.metrics import Metric
from pipeline.model.runs import Case
from pipeline.readers.benchmarks.results import Reading, Results, UnreadableError, printed, size_in

GROUPS = ("value", "row", "size")
_OF_TIME = {"ns", "us", "µs", "μs", "ms", "s", "sec", "secs", "seconds", "minutes", "time", "latency"}
_MOST_QUOTED = 60


@dataclass(frozen=True)
class Pattern:
    metric: Metric
    expression: str
    resolution: float | None = None
    """None leaves it to the digits that are printed."""

    def matches(self, text: str) -> Iterator[re.Match[str]]:
        return re.finditer(self.expression, text, re.MULTILINE)


def read(patterns: Sequence[Pattern], text: str) -> Results:
    """A benchmark's name is its `row`, which is empty without that group."""
    results = Results()
    for pattern in patterns:
        name, found = pattern.metric.name, [match for match in pattern.matches(text) if match["value"] is not None]
        if not found:
            raise UnreadableError(f"nothing matches the pattern of {name}, '{pattern.expression}'")
        is_continuous = _is_continuous(pattern.metric)
        for match in found:
            case = _case(match, name)
            if reading := _reading(match["value"], pattern, is_continuous):
                results.add(case, pattern.metric, reading)
            else:
                results.failed[case] = (
                    f"printed '{match['value'][:_MOST_QUOTED]}' for {name}, which is not a number. If a unit or other "
                    "text is in it, leave that out of the pattern's value group"
                )
        if any(len(readings.get(name, ())) > 1 for readings in results.readings.values()):
            results.remarks.append(
                f"the pattern of {name} matches several times in one run, and the median is used. If these are "
                "different benchmarks, tell them apart with a (?P<row>...) or (?P<size>...) group."
            )
    return results


def other_lines(patterns: Sequence[Pattern], text: str) -> str:
    """The text without every line that a match touches."""
    kept, end = [], 0
    for start, stop in sorted(match.span() for pattern in patterns for match in pattern.matches(text)):
        if stop > end:
            # Blank space that a pattern takes in at its ends must not cost the lines around it.
            matched = text[start:stop]
            first, last = stop - len(matched.lstrip()), start + len(matched.rstrip())
            kept.append(text[end : text.rfind("\n", 0, first) + 1])
            end = max(end, text.find("\n", last) + 1 or len(text))
    return "".join([*kept, text[end:]])


def _case(match: re.Match[str], name: str) -> Case:
    row, size = (match.groupdict().get(group) or "" for group in ("row", "size"))
    if size and size_in(size) is None:
        raise UnreadableError(
            f"the size '{size[:_MOST_QUOTED]}' that the pattern of {name} finds is not a number from zero up; "
            "call that group row instead"
        )
    return Case(" ".join(row.split()), size_in(size))


def _is_continuous(metric: Metric) -> bool:
    """A time or a rate is rounded even where it is printed whole. Other whole numbers, and zero, are counts."""
    words = re.findall(r"[^\W\d_]+", f"{metric.name} {metric.unit}".lower())
    return "/" in metric.unit or not _OF_TIME.isdisjoint(words)


def _reading(text: str, pattern: Pattern, is_continuous: bool) -> Reading | None:
    reading = printed(text.strip().rstrip(",;").removesuffix("."))
    if reading and pattern.resolution is not None:
        return Reading(reading.value, pattern.resolution)
    if reading and not is_continuous and (reading.step == 1 or reading.value == 0):
        return Reading(reading.value)
    return reading
