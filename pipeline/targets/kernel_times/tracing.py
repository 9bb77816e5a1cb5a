"""The test that runs another test's command under rocprofv3, and gives each of its kernels a row."""

import json
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial

from pipeline import machine
from pipeline.measure.work import SCRATCH, Command, FinishedProcess
from pipeline.model import kernel_times
from pipeline.model.kernel_times import row_name
from pipeline.model.profilers import TRACER
from pipeline.model.runs import Case, Run, Selector
from pipeline.model.workloads import KERNEL_METRIC
from pipeline.readers import dispatches
from pipeline.targets.exemptions import RunsAlone, Unchecked
from pipeline.targets.kernel_times import counters
from pipeline.targets.kinds import HarnessResults, Process
from pipeline.targets.options import TargetOptions
from pipeline.targets.test import CommandContext, Test
from variants.system.cache import digest
from variants.system.errors import UsageError

MOST_ROWS = 500
"""How many of a side's kernels get a row, those with the most time first. Each row makes all verdicts stricter."""
_TRACES = ".rocprofv3"
_NOT_INSTALLED = f"{TRACER} is neither on PATH nor in $ROCM_PATH/bin. It comes with ROCm 6.2 and later"


def with_tracing_tests(tests: Sequence[Test], options: TargetOptions) -> Iterator[Test]:
    """Yield the tests, each followed by its tracing test if --profiler or its configuration asks for one."""
    # A cluster's nodes may have the tool although this host does not.
    tool = machine.rocm_tool(TRACER) or (TRACER if options.slurm else None)
    if options.kernel_times and not tool:
        raise UsageError(f"--profiler {TRACER} cannot be used. {_NOT_INSTALLED}.")
    for test in tests:
        yield test
        if (options.kernel_times or test.has_kernel_times) and not test.skip_reason:
            yield replace(
                test,
                name=kernel_times.tracing_test(test.name),
                shown=f"{TRACER} --kernel-trace -- {test.shown}",
                plain_command=partial(_command, test, tool or TRACER),
                kind=Process(Unchecked.VARIES_ON_A_GPU, RunsAlone.USES_A_GPU),
                skip_reason=_obstacle(test) if tool else _NOT_INSTALLED,
                warnings=(),
            )


def _obstacle(test: Test) -> str | None:
    if test.handling.is_listed_first:
        return "the benchmarks of an asv suite cannot be traced. Give the kernels a test with a command"
    if test.handling.runs_alone is RunsAlone.USES_A_GPU:
        return "it runs a GPU profiler itself, and two cannot run at once"
    return None


def _command(test: Test, tool: str, context: CommandContext) -> Command:
    plain = test.command(context)
    if plain.missing:
        return plain
    plain = replace(plain, is_script=False, is_profiled=False, single_benchmark=None, only_benchmarks=None)
    # Each process writes a file of its own, which %pid% keeps apart.
    flags = ("--kernel-trace", "--output-format", "csv", "-d", f"{SCRATCH}/{_TRACES}", "-o", "%pid%")
    return replace(
        plain,
        argv=(tool, *flags, "--", *plain.argv),
        collect=partial(_collect, test.name, isinstance(test.kind, HarnessResults)),
        with_counters=partial(counters.command, plain.argv, context.workdir),
    )


def _collect(test: str, is_a_harness: bool, process: FinishedProcess) -> list[Run]:
    """Return the command's run, without its times, which include the tracer's, and then a run for each kernel."""
    run = replace(process.run, values={}, outlived_s=0.0)
    if run.status != "ok":
        return [run]
    try:
        totals = dispatches.totals(process.scratch / _TRACES)
        gpus = sorted(set(dispatches.architectures(process.scratch / _TRACES))) if run.round == 1 else []
    except UsageError as error:
        return [replace(run, status="failed", reason=f"left a trace that cannot be read: {process.clean(str(error))}")]
    if gpus:
        run = replace(run, blobs={kernel_times.GPUS_ROLE: process.blobs.add_json(json.dumps(gpus).encode())})
    rows = _rows(totals, process)
    if not totals:
        run = replace(run, notes=(f"{TRACER} saw no GPU kernel in {test} on {run.variant}.",))
    elif len(totals) > MOST_ROWS:
        run = replace(
            run, notes=(f"In {test}, only the {MOST_ROWS} kernels with most time in each version get a row.",)
        )
    blank = replace(run, job=run.case, blobs={}, notes=(), unfinished=())
    return [
        run,
        *(
            replace(
                blank,
                test=f"{test}/{row}",
                full_case=Case(f"{test}/{row_name(name, with_parameters=True)}", run.size),
                values=_values(total, is_a_harness),
                selector=Selector(name) if run.round == 1 else None,
            )
            for row, (name, total) in rows.items()
        ),
    ]


def _values(total: dispatches.Total, is_a_harness: bool) -> dict[str, float]:
    each_us = total.nanoseconds / total.dispatches / 1000
    if is_a_harness:
        # A harness repeats a benchmark until some time has passed, so a slower kernel would have the same total.
        return {KERNEL_METRIC: each_us}
    return {
        kernel_times.TOTAL: total.nanoseconds / 1e9,
        kernel_times.DISPATCHES: total.dispatches,
        kernel_times.PER_DISPATCH: each_us,
    }


def _rows(totals: Mapping[str, dispatches.Total], process: FinishedProcess) -> dict[str, tuple[str, dispatches.Total]]:
    """Return, by the name of its row, each kernel's full name and its total.

    Which kernels get a row must be the same on every side and in every round. So that is noted in the warm-ups, in a
    file that all sides share. Overloads get their parameters, and the analysis then gives them those on every side.
    """
    from pipeline.readers.kernels.names import demangled

    by_name: dict[str, dispatches.Total] = defaultdict(dispatches.Total)
    for symbol, total in totals.items():
        joined = by_name[process.clean(demangled(symbol))]
        joined.dispatches += total.dispatches
        joined.nanoseconds += total.nanoseconds
    ranked = sorted(by_name, key=lambda name: -by_name[name].nanoseconds)
    file = process.shared / f"traced-{digest(process.run.case)}.json"
    chosen = set(json.loads(file.read_text())) if file.exists() else set()
    overloaded = {row for row, count in Counter(map(row_name, ranked)).items() if count > 1}
    if process.run.round == 0 or not file.exists():
        chosen.update(map(row_name, ranked[:MOST_ROWS]))
        file.write_text(json.dumps(sorted(chosen)))
    return {
        row_name(name, with_parameters=row_name(name) in overloaded): (name, by_name[name])
        for name in ranked
        if len(ranked) <= MOST_ROWS or row_name(name) in chosen
    }
