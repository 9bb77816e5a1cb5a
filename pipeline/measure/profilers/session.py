"""Scalene, set up by its own command line, without all that it would change in the program. For Scalene 2.4.0."""

from __future__ import annotations

import atexit
import builtins
import contextlib
import gc
import io
import json
import os
import resource
import sys
import tempfile
import threading
import time
import tokenize
import types
import warnings
from typing import Any

from pipeline.measure.profilers import timer
from pipeline.measure.profilers.recorder import Recorder, read_clocks

_REPLACEMENTS = (
    *("exec", "exit", "fork", "get_context", "lock", "mp_lock", "pjoin", "poll_selector", "signal_fns"),
    *("thread_join", "thread_start"),
)
_OWN_FOLDER = os.path.dirname(os.path.realpath(__file__))
_OWN_FILES = (os.path.join(_OWN_FOLDER, "launcher.py"), os.path.join(_OWN_FOLDER, "sampling", ""))
_STANDARD = os.path.join(os.path.dirname(os.path.realpath(os.__file__)), "")
_CONTEXT_LINES = 3


class RefusedError(Exception):
    """Scalene does not take the arguments that the user gave it."""


class Session:
    def __init__(self, root: str, result: str, scalene_args: list[str]) -> None:
        self._root, self._result = os.path.realpath(root), result
        self._paths: dict[str, str] = {}
        self._frames: list[tuple[Any, int, Any]] = []
        environment, argv, hook = dict(os.environ), sys.argv, sys.unraisablehook
        try:
            with warnings.catch_warnings():
                self._module = _set_up(["--program-path", root, "-o", result, *scalene_args])
        finally:
            for name in set(os.environ) - set(environment):
                del os.environ[name]
            os.environ.update(environment)
            sys.argv, sys.unraisablehook, tempfile.tempdir = argv, hook, None
            vars(builtins).pop("profile", None)
        self._scalene = self._module.Scalene
        self._args = self._scalene._Scalene__args
        if self._args.memory or self._args.gpu or not 0.0005 <= self._args.cpu_sampling_rate <= 60:
            raise RefusedError("it runs in CPU-only mode here, with 0.0005 to 60 s between samples")
        # Scalene takes abbreviations and a configuration file, so the names of the flags do not tell.
        if self._args.outfile != result:
            raise RefusedError("perf-compare chooses where it writes")

    def start(self) -> None:
        scalene, interval_s = self._scalene, self._args.cpu_sampling_rate
        is_call = self._module.ScaleneFuncUtils.is_call_function
        self._timer = timer.Timer(interval_s, self._args.use_virtual_time)
        manager = scalene._Scalene__signal_manager
        manager.get_signals().cpu_signal = timer.SIGNAL
        manager.enable_signals = lambda *_, **__: self._timer.start(self._sample)
        manager.restart_timer = lambda _: None
        if self._args.async_profile:
            manager.start_signal_queues()
        # A fixed interval is what lets lateness tell native code from Python.
        scalene._Scalene__last_cpu_interval = interval_s
        scalene._sample_cpu_interval = staticmethod(lambda: interval_s)
        scalene._should_trace = staticmethod(lambda file, _: bool(self._path_of(file)))
        self._module.compute_frames_to_record = lambda _: self._frames
        self._recorder = Recorder(
            interval_s, not self._args.use_virtual_time, self._path_of, lambda at: is_call(at.f_code, at.f_lasti)
        )
        # Its first sample only reads the clocks.
        scalene.cpu_signal_handler(timer.SIGNAL, None)
        scalene.start()

    def _path_of(self, file: str) -> str:
        # Scalene's own test resolves dozens of paths for each function that it meets; most of its cost was there.
        if file not in self._paths:
            path = os.path.realpath(file)
            self._paths[file] = path if os.path.isfile(path) and self._is_profiled(path) else ""
        return self._paths[file]

    def _is_profiled(self, path: str) -> bool:
        args, below = self._args, path.removeprefix(self._root + os.sep)
        is_project = below != path and "site-packages/" not in below and not path.startswith(_STANDARD)
        return (
            (is_project or args.profile_all or args.profile_system_libraries)
            and not path.startswith(_OWN_FILES)
            and any(part in path for part in args.profile_only.split(","))
            and not any(part in path for part in args.profile_exclude.split(",") if part)
        )

    def _profiled_frames(self, threads: dict[int, types.FrameType | None]) -> list[tuple[Any, int, Any]]:
        """For Scalene, whose own search gives up 100 frames into a library, and keeps the program's objects alive."""
        found = []
        for ident, innermost in threads.items():
            frame = innermost
            while frame and not self._path_of(frame.f_code.co_filename):
                frame = frame.f_back
            if frame:
                found.append((frame, ident, innermost))
        return found

    def _sample(self, number: int, frame: types.FrameType | None) -> None:
        began = time.thread_time()
        try:
            now, threads, main = read_clocks(), sys._current_frames(), threading.get_ident()
            del threads[main]
            working = self._recorder.add(now, frame, threads)
            asleep = {ident: ident not in working for ident in threads}
            waits = bool(working and frame and frame.f_code.co_filename == threading.__file__)
            self._scalene._Scalene__is_thread_sleeping.update({**asleep, main: waits})
            self._frames = self._profiled_frames({main: frame, **threads})
            self._scalene.cpu_signal_handler(number, frame)
        except RecursionError:
            # The program is close to its limit, and must not be pushed over it.
            pass
        finally:
            self._frames = []
            self._recorder.leave_out(time.thread_time() - began)
            self._timer.arm()

    def is_sampling(self) -> bool:
        return self._timer.is_heard()

    def stop(self) -> dict[str, object]:
        self._timer.stop()
        self._scalene._Scalene__stats.stop_clock()
        return {**self._recorder.result(), "root": self._root}

    def report(self, argv: list[str]) -> dict[str, Any]:
        """Scalene's own JSON, for `scalene view`, with only the sampled lines and those around them."""
        scalene, stats = self._scalene, self._scalene._Scalene__stats
        writer, writer_module = scalene._Scalene__json, sys.modules["scalene.scalene_json"]
        shown = {
            (file, line + offset)
            for samples in (stats.cpu_stats.cpu_samples_python, stats.cpu_stats.cpu_samples_c)
            for file, lines in samples.items()
            for line in lines
            for offset in range(-_CONTEXT_LINES, _CONTEXT_LINES + 1)
        }
        write_line = writer.output_profile_line
        writer.output_profile_line = lambda **line: (
            write_line(**line) if line["force_print"] or (line["fname"], line["line_no"]) in shown else {}
        )
        # Files under 1% are left out; of the sampled time, since a run that mostly waits would keep none.
        writer.cpu_percent_threshold = stats.cpu_stats.total_cpu_samples / max(stats.elapsed_time, 1e-9)
        vars(writer_module)["open"] = lambda path, **_: tokenize.open(path)  # noqa: SIM115
        analysis = writer_module.ScaleneAnalysis
        # It would import every module that a profiled file names.
        analysis.get_native_imported_modules = staticmethod(lambda _: [])
        # The browser's viewer looks up a region's lines by position, and would fail on those that we leave out.
        analysis.find_regions = analysis.find_outermost_loop = staticmethod(
            lambda text: {line: (line, line) for line in range(text.count("\n") + 2)}
        )
        gc.disable()
        scalene._Scalene__program_being_profiled = argv[0]
        try:
            with contextlib.redirect_stderr(io.StringIO()), contextlib.redirect_stdout(io.StringIO()):
                scalene.output_profile(argv)
            with open(self._result) as stream:
                return dict(json.load(stream))
        except Exception:
            # As on a source file that was deleted or rewritten meanwhile. The recorded seconds still stand.
            return {}


