"""Run Scalene 2.4.0 inside the script's process. Scalene takes the samples, weighs them and writes the report.

Scalene is configured through its usual command line, and patched. Each patch either keeps the program behaving as in a
bare run, or removes a cost that benchmarks/scalene_cost.py shows. A comment on a patch starts with what it protects,
such as "Exit status:", "Packages:" or "Time:". All patches go through `_patch`, which stops the run if Scalene no
longer has what is to be replaced.
"""

from __future__ import annotations

import atexit
import contextlib
import dataclasses
import functools
import gc
import importlib.util
import io
import json
import os
import random
import resource
import signal
import sys
import tempfile
import tokenize
import types
import warnings
from typing import Any, NoReturn

from pipeline.instruments.scalene.queueing import Queueing

# These modules of Scalene's are not loaded, because they change the exit status of `os._exit`, the code that `exec`
# runs, and child processes.
_LEFT_OUT = ("replacement_exit", "replacement_exec", "replacement_fork", "replacement_pjoin", "replacement_mp_lock")
_OWN_FOLDER = os.path.join(os.path.dirname(os.path.dirname(os.path.realpath(__file__))), "")
_STANDARD = os.path.join(os.path.dirname(os.path.realpath(os.__file__)), "")
_CONTEXT_LINES = 3
_SHORTEST_RUN_S = 1e-6


