"""Ctrl-C, SIGTERM and a closed terminal all end a run the same way, wherever they land."""

import os
import signal
import sys
import threading

_received: list[int] = []


def install() -> None:
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        # One that is ignored, as under nohup, stays so.
        if signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, _interrupt)
    sys.unraisablehook = _repeat_if_swallowed


def was_received() -> bool:
    """Code that is interrupted may raise another error in its place, as an extension module's import does."""
    return bool(_received)


def _interrupt(number: int, _: object) -> None:
    _received.append(number)
    raise KeyboardInterrupt


def _repeat_if_swallowed(unraisable: "sys.UnraisableHookArgs") -> None:
    """Python drops an exception that is raised in a destructor, and the run would go on for hours."""
    if unraisable.exc_type is KeyboardInterrupt and _received:
        timer = threading.Timer(0.01, os.kill, (os.getpid(), _received[-1]))
        timer.daemon = True
        timer.start()
    else:
        sys.__unraisablehook__(unraisable)
