"""Do several runs of a fork server once each, so that a tracer sees all that they use with one start and one import.

    python rehearsal.py MARKS SCRATCH TMP LENGTHS WORDS... DRIVER ARGS...

This runs in the target's own interpreter. `serving.py` says what DRIVER and ARGS are. WORDS are the runs' command
lines, one after the other, and LENGTHS has their numbers of words, with commas between them. Before each run, the line
`next` is added to the file MARKS, if its folder exists. What a run leaves in the folders SCRATCH and TMP is removed,
so that it cannot send the next run down another path.

The exit status is zero if every run succeeded. If one fails, it is FIRST_RUN_FAILED plus that run's position.
"""

from __future__ import annotations

import contextlib
import os
import runpy
import shutil
import sys
import traceback
from collections.abc import Callable, Sequence
from itertools import islice

FIRST_RUN_FAILED = 10
# The runs could not be watched in this way, which says nothing against them.
_UNFIT = 9


def _status_in_a_fork(run: Callable[[list[str]], int], argv: list[str]) -> int:
    """Return 0, _UNFIT or FIRST_RUN_FAILED."""
    if child := os.fork():
        status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        return status if status in (0, _UNFIT) else FIRST_RUN_FAILED
    status, trace_function = FIRST_RUN_FAILED, sys.gettrace()
    try:
        status = FIRST_RUN_FAILED if run(argv) else 0
    except BaseException:
        traceback.print_exc()
    finally:
        with contextlib.suppress(Exception):
            sys.stdout.flush()
            sys.stderr.flush()
        # An error in a trace function removes it in silence, and what ran after that was not seen.
        os._exit(status if sys.gettrace() is trace_function else _UNFIT)


def _entries(folders: Sequence[str]) -> set[str]:
    return {os.path.join(folder, name) for folder in folders for name in os.listdir(folder)}


def _each_once(run: Callable[[list[str]], int], argvs: Sequence[list[str]], marks: str, folders: Sequence[str]) -> int:
    threading = sys.modules.get("threading")
    if threading and threading.active_count() > 1:
        # A fork would lack the threads that the imports started.
        return _UNFIT
    at_first = _entries(folders)
    for place, argv in enumerate(argvs):
        with contextlib.suppress(FileNotFoundError), open(marks, "a") as stream:
            stream.write("next\n")
        if status := _status_in_a_fork(run, argv):
            return _UNFIT if status == _UNFIT else status + place
        for path in _entries(folders) - at_first:
            (shutil.rmtree if os.path.isdir(path) and not os.path.islink(path) else os.unlink)(path)
    return 0


def main(marks: str, scratch: str, tmp: str, lengths: str, *words: str) -> int:
    rest = iter(words)
    argvs = [list(islice(rest, int(length))) for length in lengths.split(",")]
    driver, *args = rest
    sys.path[0] = os.path.dirname(driver)
    folders, statuses = (scratch, tmp), [_UNFIT]
    runpy.run_path(driver)["serve"](args, lambda run: statuses.append(_each_once(run, argvs, marks, folders)))
    return statuses[-1]


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
