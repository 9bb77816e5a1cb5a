"""Give each benchmark of a Google Benchmark program a test of its own, so that it can run in lockstep.

A whole suite cannot: it repeats each benchmark until some time has passed, so the sides drift apart, and one benchmark
that waits or uses threads would spoil the trial for all. Alone, a benchmark gets the same number of iterations on every
side, its own trial, and only as many rounds as it needs.
"""

import math
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

from pipeline.measure.work import Command, FinishedProcess
from pipeline.model.runs import Run, Size
from pipeline.readers.benchmarks.results import UnreadableError, sized
from pipeline.targets import collectors
from pipeline.targets.collectors import Wanted
from pipeline.targets.exemptions import Unchecked, Unjudged
from pipeline.targets.google_survey import Entries, Entry, are_independent, seconds, survey
from pipeline.targets.harness_commands import MOST_FILTERED, google_filter
from pipeline.targets.kinds import HarnessResults
from pipeline.targets.test import Ask, CommandContext, Handling, Test, TestKind
from variants.system.cache import Workdir
from variants.system.errors import UsageError

_FORMAT = "google-benchmark"
_RUN_S = 0.1
"""For how long a benchmark computes in a round, on the slowest side."""
_MOST_WAITING = 4
"""A benchmark that waits may take this many times as long."""
# Such a benchmark has threads, another clock, or its own rule for how long it runs.
_UNFIT = re.compile(r"/(threads:(?!1\b)|real_time|manual_time|process_time|min_time:|min_warmup_time:|repeats:)")
# A benchmark only computes if its real time exceeds its CPU time, and the wait for a CPU, by less than this share.
_MOST_NOT_COMPUTING = 0.03


class _OneSize(NamedTuple):
    """How to run a benchmark at one size."""

    name: str
    iterations: int
    sides: frozenset[str]
    """The sides whose program has it."""


def split_where_possible(test: Test) -> Test:
    """Return a test that is replaced by a test for each benchmark once the sides are built, or else the test itself."""
    kind = test.kind
    if not (isinstance(kind, HarnessResults) and kind.format == _FORMAT and test.pairing in ("auto", "lockstep")):
        return test
    has_other_needs = kind.table.metrics or kind.table.judge_process or kind.table.sizes
    return test if has_other_needs else replace(test, kind=_Suite(test, kind))


@dataclass(frozen=True)
class _Suite(TestKind):
    whole: Test
    kind: HarnessResults

    @property
    def handling(self) -> Handling:
        return replace(self.kind.handling, is_listed_first=True)

    def listed(self, ask: Ask, workdir: Workdir) -> Iterator[Test]:
        """Yield a test for each benchmark that suits lockstep, and the whole test for the others, if there are any."""
        asked = replace(self.whole, shown=repr((self.whole.shown, self.kind.wanted.patterns)))
        try:
            sides = survey(asked, ask)
            tests = list(self._split(sides))
            can_be_split = bool(tests) and are_independent(asked, sides, ask, workdir)
        except (UsageError, UnreadableError):
            # The whole test then shows what is wrong, if anything is.
            can_be_split = False
        yield from tests if can_be_split else [self.whole]

    def _split(self, sides: Mapping[str, Entries]) -> Iterator[Test]:
        """Yield the tests that replace the whole one, or none if it must stay whole."""
        plans: dict[str, dict[Size, _OneSize]] = defaultdict(dict)
        rest = []
        for name in filter(self._is_wanted, dict.fromkeys(name for entries in sides.values() for name in entries)):
            found = {side: entries[name] for side, entries in sides.items() if name in entries}
            if all(_is_fit(name, entry) for entry in found.values()):
                iterations = math.ceil(_RUN_S / max(map(_cost_s, found.values())))
                plans[sized(name).test][sized(name).size] = _OneSize(name, iterations, frozenset(found))
            else:
                rest.append(name)
        # The sizes of one benchmark are one test, so none of them may stay behind in the whole test.
        rest += [other.name for name in rest for other in plans.pop(sized(name).test, {}).values()]
        # A program fails if its filter matches nothing.
        lacks_the_rest = rest and any(entries.keys().isdisjoint(rest) for entries in sides.values())
        if not plans or len(rest) > MOST_FILTERED or lacks_the_rest:
            return
        for benchmark, by_size in plans.items():
            yield replace(
                self.whole,
                name=f"{self.whole.name}/{benchmark}",
                plain_command=partial(self._one, by_size),
                kind=_OneBenchmark(),
                sizes=tuple(sorted(by_size, key=lambda size: size or 0)),
            )
        if rest:
            yield replace(self.whole, plain_command=partial(self._others, rest))

    def _is_wanted(self, name: str) -> bool:
        return self.kind.wanted.holds(sized(name), name)

    def _one(self, by_size: Mapping[Size, _OneSize], context: CommandContext) -> Command:
        name, iterations, sides = by_size[context.size]
        if context.build.name not in sides:
            return Command((), missing="its program does not list this benchmark")
        command = self.whole.command(replace(context, size=None))
        flags = (google_filter([name]), f"--benchmark_min_time={iterations}x", "--benchmark_repetitions=1")
        collect = partial(_collect, self.whole.name)
        return replace(command, argv=(*command.argv, *flags), collect=collect)

    def _others(self, names: Sequence[str], context: CommandContext) -> Command:
        command = self.whole.plain_command(context)
        return replace(command, argv=(*command.argv, google_filter(names)))


