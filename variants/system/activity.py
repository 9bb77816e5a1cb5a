"""Finds out when a running program works and when it waits, by sampling its threads. It runs inside the supervisor.

A thread that could run, and only waits for a CPU, has the same state as one that is running. So the time in which no
thread has that state is the program's own waiting, however many other programs share its CPU. The kernel's account of
run-queue time would be exact, but it is lost with each child that ends, and counts twice where two threads queue.
"""

import signal

from variants.system.descendants import Descendants, entries, fields

_CLOSE_LOOK_EVERY_S = 0.02


def _ignores_children(pid: str) -> bool:
    """Returns whether the process ignores SIGCHLD. The kernel then discards its children's CPU time when they end."""
    ignored = b"".join(fields(f"/proc/{pid}/stat")[2:]).split()[28:29]
    return bool(ignored and int(ignored[0]) >> (signal.SIGCHLD - 1) & 1)


class Activity:
    def __init__(self, descendants: Descendants, now: float, *, thorough: bool) -> None:
        """With `thorough`, all four public attributes are measured. Without it only `waiting_s` is, for less CPU."""
        self.waiting_s = 0.0
        self.parallel_s = self.overlap_s = 0.0
        self.hides_children = False
        """`process.Outcome` says what these four attributes mean."""
        self._thorough = thorough
        self._descendants = descendants
        self._threads: list[str] = []
        self._mark = b""
        self._sampled = self._looked_closely = now
        self._runnable = 1

    def sample(self, now: float) -> None:
        runnable = self._count()
        # A child may have ended, and woken its parent, between the reading of one and the other. So count again.
        if runnable == 0 or runnable > 1:
            runnable = self._count()
        # The state changed at some time between two samples, so each sample stands for half of the interval.
        for count in (self._runnable, runnable):
            if count == 0:
                self.waiting_s += (now - self._sampled) / 2
            if count > 1:
                self.parallel_s += (now - self._sampled) / 2
            self.overlap_s += max(count - 1, 0) * (now - self._sampled) / 2
        self._sampled, self._runnable = now, runnable
        if self._thorough and now - self._looked_closely > _CLOSE_LOOK_EVERY_S:
            self._looked_closely = now
            self.hides_children = self.hides_children or any(map(_ignores_children, self._descendants.pids))

    def finish(self, now: float) -> None:
        """Accounts for the time between the last sample and the program's end.

        The program had to run in order to end, so the end counts as a sample in which it was not waiting.
        """
        if self._runnable == 0:
            self.waiting_s += (now - self._sampled) / 2

    def _count(self) -> int:
        """Counts the threads that can run. Unless the sampling is thorough, it stops at the first."""
        if not self._thorough and self._threads and fields(self._threads[0])[:1] == [b"R"]:
            return 1
        self._find_threads()
        runnable = 0
        for place, thread in enumerate(self._threads):
            if fields(thread)[:1] == [b"R"]:
                # Move the thread to the front, since it is the likeliest to be running next time too.
                self._threads[runnable], self._threads[place] = thread, self._threads[runnable]
                runnable += 1
                if not self._thorough:
                    break
        return runnable

    def _find_threads(self) -> None:
        mark = self._descendants.refresh()
        if mark != self._mark:
            self._mark = mark
            pids = self._descendants.pids
            self._threads = [
                f"/proc/{pid}/task/{thread}/stat" for pid in pids for thread in entries(f"/proc/{pid}/task")
            ]
