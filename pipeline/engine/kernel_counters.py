"""Choose the GPU kernels whose time changed most, and plan a run of each side under rocprof-compute for them."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from pipeline.analysis.verdicts.twins import aligned
from pipeline.measure.work import Round, Task
from pipeline.model.kernel_times import COUNTERS
from pipeline.model.report import Result
from pipeline.model.runs import Recording
from variants.system.errors import UsageError

MOST_KERNELS = 3
"""How many kernels of a test are profiled."""
_PASSES = 20
"""The profiler runs the program about this many times, since a GPU can count only a few things at once."""


def counter_rounds(
    tasks: Sequence[Task], recording: Recording, results: Sequence[Result], warn: Callable[[str], None]
) -> Iterator[Round]:
    """Yield the rounds that the store lacks: one for each task in which a kernel got slower or faster."""
    done = {(run.case, run.variant) for run in recording.runs if run.kind == COUNTERS}
    changed = [result for result in results if result.is_judged and result.verdict in ("worse", "better")]
    changed.sort(key=lambda result: (result.verdict != "worse", -abs((result.value or 0) - (result.baseline or 0))))
    runs = aligned(recording).runs
    for task in tasks:
        names = {run.case: run.selector.name for run in runs if run.selector and run.job == task.case}
        kernels = list(dict.fromkeys(names[result.case] for result in changed if result.case in names))[:MOST_KERNELS]
        try:
            commands = {
                side: traced.with_counters(traced, kernels)
                for side, traced in task.commands.items()
                if kernels and traced.with_counters and (task.case, side) not in done
            }
        except UsageError as error:
            warn(f"The kernels that changed have no hardware counters. {error}")
            return
        if commands:
            profiling = replace(task, commands=commands, timeout_s=task.timeout_s * _PASSES, warms_up=False)
            yield Round(profiling, COUNTERS, 1, tuple(commands))
