"""The benchmark results that one process reported, whatever their format, and the runs that are stored for them.

Every reader follows one rule, which `Results.identify` applies. A benchmark's name is made from what the format says
about that benchmark alone. Results are pooled only if the format says that they are repetitions of one job, that is, of
the same benchmark with the same arguments. Other results with the same name are namesakes: they are numbered in their
order (sort, sort #2), and each is judged by itself.
"""

import hashlib
import math
import re
from collections import Counter
from collections.abc import Callable, Collection, Hashable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import cache, partial
from statistics import median
from typing import NamedTuple

from pipeline.model.metrics import Metric
from pipeline.model.names import listing
from pipeline.model.runs import Case, Fact, FactKind, Run, Selector, Size
from pipeline.model.traits import Trait
from variants.system.secrets.masking import Masker
from variants.system.text import storable

LIMIT_MB = 512
MOST_BENCHMARKS = 20_000
LARGEST = 1e30
_NUMBER = re.compile(r"[-+]?(?=\.?\d)(?:[1-9]\d{0,2}(?:,\d{3})+|\d*)(?:\.(\d*))?(?:[eE]([-+]?\d{1,3}))?", re.ASCII)
_ARGUMENT = re.compile(r"(\w+[:=])?(\d{1,18})", re.ASCII)
_SETTINGS = ("threads:", "iterations:", "repeats:", "min_time:", "min_warmup_time:")
_LONGEST_FACT = 100
_LONGEST_TRAIT = 100


class UnreadableError(ValueError):
    """The results cannot be read. The message is a clause that says why, such as 'the JSON is cut off or damaged'."""


class Reading(NamedTuple):
    value: float
    step: float = 0.0
    """The value of one unit in the last printed digit: 0.01 for 1.25. It is zero if the number is exact."""
    unit: str = ""
    """The unit as it was printed. It is empty if the value is in the metric's own unit."""

    def times(self, factor: float) -> "Reading":
        return Reading(self.value * factor, self.step * factor)


NOT_A_NUMBER = Reading(math.nan)


