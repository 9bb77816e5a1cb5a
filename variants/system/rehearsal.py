"""Do several runs of a fork server once each, so that a tracer sees all that they use with one start and one import.

    python rehearsal.py MARKS LENGTHS WORDS... DRIVER ARGS...

This runs in the target's own interpreter. `serving.py` says what DRIVER and ARGS are. WORDS are the runs' command
lines, one after the other, and LENGTHS has their numbers of words, with commas between them. Before each run, the line
`next` is added to the file MARKS, if its folder exists. The exit status is zero only if every run succeeded.
"""

from __future__ import annotations

import contextlib
import os
import runpy
import sys
from collections.abc import Callable
from itertools import islice


def _succeeds_in_a_fork(run: Callable[[list[str]], int], argv: list[str]) -> bool:
    if child := os.fork():
        return os.waitpid(child, 0)[1] == 0
    status = 1
    try:
        # An error in a trace function removes it in silence, and what ran after that was not seen.
        trace_function = sys.gettrace()
        status = run(argv) or int(sys.gettrace() is not trace_function)
    finally:
        os._exit(status)


def main(marks: str, lengths: str, *words: str) -> int:
    rest = iter(words)
    pending = [list(islice(rest, int(length))) for length in lengths.split(",")]
    driver, *args = rest
    sys.path[0] = os.path.dirname(driver)

    def each_once(run: Callable[[list[str]], int]) -> None:
        # A fork would lack the threads that the imports started.
        threading = sys.modules.get("threading")
        while pending and not (threading and threading.active_count() > 1):
            with contextlib.suppress(FileNotFoundError), open(marks, "a") as stream:
                stream.write("next\n")
            if not _succeeds_in_a_fork(run, pending[0]):
                return
            del pending[0]

    runpy.run_path(driver)["serve"](args, each_once)
    return int(bool(pending))


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
