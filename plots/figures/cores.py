"""Draws pictures in parallel, in as many forked processes as the CPUs and about a gigabyte of memory allow."""

import gc
import multiprocessing
import os
import resource
import signal
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import BrokenExecutor, Future, ProcessPoolExecutor
from contextlib import ExitStack

Drawing = Callable[[], None]
# The fewest pictures for each process. A new process must first fill matplotlib's caches, which is not worth it for
# fewer.
_FEWEST_EACH = 2
_MEMORY_MB, _MB_PER_FORK = 1000, 150
_WAY_OUT = "To get the report without them, leave png out of --formats"
# The forked processes inherit this list, so the drawings and their report need not be pickled.
_drawings: list[Drawing] = []


def draw_all(drawings: Sequence[Drawing]) -> None:
    affordable = max((_MEMORY_MB - resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024) // _MB_PER_FORK, 2)
    count = min(len(os.sched_getaffinity(0)), len(drawings) // _FEWEST_EACH, affordable)
    if count > 1:
        _in_forks(drawings, count)
    else:
        for drawing in drawings:
            drawing()


def _in_forks(drawings: Sequence[Drawing], count: int) -> None:
    """Runs the drawings in `count` forked processes. An exception in a drawing is raised again in this process."""
    _drawings[:] = drawings
    # A garbage collection would write to, and so copy, every memory page that the processes share.
    gc.freeze()
    try:
        with ExitStack() as stack:
            for future in _submitted(len(drawings), count, stack):
                future.result()
    except BrokenExecutor:
        raise OSError(f"A process that draws pictures was killed, perhaps for lack of memory. {_WAY_OUT}") from None
    finally:
        _drawings.clear()
        gc.unfreeze()


def _submitted(drawing_count: int, process_count: int, stack: ExitStack) -> list[Future[None]]:
    """Starts a pool that ends with `stack`, and gives it every drawing."""
    try:
        pool = ProcessPoolExecutor(process_count, multiprocessing.get_context("fork"), _end_with_the_parent)
        stack.callback(pool.shutdown, cancel_futures=True)
        return [pool.submit(_draw, place) for place in range(drawing_count)]
    except OSError as error:
        raise OSError(
            f"Cannot start the processes that draw pictures, which need a writable /dev/shm: {error}. {_WAY_OUT}"
        ) from None


def _end_with_the_parent() -> None:
    """Makes this worker process exit when its parent does, and on SIGINT or SIGTERM.

    Otherwise it would wait for work for ever if the parent were killed.
    """

    def wait() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.SIG_DFL)
    threading.Thread(target=wait, daemon=True).start()


def _draw(place: int) -> None:
    _drawings[place]()
