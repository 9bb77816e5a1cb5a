"""Note which of the watched lines run. A warm-up has a copy of this file on PYTHONPATH, as `sitecustomize`.

It runs in every Python that the test starts, of any version, so it imports only what is built into the interpreter.
Each finding is appended to a log at once, since a process may end in any way. `line_log.py` installs this file and
reads the log. A *witness* is a span of lines, any of which shows by running that a changed statement ran.
"""

import _thread
import atexit
import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from types import CodeType, FrameType
    from typing import Any

_FOLDER = os.path.dirname(os.path.abspath(__file__))
# The tool ids of `sys.monitoring` that we may take. They are not reserved for debuggers, coverage tools or profilers.
_MONITORING_IDS = (4, 3)


class _Watcher:
    def __init__(self, files: "list[tuple[str, list[tuple[str, int, int]]]]") -> None:
        self._files = files
        self._numbers = {_identity(path): number for number, (path, _) in enumerate(files)}
        # For each `co_filename` seen so far, the witnesses that have not run yet, by scope. It is None for a file that
        # is not watched.
        self._pending: dict[str, dict[str, list[tuple[int, int, str]]] | None] = {}
        # The program may replace these functions, so we keep the originals. It may also close any descriptor, so `log`
        # opens the file each time.
        self._open, self._write, self._close = os.open, os.write, os.close

    def log(self, finding: str) -> None:
        try:
            descriptor = self._open(_FOLDER + "/log", os.O_WRONLY | os.O_APPEND)
        except OSError:
            return
        self._write(descriptor, finding.encode() + b"\n")
        self._close(descriptor)

    def start(self) -> None:
        monitoring = getattr(sys, "monitoring", None)
        free = [number for number in _MONITORING_IDS if monitoring and monitoring.get_tool(number) is None]
        if free:
            self._monitor(monitoring, free[0])
        else:
            self._trace()

    def _monitor(self, monitoring: "Any", tool: int) -> None:
        """Watch with `sys.monitoring` (Python 3.12 and later), which reports each function and line only once."""

        def on_start(code: "CodeType", _: int) -> "Any":
            if self._witnesses(code):
                self._note(code, code.co_firstlineno, is_start=True)
                monitoring.set_local_events(tool, code, monitoring.events.LINE)
            return monitoring.DISABLE

        def on_line(code: "CodeType", line: int) -> "Any":
            self._note(code, line)
            return monitoring.DISABLE

        monitoring.use_tool_id(tool, "perf-compare")
        monitoring.register_callback(tool, monitoring.events.PY_START, on_start)
        monitoring.register_callback(tool, monitoring.events.LINE, on_line)
        monitoring.set_events(tool, monitoring.events.PY_START)

    def _trace(self) -> None:
        """Watch with `sys.settrace`, where `sys.monitoring` is not available.

        This is slower: it reports every call, and every line of a function that has a witness still to run.
        """
        pending, set_trace, start_thread = self._pending, sys.settrace, _thread.start_new_thread

        # By the id of a code object, which is kept alive here so that no other gets that id.
        line_tracers: dict[int, tuple[CodeType, object]] = {}

        def on_call(frame: "FrameType", event: str, argument: object) -> "Any":
            if pending.get(frame.f_code.co_filename, True) is None:
                return None
            code = frame.f_code
            if not self._witnesses(code):
                return None
            if id(code) not in line_tracers:
                line_tracers[id(code)] = code, self._line_tracer(code)
                self._note(code, code.co_firstlineno, is_start=True)
            return line_tracers[id(code)][1]

        def start_traced_thread(function: "Callable[..., object]", *arguments: "Any") -> int:
            def traced(*args: object, **options: object) -> None:
                set_trace(on_call)
                function(*args, **options)

            return start_thread(traced, *arguments)

        def replace_trace(function: "Any") -> None:
            if function is not on_call:
                self.log("lost")
            set_trace(function)

        _thread.start_new_thread, sys.settrace = start_traced_thread, replace_trace
        if "threading" in sys.modules:
            sys.modules["threading"].settrace(on_call)
        # An error in a trace function, such as running out of stack, removes it in silence.
        atexit.register(lambda: None if sys.gettrace() is on_call else self.log("lost"))
        self.log("slowed")
        set_trace(on_call)

    def _line_tracer(self, code: "CodeType") -> object:
        reported = set()

        def on_line(frame: "FrameType", event: str, argument: object) -> object:
            if frame.f_lineno not in reported and event == "line":
                reported.add(frame.f_lineno)
                self._note(code, frame.f_lineno)
                frame.f_trace_lines = bool(self._witnesses(code))
            return on_line

        return on_line

    def _witnesses(self, code: "CodeType") -> "list[tuple[int, int, str]] | None":
        name = code.co_filename
        if name not in self._pending:
            self._pending[name] = None
            numbers = self._numbers_of(name)
            scopes: dict[str, list[tuple[int, int, str]]] = {}
            for number in numbers:
                self.log(f"loaded {number}")
                for place, (scope, first, last) in enumerate(self._files[number][1]):
                    scopes.setdefault(scope, []).append((first, last, f"ran {number} {place}"))
            self._pending[name] = scopes or None
        return (self._pending[name] or {}).get(code.co_name)

    def _note(self, code: "CodeType", line: int, is_start: bool = False) -> None:
        """Log each witness that contains this line, and stop watching for it.

        `is_start` means that the code was only entered. For a function, that shows that its `def` line has run. For a
        module it shows nothing, since a module's start is reported at line 1, which need not run.
        """
        if is_start and code.co_name == "<module>":
            return
        witnesses = self._witnesses(code) or []
        for witness in [witness for witness in witnesses if witness[0] <= line <= witness[1]]:
            self.log(witness[2])
            witnesses[:] = [other for other in witnesses if other is not witness]

    def _numbers_of(self, name: str) -> "list[int]":
        """Return the positions of the watched files of which the file `name` is the original or a copy.

        Copies count because a build may copy scripts to its build folder.
        """
        identity = _identity(name)
        if identity is None:
            return []
        base = os.path.basename(name)
        namesakes = identity in self._numbers or any(path.endswith("/" + base) for path, _ in self._files)
        return [
            number
            for number, (path, _) in enumerate(self._files if namesakes else ())
            if _identity(path) == identity or (path.endswith("/" + base) and _is_copy(name, path))
        ]


def _identity(path: str) -> "tuple[int, int] | None":
    try:
        status = os.stat(path)
    except (OSError, ValueError):
        return None
    return status.st_dev, status.st_ino


def _is_copy(path: str, original: str) -> bool:
    try:
        if os.path.getsize(path) != os.path.getsize(original):
            return False
        with open(path, "rb") as copy, open(original, "rb") as source:
            return copy.read() == source.read()
    except OSError:
        return False


def _take_over() -> None:
    """Start watching, take our folder off `sys.path`, and run any `sitecustomize` that this file was hiding."""
    with open(_FOLDER + "/watched", encoding="ascii") as stream:
        _Watcher(eval(stream.read())).start()
    sys.path[:] = [entry for entry in sys.path if entry != _FOLDER]
    ours = sys.modules.pop("sitecustomize")
    try:
        __import__("sitecustomize")
    except ModuleNotFoundError as error:
        if error.name != "sitecustomize":
            raise
    finally:
        sys.modules.setdefault("sitecustomize", ours)


if __name__ == "sitecustomize":
    _take_over()
