"""Draw on all cores, as far as a gigabyte of memory goes."""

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
# Each process has matplotlib's caches to fill, which a handful of pictures does not repay.
_FEWEST_EACH = 2
_MEMORY_MB, _MB_PER_FORK = 1000, 150
_WAY_OUT = "To get the report without them, leave png out of --formats"
# Forks find the drawings here, so the report is never copied.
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
    """An error in a drawing is raised here, as it would be without forks."""
    _drawings[:] = drawings
    # A collection would touch, and so copy, every page that the processes share.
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
