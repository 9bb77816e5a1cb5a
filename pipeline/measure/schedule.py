"""Which rounds are still to run, in which order the sides take their turns, and where they start."""

import random
from collections.abc import Iterable, Mapping, Sequence

from pipeline.measure.work import Round, Task
from pipeline.model.pairing import ASKED_FOR, UNSET, Choice
from pipeline.model.runs import Case, Kind, Run


def turn_order(sides: Sequence[str], seed: int, case: Case, kind: Kind, number: int) -> tuple[str, ...]:
    """Random, but within each block of as many rounds as sides, every side has every place once."""
    block, row = divmod(number - 1, len(sides))
    generator = random.Random(f"{seed}/{case}/{kind}/{block}")
    names = generator.sample(list(sides), len(sides))
    shift = generator.sample(range(len(names)), len(names))[row]
    return (*names[shift:], *names[:shift])


def first_cpu(allowed: Iterable[int], seed: int, number: int) -> int:
    """The CPU on which all runs of a round start.

    Left alone, the kernel starts each run on another CPU than the last, and CPUs differ in speed from second to
    second, with their clocks and the work on their sibling threads. It varies between rounds, so no CPU decides alone.
    """
    return random.Random(f"{seed}/cpu/{number}").choice(sorted(allowed))


def remaining(
    tasks: Iterable[Task], wanted: Mapping[tuple[Case, Kind], int], stored: Iterable[Run], seed: int
) -> list[Round]:
    """The rounds that bring each task up to its wanted count.

    Every task has its first round before any has its second, so that a bad minute on the machine
    costs each test one round, and an interrupted run has something of everything.
    """
    done: set[tuple[Case, Kind, str, int]] = set()
    stopped: set[tuple[Case, Kind, str]] = set()
    chosen: dict[Case, Choice] = {}
    for run in sorted(stored, key=lambda run: run.round):
        if run.pairing_reason not in ("", ASKED_FOR, UNSET):
            chosen[run.task_case] = Choice(run.pairing, run.pairing_reason)
        done.add((run.task_case, run.kind, run.variant, run.round))
        if stops_task(run):
            stopped.add((run.task_case, run.kind, run.variant))
    rounds = []
    kinds: tuple[Kind, ...] = ("bare", "py-spy", "scalene")
    for task in tasks:
        for kind in kinds:
            able = [
                name
                for name, command in task.commands.items()
                if command.can_run(kind) and stopped.isdisjoint({(task.case, "bare", name), (task.case, kind, name)})
            ]
            for number in range(1, wanted.get((task.case, kind), 0) + 1):
                lacking = [name for name in able if (task.case, kind, name, number) not in done]
                if lacking:
                    order = turn_order(lacking, seed, task.case, kind, number)
                    rounds.append(Round(task, kind, number, order, task.choice or chosen.get(task.case)))
    return sorted(rounds, key=lambda planned: planned.number)


def stops_task(run: Run) -> bool:
    """A command that failed is not run again: its cell is `failed` whatever follows, and a hang costs a time-out."""
    return run.status != "ok" and run.task_case == run.case
