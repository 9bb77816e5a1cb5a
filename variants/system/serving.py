"""The main program of a *fork server*: `python serving.py DRIVER ARGS...`, in the target's own interpreter.

A fork server is a supervisor that has already imported what its runs need. It starts a run by forking, and executes no
new program, so the run pays for no interpreter's start and no imports. `fork_server.py` is the other end.

DRIVER is a script with a function `serve(args, forever)`. That function does the imports, and then calls `forever` with
a function which does one run in the fork: it takes the run's command line, and returns its exit status. `forever`
returns when no more runs are wanted, or at once if forks would not work here. The driver then ends as usual.

The server's first reply is its number of pages in memory.
"""

from __future__ import annotations

import contextlib
import marshal
import os
import runpy
import select
import signal
import sys
import traceback
from collections.abc import Callable
from typing import Any

# Once its input is closed, the server gets this long to end in order.
_GRACE_S = 3.0
_CHECK_EVERY_MS = 100


def _our_modules() -> tuple[Any, Any]:
    """Import the supervisor and `unsharing`, and leave no trace of our packages that could hide the target's."""
    sys.path[0] = os.path.dirname(os.path.dirname(os.path.dirname(os.path.abspath(__file__))))
    from variants.system import supervisor, unsharing

    for name in [name for name in sys.modules if name.partition(".")[0] == "variants"]:
        del sys.modules[name]
    return supervisor, unsharing


def _watch_over(server: int, supervisor: Any) -> None:
    """Wait until the server or perf-compare has gone, and then end every process that the imports left behind."""

    def pass_on(number: int, _: object) -> None:
        with contextlib.suppress(ProcessLookupError):
            os.kill(server, number)

    signal.signal(signal.SIGTERM, pass_on)
    os.close(1)
    hang_up = select.poll()
    hang_up.register(0, 0)
    while not (hang_up.poll(_CHECK_EVERY_MS) or os.waitid(os.P_PID, server, os.WEXITED | os.WNOHANG | os.WNOWAIT)):
        pass
    reaper = supervisor.Reaper()
    if not reaper.wait_for_the_rest(_GRACE_S):
        reaper.wait_for_the_rest(_GRACE_S, kill=True)
    os._exit(0)


def _flush() -> None:
    for stream in (sys.stdout, sys.stderr):
        stream.flush()


def main(driver: str, *args: str) -> None:
    supervisor, unsharing = _our_modules()
    supervisor.adopt_orphans()
    if server := os.fork():
        _watch_over(server, supervisor)
    sys.path[0] = os.path.dirname(driver)
    # The imports must neither read our requests nor print into our replies.
    requests, replies = os.dup(0), os.dup(1)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)

    def forever(run: Callable[[list[str]], int]) -> None:
        handlers = {number: signal.getsignal(number) for number in (signal.SIGCHLD, signal.SIGTERM, signal.SIGPIPE)}

        def start(argv: list[str]) -> None:
            status = 1
            try:
                for number, handler in handlers.items():
                    signal.signal(number, handler or signal.SIG_DFL)
                unsharing.copy_inherited_pages()
                status = run(argv)
            except BaseException:
                traceback.print_exc()
            finally:
                _flush()
                os._exit(status)

        # A fork would lack the threads that the imports started, and the supervisor would end their processes.
        threading = sys.modules.get("threading")
        is_alone = not ((threading and threading.active_count() > 1) or supervisor.descendants.children())
        if is_alone and unsharing.is_possible():
            _flush()
            os.dup2(requests, 0)
            os.dup2(replies, 1)
            os.write(1, marshal.dumps(int(supervisor.descendants.read("/proc/self/statm").split()[1])))
            supervisor.main(start)
            os.dup2(2, 1)
        os.close(replies)

    runpy.run_path(driver)["serve"](list(args), forever)


if __name__ == "__main__":
    main(*sys.argv[1:])
