"""Give each benchmark of a Google Benchmark program a test of its own, so that it can run in lockstep.

`google_survey` finds out whether the program can be split, and `splitting` says why a whole one cannot run in lockstep.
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
from pipeline.readers.benchmarks.results import sized
from pipeline.targets.google_survey import Entries, Entry, are_independent, seconds, survey
from pipeline.targets.harness_commands import MOST_FILTERED, google_filter
from pipeline.targets.splitting import RUN_S, Splitter, run_of_the_benchmark
from pipeline.targets.test import Ask, CommandContext, Test
from variants.system.cache import Workdir

_FORMAT = "google-benchmark"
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


@dataclass(frozen=True)
class GoogleSplitter(Splitter):
    def split(self, ask: Ask, workdir: Workdir) -> list[Test]:
        """Return a test for each benchmark that suits lockstep, and the whole test for the others, if there are any."""
        sides = survey(self.asked, ask)
        tests = list(self._split(sides, ask))
        return tests if tests and are_independent(self.asked, sides, ask, workdir) else []

    def _split(self, sides: Mapping[str, Entries], ask: Ask) -> Iterator[Test]:
        """Yield the tests that replace the whole one, or none if it must stay whole."""
        plans: dict[str, dict[Size, _OneSize]] = defaultdict(dict)
        rest = []
        for name in filter(self._is_wanted, dict.fromkeys(name for entries in sides.values() for name in entries)):
            found = {side: entries[name] for side, entries in sides.items() if name in entries}
            if all(_is_fit(name, entry) for entry in found.values()):
                proposed = math.ceil(RUN_S / max(map(_cost_s, found.values())))
                iterations = ask.agreed_calls(f"{self.whole.name}/{name}", proposed)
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
            yield self.test_of(benchmark, by_size, partial(self._one, by_size))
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


def _is_fit(name: str, entry: Entry) -> bool:
    has_failed = entry.get("error_occurred") or entry.get("skipped")
    return not has_failed and seconds(entry, "cpu_time") > 0 and not _UNFIT.search(name)


def _cost_s(entry: Entry) -> float:
    return max(seconds(entry, "cpu_time"), seconds(entry, "real_time") / _MOST_WAITING)


def _collect(suite: str, process: FinishedProcess) -> list[Run]:
    """Return the benchmark's run. On a shared CPU its CPU time stands for its real time, which the others lengthen."""
    run, outcome = run_of_the_benchmark(_FORMAT, suite, process), process.outcome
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
