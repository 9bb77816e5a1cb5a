"""Give each benchmark of a Google Benchmark program a test of its own, so that it can run in lockstep.

A whole suite cannot: it repeats each benchmark until some time has passed, so the sides drift apart, and one benchmark
that waits or uses threads would spoil the trial for all. Alone, a benchmark gets the same number of iterations on every
side, its own trial, and only as many rounds as it needs.
"""

import json
import math
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from pipeline.measure.work import SCRATCH, Command, FinishedProcess
from pipeline.model.runs import Run, Size
from pipeline.readers.benchmarks import google_benchmark
from pipeline.readers.benchmarks.results import UnreadableError, sized
from pipeline.targets import collectors
from pipeline.targets.collectors import Wanted
from pipeline.targets.exemptions import Unchecked, Unjudged
from pipeline.targets.harness_commands import MOST_FILTERED, google_filter, starts_the_harness_itself
from pipeline.targets.kinds import HarnessResults
from pipeline.targets.test import ANSWER_FILE, ELAPSED_KEY, Ask, CommandContext, Handling, Test, TestKind
from variants.system.cache import Workdir
from variants.system.errors import UsageError

_FORMAT = "google-benchmark"
_SURVEY_S, _RUN_S = 0.02, 0.1
"""For how long each benchmark runs in the survey, and on the slowest side in a round."""
_MOST_START_S = 0.5
"""A program that takes longer than this apart from its benchmarks stays whole, since each test would pay that again."""
# Such a benchmark has threads, another clock, or its own rule for how long it runs.
_UNFIT = re.compile(r"/(threads:(?!1\b)|real_time|manual_time|process_time|min_time:|min_warmup_time:|repeats:)")
# A benchmark only computes if its real time exceeds its CPU time, and the wait for a CPU, by less than this share.
_MOST_NOT_COMPUTING = 0.03
_Entry = Mapping[str, Any]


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
        question = f"list the benchmarks of {self.whole.name}"
        shown = repr((self.whole.shown, self.kind.wanted.patterns))
        try:
            answers = ask(replace(self.whole, name=question, shown=shown, plain_command=self._survey, required=False))
            sides = [_entries(answer) for answer in answers.values()]
        except (UsageError, UnreadableError):
            # The whole test then shows what is wrong, if anything is.
            sides = []
        names = [name for name in dict.fromkeys(name for side in sides for name in side) if self._is_wanted(name)]
        fit = [name for name in names if all(_is_fit(name, side.get(name)) for side in sides)]
        rest = [name for name in names if name not in set(fit)]
        if not fit or len(rest) > MOST_FILTERED:
            yield self.whole
            return
        plans: dict[str, dict[Size, tuple[str, int]]] = defaultdict(dict)
        for name in fit:
            slowest_s = max(_seconds(side[name], "cpu_time") for side in sides)
            plans[sized(name).test][sized(name).size] = (name, math.ceil(_RUN_S / slowest_s))
        # The sizes of one benchmark are one test, so none of them may stay behind in the whole test.
        for name in rest:
            rest += [other for other, _ in plans.pop(sized(name).test, {}).values()]
        for benchmark, by_size in plans.items():
            yield replace(
                self.whole,
                name=f"{self.whole.name}/{benchmark}",
                plain_command=partial(self._one, by_size),
                kind=_OneBenchmark(),
                sizes=tuple(sorted(by_size, key=lambda size: size or 0)),
            )
        if rest:
            yield replace(self.whole, plain_command=partial(self._others, rest)) if plans else self.whole

    def _is_wanted(self, name: str) -> bool:
        return self.kind.wanted.holds(sized(name), name)

    def _survey(self, context: CommandContext) -> Command:
        command = self.whole.command(context)
        if not starts_the_harness_itself(command):
            # A script may run several programs, of which only the last would leave its results.
            return Command(("false",))
        flags = (f"--benchmark_min_time={_SURVEY_S}", "--benchmark_repetitions=1")
        return replace(command, argv=(*command.argv, *flags, f"--benchmark_out={SCRATCH}/{ANSWER_FILE}"))

    def _one(self, by_size: Mapping[Size, tuple[str, int]], context: CommandContext) -> Command:
        name, iterations = by_size[context.size]
        command = self.whole.command(replace(context, size=None))
        flags = (google_filter([name]), f"--benchmark_min_time={iterations}x", "--benchmark_repetitions=1")
        collect = partial(_collect, self.whole.name)
        return replace(command, argv=(*command.argv, *flags), collect=collect, only_benchmarks=None)

    def _others(self, names: Sequence[str], context: CommandContext) -> Command:
        command = self.whole.plain_command(context)
        return replace(command, argv=(*command.argv, google_filter(names)))


class _OneBenchmark(TestKind):
    @property
    def handling(self) -> Handling:
        return Handling(Unchecked.IS_MEASUREMENT, Unjudged.TIMES_ITSELF, key="one benchmark")


def _entries(answer: Mapping[str, Any]) -> dict[str, _Entry]:
    """Return a side's benchmarks by name. Raise UnreadableError if its program cannot be split."""
    results = google_benchmark.read(json.dumps(answer)) if "benchmarks" in answer else None
    if not (results and results.takes_a_count) or any(len(cases) > 1 for cases in results.namesakes.values()):
        raise UnreadableError("its library is too old to take a number of iterations, or its names are ambiguous")
    entries = [entry for entry in answer["benchmarks"] if entry.get("run_type") == "iteration"]
    by_name = {entry["run_name"]: entry for entry in entries}
    # The library tries ever larger numbers of iterations, and reports only the last try.
    measured_s = 2 * sum(entry.get("iterations", 0) * _seconds(entry, "real_time") for entry in entries)
    has_hidden_names = set(by_name) != set(results.spellings.values()) or len(by_name) != len(results.cases)
    if has_hidden_names or answer[ELAPSED_KEY] - measured_s > _MOST_START_S + 2 * _SURVEY_S * len(entries):
        raise UnreadableError("it takes long to start, or reports only aggregates")
    return by_name


def _is_fit(name: str, entry: _Entry | None) -> bool:
    has_failed = not entry or entry.get("error_occurred") or entry.get("skipped")
    return bool(entry and not has_failed and _seconds(entry, "cpu_time") > 0 and not _UNFIT.search(name))


def _seconds(entry: _Entry, clock: str) -> float:
    return float(entry.get(clock) or 0) * google_benchmark.NANOSECONDS[entry.get("time_unit", "ns")] / 1e9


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
