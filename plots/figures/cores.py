"""Draw on all cores, as far as a gigabyte of memory goes."""

import gc
import multiprocessing
import os
import resource
import signal
from collections.abc import Callable, Sequence
from contextlib import suppress
from multiprocessing.process import BaseProcess

Drawing = Callable[[], None]
# Each process has matplotlib's caches to fill, which a handful of pictures does not repay.
_FEWEST_EACH = 2
_MEMORY_MB, _MB_PER_FORK = 1000, 150


def draw_all(drawings: Sequence[Drawing]) -> None:
    """Start them in order, in this process and in forks of it, which have the report without a copy being made."""
    affordable = max((_MEMORY_MB - resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024) // _MB_PER_FORK, 2)
    count = min(len(os.sched_getaffinity(0)), len(drawings) // _FEWEST_EACH, affordable)
    done: Sequence[int] = [0] * len(drawings)
    if count > 1:
        # No shared memory, or no more processes: what is left is drawn below.
        with suppress(OSError):
            done = _in_forks(drawings, count)
    # Whatever went wrong in a fork happens again here, where it can be reported.
    for drawing, finished in zip(drawings, done, strict=True):
        if not finished:
            drawing()


def _in_forks(drawings: Sequence[Drawing], count: int) -> list[int]:
    context, parent = multiprocessing.get_context("fork"), os.getpid()
    turn, done = context.Value("i", 1), context.RawArray("b", len(drawings))

    def take_turns() -> None:
        while parent in (os.getpid(), os.getppid()) and turn.get_lock().acquire(timeout=5):
            place, turn.value = turn.value, turn.value + 1
            turn.get_lock().release()
            if place >= len(drawings):
                return
            drawings[place]()
            done[place] = 1

    def assist() -> None:
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
        with suppress(Exception, KeyboardInterrupt):
            take_turns()

    # A collection would touch, and so copy, every page that the processes share.
    gc.freeze()
    forks: list[BaseProcess] = []
    try:
        for _ in range(count - 1):
            fork = context.Process(target=assist, daemon=True)
            fork.start()
            forks.append(fork)
        drawings[0]()
        done[0] = 1
        take_turns()
        for started in forks:
            started.join()
    finally:
        for started in forks:
            started.kill()
            started.join()
        gc.unfreeze()
    return list(done)
