"""Run a script under Scalene so that the script cannot tell: `python launcher.py SETTINGS SCRIPT ARGS...`.

This runs in the target's interpreter (3.9 or later) and imports nothing of ours. Scalene's own command
reorders arguments, changes exit statuses, replaces `python` for child processes, and hides the time spent
waiting for them. So Scalene is only set up by its own `main`; it is then stripped of those replacements,
and samples a script that we start as Python would. This depends on the internals of Scalene 2.4.0.
"""

from __future__ import annotations

import atexit
import builtins
import contextlib
import io
import json
import linecache
import os
import resource
import signal
import sys
import time
import types
from collections.abc import Callable, Iterator
from importlib.machinery import SourceFileLoader
from typing import Any

_UNWANTED_REPLACEMENTS = ("exec", "exit", "fork", "get_context", "mp_lock", "pjoin")
# A signal is handled between bytecodes, so one that is this late on the CPU had to wait for native code.
_LATE_S = 0.0003
_CHILD_WAITS = ("subprocess.py", "popen_fork.py", "pool.py")


class Recorder:
    """Real seconds per stack. Scalene's shares weigh samples by CPU time, which loses the waiting."""

    def __init__(self, root: str, interval_s: float) -> None:
        self.root, self.interval_s = root, interval_s
        self.stacks: dict[tuple[tuple[str, str, int], ...], list[float]] = {}
        self.began = time.perf_counter()
        self.restart()

    def restart(self) -> None:
        """Leave out the time that taking a sample took."""
        self.last = _clocks()

    def add(self, frames: list[Any], sleeping: dict[int, bool], is_ours: Callable[[str, str], bool]) -> None:
        wall, cpu, kernel, queued = (now - before for now, before in zip(_clocks(), self.last))  # noqa: B905
        waited = max(wall - queued - cpu, 0.0)
        user = min(cpu, wall) - kernel
        native = cpu > self.interval_s + _LATE_S
        awake = [entry for entry in frames if not sleeping[entry[1]]] or frames[:1]
        for frame, _, innermost in awake:
            on_child = waited > wall / 2 and _waits_for_child(innermost, frame)
            shares = (0 if native else user, user if native else 0, kernel + waited * (not on_child), waited * on_child)
            totals = self.stacks.setdefault(self._stack(frame, is_ours), [0.0] * 4)
            for position, share in enumerate(shares):
                totals[position] += share / len(awake)

    def _stack(self, frame: Any, is_ours: Callable[[str, str], bool]) -> tuple[tuple[str, str, int], ...]:
        found = []
        while frame is not None:
            code = frame.f_code
            if is_ours(code.co_filename, code.co_name):
                name = getattr(code, "co_qualname", code.co_name).partition(".<locals>.<")[0]
                found.append((code.co_filename, name, frame.f_lineno or code.co_firstlineno))
            frame = frame.f_back
        return tuple(reversed(found))

    def result(self, args: list[str]) -> dict[str, object]:
        source: dict[str, dict[int, str]] = {}
        stacks = []
        for frames, totals in self.stacks.items():
            for file, _, line in frames:
                source.setdefault(self._relative(file), {})[line] = linecache.getline(file, line).strip()[:200]
            seconds = zip(("python_s", "native_s", "system_s", "child_s"), totals)  # noqa: B905
            stacks.append(
                {
                    "frames": [(self._relative(file), name, line) for file, name, line in frames],
                    **{key: round(max(value, 0.0), 5) for key, value in seconds},
                }
            )
        elapsed_s = time.perf_counter() - self.began
        return {"elapsed_s": elapsed_s, "stacks": stacks, "source": source, "args": args, "interval_s": self.interval_s}

    def _relative(self, file: str) -> str:
        path = os.path.realpath(file)
        return os.path.relpath(path, self.root) if path.startswith(self.root + os.sep) else file


def _clocks() -> tuple[float, float, float, float]:
    """Wall time, CPU time, its part in the kernel, and the time spent ready but without a CPU."""
    try:
        with open("/proc/thread-self/schedstat", "rb", buffering=0) as stream:
            queued = int(stream.read().split()[1]) / 1e9
    except (OSError, IndexError):
        queued = 0.0
    return time.perf_counter(), time.process_time(), resource.getrusage(resource.RUSAGE_SELF).ru_stime, queued


def _waits_for_child(frame: Any, ours: Any) -> bool:
    while frame is not None and frame is not ours:
        if frame.f_code.co_filename.endswith(_CHILD_WAITS):
            return True
        frame = frame.f_back
    text = linecache.getline(ours.f_code.co_filename, ours.f_lineno or 0)
    return any(call in text for call in ("os.system(", "os.wait", ".stdout", "os.popen(", "os.spawn"))


@contextlib.contextmanager
def _scalene_world(overlay: str, modules: dict[str, types.ModuleType]) -> Iterator[None]:
    """Scalene's packages in place of the target's, which may be other versions of the same ones."""
    names = {entry.partition(".")[0] for entry in os.listdir(overlay)} - {"scalene"}

    def take() -> dict[str, types.ModuleType]:
        return {name: sys.modules.pop(name) for name in list(sys.modules) if name.partition(".")[0] in names}

    theirs, path = take(), sys.path[:]
    sys.modules.update(modules)
    standard = os.path.dirname(os.__file__)
    sys.path[:] = [overlay, *(entry for entry in path if entry.startswith(standard) and "-packages" not in entry)]
    try:
        yield
    finally:
        modules.update(take())
        sys.modules.update(theirs)
        sys.path[:] = path


