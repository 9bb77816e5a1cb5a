"""Make Ctrl-C, SIGTERM and a closed terminal all end a command in the same way, whatever code they interrupt."""

import os
import signal
import sys
import threading

_received: list[int] = []


def install() -> None:
    """Make each of the three signals raise `KeyboardInterrupt`."""
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        # A signal that is ignored, as SIGHUP is under nohup, stays ignored.
        if signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, _interrupt)
    sys.unraisablehook = _repeat_if_swallowed


def was_received() -> bool:
    """Return whether one of the signals has arrived.

    Catching `KeyboardInterrupt` is not enough: interrupted code may raise another error in its place, as the import of
    an extension module does.
    """
    return bool(_received)


def _interrupt(number: int, _: object) -> None:
    _received.append(number)
    raise KeyboardInterrupt


def _repeat_if_swallowed(unraisable: "sys.UnraisableHookArgs") -> None:
    """Send the signal again if it arrived in a destructor. Python drops exceptions there, and the run would go on."""
    if unraisable.exc_type is KeyboardInterrupt and _received:
        timer = threading.Timer(0.01, os.kill, (os.getpid(), _received[-1]))
        timer.daemon = True
        timer.start()
    else:
        sys.__unraisablehook__(unraisable)
