"""How the sides of a round take turns."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from pipeline.model.pairing import MOST_GROWTH
from variants.system.process import Launch, Outcome, Supervisor

_GPU_DEVICES = ("/dev/kfd", "/dev/dri/", "/dev/dxg", "/dev/nvidia", "/dev/accel/")
Supervisors = Callable[[int], Supervisor]
"""Gives the n-th supervisor. None belongs to a side, since its own size is the floor of a memory reading."""
RunRound = Callable[[Sequence[Launch], Supervisors], list[Outcome]]


def sequential(launches: Sequence[Launch], supervisors: Supervisors) -> list[Outcome]:
    """One after the other."""
    return [supervisors(0).run(launch) for launch in launches]


def watched_alone(launches: Sequence[Launch], supervisors: Supervisors) -> list[Outcome]:
    """As `sequential`, and with all that `trial.py` needs to know."""
    return sequential([replace(launch, watch="all", devices=_GPU_DEVICES) for launch in launches], supervisors)


def lockstep(launches: Sequence[Launch], supervisors: Supervisors) -> list[Outcome]:
    """All at once on one CPU. The kernel switches between them every few milliseconds, so they meet the same machine.

    A side's wall time is its own CPU time and its own waiting, without the time that it queued for the CPU.
    """
    running = [supervisors(place) for place in range(len(launches))]
    for supervisor, launch in zip(running, launches, strict=True):
        assert launch.first_cpu is not None
        timeout_s = launch.timeout_s * len(launches) * MOST_GROWTH
        supervisor.start(replace(launch, cpus=[launch.first_cpu], timeout_s=timeout_s, watch="waiting"))
    outcomes = [supervisor.wait() for supervisor in running]
    return [replace(outcome, wall_s=own_time_s(outcome)) for outcome in outcomes]


def own_time_s(outcome: Outcome) -> float:
    """What a watched run would have taken with one CPU to itself."""
    return outcome.cpu_s + outcome.waiting_s
