"""What a running program is doing, from samples of its threads' states. It runs inside the supervisor.

A thread that could run, and only waits for a CPU, has the same state as one that is running. So the time in which no
thread has that state is the program's own waiting, however many others share its CPU. The kernel's account of
run-queue time would be exact, but it is lost with each child that ends, and counts twice where two threads queue.
"""

import contextlib
import os
import signal

_CLOSE_LOOK_EVERY_S = 0.02


def _read(path: str) -> bytes:
    """Nothing for a process that has ended."""
    try:
        descriptor = os.open(path, os.O_RDONLY)
        try:
            return os.read(descriptor, 1024)
        finally:
            os.close(descriptor)
    except OSError:
        return b""


def _entries(folder: str) -> list[str]:
    try:
        return os.listdir(folder)
    except OSError:
        return []


def _fields(path: str) -> list[bytes]:
    """Those of a stat file that follow the name: the state, the parent, and the rest."""
    return _read(path).rpartition(b") ")[2].split(maxsplit=2)


def children() -> list[int]:
    me = [b"%d" % os.getpid()]
    return [int(pid) for pid in filter(str.isdigit, _entries("/proc")) if _fields(f"/proc/{pid}/stat")[1:2] == me]


def _ignores_children(pid: str) -> bool:
    """The kernel then discards their CPU time when they end."""
    ignored = b"".join(_fields(f"/proc/{pid}/stat")[2:]).split()[28:29]
    return bool(ignored and int(ignored[0]) >> (signal.SIGCHLD - 1) & 1)


class Activity:
    """Follows all descendants of this process. As a subreaper, it keeps those that leave their parents."""

    def __init__(self, now: float, devices: list[str], *, thorough: bool) -> None:
        """Only a `thorough` one, which costs more, finds out more than `waiting_s`."""
        self.waiting_s = 0.0
        self.parallel_s = 0.0
        """The time in which two threads or more could run."""
        self.opened_device = self.hides_children = False
        self._devices, self._thorough = tuple(devices), thorough
        self._is_ours = dict.fromkeys(_entries("/proc"), False)
        self._threads: list[str] = []
        self._newest = b""
        self._sampled = self._looked_closely = now
        self._runnable = 1

    def sample(self, now: float) -> None:
        runnable = self._count()
        # A child may have ended, and woken its parent, between our looks at the two.
        if runnable == 0 or runnable > 1:
            runnable = self._count()
        # The state changed at some time between two samples, so each of them stands for half of it.
        for count in (self._runnable, runnable):
            self.waiting_s += (count == 0) * (now - self._sampled) / 2
            self.parallel_s += (count > 1) * (now - self._sampled) / 2
        self._sampled, self._runnable = now, runnable
        if self._thorough and now - self._looked_closely > _CLOSE_LOOK_EVERY_S:
            self._looked_closely = now
            self.opened_device = self.opened_device or self._has_device_open()
            self.hides_children = self.hides_children or any(map(_ignores_children, self._ours()))

    def finish(self, now: float) -> None:
        """The program has ended, for which it had to run."""
        self.waiting_s += (self._runnable == 0) * (now - self._sampled) / 2

    def _count(self) -> int:
        """The threads that can run, up to the number that matters."""
        if not self._thorough and self._threads and _fields(self._threads[0])[:1] == [b"R"]:
            return 1
        self._find_threads()
        found = 0
        for place, thread in enumerate(self._threads):
            if _fields(thread)[:1] == [b"R"]:
                # It is the likeliest to be running next time too.
                self._threads[found], self._threads[place] = thread, self._threads[found]
                found += 1
                if found > self._thorough:
                    break
        return found

    def _find_threads(self) -> None:
        # The last field is the id that the system gave out last, so while that stays there is nothing new.
        newest = _read("/proc/loadavg").rpartition(b" ")[2].strip()
        if newest == self._newest and newest.strip(b"0"):
            return
        self._newest = newest
        present = _entries("/proc")
        self._is_ours = {pid: self._descends(pid) for pid in present if pid.isdigit()}
        self._threads = [
            f"/proc/{pid}/task/{one}/stat" for pid in self._ours() for one in _entries(f"/proc/{pid}/task")
        ]

    def _descends(self, pid: str) -> bool:
        if pid not in self._is_ours:
            parent = b"".join(_fields(f"/proc/{pid}/stat")[1:2]).decode()
            self._is_ours[pid] = parent == str(os.getpid()) or (parent not in ("", "0") and self._descends(parent))
        return self._is_ours[pid]

    def _ours(self) -> list[str]:
        return [pid for pid, is_ours in self._is_ours.items() if is_ours]

    def _has_device_open(self) -> bool:
        for pid in self._ours():
            for descriptor in _entries(f"/proc/{pid}/fd"):
                with contextlib.suppress(OSError):
                    if os.readlink(f"/proc/{pid}/fd/{descriptor}").startswith(self._devices):
                        return True
        return False