def _set_up(args: list[str]) -> Any:
    for name in (*(f"replacement_{name}" for name in _REPLACEMENTS), "scalene_magics"):
        sys.modules[f"scalene.{name}"] = types.ModuleType(name)
    # PyYAML's C part can be loaded only once in a process, and would then serve Scalene's copy alone.
    sys.modules["yaml._yaml"] = None  # type: ignore[assignment]
    import multiprocessing

    from scalene import scalene_profiler as module

    ready: list[bool] = []
    module.patch_module_functions_with_signal_blocking = lambda *_: None
    # Its own would import `resource` at each sample, by then from the target's path.
    module.get_times = lambda: resource.getrusage(resource.RUSAGE_SELF)[1::-1]
    module.redirect_python = lambda *_: sys.executable
    module.ScalenePreload.setup_preload = staticmethod(lambda _: False)
    module.ScaleneSignalManager.setup_lifecycle_signals = lambda *_: None
    module.Scalene.profile_code = lambda *_: ready.append(True) or 0  # type: ignore[func-returns-value]
    sys.argv = ["scalene", "run", "--cpu-only", "--no-stacks", "--no-async", *args, os.devnull]
    messages = io.StringIO()
    with contextlib.suppress(SystemExit), contextlib.redirect_stderr(messages), contextlib.redirect_stdout(messages):
        module.Scalene.main()
    with contextlib.suppress(AttributeError, OSError):
        os.rmdir(module.Scalene._Scalene__python_alias_dir)
    if not ready or sys.argv != [os.devnull]:
        error = " ".join(messages.getvalue().partition("error: ")[2].split())
        raise RefusedError(error or "see 'scalene run --help-advanced' for what it takes")
    atexit.unregister(module.Scalene._exit_handler)
    multiprocessing.set_start_method(None, force=True)
    return module
