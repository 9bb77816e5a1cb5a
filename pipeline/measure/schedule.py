"""Which rounds are still to run, in which order the sides take their turns, and where they start."""

import random
from collections.abc import Iterable, Mapping, Sequence

from pipeline.instruments import table
from pipeline.measure.work import Round, Task
from pipeline.model.pairing import Choice
from pipeline.model.runs import Case, Kind, Run


def turn_order(sides: Sequence[str], seed: int, case: Case, kind: Kind, number: int) -> tuple[str, ...]:
    """Return the order in which the sides start in round `number`.

    The order is random but balanced: with three sides, each is first, second and third once in every three rounds.
    """
    block, row = divmod(number - 1, len(sides))
    generator = random.Random(f"{seed}/{case}/{kind}/{block}")
    names = generator.sample(list(sides), len(sides))
    shift = generator.sample(range(len(names)), len(names))[row]
    return (*names[shift:], *names[:shift])


def first_cpu(allowed: Iterable[int], seed: int, number: int) -> int:
    """Return the CPU on which all runs of round `number` start.

    Left alone, the kernel starts each run on another CPU than the last. But CPUs differ in speed from second to second,
    with their clocks and the work on their sibling threads. The choice varies between rounds, so that no single CPU
    decides the result.
    """
    return random.Random(f"{seed}/cpu/{number}").choice(sorted(allowed))


def remaining(
    tasks: Iterable[Task], wanted: Mapping[tuple[Case, Kind], int], stored: Iterable[Run], seed: int
) -> list[Round]:
    """Return the rounds that `stored` lacks. `wanted` gives the number of rounds for each case and kind of run.

    Every task has its first round before any has its second. So a bad minute on the machine costs each test only one
    round, and an interrupted run has some rounds of every test.
    """
    done: set[tuple[Case, Kind, str, int]] = set()
    stopped: set[tuple[Case, Kind, str]] = set()
    chosen: dict[Case, Choice] = {}
    in_own_time: set[Case] = set()
    for run in sorted(stored, key=lambda run: run.round):
        if run.pairing_choice:
            chosen[run.task_case] = run.pairing_choice
        if run.leaves_out_queueing:
            in_own_time.add(run.task_case)
        done.add((run.task_case, run.kind, run.variant, run.round))
        if run.stops_task:
            stopped.add((run.task_case, run.kind, run.variant))
    rounds = []
    for task in tasks:
        for kind in ("bare", *table.NAMES):
            able_sides = [
                side
                for side, command in task.commands.items()
                if command.can_run(kind) and stopped.isdisjoint({(task.case, "bare", side), (task.case, kind, side)})
            ]
            for number in range(1, wanted.get((task.case, kind), 0) + 1):
                lacking = [side for side in able_sides if (task.case, kind, side, number) not in done]
                if lacking:
                    order = turn_order(lacking, seed, task.case, kind, number)
                    rounds.append(Round(task, kind, number, order, chosen.get(task.case), task.case in in_own_time))
    return sorted(rounds, key=lambda planned: planned.number)
