"""Read a program's output while it runs, for output that is too large to keep in a file."""

import io
import os
import select
from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING, BinaryIO, TypeVar

from variants.system.process import Launch, Outcome, Supervisor

if TYPE_CHECKING:
    from _typeshed import WriteableBuffer

_Result = TypeVar("_Result")
# The program can print only as fast as we read, so its time limit is this many times as long.
_MOST_SLOWDOWN = 10


def run_streaming(
    supervisor: Supervisor, launch: Launch, read: Callable[[BinaryIO], _Result]
) -> tuple[Outcome, _Result]:
    """Run a program while `read` consumes its output, and return the outcome with what `read` returned.

    `read` must read to the end. It competes with the program for the machine, so this is only for untimed runs.
    """
    pipe = launch.stdout.with_name(f"{launch.stdout.name}.pipe")
    os.mkfifo(pipe, 0o600)
    try:
        # Opened for writing too, so that it neither blocks nor seems to have ended before the program has opened it.
        with pipe.open("r+b", buffering=0) as stream:
            supervisor.start(replace(launch, stdout=pipe, timeout_s=launch.timeout_s * _MOST_SLOWDOWN))
            result = read(io.BufferedReader(_UntilTheRunEnds(stream, supervisor)))
        return supervisor.wait(), result
    finally:
        pipe.unlink()


class _UntilTheRunEnds(io.RawIOBase):
    """A stream that reads from the pipe, and ends once the run has ended and the pipe is empty."""

    def __init__(self, pipe: io.FileIO, supervisor: Supervisor) -> None:
        self._pipe, self._supervisor = pipe, supervisor

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: "WriteableBuffer") -> int:
        select.select([self._pipe.fileno(), self._supervisor.fileno()], [], [])
        # Once the run has ended, all that it printed is in the pipe.
        has_more = select.select([self._pipe], [], [], 0)[0]
        return (self._pipe.readinto(buffer) or 0) if has_more else 0
