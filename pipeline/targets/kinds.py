"""The kinds of test that run one command: a process that is timed, one whose output has numbers, and a harness."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

from pipeline.measure.work import Collector, Command, FinishedProcess
from pipeline.model.metrics import Metric, own_metric
from pipeline.model.runs import Run
from pipeline.readers.benchmarks.formats import FORMATS
from pipeline.readers.benchmarks.patterns import Pattern
from pipeline.targets import collectors, harness_commands, single_benchmarks
from pipeline.targets.collectors import Wanted
from pipeline.targets.config import TestTable
from pipeline.targets.exemptions import RunsAlone, Unchecked, Unjudged
from pipeline.targets.test import Handling, TestKind


@dataclass(frozen=True)
class Process(TestKind):
    """A test whose results are the time and memory of its process."""

    unchecked: Unchecked | None = None
    runs_alone: RunsAlone | None = None
    may_be_a_harness: bool = False
    """Whether to check if the command is a benchmark harness.

    If it is one, its process is not judged, because a harness decides itself for how long it runs.
    """

    @property
    def handling(self) -> Handling:
        return Handling(self.unchecked, runs_alone=self.runs_alone)

    def prepared(self, command: Command) -> Command:
        return _noticing_a_harness(command) if self.may_be_a_harness else command


@dataclass(frozen=True)
class Patterns(TestKind):
    """A test whose results are numbers that it prints. The patterns under `metrics` find them."""

    table: TestTable
    ignore_output: tuple[str, ...]
    wanted: Wanted = Wanted()  # noqa: RUF009 (it is frozen)

    @property
    def handling(self) -> Handling:
        patterns = [metric.pattern or "" for metric in self.table.metrics.values()]
        has_rows = any(f"(?P<{group}>" in pattern for pattern in patterns for group in ("row", "size"))
        return Handling(
            None if self.table.check_output else Unchecked.TURNED_OFF,
            Unjudged.TIMES_ITSELF if self.table.judge_process is False else None,
            RunsAlone.TIMES_ITSELF,
            _key(self.table, self.wanted),
            has_benchmarks=has_rows,
            can_be_narrowed=has_rows,
        )

    def prepared(self, command: Command) -> Command:
        patterns = [
            Pattern(metric, definition.pattern or "", definition.resolution, definition.repeats)
            for metric, definition in zip(_metrics(self.table), self.table.metrics.values(), strict=True)
        ]
        command = replace(command, collect=partial(collectors.of_patterns, patterns, self.ignore_output, self.wanted))
        return _noticing_a_harness(command) if self.table.judge_process is None else command

    def narrowed(self, patterns: Sequence[str]) -> TestKind:
        return replace(self, wanted=Wanted(tuple(patterns)))


@dataclass(frozen=True)
class HarnessResults(TestKind):
    """A test whose results a benchmark harness writes in a known format, such as Google Benchmark's."""

    format: str
    table: TestTable
    wanted: Wanted = Wanted()  # noqa: RUF009 (it is frozen)

    @property
    def handling(self) -> Handling:
        return Handling(
            Unchecked.IS_MEASUREMENT,
            None if self.table.judge_process else Unjudged.TIMES_ITSELF,
            RunsAlone.TIMES_ITSELF,
            _key(self.table, self.wanted),
            has_benchmarks=True,
            can_be_narrowed=True,
            sizes_are_bytes=FORMATS[self.format].sizes_are_bytes and not self.table.sizes,
        )

    def prepared(self, command: Command) -> Command:
        command = harness_commands.prepared(self.format, command, self.wanted.patterns)
        collect = partial(collectors.of_harness, self.format, _metrics(self.table), self.wanted)
        single = single_benchmarks.FOR_FORMAT.get(self.format)
        return replace(
            command,
            collect=collect,
            is_profiled=bool(single),
            single_benchmark=single,
            # A declared counter must be in every run's results, and a process that is judged must do the same work.
            only_benchmarks=None
            if self.table.metrics or self.table.judge_process
            else harness_commands.ONLY_BENCHMARKS.get(self.format),
            is_go_benchmark=self.format == "go",
        )

    def narrowed(self, patterns: Sequence[str]) -> TestKind:
        return replace(self, wanted=Wanted(tuple(patterns)))


def configured_kind(table: TestTable, ignore_output: tuple[str, ...] = ()) -> TestKind:
    """The kind that a test's keys `format` and `metrics` ask for."""
    if table.format:
        return HarnessResults(table.format, table)
    if table.metrics:
        return Patterns(table, ignore_output)
    return Process(None if table.check_output else Unchecked.TURNED_OFF, may_be_a_harness=not table.judge_process)


def size_label(table: TestTable) -> str:
    """Return the label for a test's sizes: the harness format's own, unless the test sets `sizes` or `size_label`."""
    if table.format and not table.model_fields_set & {"size_label", "sizes"}:
        return FORMATS[table.format].size_label
    return table.size_label


def _key(table: TestTable, wanted: Wanted) -> str:
    """Return a text with every setting that decides how results are read. Stored digests include it: keep its form."""
    repeating = [name for name, metric in table.metrics.items() if metric.repeats]
    return repr((table.format, table.metrics, wanted.patterns, *repeating))


def _metrics(table: TestTable) -> list[Metric]:
    return [
        own_metric(name, metric.unit, lower_is_better=metric.better == "lower")
        for name, metric in table.metrics.items()
    ]


def _noticing_a_harness(command: Command) -> Command:
    """Return the command with a collector that also sets `Run.looks_like` if the program seems to be a harness."""
    return replace(command, collect=partial(_collect_and_notice, command.argv, command.collect))


def _collect_and_notice(words: Sequence[str], collect: Collector | None, process: FinishedProcess) -> list[Run]:
    run = collectors.marked_if_harness(words, process)
    return collect(replace(process, run=run)) if collect else [run]