def _set_up(settings: dict[str, Any]) -> Any:
    """Scalene, configured by its own command line but not yet started."""
    for name in _UNWANTED_REPLACEMENTS:
        sys.modules[f"scalene.replacement_{name}"] = types.ModuleType(name)
    import multiprocessing

    from scalene import scalene_profiler as module

    ready: list[bool] = []
    module.patch_module_functions_with_signal_blocking = lambda *_: None
    module.redirect_python = lambda *_: sys.executable
    module.ScalenePreload.setup_preload = staticmethod(lambda _: False)
    module.ScaleneSignalManager.setup_lifecycle_signals = lambda *_: None
    module.Scalene.profile_code = lambda *_: ready.append(True) or 0  # type: ignore[func-returns-value]
    sys.argv = ["scalene", "run", "--cpu-only", "--no-stacks", "--no-async", "--program-path", settings["root"]]
    sys.argv += ["-o", settings["result"], *settings["scalene_args"], os.devnull]
    messages = io.StringIO()
    with contextlib.suppress(SystemExit), contextlib.redirect_stderr(messages):
        module.Scalene.main()
    if not ready or sys.argv != [os.devnull]:
        raise SystemExit(f"Scalene refused {' '.join(settings['scalene_args'])}: {messages.getvalue()[-500:]}")
    multiprocessing.set_start_method(None, force=True)
    return module.Scalene


def _attach(scalene: Any, root: str) -> Recorder:
    args, profiler = scalene._Scalene__args, scalene._Scalene__cpu_profiler
    recorder = Recorder(root, args.cpu_sampling_rate)
    should_trace, process = scalene._should_trace, profiler.process_cpu_sample
    known: dict[str, bool] = {}

    def is_ours(file: str, function: str) -> bool:
        # Scalene resolves dozens of paths for each function that it meets; most of its cost was there.
        if file not in known:
            near = file != __file__ and (args.profile_all or os.path.realpath(file).startswith(root + os.sep))
            known[file] = near and not file.startswith("<") and should_trace(file, function)
        return known[file]

    def sample(
        frames: list[Any], now: Any, load: float, memory: float, before: Any, sleeping: Any, *rest: Any, **named: Any
    ) -> None:
        recorder.add(frames, sleeping, is_ours)
        process(frames, now, load, memory, before, sleeping, *rest, **named)
        recorder.restart()

    def interval() -> float:
        # A fixed interval is what lets lateness tell native code from Python.
        scalene._Scalene__last_cpu_interval = recorder.interval_s
        return recorder.interval_s

    scalene._should_trace = staticmethod(is_ours)
    scalene._sample_cpu_interval = staticmethod(interval)
    profiler.process_cpu_sample = sample
    return recorder


def _scalene_report(scalene: Any, argv: list[str], result: str) -> dict[str, Any]:
    """Scalene's own JSON, for `scalene view`, with only the lines that were sampled."""
    from scalene.scalene_analysis import ScaleneAnalysis

    # It would import every module that a profiled file names.
    ScaleneAnalysis.get_native_imported_modules = staticmethod(lambda _: [])
    scalene._Scalene__args.reduced_profile = True
    scalene._Scalene__program_being_profiled = argv[0]
    try:
        with contextlib.redirect_stderr(io.StringIO()):
            scalene.output_profile(argv)
        with open(result) as stream:
            return dict(json.load(stream))
    except Exception:
        # As on a source file that is not UTF-8. Our own record still stands.
        return {}


def main() -> None:
    settings, argv = json.loads(sys.argv[1]), sys.argv[2:]
    script, root = os.path.abspath(argv[0]), os.path.realpath(settings["root"])
    environment, pid, real_exit = dict(os.environ), os.getpid(), os._exit
    modules: dict[str, types.ModuleType] = {}
    with _scalene_world(settings["overlay"], modules):
        scalene = _set_up(settings)
    os.environ.clear()
    os.environ.update(environment)
    with open(script, "rb") as stream:
        code = compile(stream.read(), script, "exec", dont_inherit=True)
    recorder = _attach(scalene, root)

    def finish() -> None:
        if os.getpid() != pid:
            return
        scalene.stop()
        ours = recorder.result(argv[1:])
        with _scalene_world(settings["overlay"], modules):
            document = _scalene_report(scalene, argv, settings["result"]) if settings["viewable"] else {}
        with open(settings["result"], "w") as stream:
            json.dump({**document, "perf_compare": ours}, stream, separators=(",", ":"))

    def exit_at_once(status: int) -> None:
        try:
            finish()
        finally:
            real_exit(status)

    program = types.ModuleType("__main__")
    vars(program).update(__file__=script, __builtins__=builtins, __loader__=SourceFileLoader("__main__", script))
    sys.modules["__main__"], sys.argv, os._exit = program, argv, exit_at_once  # type: ignore[assignment]
    sys.path[0] = os.path.dirname(os.path.realpath(script))
    # Registered last of ours, so it runs after the script's own handlers and threads.
    atexit.register(finish)
    set_handler = scalene._Scalene__orig_signal
    scalene.start()
    # Scalene's handler turns SIGTERM into an ordinary exit, and can hang the workers of a Pool.
    set_handler(signal.SIGTERM, signal.SIG_DFL)
    recorder.began = time.perf_counter()
    recorder.restart()
    exec(code, vars(program))


if __name__ == "__main__":
    main()