@dataclass
class Results:
    """The benchmarks that one process reported. A `Case` here is the harness's name, with its size split off."""

    readings: dict[Case, dict[str, list[Reading]]] = field(default_factory=dict)
    metrics: dict[str, Metric] = field(default_factory=dict)
    failed: dict[Case, str] = field(default_factory=dict)
    skipped: dict[Case, str] = field(default_factory=dict)
    error: str = ""
    """A failure that no single benchmark accounts for."""
    remarks: list[str] = field(default_factory=list)
    spellings: dict[Case, str] = field(default_factory=dict)
    """Names as the harness prints them, with the size inside."""
    full_cases: dict[Case, Case] = field(default_factory=dict)
    """Each benchmark's case under its full name, which is used if the short one is ambiguous. See `Run.full_case`."""
    traits: dict[Case, tuple[Trait, ...]] = field(default_factory=dict)
    timed_by_main_thread: set[Case] = field(default_factory=set)
    takes_a_count: bool = True
    """See `Selector`."""
    facts: set[Fact] = field(default_factory=set)
    host: str = ""
    namesakes: dict[Case, list[Case]] = field(default_factory=dict)
    """For each name, the cases of all results that have it, in the order in which they came."""
    _jobs: dict[tuple[Case, Hashable], Case] = field(default_factory=dict)
    _taken: set[Case] = field(default_factory=set)
    _left_out: dict[str, None] = field(default_factory=dict)
    _stored: Callable[[Trait], Trait] = field(
        default_factory=lambda: cache(partial(_as_stored, Masker())), compare=False
    )

    @property
    def cases(self) -> list[Case]:
        return list({**self.readings, **self.skipped, **self.failed})

    @property
    def undefined(self) -> list[str]:
        """The names of the counters that a benchmark's author added. Nothing says whether more of them is better."""
        return [name for name, metric in self.metrics.items() if metric.role == "undefined"]

    @property
    def warnings(self) -> list[str]:
        """Warnings about these results. Each begins with a small letter, so that a caller can put words before it."""
        found = list(self.remarks)
        if self._left_out:
            found.append(
                f"results that are cut off or damaged were left out: {listing(list(self._left_out), '; ', 3)}."
            )
        if shared := {name.test: None for name, jobs in self.namesakes.items() if len(jobs) > 1 and name.test}:
            found.append(
                f"several results are called {listing(list(shared), most=3)}, and nothing says that they are "
                "repetitions. Each is judged by itself; the later ones are numbered from #2."
            )
        return found

    def identify(
        self,
        name: Case,
        job: Hashable = None,
        *,
        spelling: str = "",
        full: Case | None = None,
        traits: Iterable[Trait] = (),
    ) -> Case:
        """The case under which a result with this name is kept.

        Results with one name and an equal `job` are repetitions, and get the same case. Any other result, and every
        result whose `job` is None, gets a new case, which is numbered if the name is taken.
        """
        if job is not None and (name, job) in self._jobs:
            return self._jobs[name, job]
        others = self.namesakes.setdefault(name, [])
        number = len(others) + 1
        while (case := _numbered(name, number)) in self._taken:
            number += 1
        others.append(case)
        self._taken.add(case)
        self._jobs[name, job] = case
        if spelling:
            self.spellings[case] = spelling
        if full:
            self.full_cases[case] = _numbered(full, number)
        self.add_traits(case, traits)
        return case

    def add_traits(self, case: Case, traits: Iterable[Trait]) -> None:
        if added := tuple(map(self._stored, traits)):
            self.traits[case] = tuple(dict.fromkeys((*self.traits.get(case, ()), *added)))

    def take_general_findings(self, source: "Results") -> None:
        """Copies everything from `source` that does not belong to a single benchmark."""
        self.metrics |= source.metrics
        self.error = self.error or source.error
        self.host = self.host or source.host
        self.remarks += [remark for remark in source.remarks if remark not in self.remarks]
        self.facts |= source.facts
        self.takes_a_count &= source.takes_a_count
        self._left_out |= source._left_out

    def take_benchmark(self, case: Case, source: "Results", old_case: Case) -> None:
        """Copies the outcome of `old_case` in `source` to `case`."""
        if old_case in source.readings:
            self.readings[case] = source.readings[old_case]
            self._check_count()
        if old_case in source.failed:
            self.failed[case] = source.failed[old_case]
        if old_case in source.skipped:
            self.skipped[case] = source.skipped[old_case]
        if old_case in source.timed_by_main_thread:
            self.timed_by_main_thread.add(case)

    def leave_out(self, what: str) -> None:
        """Notes a line that looks like a result but cannot be read.

        `what` must not hold measured numbers, so that the warnings of all rounds are equal and are shown once.
        """
        self._left_out[storable(what)] = None

    def note(self, kind: FactKind, label: str, value: object) -> None:
        """Records a fact about the machine or the build, such as the CPU's name, unless the value is None or empty."""
        if value is not None and (text := " ".join(storable(str(value)).split())[:_LONGEST_FACT]):
            self.facts.add(Fact(kind, storable(label)[:_LONGEST_FACT], text))

    def add(self, case: Case, metric: Metric, reading: Reading) -> None:
        if not abs(reading.value) < LARGEST:
            if metric.role == "judged":
                self.failed[case] = f"reported {reading.value} for {metric.name}"
            return
        if abs(reading.value) <= 1 / LARGEST:
            reading = reading._replace(value=0.0)
        self.metrics.setdefault(metric.name, metric)
        self.readings.setdefault(case, {}).setdefault(metric.name, []).append(reading)
        self._check_count()

    def _check_count(self) -> None:
        if len(self.readings) > MOST_BENCHMARKS:
            raise UnreadableError(f"there are more than {MOST_BENCHMARKS} benchmarks, which is the limit")

    def drop(self, metrics: Collection[str]) -> None:
        """Removes these metrics, and the benchmarks that have no other."""
        self.metrics = {name: metric for name, metric in self.metrics.items() if name not in metrics}
        kept = ({name: found[name] for name in found if name not in metrics} for found in self.readings.values())
        readings = dict(zip(self.readings, kept, strict=True))
        self.readings = {case: found for case, found in readings.items() if found}
        if emptied := [str(case) for case in readings if case not in self.readings]:
            self.remarks.append(f"there is no result for {listing(emptied)}, since only counters were reported.")


