"""The keys with which a test says that its program reports numbers itself: `format` and `metrics`."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

from pipeline.measure.work import Collector, Command, Finished
from pipeline.model.metrics import Metric, own_metric
from pipeline.model.runs import Run
from pipeline.readers.benchmarks.formats import FORMATS
from pipeline.readers.benchmarks.patterns import Pattern
from pipeline.targets import collectors, harness_commands
from pipeline.targets.collectors import Wanted
from pipeline.targets.config import TestTable
from pipeline.targets.target import Setting, Test


def with_own_numbers(test: Test, table: TestTable, wanted: Sequence[str] = ()) -> Test:
    """`wanted` are the patterns of --tests for the benchmarks inside it."""
    if not (table.format or table.metrics):
        return test if table.judge_process else watched(test)
    chosen, metrics = Wanted(tuple(wanted)), _metrics(table)
    judges_process = not table.format if table.judge_process is None else table.judge_process
    repeating = [name for name, metric in table.metrics.items() if metric.repeats]
    own = replace(
        test,
        runs_alone="it times itself",
        unjudged="" if judges_process else "it times itself",
        reading=repr((table.format, table.metrics, chosen.patterns, *repeating)),
        yields_tests=bool(table.format) or any(_has_rows(metric.pattern) for metric in table.metrics.values()),
    )
    if own.yields_tests:
        own = replace(own, narrowed=partial(with_own_numbers, test, table))
    if table.format:
        harness = FORMATS[table.format]
        collect = partial(collectors.of_harness, table.format, metrics, chosen)
        return replace(
            own,
            command=partial(_harness_command, table.format, chosen, collect, test.command),
            unchecked="its output is its measurement",
            size_label=test.size_label if table.model_fields_set & {"size_label", "sizes"} else harness.size_label,
            sizes_are_bytes=harness.sizes_are_bytes and not table.sizes,
        )
    patterns = [
        Pattern(metric, given.pattern or "", given.resolution, given.repeats)
        for metric, given in zip(metrics, table.metrics.values(), strict=True)
    ]
    collect = partial(collectors.of_patterns, patterns, test.ignore_output, chosen)
    own = replace(own, command=lambda setting: replace(test.command(setting), collect=collect))
    return watched(own) if table.judge_process is None else own


def watched(test: Test) -> Test:
    """The same test, but its process is not judged if it turns out to be a harness."""

    def command(setting: Setting) -> Command:
        plain = test.command(setting)
        return replace(plain, collect=partial(_collect_watching, plain.argv, plain.collect))

    return replace(test, command=command)


def _collect_watching(words: Sequence[str], collect: Collector | None, finished: Finished) -> list[Run]:
    run = collectors.marked_if_harness(words, finished)
    return collect(replace(finished, run=run)) if collect else [run]


def _harness_command(
    name: str, wanted: Wanted, collect: Collector, plain: Callable[[Setting], Command], setting: Setting
) -> Command:
    # A profile of a harness shows how it shared its time out, not what became slower.
    return replace(harness_commands.prepared(name, plain(setting), wanted.patterns), collect=collect, is_script=False)


def _metrics(table: TestTable) -> list[Metric]:
    return [own_metric(name, one.unit, lower_is_better=one.better == "lower") for name, one in table.metrics.items()]


def _has_rows(pattern: str | None) -> bool:
    return any(f"(?P<{group}>" in (pattern or "") for group in ("row", "size"))
