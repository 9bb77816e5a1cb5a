"""Time a short, fixed piece of work between rounds, so that a later run can tell whether the machine has changed."""

import os
import time
from collections.abc import Iterable

from pipeline.model.runs import Calibration

# Stored calibrations are compared with new ones, so these must not change.
_STEPS, _KEYS = 100_000, 30_011
# A calibration is repeated at most this often.
_EVERY_S = 0.25


class Calibrator:
    def __init__(self) -> None:
        self._last: Calibration | None = None
        self._due = 0.0

    def recent(self, cpu: int) -> Calibration:
        """Return a recent calibration, or make one on this CPU.

        Short rounds share one, so that it costs little time.
        """
        if self._last is None or time.monotonic() >= self._due:
            self._last = _calibrate(cpu, os.sched_getaffinity(0))
            self._due = time.monotonic() + _EVERY_S
        return self._last


def _calibrate(cpu: int, allowed: Iterable[int]) -> Calibration:
    os.sched_setaffinity(0, [cpu])
    try:
        began, cpu_began = time.monotonic(), time.thread_time()
        table: dict[int, str] = {}
        for step in range(_STEPS):
            table[step * 7919 % _KEYS] = str(step)
        return Calibration(round(time.thread_time() - cpu_began, 6), round(time.monotonic() - began, 6))
    finally:
        os.sched_setaffinity(0, allowed)
