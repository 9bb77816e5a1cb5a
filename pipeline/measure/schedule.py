"""Which rounds are still to run, in which order the variants take their turns, and where they start."""

import random
from collections.abc import Iterable, Mapping, Sequence

from pipeline.measure.work import Job, Round
from pipeline.model.runs import Case, Kind, Run


def turn_order(variants: Sequence[str], seed: int, case: Case, kind: Kind, number: int) -> tuple[str, ...]:
    """Random, but within each block of as many rounds as variants, every variant has every place once."""
    block, row = divmod(number - 1, len(variants))
    generator = random.Random(f"{seed}/{case}/{kind}/{block}")
    names = generator.sample(list(variants), len(variants))
    shift = generator.sample(range(len(names)), len(names))[row]
    return (*names[shift:], *names[:shift])


def first_cpu(allowed: Iterable[int], seed: int, number: int) -> int:
    """The CPU on which all runs of a round start.

    Left alone, the kernel starts each run on another CPU than the last, and CPUs differ in speed from second to
    second, with their clocks and the work on their sibling threads. It varies between rounds, so no CPU decides alone.
    """
    return random.Random(f"{seed}/cpu/{number}").choice(sorted(allowed))


def remaining(
    jobs: Iterable[Job], wanted: Mapping[tuple[Case, Kind], int], stored: Iterable[Run], seed: int
) -> list[Round]:
    """The rounds that bring each job up to its wanted count.

    Every job has its first round before any has its second, so that a bad minute on the machine
    costs each test one round, and an interrupted run has something of everything.
    """
    done: set[tuple[Case, Kind, str, int]] = set()
    stopped: set[tuple[Case, Kind, str]] = set()
    for run in stored:
        done.add((run.job_case, run.kind, run.variant, run.round))
        if stops_job(run):
            stopped.add((run.job_case, run.kind, run.variant))
    rounds = []
    kinds: tuple[Kind, ...] = ("bare", "scalene")
    for job in jobs:
        for kind in kinds:
            able = [
                name
                for name, command in job.commands.items()
                if (kind == "bare" or command.profiling)
                and stopped.isdisjoint({(job.case, "bare", name), (job.case, kind, name)})
            ]
            for number in range(1, wanted.get((job.case, kind), 0) + 1):
                lacking = [name for name in able if (job.case, kind, name, number) not in done]
                if lacking:
                    rounds.append(Round(job, kind, number, turn_order(lacking, seed, job.case, kind, number)))
    return sorted(rounds, key=lambda planned: planned.number)


def stops_job(run: Run) -> bool:
    """A command that failed is not run again: its cell is `failed` whatever follows, and a hang costs a time-out."""
    return run.status != "ok" and run.job_case == run.case
