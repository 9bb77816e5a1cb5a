"""The time that this process loses because other processes have the CPUs. This runs in the target's interpreter.

Scalene calls all time off the CPU "system time". Without this correction, a line that only computes would seem to wait
whenever the machine is busy.
"""

from __future__ import annotations

import ctypes
import os
import resource
import threading
import time
from typing import NamedTuple

# Unlike the functions of `os`, these keep the interpreter's lock. Each release would let another thread run for 5 ms.
_LIBC = ctypes.PyDLL(None)
# A thread that ran for less than this between two samples is taken to have slept, and only been woken by Scalene's
# signal. Its queueing is not lost time, since its sleep ends no later for it.
_LEAST_WORK_S = 0.001
# The kernel reports a thread's queueing only when that ends, so up to this much is kept for the samples that follow.
_MOST_CARRIED_S = 0.05


class _Scheduled(NamedTuple):
    """For how long one thread has run, and has waited for a CPU, since it began."""

    running_s: float
    queued_s: float


class _Clocks(NamedTuple):
    wall_s: float
    cpu_s: float
    sleeps: int
    """How often the main thread has given up its CPU by itself. Zero where the kernel does not count that."""
    threads: dict[int, _Scheduled]


class Queueing:
    """Adds up the time that the process has lost waiting for a CPU. Use it only from the main thread."""

    def __init__(self) -> None:
        self.total_s = 0.0
        self.woken_late_s = 0.0
        """How late the latest sample came, because the main thread had to wait for a CPU when it was woken for it."""
        self._carried_s = 0.0
        self._last = _clocks()

    def since_last_call_s(self) -> float:
        """Return the time that was lost since the last call, and add it to `total_s`."""
        before, now = self._last, _clocks()
        self._last = now
        off_cpu_s = max(now.wall_s - before.wall_s - (now.cpu_s - before.cpu_s), 0.0)
        woken_late_s = 0.0
        for thread, totals in now.threads.items():
            earlier = before.threads.get(thread, _Scheduled(0.0, 0.0))
            if totals.running_s - earlier.running_s >= _LEAST_WORK_S:
                self._carried_s += totals.queued_s - earlier.queued_s
            elif thread == threading.get_native_id():
                woken_late_s = totals.queued_s - earlier.queued_s
        # If the main thread never slept, none of that time was its own waiting. This also covers what the kernel does
        # not count as queueing, such as the time that a hypervisor takes away.
        has_not_slept = 0 < before.sleeps == now.sleeps
        lost_s = off_cpu_s if has_not_slept else min(self._carried_s, off_cpu_s)
        self._carried_s = min(max(self._carried_s - lost_s, 0.0), _MOST_CARRIED_S)
        self.woken_late_s = min(woken_late_s, off_cpu_s - lost_s)
        self.total_s += lost_s
        return lost_s

    def skip_own_work(self) -> None:
        """Leave the time spent on handling a sample out of the calling thread's running time.

        Call this after each sample. Otherwise a sleeping thread would seem to have worked.
        """
        time.process_time()  # This makes the kernel bring the running thread's total up to date.
        thread = threading.get_native_id()
        if earlier := self._last.threads.get(thread):
            self._last.threads[thread] = earlier._replace(running_s=_scheduled(thread).running_s)


def _clocks() -> _Clocks:
    wall_s, cpu_s = time.perf_counter(), time.process_time()
    # `threading.enumerate` takes a lock, which the code that the signal interrupted may be holding.
    known = list(threading._active.values())  # type: ignore[attr-defined]
    numbers = {getattr(thread, "_native_id", None) for thread in known}
    threads = {number: _scheduled(number) for number in numbers if number}
    return _Clocks(wall_s, cpu_s, resource.getrusage(resource.RUSAGE_THREAD).ru_nvcsw, threads)


def _scheduled(thread: int) -> _Scheduled:
    """Read a thread's totals from /proc. They are zero if the thread has ended, or the kernel keeps no such figures."""
    descriptor = _LIBC.open(b"/proc/self/task/%d/schedstat" % thread, os.O_RDONLY | os.O_CLOEXEC)
    if descriptor < 0:
        return _Scheduled(0.0, 0.0)
    text = ctypes.create_string_buffer(128)
    try:
        _LIBC.read(descriptor, text, ctypes.c_size_t(len(text) - 1))
    finally:
        _LIBC.close(descriptor)
    running_ns, queued_ns = text.value.split()[:2] or (b"0", b"0")
    return _Scheduled(int(running_ns) / 1e9, int(queued_ns) / 1e9)
