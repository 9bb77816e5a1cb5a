"""Reads the metrics that regular expressions find in a program's output."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from pipeline.model import units
from pipeline.model.metrics import Metric
from pipeline.model.runs import Case
from pipeline.model.traits import Trait
from pipeline.readers.benchmarks.quantities import possible_units, quantity_at
from pipeline.readers.benchmarks.results import MOST_BENCHMARKS, Reading, Results, UnreadableError, size_in

GROUPS = ("value", "row", "size", "unit")
_OF_TIME = {"ns", "us", "µs", "μs", "ms", "s", "sec", "secs", "seconds", "minutes", "time", "latency"}
_MOST_QUOTED = 60


@dataclass(frozen=True)
class Pattern:
    metric: Metric
    expression: str
    resolution: float | None = None
    """The step in which the number is rounded. If it is None, the printed digits give the step."""
    repeats: bool = False
    """Whether several matches with the same row and size are repetitions of one benchmark, whose median is used."""

    def matches(self, text: str) -> Iterator[re.Match[str]]:
        return re.finditer(self.expression, text, re.MULTILINE)


def read(patterns: Sequence[Pattern], text: str) -> Results:
    """Applies every pattern. A benchmark's name is the group `row`, or is empty if the pattern has no such group."""
    results = Results()
    for pattern in patterns:
        name, found = pattern.metric.name, [match for match in pattern.matches(text) if match["value"] is not None]
        if not found:
            raise UnreadableError(f"nothing matches the pattern of {name}, '{pattern.expression}'")
        seen = Counter[Case]()
        advice = (
            f"Tell them apart with a (?P<row>...) or (?P<size>...) group. If they are repetitions of one job, set "
            f"metrics.{name}.repeats = true to use their median."
        )
        for match in found:
            row = _case(match, name)
            seen[row] += 1
            if seen[row] > MOST_BENCHMARKS and not pattern.repeats:
                raise UnreadableError(f"the pattern of {name} matches over {MOST_BENCHMARKS} times. {advice}")
            # For one row and size, the first matches of all patterns belong to one case, the second matches to the
            # next, and so on.
            _add(results, results.identify(row, 1 if pattern.repeats else seen[row]), pattern, match)
        if max(seen.values()) > 1 and not pattern.repeats:
            results.remarks.append(
                f"the pattern of {name} matches several times in one run, and each match is judged by itself. {advice}"
            )
    return results


def _add(results: Results, case: Case, pattern: Pattern, match: re.Match[str]) -> None:
    name, reading = pattern.metric.name, _reading(match, pattern)
    if reading is None:
        results.failed[case] = (
            f"printed '{match['value'][:_MOST_QUOTED]}' for {name}, which is not a number. If other text is in it, "
            "leave that out of the pattern's value group"
        )
        return
    if name not in results.readings.get(case, {}):
        results.add_traits(case, _unit_traits(match, pattern.metric))
    first = results.readings.get(case, {}).get(name, [reading])[0]
    factor = units.factor(reading.unit, first.unit)
    if factor is None and reading.unit and first.unit:
        results.failed[case] = f"printed {name} in {first.unit} and in {reading.unit}, which are no repetitions"
    else:
        results.add(case, pattern.metric, reading.times(factor or 1)._replace(unit=first.unit))


def _unit_traits(match: re.Match[str], metric: Metric) -> list[Trait]:
    """A trait that records the words beside a value that may be its unit. The list is empty if there are none.

    With it, the analysis can notice that two sides print different units even if neither unit is known. The trait's
    value is empty if the unit was recognised, or is the metric's.
    """
    reading = quantity_at(match, "value", metric.unit)
    if reading and reading.unit:
        return [Trait("unit", metric.name, "")]
    words = possible_units(match)
    is_own_unit = words.lower().removesuffix("s") == metric.unit.lower().removesuffix("s")
    return [Trait("unit", metric.name, "" if is_own_unit else words)] if words else []


def other_lines(patterns: Sequence[Pattern], text: str) -> str:
    """The text without every line that a match touches."""
    kept, end = [], 0
    for start, stop in sorted(match.span() for pattern in patterns for match in pattern.matches(text)):
        if stop > end:
            # White space at the ends of a match does not count, or the lines before and after it would be removed too.
            matched = text[start:stop]
            first, last = stop - len(matched.lstrip()), start + len(matched.rstrip())
            kept.append(text[end : text.rfind("\n", 0, first) + 1])
            end = max(end, text.find("\n", last) + 1 or len(text))
    return "".join([*kept, text[end:]])


def _case(match: re.Match[str], name: str) -> Case:
    row, size = (match.groupdict().get(group) or "" for group in ("row", "size"))
    row = " ".join(row.split())
    if not size:
        return Case(row)
    reading = quantity_at(match, "size")
    if reading is None or size_in(repr(reading.value)) is None:
        raise UnreadableError(
            f"the size '{size[:_MOST_QUOTED]}' that the pattern of {name} finds is not a number from zero up; "
            "call that group row instead"
        )
    # 4 KB and 4 MB are different sizes.
    factor = units.factor(reading.unit, "B") or units.factor(reading.unit, "") or 1
    return Case(row, size_in(repr(reading.value * factor)))


def _is_continuous(metric: Metric) -> bool:
    """Whether the metric is a time or a rate. Such a value is taken as rounded even if it is printed as an integer."""
    words = re.findall(r"[^\W\d_]+", f"{metric.name} {metric.unit}".lower())
    return "/" in metric.unit or not _OF_TIME.isdisjoint(words)


def _reading(match: re.Match[str], pattern: Pattern) -> Reading | None:
    """A match's value, converted to the metric's unit if that is possible. Otherwise it keeps the printed unit."""
    reading, metric = quantity_at(match, "value", pattern.metric.unit), pattern.metric
    if reading is None:
        return None
    unit = units.parse(reading.unit)
    is_rounded = _is_continuous(metric) or bool(unit and (unit.scale != 1 or "second" in (unit.of, unit.per)))
    if not is_rounded and (reading.step == 1 or reading.value == 0):
        reading = reading._replace(step=0.0)
    # A bare prefix, as in 1.2k, multiplies the metric's unit, unless that has a prefix itself.
    own = units.parse(metric.unit)
    multiple = units.factor(reading.unit, "") if own is None or own.scale == 1 else None
    if reading.unit and (factor := units.factor(reading.unit, metric.unit) or multiple):
        reading = reading.times(factor)
    return reading if pattern.resolution is None else reading._replace(step=pattern.resolution)
