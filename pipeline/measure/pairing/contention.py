"""Measure how much of its core a run has to give up to the core's other hardware thread.

On a shared machine, somebody else's work comes and goes on that thread. It slows most code by up to 1.7 times, and is
the main reason why two runs alone differ. It hardly slows a chain of divisions, which leaves most of the core idle. So
the *contention* is the time of an ordinary loop divided by that of such a chain. The clock rate cancels out, which
matters because the measured program can itself change it, as with wide vector instructions.
"""

import math
import os
import time
from collections.abc import Callable, Sequence
from statistics import harmonic_mean

from variants.system.process import Outcome, Supervisor

# Contention can change within milliseconds, so a short run needs close readings. Each takes about 40 µs from the run,
# so the pauses grow with the time, up to a limit.
_SHORTEST_PAUSE_S, _LONGEST_PAUSE_S, _PAUSE_PER_ELAPSED = 0.003, 0.012, 0.01
_LOOP_STEPS, _DIVIDEND, _DIVISOR = 300, 7**12_000, 1_000_003
# The first try finds the caches cold, and any may be interrupted.
_TRIES = 3
# A program's CPU time grows with about this power of the contention. It was from 0.65 to 1 for a loop in Python, for
# imports, and for a walk through memory.
_SENSITIVITY = 0.8
# Two readings within this factor count as equal.
_ALIKE = math.log(1.15)


def while_running(supervisors: Sequence[Supervisor], cpu: int) -> float:
    """Take readings on a CPU until the runs of these supervisors have ended, and return their mean."""
    allowed, began = os.sched_getaffinity(0), time.monotonic()
    os.sched_setaffinity(0, [cpu])
    try:
        readings, pauses = [_reading()], [_SHORTEST_PAUSE_S]
        for supervisor in supervisors:
            while not supervisor.has_replied(within_s=pauses[-1] * len(supervisors)):
                readings.append(_reading())
                elapsed_s = time.monotonic() - began
                pauses.append(min(max(_PAUSE_PER_ELAPSED * elapsed_s, _SHORTEST_PAUSE_S), _LONGEST_PAUSE_S))
    finally:
        os.sched_setaffinity(0, allowed)
    return harmonic_mean(readings, pauses)


def is_alike(first: Outcome, second: Outcome) -> bool:
    """Whether contention can have made little difference between two runs, however sensitive the program is."""
    return abs(math.log(second.contention / first.contention)) < _ALIKE


def disadvantage(first: Outcome, second: Outcome) -> float:
    """Estimate by how much contention lengthened the second run more than the first, as the logarithm of a ratio."""
    cpu_s, waiting_s = first.cpu_s + second.cpu_s, first.waiting_s + second.waiting_s
    computing_share = cpu_s / (cpu_s + waiting_s) if waiting_s else 1.0
    return _SENSITIVITY * computing_share * math.log(second.contention / first.contention)


def _reading() -> float:
    return _shortest_s(_loop) / _shortest_s(lambda: _DIVIDEND % _DIVISOR)


def _loop() -> int:
    total = 0
    for step in range(_LOOP_STEPS):
        total += step % 7
    return total


def _shortest_s(work: Callable[[], int]) -> float:
    times = []
    for _ in range(_TRIES):
        began = time.perf_counter()
        work()
        times.append(time.perf_counter() - began)
    return min(times)
