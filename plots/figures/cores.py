"""Draw on all cores, as far as a gigabyte of memory goes."""

import gc
import multiprocessing
import os
import resource
import signal
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor
from contextlib import suppress

Drawing = Callable[[], None]
# Each process has matplotlib's caches to fill, which a handful of pictures does not repay.
_FEWEST_EACH = 2
_MEMORY_MB, _MB_PER_FORK = 1000, 150
# Forks find the drawings here, so the report is never copied.
_drawings: list[Drawing] = []


def draw_all(drawings: Sequence[Drawing]) -> None:
    affordable = max((_MEMORY_MB - resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024) // _MB_PER_FORK, 2)
    count = min(len(os.sched_getaffinity(0)), len(drawings) // _FEWEST_EACH, affordable)
    done: set[int] = set()
    if count > 1:
        # No shared memory, or no more processes: what is left is drawn below.
        with suppress(OSError, BrokenExecutor):
            done = _in_forks(drawings, count)
    # Whatever went wrong in a fork happens again here, where it can be reported.
    for place, drawing in enumerate(drawings):
        if place not in done:
            drawing()


def _in_forks(drawings: Sequence[Drawing], count: int) -> set[int]:
    _drawings[:] = drawings
    # A collection would touch, and so copy, every page that the processes share.
    gc.freeze()
    pool = ProcessPoolExecutor(count, multiprocessing.get_context("fork"), _end_with_the_parent)
    try:
        futures = [pool.submit(_draw, place) for place in range(len(drawings))]
        return {place for place, future in enumerate(futures) if future.exception() is None}
    finally:
        pool.shutdown(cancel_futures=True)
        _drawings.clear()
        gc.unfreeze()


def _end_with_the_parent() -> None:
    """A pool's processes would wait for work for ever if their parent were killed."""

    def wait() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.SIG_DFL)
    threading.Thread(target=wait, daemon=True).start()


def _draw(place: int) -> None:
    _drawings[place]()
