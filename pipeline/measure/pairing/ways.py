"""The ways to run the sides of one round."""

import subprocess
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace

from pipeline.measure.pairing import contention
from pipeline.model.pairing import MOST_GROWTH
from variants.system.process import Launch, Outcome, Supervisor

Supervisors = Callable[[int], Supervisor]
"""Returns the supervisor of a round's n-th launch. A supervisor is the process that starts and times a run.

Only a fork server is tied to one side. The peak memory measured for a run is never below its supervisor's size, so a
larger supervisor would always count against the same side.
"""
RunRound = Callable[[Sequence[Launch], Supervisors], list[Outcome]]
"""One way to run a round. It returns the outcomes in the order of the launches."""

# The loop ends when its input is closed, so it does not outlive us even if we are killed.
_BUSY_LOOP = """
import os, select, sys
os.sched_setaffinity(0, [int(sys.argv[1])])
os.close(1)
while not select.select([0], [], [], 0)[0]:
    sum(range(20_000))
"""


def sequential(launches: Sequence[Launch], supervisors: Supervisors) -> list[Outcome]:
    """Run the sides one after the other."""
    return [supervisors(place).run(launch) for place, launch in enumerate(launches)]


def watched_alone(launches: Sequence[Launch], supervisors: Supervisors) -> list[Outcome]:
    """Run the sides one after the other, while sampling their threads and the contention for their core."""
    outcomes = []
    for place, launch in enumerate(launches):
        assert launch.first_cpu is not None
        supervisor = supervisors(place)
        supervisor.start(replace(launch, watch="all"))
        met = contention.while_running([supervisor], launch.first_cpu)
        outcomes.append(replace(supervisor.wait(), contention=met))
    return outcomes


def alone_in_own_time(launches: Sequence[Launch], supervisors: Supervisors) -> list[Outcome]:
    """Run the sides one after the other, but leave the wait for a CPU out of their wall times, as lockstep does."""
    outcomes = sequential([replace(launch, watch="waiting") for launch in launches], supervisors)
    return [_timed_as(outcome, time_alone_s(outcome)) for outcome in outcomes]


def lockstep(
    launches: Sequence[Launch],
    supervisors: Supervisors,
    *,
    apparent_cpus: Sequence[int] = (),
    crowd: int = 0,
    expects_waiting: bool = True,
    measures_contention: bool = False,
) -> list[Outcome]:
    """Run all sides at once on one CPU.

    The kernel switches between them every few milliseconds, so noise hits all alike. Each outcome's `wall_s` is the
    side's own time: its CPU time and its waiting, without the time that it queued for the CPU. A side that asks which
    CPUs it may use is told `apparent_cpus`. `crowd` is the number of busy loops that share the CPU too.

    Waiting is measured by sampling, which takes about 5% of a core. So it is left out unless the round
    `expects_waiting`.
    """
    cpu = launches[0].first_cpu
    assert cpu is not None
    running = [supervisors(place) for place in range(len(launches))]
    with _busy_loops(cpu, crowd):
        for supervisor, launch in zip(running, launches, strict=True):
            timeout_s = launch.timeout_s * (len(launches) + crowd) * MOST_GROWTH
            pinned = replace(launch, cpus=[cpu], apparent_cpus=apparent_cpus, timeout_s=timeout_s)
            supervisor.start(replace(pinned, watch="waiting") if expects_waiting else pinned)
        met = contention.while_running(running, cpu) if measures_contention else 1.0
        outcomes = [replace(supervisor.wait(), contention=met) for supervisor in running]
    if not expects_waiting:
        outcomes = list(map(_with_unsampled_waiting, outcomes))
    return [replace(_timed_as(outcome, own_time_s(outcome)), was_in_lockstep=True) for outcome in outcomes]


def _with_unsampled_waiting(outcome: Outcome) -> Outcome:
    """If a run waited after all, take its waiting from the kernel's accounts. They are exact only for one thread."""
    waiting_s = 0.0 if outcome.never_waited else outcome.wall_s - outcome.cpu_s - outcome.queued_s
    return replace(outcome, waiting_s=max(waiting_s, 0.0))


def _timed_as(outcome: Outcome, wall_s: float) -> Outcome:
    return replace(outcome, wall_s=wall_s, queued_s=0.0, left_out_s=outcome.wall_s - wall_s)


def own_time_s(outcome: Outcome) -> float:
    """What a watched run would have taken with one CPU to itself."""
    return outcome.cpu_s + outcome.waiting_s


def time_alone_s(outcome: Outcome) -> float:
    """What a watched run would have taken on an idle machine, as far as that can be told.

    Its elapsed time is too long if the machine was busy, and its own time is too long if it used several CPUs.
    """
    return min(outcome.wall_s, own_time_s(outcome))


@contextmanager
def _busy_loops(cpu: int, count: int) -> Iterator[None]:
    argv = [sys.executable, "-I", "-S", "-c", _BUSY_LOOP, str(cpu)]
    with ExitStack() as stack:
        # Each loop gets its own process session, as each side does, because the kernel may divide the CPU by session.
        loops = [
            stack.enter_context(
                subprocess.Popen(argv, stdin=subprocess.PIPE, stdout=subprocess.PIPE, start_new_session=True)
            )
            for _ in range(count)
        ]
        for loop in loops:
            assert loop.stdout
            # It closes its output when it is ready.
            loop.stdout.read()
        yield
