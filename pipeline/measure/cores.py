"""Share the machine among the rounds that run at once. Each gets a core of its own, or else the whole machine."""

import math
import threading
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

from pipeline import machine

# The rounds that run at once may together take this share of the memory that was free at the start.
_MOST_OF_FREE_MEMORY = 0.8


def cores_for(jobs: int | None, allowed: Sequence[int]) -> list[int]:
    """Return one CPU of each physical core that may be used. With `jobs`, there are at most that many.

    Two threads of one core slow each other down far more than two cores do, so a core never has two rounds.
    """
    by_core = {machine.core_of(cpu): cpu for cpu in sorted(allowed, reverse=True)}
    quota = math.floor(machine.cpu_limit() or len(by_core))
    return sorted(by_core.values())[: max(min(jobs or quota, quota), 1)]


class Seat(NamedTuple):
    """Where one round runs."""

    number: int = 0
    """Rounds that run at the same time have different numbers. Each number has its own folders and supervisors."""
    cpu: int | None = None
    """The round's core, or None if it has the whole machine."""


class Cores:
    """Hands out seats in the order in which they are asked for.

    It is also the one lock of a worker's threads. A thread holds it all the time, except while it waits for a seat or
    for a program. So only the measured programs run in parallel, and nothing else needs a lock.
    """

    def __init__(self, cpus: Sequence[int]) -> None:
        self.count = len(cpus)
        self.lock = threading.Condition(threading.Lock())
        self._free = deque(Seat(number, cpu) for number, cpu in enumerate(cpus))
        self._queue: deque[object] = deque()
        self._left_mb = _MOST_OF_FREE_MEMORY * machine.free_memory_mb()
        self.share_mb = self._left_mb / self.count
        """The memory that a program may take if every core has one."""
        self._is_closed = False

    @contextmanager
    def seat(self, needs_mb: float | None) -> Iterator[Seat]:
        """Wait for a core and this much memory. With None, wait for the whole machine."""
        wanted, memory_mb = (self.count, 0.0) if needs_mb is None else (1, needs_mb)

        def is_my_turn() -> bool:
            fits = len(self._free) == self.count or (len(self._free) >= wanted and memory_mb <= self._left_mb)
            return self._is_closed or (self._queue[0] is ticket and fits)

        ticket = object()
        self._queue.append(ticket)
        self.lock.wait_for(is_my_turn)
        if self._is_closed:
            raise KeyboardInterrupt
        self._queue.popleft()
        taken = [self._free.popleft() for _ in range(wanted)]
        self._left_mb -= memory_mb
        self.lock.notify_all()
        try:
            yield Seat() if needs_mb is None else taken[0]
        finally:
            self._free += taken
            self._left_mb += memory_mb
            self.lock.notify_all()

    @contextmanager
    def unlocked(self) -> Iterator[None]:
        self.lock.release()
        try:
            yield
        finally:
            self.lock.acquire()

    def close(self) -> None:
        """Interrupt every thread that asks for a seat, from now on."""
        self._is_closed = True
        self.lock.notify_all()
