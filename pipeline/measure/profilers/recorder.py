"""Seconds per stack, from Scalene's samples. Scalene's own shares weigh a sample by CPU time, which loses waiting."""

from __future__ import annotations

import linecache
import opcode
import os
import resource
import threading
import time
from collections.abc import Callable
from types import FrameType
from typing import NamedTuple

# A signal is handled between bytecodes, so one that is this late had to wait for native code.
_LATE_S = 0.0003
_IMPORTING = "<frozen importlib._bootstrap"
_COMPILING = ("source_to_code", "_cache_bytecode")
_RESUME = opcode.opmap.get("RESUME")
_FIELDS = ("python_s", "native_s", "system_s", "child_s", "idle_s")


class Clocks(NamedTuple):
    wall: float
    own: float
    """The main thread's CPU time."""
    process: float
    kernel: float
    queued: float
    """Ready to run, but without a CPU: the machine's doing, not the program's."""
    reaped: float
    """Grows when a child process has been waited for."""


def read_clocks() -> Clocks:
    wall, own, process = time.perf_counter(), time.thread_time(), time.process_time()
    try:
        with open("/proc/thread-self/schedstat", "rb", buffering=0) as stream:
            queued = int(stream.read(128).split()[1]) / 1e9
    except (OSError, IndexError):
        queued = 0.0
    kernel = resource.getrusage(resource.RUSAGE_THREAD).ru_stime
    return Clocks(wall, own, process, kernel, queued, resource.getrusage(resource.RUSAGE_CHILDREN).ru_minflt)


class Recorder:
    def __init__(
        self,
        interval_s: float,
        counts_waiting: bool,
        path_of: Callable[[str], str],
        is_at_call: Callable[[FrameType], bool],
    ) -> None:
        """`path_of` gives the real path of a profiled file, and nothing for any other."""
        self._interval_s, self._counts_waiting = interval_s, counts_waiting
        self._path_of, self._is_at_call = path_of, is_at_call
        self._stacks: dict[tuple[tuple[tuple[str, str, int], ...], str], list[float]] = {}
        self._thread_cpu: dict[int, float] = {}
        self._elapsed_s = self._compiling_s = self._overhead_s = 0.0
        self._last = read_clocks()

    def leave_out(self, seconds: float) -> None:
        """The CPU time that taking the last sample took."""
        self._overhead_s = seconds

    def add(self, now: Clocks, main: FrameType | None, threads: dict[int, FrameType]) -> list[int]:
        """Share out the time since the last sample. Gives the other threads that have been at work."""
        span = Clocks(*(after - before for after, before in zip(now, self._last)))  # noqa: B905
        own, wall = max(span.own - self._overhead_s, 0.0), span.wall - self._overhead_s
        self._last, self._overhead_s = now, 0.0
        off_cpu = max(wall - span.queued - own, 0.0)
        helped = min(max(span.process - span.own, 0.0), max(wall - own, 0.0))
        working = self._working(threads)
        if working:
            self._add_threads(own, helped, main, [(threads[ident], cpu) for ident, cpu in working.items()])
        elif _is_compiling(main):
            self._compiling_s += own + off_cpu
        else:
            # While the main thread stood still, a library's own threads may have worked for it.
            helped = min(helped, off_cpu)
            idle = (off_cpu - helped) * self._counts_waiting
            child = idle if idle > _LATE_S and _waits_for_child(main, span.reaped > 0) else 0.0
            kernel = min(max(span.kernel, 0.0), own)
            # A timer of CPU time fires only at the kernel's ticks, and so is always late.
            is_late = own > self._interval_s + _LATE_S
            native = (own - kernel) * (is_late if self._counts_waiting else bool(main and self._is_at_call(main)))
            if wall - span.queued > self._interval_s + _LATE_S and main and _has_just_begun(main):
                main = main.f_back
            self._book(main, own - kernel - native, native + helped, kernel + idle - child, child, idle - child)
        return list(working)

    def _working(self, threads: dict[int, FrameType]) -> dict[int, float]:
        before, self._thread_cpu = self._thread_cpu, {}
        for thread in threading.enumerate() if threads else ():
            if thread.ident in threads and thread.native_id:
                try:
                    # Linux's name for that thread's CPU clock; pthread_getcpuclockid may crash on one that has ended.
                    self._thread_cpu[thread.ident] = time.clock_gettime(~thread.native_id << 3 | 6)
                except OSError:
                    continue
        used = {ident: cpu - before.get(ident, 0.0) for ident, cpu in self._thread_cpu.items()}
        return {ident: cpu for ident, cpu in used.items() if cpu > _LATE_S}

    def _add_threads(
        self, own: float, helped: float, main: FrameType | None, working: list[tuple[FrameType, float]]
    ) -> None:
        # Waiting for the interpreter's lock makes every signal late, so only the bytecode can tell native code.
        total = sum(cpu for _, cpu in working)
        for frame, seconds in [(main, own), *((frame, helped * cpu / total) for frame, cpu in working)]:
            native = seconds * bool(frame and self._is_at_call(frame))
            self._book(frame, seconds - native, native, 0.0, 0.0, 0.0)

    def _book(self, frame: FrameType | None, *seconds: float) -> None:
        self._elapsed_s += sum(seconds[:4])
        ours: list[tuple[str, str, int]] = []
        libraries: list[str] = []
        while frame is not None:
            code = frame.f_code
            if path := self._path_of(code.co_filename):
                ours.append((path, getattr(code, "co_qualname", code.co_name), _line_of(frame)))
            elif not ours and code.co_filename.startswith(_IMPORTING):
                libraries.append("import")
            elif not ours and not code.co_filename.startswith("<string") and frame.f_globals is not globals():
                libraries.append(str(frame.f_globals.get("__name__", "")))
            frame = frame.f_back
        if ours:
            totals = self._stacks.setdefault((tuple(reversed(ours)), _inside(libraries)), [0.0] * len(_FIELDS))
            for position, value in enumerate(seconds):
                totals[position] += value

    def result(self) -> dict[str, object]:
        stacks = [
            {"frames": frames, "inside": inside, **{_FIELDS[at]: round(value, 4) for at, value in enumerate(totals)}}
            for (frames, inside), totals in self._stacks.items()
        ]
        rest_s = min(max(time.thread_time() - self._last.own - self._overhead_s, 0.0), self._interval_s)
        return {
            "elapsed_s": round(self._elapsed_s + rest_s, 4),
            "compiling_s": round(self._compiling_s, 4),
            "interval_s": self._interval_s,
            "stacks": stacks,
        }


