"""With --iterations auto, let a suite's further rounds run only the benchmarks that are still undecided."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace

from pipeline.analysis.verdicts.twins import aligned
from pipeline.measure.work import Task
from pipeline.model.report import Result
from pipeline.model.runs import Case, Recording


def narrowed_to_the_undecided(tasks: Sequence[Task], recording: Recording, undecided: Iterable[Result]) -> list[Task]:
    """Return the tasks. One stays whole if any of its sides cannot be told which benchmarks to run."""
    if not any(command.only_benchmarks for task in tasks for command in task.commands.values()):
        return list(tasks)
    open_cases = {result.case for result in undecided}
    rows: dict[Case, set[Case]] = defaultdict(set)
    names: dict[tuple[Case, str], str] = {}
    ambiguous: set[Case] = set()
    for run in (run for run in aligned(recording).runs if run.kind == "bare"):
        if run.case in open_cases:
            rows[run.task_case].add(run.case)
        if run.selector:
            names[run.case, run.variant] = run.selector.name
        if run.namesakes:
            # They are told apart by their order, which a filter would change.
            ambiguous.add(run.task_case)

    def narrowed(task: Task) -> Task:
        commands = {}
        for side, command in task.commands.items():
            wanted = [names.get((row, side), "") for row in sorted(rows[task.case], key=str)]
            is_possible = wanted and all(wanted) and task.case not in ambiguous
            fewer = command.only_benchmarks(command, wanted) if is_possible and command.only_benchmarks else None
            if fewer is None:
                return task
            commands[side] = fewer
        return replace(task, commands=commands)

    return list(map(narrowed, tasks))
