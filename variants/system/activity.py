"""What a running program is doing, from samples of its threads' states. It runs inside the supervisor.

A thread that could run, and only waits for a CPU, has the same state as one that is running. So the time in which no
thread has that state is the program's own waiting, however many others share its CPU. The kernel's account of
run-queue time would be exact, but it is lost with each child that ends, and counts twice where two threads queue.
"""

import signal

from variants.system.descendants import Descendants, entries, fields

_CLOSE_LOOK_EVERY_S = 0.02


def _ignores_children(pid: str) -> bool:
    """The kernel then discards their CPU time when they end."""
    ignored = b"".join(fields(f"/proc/{pid}/stat")[2:]).split()[28:29]
    return bool(ignored and int(ignored[0]) >> (signal.SIGCHLD - 1) & 1)


class Activity:
    def __init__(self, descendants: Descendants, now: float, *, thorough: bool) -> None:
        """Only a `thorough` one, which costs more, finds out more than `waiting_s`."""
        self.waiting_s = 0.0
        self.parallel_s = self.overlap_s = 0.0
        self.hides_children = False
        """`process.Outcome` says what these mean."""
        self._thorough = thorough
        self._descendants = descendants
        self._threads: list[str] = []
        self._mark = b""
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
            self.overlap_s += max(count - 1, 0) * (now - self._sampled) / 2
        self._sampled, self._runnable = now, runnable
        if self._thorough and now - self._looked_closely > _CLOSE_LOOK_EVERY_S:
            self._looked_closely = now
            self.hides_children = self.hides_children or any(map(_ignores_children, self._descendants.pids))

    def finish(self, now: float) -> None:
        """The program has ended, for which it had to run."""
        self.waiting_s += (self._runnable == 0) * (now - self._sampled) / 2

    def _count(self) -> int:
        """The threads that can run. Unless it is thorough, it counts no further than one."""
        if not self._thorough and self._threads and fields(self._threads[0])[:1] == [b"R"]:
            return 1
        self._find_threads()
        found = 0
        for place, thread in enumerate(self._threads):
            if fields(thread)[:1] == [b"R"]:
                # It is the likeliest to be running next time too.
                self._threads[found], self._threads[place] = thread, self._threads[found]
                found += 1
                if not self._thorough:
                    break
        return found

    def _find_threads(self) -> None:
        mark = self._descendants.refresh()
        if mark != self._mark:
            self._mark = mark
            pids = self._descendants.pids
            self._threads = [f"/proc/{pid}/task/{one}/stat" for pid in pids for one in entries(f"/proc/{pid}/task")]