def _as_stored(mask: Masker, trait: Trait) -> Trait:
    """The trait without secrets. A long value is cut short, and a digest of it keeps different values different."""
    value = mask(storable(trait.value))
    if len(value) > _LONGEST_TRAIT and trait.kind != "program":
        value = f"{value[: _LONGEST_TRAIT // 2]}... (digest {hashlib.sha256(value.encode()).hexdigest()[:8]})"
    return trait._replace(key=mask(storable(trait.key)), value=value)


def _numbered(name: Case, number: int) -> Case:
    test = storable(name.test)
    return Case(test if number == 1 else f"{test} #{number}".lstrip(), name.size)


def printed(text: str) -> Reading | None:
    """Reads a number as programs print it: with a decimal point, and perhaps commas between thousands."""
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
    """Splits the size off a name. It is the first number between slashes.

    sort/64 is sort at the size 64, and sort/n:64/2 is sort/n:N/2 at the size 64.
    """
    parts = name.split("/")
    for place, part in enumerate(parts[1:], 1):
        if (found := _ARGUMENT.fullmatch(part)) and found[1] not in _SETTINGS:
            is_plain = place == len(parts) - 1 and not found[1]
            parts[place : place + 1] = [] if is_plain else [f"{found[1] or ''}N"]
            return Case("/".join(parts), int(found[2]))
    return Case(name)


def metric_name(text: str) -> str:
    """A metric's name for a counter or unit that a benchmark's author has named: hits/op gives hits_per_op."""
    name = re.sub(r"\W+", "_", text.replace("/", "_per_").replace("%", "_pct"), flags=re.ASCII).strip("_")
    return name if name[:1].isalpha() else f"counter_{name}"


def as_runs(results: Results, template: Run, placed: Callable[[Case], Case] = lambda case: case) -> Iterator[Run]:
    """A run for each benchmark, copied from `template`. `placed` gives the case under which it is stored.

    Repetitions in one process are not independent, so their median is the run's one value.
    """
    namesakes = _namesake_counts(results)
    for case in results.cases:
        (test, size), full = placed(case), results.full_cases.get(case)
        run = replace(
            template,
            test=test,
            size=size,
            full_case=placed(full) if full else None,
            traits=results.traits.get(case, ()),
        )
        if template.round == 1 and template.job and case in results.spellings:
            run = replace(run, selector=Selector(storable(results.spellings[case]), results.takes_a_count))
        if case in results.failed:
            yield replace(run, status="failed", reason=f"{results.failed[case].rstrip('.')}.")
        elif readings := results.readings.get(case):
            steps = {name: _finest([reading.step for reading in found]) for name, found in readings.items()}
            yield replace(
                run,
                values={name: median(reading.value for reading in found) for name, found in readings.items()},
                steps={name: step for name, step in steps.items() if step},
                units={name: found[0].unit for name, found in readings.items() if found[0].unit},
                namesakes=namesakes.get(case, {}),
                is_timed_by_main_thread=case in results.timed_by_main_thread,
            )
        else:
            yield replace(run, status="missing", reason=results.skipped[case])


def _namesake_counts(results: Results) -> dict[Case, dict[str, int]]:
    """For each case that shares its name, how many results of that name have each metric. See `Run.namesakes`.

    A benchmark that failed or was skipped is counted for every metric. Counts of one are left out.
    """
    found: dict[Case, dict[str, int]] = {}
    for jobs in (jobs for jobs in results.namesakes.values() if len(jobs) > 1):
        measured = [results.readings[job] for job in jobs if job in results.readings and job not in results.failed]
        counts = Counter(metric for readings in measured for metric in readings)
        totals = {metric: count + len(jobs) - len(measured) for metric, count in counts.items()}
        several = {metric: total for metric, total in totals.items() if total > 1}
        found |= dict.fromkeys(jobs, several)
    return found


def _finest(steps: list[float]) -> float:
    """The smallest step that is not zero, or zero if there is none.

    Many programs leave trailing zeros out, so the number with the most decimals shows how they round.
    """
    return min(filter(None, steps), default=0.0)