class Session:
    """One run of Scalene inside the script's process: set it up, then call `start`, `stop` and `write`."""

    def __init__(self, root: str, result: str, scalene_args: list[str]) -> None:
        self._root, self._result = os.path.realpath(root), result
        environment, argv = dict(os.environ), sys.argv
        try:
            with warnings.catch_warnings():
                self._scalene = self._set_up(["--program-path", root, "-o", result, *scalene_args])
        finally:
            for name in set(os.environ) - set(environment):
                del os.environ[name]
            os.environ.update(environment)
            sys.argv, tempfile.tempdir = argv, None
        self._args = self._scalene._Scalene__args
        if self._args.memory or self._args.gpu or not 0.0005 <= self._args.cpu_sampling_rate <= 60:
            self._refuse("it runs in CPU-only mode here, with 0.0005 to 60 s between samples")
        # Check the parsed value, since an abbreviated flag or a configuration file may have set it too.
        if self._args.outfile != result:
            self._refuse("perf-compare chooses where it writes")

    def _set_up(self, args: list[str]) -> Any:
        """Run Scalene's own command line with these arguments, patched to stop short of running a script."""
        # PyYAML's C part can be loaded only once in a process, and would then serve Scalene's copy alone.
        sys.modules["yaml._yaml"] = None  # type: ignore[assignment]
        # The real module would import IPython, if that is among the program's packages.
        sys.modules["scalene.scalene_magics"] = types.ModuleType("scalene_magics")
        import multiprocessing

        from scalene import scalene_profiler as module

        for name in _LEFT_OUT:
            if importlib.util.find_spec(f"scalene.{name}") is None:
                _outdated(f"scalene.{name}")
            sys.modules[f"scalene.{name}"] = types.ModuleType(name)
        scalene, ready = module.Scalene, []
        # Arguments and exit status: the launcher runs the script, and no crash or interrupt is caught.
        _patch(scalene, "profile_code", lambda *_: ready.append(True) or 0)  # type: ignore[func-returns-value]
        _patch(module.ScaleneSignalManager, "setup_lifecycle_signals", lambda *_: None)
        # Environment: no second start with other variables, and child processes get the real interpreter.
        _patch(module.ScalenePreload, "setup_preload", staticmethod(lambda _: False))
        _patch(module, "redirect_python", lambda *_: sys.executable)
        # Packages: Scalene's own versions would use up the program's random numbers, and import from its path at each
        # sample.
        draw = random.Random().expovariate
        _patch(scalene, "_generate_exponential_sample", staticmethod(lambda mean_s: draw(1 / mean_s)))
        _patch(module, "get_times", lambda: resource.getrusage(resource.RUSAGE_SELF)[1::-1])
        # Packages: Scalene would wrap the functions of `os`. The wrappers are not in `os.supports_fd`, on which shutil
        # relies.
        _patch(module, "patch_module_functions_with_signal_blocking", lambda *_: None)
        # Time: Scalene's own check resolves dozens of paths for each function that it meets.
        is_profiled = functools.lru_cache(maxsize=None)(self._is_profiled)
        _patch(scalene, "_should_trace", staticmethod(lambda file, _: is_profiled(file)))
        # Time: from Python 3.12 on, Scalene installs a hook that runs at every `yield`, which makes generators many
        # times slower. Without that hook it asks asyncio for the suspended tasks at each sample, as on earlier
        # versions.
        for name in ("_install_sys_monitoring", "_uninstall_sys_monitoring"):
            _patch(module.ScaleneAsync, name, staticmethod(lambda: None))
        sys.argv = ["scalene", "run", "--cpu-only", *args, os.devnull]
        messages = io.StringIO()
        with (
            contextlib.suppress(SystemExit),
            contextlib.redirect_stderr(messages),
            contextlib.redirect_stdout(messages),
        ):
            scalene.main()
        with contextlib.suppress(AttributeError, OSError):
            os.rmdir(scalene._Scalene__python_alias_dir)
        if not ready or sys.argv != [os.devnull]:
            error = " ".join(messages.getvalue().partition("error: ")[2].split())
            self._refuse(error or "see 'scalene run --help-advanced' for what it takes")
        atexit.unregister(scalene._exit_handler)
        multiprocessing.set_start_method(None, force=True)
        return scalene

    def _refuse(self, why: str) -> NoReturn:
        self._save({"refused": why})
        sys.exit(f"Scalene refused its arguments: {why}")

    def _is_profiled(self, file: str) -> bool:
        args, path = self._args, os.path.realpath(file)
        below = path.removeprefix(self._root + os.sep)
        is_project = below != path and "site-packages/" not in below and not path.startswith(_STANDARD)
        is_ours = path.startswith(_OWN_FOLDER) or "/scalene/" in path.removeprefix(self._root)
        return (
            (is_project or ((args.profile_all or args.profile_system_libraries) and not is_ours))
            and os.path.isfile(path)
            and any(part in path for part in args.profile_only.split(","))
            and not any(part in path for part in args.profile_exclude.split(",") if part)
        )

    def start(self) -> None:
        # Without this, each of the program's full garbage collections would have to walk Scalene's objects too.
        gc.freeze()
        on_term = signal.getsignal(signal.SIGTERM)
        self._queueing = Queueing()
        # Split of the time: Scalene would count the wait for a CPU as system time of the line that was ready to run.
        sampler = self._scalene._Scalene__cpu_profiler
        _patch(sampler, "process_cpu_sample", functools.partial(self._without_queueing, sampler.process_cpu_sample))
        self._scalene.start()
        # Restore the handler of SIGTERM. Scalene's would turn the signal into an exit status, in forked children too.
        self._scalene._Scalene__orig_signal(signal.SIGTERM, on_term)

    def _without_queueing(self, process_sample: Any, *args: Any, **options: Any) -> None:
        """Pass a sample on to Scalene without the time that was lost waiting for a CPU since the previous sample.

        To that end, the previous sample's timestamp is moved forward by the lost time.
        """
        frames, now, gpu_load, gpu_memory, previous, sleeping, should_trace, interval_s, *rest = args
        passed_s, cpu_s = now.wallclock - previous.wallclock, now.virtual - previous.virtual
        own_s = max(passed_s - self._queueing.since_last_call_s(), min(cpu_s, passed_s))
        previous = dataclasses.replace(previous, wallclock=now.wallclock - own_s)
        interval_s *= own_s / passed_s if passed_s > 0 else 1.0
        # Scalene weighs a sample by the timer's interval. A sleeping thread that is woken late gets fewer samples, so
        # without adding the delay its sleep would seem shorter.
        interval_s += self._queueing.woken_late_s
        process_sample(
            frames, now, gpu_load, gpu_memory, previous, sleeping, should_trace, interval_s, *rest, **options
        )
        self._queueing.skip_own_work()

    def stop(self) -> None:
        # Exit status: a sample that is already due would start the timer again, after Scalene has stopped it. Its
        # signal would then kill the program as the interpreter shuts down.
        _patch(self._scalene._Scalene__signal_manager, "restart_timer", lambda _: None)
        self._scalene.stop()
        self._queueing.since_last_call_s()
        stats = self._scalene._Scalene__stats
        stats.elapsed_time = max(stats.elapsed_time - self._queueing.total_s, _SHORTEST_RUN_S)

    def write(self, argv: list[str]) -> None:
        """Write Scalene's own JSON report, with what our reader needs beside it under the key `perf_compare`."""
        scalene, stats = self._scalene, self._scalene._Scalene__stats
        writer, writer_module = scalene._Scalene__json, sys.modules["scalene.scalene_json"]
        cpu, analysis = stats.cpu_stats, writer_module.ScaleneAnalysis
        # Time: only the sampled lines are written, with those around them.
        shown = {
            (file, line + offset)
            for samples in (cpu.cpu_samples_python, cpu.cpu_samples_c, stats.async_stats.async_await_samples)
            for file, lines in samples.items()
            for line in lines
            for offset in range(-_CONTEXT_LINES, _CONTEXT_LINES + 1)
        }
        write_line = writer.output_profile_line

        def if_shown(**line: Any) -> Any:
            return write_line(**line) if line["force_print"] or (line["fname"], line["line_no"]) in shown else {}

        def one_line_regions(text: str) -> dict[int, tuple[int, int]]:
            # The browser's viewer looks up a region's lines by position, and would fail on those that are left out.
            return {line: (line, line) for line in range(text.count("\n") + 2)}

        _patch(writer, "output_profile_line", if_shown)
        _patch(analysis, "find_regions", staticmethod(one_line_regions))
        _patch(analysis, "find_outermost_loop", staticmethod(one_line_regions))
        # Packages: Scalene would import every module that a profiled file names.
        _patch(analysis, "get_native_imported_modules", staticmethod(lambda _: []))
        # Report every file, however little time it took: one that was left out would seem to be new or gone. Scalene's
        # flag for this threshold does not reach its writer.
        _patch(writer, "cpu_percent_threshold", 0)
        _patch(scalene, "_Scalene__program_being_profiled", argv[0])
        # Scalene would fail on a source file that declares an encoding other than UTF-8.
        vars(writer_module)["open"] = lambda path, **_: tokenize.open(path)  # noqa: SIM115
        gc.disable()
        messages = io.StringIO()
        try:
            with contextlib.redirect_stderr(messages), contextlib.redirect_stdout(messages):
                scalene.output_profile(argv)
            with open(self._result) as stream:
                report = json.load(stream)
        except Exception as error:
            self._save({"unwritten": f"{type(error).__name__}: {error}"})
            return
        report.setdefault("elapsed_time_sec", stats.elapsed_time)
        record = {"root": self._root, "sampled_s": cpu.total_cpu_samples, "interval_s": self._args.cpu_sampling_rate}
        self._save({"files": {}, "args": argv, **report, "perf_compare": record})

    def _save(self, document: dict[str, object]) -> None:
        with open(self._result, "w") as stream:
            stream.write(json.dumps(document))


def _patch(owner: object, name: str, replacement: object) -> None:
    if not hasattr(owner, name):
        _outdated(name)
    setattr(owner, name, replacement)


def _outdated(name: str) -> NoReturn:
    raise RuntimeError(f"This Scalene has no {name}, which perf-compare replaces. Install scalene==2.4.0.")