def _line_of(frame: FrameType) -> int:
    """The jump that closes a loop may have no line; it belongs with what comes before it."""
    if frame.f_lineno:
        return frame.f_lineno
    lines = [line for start, _, line in frame.f_code.co_lines() if line and start <= frame.f_lasti]
    return lines[-1] if lines else frame.f_code.co_firstlineno


def _has_just_begun(frame: FrameType) -> bool:
    """Python takes no signal after an operator such as `a @ b`; the next function to start has no part in its time."""
    at = frame.f_lasti
    return at < 0 or frame.f_code.co_code[at] == _RESUME


def _inside(modules: list[str]) -> str:
    """Of the modules below a line, innermost first, the deepest one in the package that the line called."""
    if "import" in modules:
        return "import"
    modules = [module for module in modules if not module.startswith(__package__ or __name__)]
    package = modules[-1].partition(".")[0] if modules else ""
    return next((".".join(name.split(".")[:2]) for name in modules if name.partition(".")[0] == package), "")


def _is_compiling(frame: FrameType | None) -> bool:
    """Python is writing bytecode, which only the first run after an edit or an installation has to do."""
    while frame is not None and frame.f_code.co_filename.startswith(_IMPORTING):
        if frame.f_code.co_name in _COMPILING:
            return True
        frame = frame.f_back
    return False


def _waits_for_child(frame: FrameType | None, has_reaped: bool) -> bool:
    """Idle while a child process exists; programs wait for one in too many ways to know them by name."""
    if frame is None:
        return False
    try:
        os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOHANG | os.WNOWAIT)
    except OSError:
        if not has_reaped:
            return False
    code = frame.f_code
    sleeps = "sleep" in code.co_names and "sleep(" in linecache.getline(code.co_filename, _line_of(frame))
    return not sleeps or bool({"poll", "is_alive", "waitpid", "_try_wait", "ready", "done"} & set(code.co_names))
