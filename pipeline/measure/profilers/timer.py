"""The timer that drives Scalene, in place of its own.

Scalene's is the process's one alarm clock: the program could not use `signal.alarm`, and would be killed by it
after `os.execv`. A POSIX timer is ours alone, and ends at a fork or an exec.
"""

from __future__ import annotations

import ctypes
import functools
import os
import signal
import struct
import threading
import time
from collections.abc import Callable
from typing import Any

SIGNAL = signal.SIGURG
"""Hardly any program uses it, and where no handler is set it does nothing."""
_SIGEV_THREAD_ID = 4


class Timer:
    """Signals the main thread once, some time after each `arm`. Other threads are never interrupted."""

    def __init__(self, interval_s: float, cpu_time_only: bool) -> None:
        self._library = ctypes.PyDLL(None, use_errno=True)
        if not hasattr(self._library, "timer_create"):
            self._library = ctypes.PyDLL("librt.so.1", use_errno=True)
        self._id, self._pid = ctypes.c_void_p(), os.getpid()
        self._setting = struct.pack("4l", 0, 0, *divmod(max(round(interval_s * 1e9), 1), 10**9))
        event = struct.pack("Piii", 0, SIGNAL, _SIGEV_THREAD_ID, threading.get_native_id()).ljust(64, b"\0")
        clock = time.CLOCK_PROCESS_CPUTIME_ID if cpu_time_only else time.CLOCK_MONOTONIC
        if self._library.timer_create(clock, event, ctypes.byref(self._id)):
            raise OSError(ctypes.get_errno(), "cannot make a timer")

    def start(self, handler: Callable[[int, Any], None]) -> None:
        self._handler = handler
        signal.signal(SIGNAL, handler)
        # Native code that is not ready for an interrupted call must not see one.
        signal.siginterrupt(SIGNAL, False)
        signal.pthread_sigmask(signal.SIG_UNBLOCK, [SIGNAL])
        for owner, name in ((threading.Thread, "join"), (threading.Condition, "wait"), (threading, "_shutdown")):
            setattr(owner, name, _interruptible(getattr(owner, name)))
        signal.pause = _undisturbed(signal.pause)
        self.arm()

    def arm(self) -> None:
        if os.getpid() == self._pid:
            self._library.timer_settime(self._id, 0, self._setting, None)

    def is_heard(self) -> bool:
        """False once the program has set its own handler, or left the main thread deaf to the signal."""
        is_main = threading.current_thread() is threading.main_thread()
        is_blocked = is_main and SIGNAL in signal.pthread_sigmask(signal.SIG_BLOCK, [])
        return signal.getsignal(SIGNAL) is self._handler and not is_blocked

    def stop(self) -> None:
        self._pid = 0
        self._library.timer_delete(self._id)


def _interruptible(wait: Callable[..., Any]) -> Callable[..., Any]:
    """Only the main thread takes samples, so it has to wake for them while it waits for the threads that work."""
    main = threading.get_ident()

    @functools.wraps(wait)
    def waiting(*args: Any, **named: Any) -> Any:
        if threading.get_ident() != main:
            return wait(*args, **named)
        signal.siginterrupt(SIGNAL, True)
        try:
            return wait(*args, **named)
        finally:
            signal.siginterrupt(SIGNAL, False)

    return waiting


def _undisturbed(pause: Callable[[], None]) -> Callable[[], None]:
    @functools.wraps(pause)
    def pausing() -> None:
        signal.pthread_sigmask(signal.SIG_BLOCK, [SIGNAL])
        try:
            pause()
        finally:
            signal.pthread_sigmask(signal.SIG_UNBLOCK, [SIGNAL])

    return pausing
