"""Measure an experiment to its end: a fixed number of rounds, or until every test is decided."""

from collections import defaultdict
from collections.abc import Generator, Iterable, Iterator, Sequence
from dataclasses import replace
from statistics import median

from pipeline.analysis.hotspots import profilers
from pipeline.analysis.verdicts import stopping
from pipeline.analysis.verdicts.estimate import FEWEST_RUNS
from pipeline.engine.conditions import Conditions
from pipeline.measure import schedule
from pipeline.measure.profilers.profiling import py_spy_rate
from pipeline.measure.work import Round, Site, Task
from pipeline.model.runs import Case, Kind, Plan, Profiler, Recording
from pipeline.store import recordings

_FIRST_PY_SPY_ROUNDS = 3
_Wanted = dict[tuple[Case, Kind], int]


def lacking(tasks: Sequence[Task], plan: Plan, site: Site, conditions: Conditions) -> Iterator[list[Round]]:
    """Whatever the store lacks, so that a first run, a resumed one and a replot are all the same.

    Each list must be run before the next is asked for.
    """
    recording = recordings.load(site.store)

    def up_to(wanted: _Wanted) -> Generator[list[Round], None, bool]:
        nonlocal recording
        if rounds := schedule.remaining(_with_rates(tasks, recording), wanted, recording.runs, site.seed):
            yield rounds
            recording = recordings.load(site.store)
        return bool(rounds)

    def profiled(cases: Iterable[Case], *kinds: Profiler) -> _Wanted:
        return {(case, kind): plan.scalene_iterations for case in cases for kind in kinds}

    cases, has_baseline = [task.case for task in tasks], recording.experiment.has_baseline
    # Without a baseline there is no change to wait for: where the time goes is the question.
    first: tuple[Profiler, ...] = ("scalene",) if has_baseline else ("py-spy", "scalene")
    first = first if plan.profiler == "auto" else (plan.profiler,)
    if plan.adaptive:
        while True:
            results = conditions.judge(recording)
            measured = [run for run in recording.runs if run.variant in tasks[0].commands]
            wanted = stopping.next_rounds(cases, measured, results, plan, conditions.undecided)
            if not (yield from up_to({(case, "bare"): count for case, count in wanted.items()})):
                break
        yield from up_to(
            profiled(stopping.worth_explaining(recording.runs, results) if has_baseline else cases, *first)
        )
    else:
        at_once = [task.case for task in tasks if not (task.profiles_only_changes and has_baseline)]
        bare: _Wanted = {(case, "bare"): plan.iterations for case in cases}
        if conditions.spares_unchanged and has_baseline and plan.scalene_iterations > FEWEST_RUNS:
            yield from up_to(bare | dict.fromkeys(profiled(at_once, *first), FEWEST_RUNS))
            not_same = stopping.not_shown_unchanged(recording.runs, conditions.judge(recording))
            yield from up_to(profiled(not_same.intersection(at_once), *first))
        else:
            yield from up_to(bare | profiled(at_once, *first))
        if len(at_once) < len(cases):
            yield from up_to(profiled(stopping.worth_explaining(recording.runs, conditions.judge(recording)), *first))
    if plan.profiler == "py-spy":
        yield from up_to(profiled(profilers.unwatched(recording), "scalene"))
    elif plan.profiler == "auto" and any(command.profiling for task in tasks for command in task.commands.values()):
        needy = profilers.for_py_spy(recording, tasks[0].commands)
        if needy and conditions.unexplained and plan.scalene_iterations > _FIRST_PY_SPY_ROUNDS:
            yield from up_to({(case, "py-spy"): _FIRST_PY_SPY_ROUNDS for case in needy})
            needy.intersection_update(conditions.unexplained(recording))
        yield from up_to(profiled(needy, "py-spy"))


def _with_rates(tasks: Sequence[Task], recording: Recording) -> Iterator[Task]:
    """With py-spy's rate chosen from the slowest side's bare time, where that is known. All sides get the same."""
    times: dict[Case, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    for run in recording.runs:
        if run.kind == "bare" and run.values.get("wall_s"):
            times[run.task_case][run.variant].append(run.values["wall_s"])
    for task in tasks:
        commands = dict(task.commands)
        for side, command in task.commands.items():
            if command.profiling and task.case in times:
                rate = py_spy_rate(max(map(median, times[task.case].values())))
                commands[side] = replace(command, profiling=replace(command.profiling, py_spy_rate=rate))
        yield replace(task, commands=commands)
