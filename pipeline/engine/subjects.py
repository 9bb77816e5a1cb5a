"""Find what is worth profiling once the verdicts are known: whole tasks, or single benchmarks of a harness."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from statistics import median
from typing import NamedTuple

from pipeline.analysis.hotspots.changed_cases import changes_by_task
from pipeline.analysis.verdicts.twins import aligned
from pipeline.instruments.protocol import CaseSoFar
from pipeline.measure.profiled_runs import time_limit_s
from pipeline.measure.work import Benchmark, Task
from pipeline.model import units
from pipeline.model.runs import Case, Recording, Run

MOST_BENCHMARKS = 10
"""How many of a harness's benchmarks are profiled. Those that changed most come first."""


class Subject(NamedTuple):
    """A task that the instruments may run, with what is known of its case."""

    task: Task
    case: CaseSoFar


def subjects(tasks: Sequence[Task], recording: Recording) -> tuple[list[Subject], list[str]]:
    """Return the subjects, and a warning for each changed benchmark that is not among them."""
    changes, has_baseline = changes_by_task(recording), recording.experiment.has_baseline
    recording, found, warnings = aligned(recording), [], []
    # The tasks that are one benchmark of a harness.
    own_benchmarks = {run.case for run in recording.runs if run.selector and not run.job}
    for task in with_bare_times(tasks, recording):
        change = changes.get(task.case)
        if not any(command.profiling for command in task.commands.values()):
            continue
        if not task.has_single_benchmarks:
            case = CaseSoFar(has_baseline)
            if change:
                case = case._replace(changed=change.quantities, only_waits_differ=change.is_only_waiting)
            found.append(Subject(task, case))
        elif change and (rows := [task.case] if task.case in own_benchmarks else change.rows):
            single = list(_single_benchmarks(task, rows[:MOST_BENCHMARKS], recording))
            found += [Subject(alone, CaseSoFar(changed=frozenset({"time"}), is_a_benchmark=True)) for alone in single]
            if len(single) < min(len(rows), MOST_BENCHMARKS):
                warnings.append(
                    f"{task.case.test}: A changed benchmark has no cause, since it cannot be run alone. That takes a "
                    "name of its own, and a command that is not a script, such as '{python} -m pytest' or 'go test'."
                )
            if len(rows) > MOST_BENCHMARKS:
                warnings.append(
                    f"{task.case.test}: Only the {MOST_BENCHMARKS} benchmarks that changed most were profiled. "
                    "Name another with --tests to see its cause."
                )
    return found, warnings


def with_bare_times(tasks: Sequence[Task], recording: Recording) -> list[Task]:
    """Tell each task's instruments how long its slowest side takes bare. They choose their sampling rate from that."""
    runs: dict[Case, list[Run]] = defaultdict(list)
    for run in recording.runs:
        if run.kind == "bare":
            runs[run.case].append(run)

    def timed(task: Task) -> Task:
        wall_s, cpu_s = (max(_medians(runs[task.case], name).values(), default=None) for name in ("wall_s", "cpu_s"))
        commands = {
            side: replace(command, profiling=replace(command.profiling, bare_s=wall_s, bare_cpu_s=cpu_s))
            for side, command in task.commands.items()
            if command.profiling
        }
        return replace(task, commands={**task.commands, **commands})

    return list(map(timed, tasks))


def _medians(runs: Sequence[Run], metric: str) -> dict[str, float]:
    """Return each side's median of a metric."""
    values = defaultdict(list)
    for run in runs:
        if run.values.get(metric):
            values[run.variant].append(run.values[metric])
    return {side: median(of_side) for side, of_side in values.items()}


def _single_benchmarks(task: Task, rows: Sequence[Case], recording: Recording) -> Iterator[Task]:
    """Yield a task for each of these benchmarks that can be run alone."""
    bare = [run for run in recording.runs if run.kind == "bare" and run.task_case == task.case]
    harness_s = max(_medians([run for run in bare if run.case == task.case], "wall_s").values(), default=0.0)
    for row in rows:
        runs = [run for run in bare if run.case == row]
        seconds, commands = _seconds_per_iteration(runs, recording), {}
        selectors = {run.variant: run.selector for run in runs if run.selector and not run.namesakes}
        for side, command in task.commands.items():
            if command.single_benchmark and command.profiling and side in selectors and side in seconds:
                takes_a_count = all(selector.takes_a_count for selector in selectors.values())
                benchmark = Benchmark(selectors[side].name, takes_a_count, seconds[side], max(seconds.values()))
                profiling = replace(command.profiling, bare_s=1.0, bare_cpu_s=max(1.0, benchmark.slowest_s))
                if alone := command.single_benchmark(command, profiling, benchmark):
                    commands[side] = replace(alone, single_benchmark=None)
        if commands:
            limit_s = time_limit_s(task.timeout_s, harness_s)
            yield Task(row, commands, limit_s, check_output=False, warms_up=False)


def _seconds_per_iteration(runs: Sequence[Run], recording: Recording) -> dict[str, float]:
    """Return each side's time of one iteration, which is the first time that a harness reports."""
    for name in dict.fromkeys(name for run in runs for name in run.values):
        if recording.metrics[name].quantity == "time" and (factor := units.factor(recording.metrics[name].unit, "s")):
            return {side: value * factor for side, value in _medians(runs, name).items()}
    return {}
