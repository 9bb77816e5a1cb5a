"""For how long the kernel has a script's threads asleep, found by looking at /proc every few milliseconds.

A thread that is queueing for a CPU, or that py-spy has stopped, is not asleep. This runs in the target's interpreter.
"""

from __future__ import annotations

import os
import time

_RUNNABLE, _STOPPED = b"R", b"t"
_LEAST_PAUSE_S = 0.01
# With many threads a look takes long, so the pause after it is this many times its CPU time.
_PAUSE_PER_LOOK = 20
# py-spy wakes a sleeping thread at each sample, which costs that thread less than this share of a CPU.
_MOST_USED_ASLEEP = 0.1


class ThreadStates:
    def __init__(self, script: int) -> None:
        self.main_asleep_s = 0.0
        self.others_asleep_s: dict[int, float] = {}
        """By process id, the time asleep, summed over the process's threads. The script's main thread is left out."""
        self.children_s = 0.0
        """For how long the script's main thread had a child process."""
        self.awake_s = 0.0
        """The time spent running, queueing or stopped, summed over all threads."""
        self.pause_s = _LEAST_PAUSE_S
        """How long to wait before the next look."""
        self._script, self._looked_at = script, time.monotonic()
        self._sleepers: dict[int, float] = {}
        """The threads that were asleep at the last look, each with the CPU time that it had used by then."""

    def look(self) -> None:
        """Read the state of every thread, and add the time since the last look to the total for that state."""
        now, cpu_before_s = time.monotonic(), time.process_time()
        passed_s, self._looked_at = now - self._looked_at, now
        processes = [self._script]
        while processes:
            process = processes.pop()
            for thread in _threads_of(process):
                folder = f"/proc/{process}/task/{thread}"
                children = _read(f"{folder}/children").split()
                processes += map(int, children)
                asleep_s = passed_s if self._is_asleep(thread, folder, passed_s) else 0.0
                self.awake_s += passed_s - asleep_s
                if thread == self._script:
                    self.main_asleep_s += asleep_s
                    self.children_s += passed_s if children else 0.0
                else:
                    self.others_asleep_s[process] = self.others_asleep_s.get(process, 0.0) + asleep_s
        self.pause_s = max(_LEAST_PAUSE_S, _PAUSE_PER_LOOK * (time.process_time() - cpu_before_s))

    def _is_asleep(self, thread: int, folder: str, passed_s: float) -> bool:
        """Return whether the thread sleeps. One that py-spy has only woken for a sample still counts as asleep."""
        state = _read(f"{folder}/stat").rpartition(b") ")[2][:1]
        used_s = int(_read(f"{folder}/schedstat").partition(b" ")[0] or 0) / 1e9
        used_before_s = self._sleepers.pop(thread, None)
        # A kernel that keeps no such figures gives zero, and then the state alone decides.
        was_only_woken = used_before_s and used_s and used_s - used_before_s < _MOST_USED_ASLEEP * passed_s
        if state in (_RUNNABLE, _STOPPED) and not was_only_woken:
            return False
        self._sleepers[thread] = used_s
        return True


def _threads_of(process: int) -> list[int]:
    try:
        return list(map(int, os.listdir(f"/proc/{process}/task")))
    except OSError:
        return []


def _read(path: str) -> bytes:
    try:
        with open(path, "rb", buffering=0) as stream:
            return stream.read()
    except OSError:
        return b""
