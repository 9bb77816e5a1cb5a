"""The main program of a *fork server*: `python serving.py DRIVER ARGS...`, in the target's own interpreter.

A fork server is a supervisor that has already imported what its runs need. It starts a run by forking, and executes no
new program, so the run pays for no interpreter's start and no imports. `fork_server.py` is the other end.

DRIVER is a script with a function `serve(args, forever)`. That function does the imports, and then calls `forever` with
a function which does one run in the fork: it takes the run's command line, and returns its exit status.
"""

from __future__ import annotations

import marshal
import os
import runpy
import signal
import sys
import traceback
from collections.abc import Callable
from typing import Any


def _load_supervisor() -> Any:
    """Import the supervisor, and leave no trace of our packages that could hide the target's."""
    sys.path[0] = os.path.dirname(os.path.dirname(os.path.dirname(os.path.abspath(__file__))))
    from variants.system import supervisor

    for name in [name for name in sys.modules if name.partition(".")[0] == "variants"]:
        del sys.modules[name]
    return supervisor


def _flush() -> None:
    for stream in (sys.stdout, sys.stderr):
        stream.flush()


def main(driver: str, *args: str) -> None:
    supervisor = _load_supervisor()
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
                status = run(argv)
            except BaseException:
                traceback.print_exc()
            finally:
                _flush()
                os._exit(status)

        # A fork would lack the threads that the imports started, and the supervisor would end their processes.
        threading = sys.modules.get("threading")
        if not ((threading and threading.active_count() > 1) or supervisor.descendants.children()):
            _flush()
            for standard, channel in enumerate((requests, replies)):
                os.dup2(channel, standard)
                os.close(channel)
            os.write(1, marshal.dumps("ready"))
            supervisor.main(start)
        os._exit(0)

    runpy.run_path(driver)["serve"](list(args), forever)


if __name__ == "__main__":
    main(*sys.argv[1:])