class _OneBenchmark(TestKind):
    @property
    def handling(self) -> Handling:
        return Handling(Unchecked.IS_MEASUREMENT, Unjudged.TIMES_ITSELF, key="one benchmark")


def _is_fit(name: str, entry: Entry) -> bool:
    has_failed = entry.get("error_occurred") or entry.get("skipped")
    return not has_failed and seconds(entry, "cpu_time") > 0 and not _UNFIT.search(name)


def _cost_s(entry: Entry) -> float:
    return max(seconds(entry, "cpu_time"), seconds(entry, "real_time") / _MOST_WAITING)


def _collect(suite: str, process: FinishedProcess) -> list[Run]:
    """Return the benchmark's run. On a shared CPU its CPU time stands for its real time, which the others lengthen."""
    case, outcome = process.run.case, process.outcome
    of_the_suite = replace(process, run=replace(process.run, test=suite, size=None))
    command_run, *rows = collectors.of_harness(_FORMAT, (), Wanted(), of_the_suite)
    run = next((row for row in rows if row.case == case), None)
    if run is None or (command_run.status != "ok" and run.status == "ok"):
        reason = command_run.reason or "did not report this benchmark."
        status = "failed" if command_run.status == "ok" else command_run.status
        return [replace(command_run, test=case.test, size=case.size, status=status, reason=reason, values={})]
    run = replace(run, job=None, metrics=command_run.metrics, notes=command_run.notes)
    if run.status != "ok":
        return [run]
    real_ns, cpu_ns = run.values["time_ns"], run.values["cpu_ns"]
    if min(real_ns, cpu_ns) <= 0:
        return [run]
    if outcome.was_in_lockstep:
        return [_with_time(run, cpu_ns)]
    if outcome.left_out_s:
        # It ran alone, to be compared with stored runs from lockstep. No trial has shown that it only computes.
        return [_with_time(run, max(real_ns * outcome.wall_s / (outcome.wall_s + outcome.left_out_s), cpu_ns))]
    # The kernel knows for how long the main thread queued for a CPU, so a busy machine is not taken for waiting.
    beyond_s = (real_ns - cpu_ns) / real_ns * outcome.wall_s - outcome.queued_s
    return [replace(run, does_not_only_compute=beyond_s > _MOST_NOT_COMPUTING * outcome.cpu_s)]


def _with_time(run: Run, time_ns: float) -> Run:
    """Replace the run's real time, and the rates that were computed from it."""
    rates = (metric.name for metric in run.metrics if metric.follows == "time_ns" and metric.name in run.values)
    scaled = {name: run.values[name] * run.values["time_ns"] / time_ns for name in rates}
    return replace(run, values={**run.values, **scaled, "time_ns": time_ns})
