"""Run asv benchmarks in the target's interpreter, with `asv_runner` beside this file to find and set them up.

    driver.py list   FOLDER RESULT                 every benchmark, as asv describes it
    driver.py survey FOLDER RESULT WANTED          what one call of each wanted benchmark costs
    driver.py cache  FOLDER NAME                   run its setup_cache, into the working folder
    driver.py run    FOLDER RESULT NAME LOOPS CLOCK

asv repeats a benchmark until a time is up. Here the caller fixes the number of calls, so that all sides do the same.
"""

from __future__ import annotations

import contextlib
import gc
import importlib
import json
import math
import os
import pickle
import resource
import signal
import sys
import tempfile
import time
import traceback
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

from asv_runner._aux import update_sys_path
from asv_runner.benchmarks.mark import SkipNotImplemented
from asv_runner.discovery import disc_benchmarks, get_benchmark_from_name

_CACHE = "cache.pickle"
# The survey calls a benchmark more and more often, until the calls take this long.
_SURVEY_S = 0.03
_DEFAULT_TIMEOUT_S = 60
# The calls of one sample are timed together. A sample should be far shorter than a turn on a shared CPU.
_MOST_SAMPLES = 500
# Before the timed calls, this share of their number is made untimed.
_WARM_UP_SHARE = 0.15


def _cache_timeouts(benchmarks: Iterable[Any]) -> dict[str | None, float]:
    """Return each setup_cache's time limit: its own, or else the longest among the benchmarks that share it."""
    limits: dict[str | None, float] = {}
    for benchmark in benchmarks:
        limit_s = benchmark.setup_cache_timeout or benchmark.timeout or _DEFAULT_TIMEOUT_S
        limits[benchmark.setup_cache_key] = max(float(limit_s), limits.get(benchmark.setup_cache_key, 0))
    return limits


def _describe(folder: str) -> dict[str, Any]:
    """List every benchmark in the folder, with the end of any traceback from a module that cannot be imported."""
    update_sys_path(folder)
    fields = ("name", "type", "unit", "params", "param_names", "version", "timeout", "setup_cache_key")
    with tempfile.TemporaryFile("w+") as errors, contextlib.redirect_stderr(errors):
        benchmarks = list(disc_benchmarks(folder, ignore_import_errors=True))
        limits = _cache_timeouts(benchmarks)
        descriptions = [
            {
                "kind": type(benchmark).__name__,
                "setup_cache_timeout": limits[benchmark.setup_cache_key],
                **{name: getattr(benchmark, name) for name in fields},
            }
            for benchmark in benchmarks
        ]
        errors.seek(0)
        printed = errors.read()
    sys.stderr.write(printed)
    return {"benchmarks": descriptions, "errors": printed[-4000:] if "Traceback" in printed else ""}


def _find(folder: str, wanted: str) -> Any:
    """Load the benchmark that `wanted` names: a JSON list of its name and the text of each parameter.

    asv itself picks a parameter by its position, but that changes from process to process if the list came from a set.
    """
    name, *texts = json.loads(wanted)
    benchmark = get_benchmark_from_name(folder, name)
    index = 0
    for text, known in zip(texts, benchmark.params):  # noqa: B905 (it may run in Python 3.9)
        # The text of a parameter that is itself a set has its members in any order.
        positions = [position for position, candidate in enumerate(known) if candidate == text]
        positions = positions or [
            position for position, candidate in enumerate(known) if sorted(candidate) == sorted(text)
        ]
        if len(positions) != 1:
            sys.exit(f"{name} no longer has the parameter {text}. Its parameters must read the same in every process.")
        index = index * len(known) + positions[0]
    benchmark.set_param_idx(index)
    return benchmark


def _save_cache(folder: str, name: str) -> None:
    content = _find(folder, name).do_setup_cache()
    with open(_CACHE, "wb") as stream:
        pickle.dump(content, stream)


def _with_set_up(folder: str, name: str, measure: Callable[[Any], dict[str, Any]]) -> dict[str, Any]:
    """Call `measure` on a benchmark, between the benchmark's `setup` and its `teardown`."""
    benchmark = _find(folder, name)
    if benchmark.setup_cache_key is not None:
        with open(_CACHE, "rb") as stream:
            benchmark.set_cache(pickle.load(stream))
    is_skipped = benchmark.do_setup()
    try:
        return {"skipped": True} if is_skipped else measure(benchmark)
    except SkipNotImplemented:
        return {"skipped": True}
    finally:
        benchmark.do_teardown()


def _waits() -> int:
    """Return how often this process has given up its CPU by itself, as it does when it sleeps or waits."""
    return resource.getrusage(resource.RUSAGE_SELF).ru_nvcsw


def _seconds(benchmark: Any, calls: int, *, on_shared_cpu: bool) -> float:
    """Return the total time of `calls` calls.

    As under asv, the benchmark's `setup` runs before each call, and no garbage is collected during the calls. A sample
    that lost the CPU is noisier, but must count: a slow call may be the very one that wakes another process.
    """
    call, clock = partial(benchmark.func, *benchmark._build_params()), benchmark.timer
    batch = 1 if benchmark._setups else math.ceil(calls / _MOST_SAMPLES)
    total_s, gc_was_enabled = 0.0, gc.isenabled()
    for done in range(0, calls, batch):
        benchmark.redo_setup()
        steps = range(min(batch, calls - done))
        gc.disable()
        waits, cpu_s, began = _waits(), time.process_time(), clock()
        for _ in steps:
            call()
        taken_s, cpu_s = clock() - began, time.process_time() - cpu_s
        # The benchmark's clock is finer than the CPU time, but it also runs while another side has the CPU.
        total_s += min(taken_s, cpu_s) if on_shared_cpu and _waits() == waits else taken_s
        if gc_was_enabled:
            gc.enable()
    return total_s


def _measure(loops: int, clock: str, benchmark: Any) -> dict[str, Any]:
    """Return the mean time of `loops` calls. For a benchmark that is not a `time_` one, return the value it gives."""
    if type(benchmark).__name__ != "TimeBenchmark":
        value = benchmark.do_run()
        if isinstance(value, dict):
            value = sorted(value["samples"])[len(value["samples"]) // 2]
        is_skipped = value is None or math.isnan(value)
        return {"skipped": True} if is_skipped else {"value": float(value), "unit": str(benchmark.unit)}
    if benchmark.warmup_time != 0:
        _seconds(benchmark, math.ceil(loops * _WARM_UP_SHARE), on_shared_cpu=False)
    return {"value": _seconds(benchmark, loops, on_shared_cpu=clock == "cpu") / loops}


def _cost(benchmark: Any) -> dict[str, Any]:
    """Return the estimated time of one call as `call_s`, or {} for a benchmark that is not a `time_` one.

    `only_computes` says that the benchmark never waits, runs in one thread and is timed by a usual clock. `most_calls`
    is its author's limit on the number of calls, or 0.
    """
    if type(benchmark).__name__ != "TimeBenchmark":
        return {}
    calls = 1
    # The first call may fill caches, so it is never the one that counts, unless it is slow.
    while True:
        waits, began, cpu_s = _waits(), time.perf_counter(), time.thread_time()
        others_s = sum(os.times()[2:4]) + time.process_time() - cpu_s
        _seconds(benchmark, calls, on_shared_cpu=False)
        taken_s, cpu_s = time.perf_counter() - began, time.thread_time() - cpu_s
        others_s = sum(os.times()[2:4]) + time.process_time() - time.thread_time() - others_s
        only_computes = _waits() == waits and others_s < 0.05 * cpu_s
        cost_s = cpu_s if only_computes else taken_s
        if cost_s > (_SURVEY_S if calls > 1 else 1):
            is_usual_clock = benchmark.timer in (time.perf_counter, time.process_time)
            # The benchmark's author may have limited how often it is called, as for one that times a first call.
            most = benchmark.number * benchmark.repeat if isinstance(benchmark.repeat, int) else 0
            return {"call_s": cost_s / calls, "only_computes": only_computes and is_usual_clock, "most_calls": most}
        calls = max(calls + 1, min(10 * calls, math.ceil(1.2 * calls * _SURVEY_S / max(cost_s, 1e-9))))


def _in_child(work: Callable[[], object], timeout_s: float) -> Any:
    """Do the work in a child process, so that a crash, a hang or a changed state affects no other benchmark.

    Return its result, or None if it failed.
    """
    with tempfile.TemporaryFile("w+") as answer:
        sys.stdout.flush()
        if (child := os.fork()) == 0:
            try:
                signal.alarm(math.ceil(timeout_s))
                json.dump(work(), answer)
                answer.flush()
            except BaseException:
                traceback.print_exc()
            finally:
                os._exit(0)
        os.waitpid(child, 0)
        answer.seek(0)
        return json.loads(answer.read() or "null")


def _survey(folder: str, wanted: str) -> dict[str, Any]:
    """Return the `_cost` of each benchmark that the file `wanted` lists.

    Benchmarks with the same setup_cache share a working folder, so that the cache is made only once.
    """
    update_sys_path(folder)
    benchmarks = {benchmark.name: benchmark for benchmark in disc_benchmarks(folder, ignore_import_errors=True)}
    with open(wanted) as stream:
        names = [name for name in json.load(stream) if json.loads(name)[0] in benchmarks]
    folders: dict[str | None, str] = {}
    costs, cache_timeouts = {}, _cache_timeouts(benchmarks.values())
    for name in names:
        benchmark = benchmarks[json.loads(name)[0]]
        key, timeout_s = benchmark.setup_cache_key, benchmark.timeout or _DEFAULT_TIMEOUT_S
        is_new = key not in folders
        os.chdir(folders.setdefault(key, tempfile.mkdtemp() if is_new else ""))
        if is_new and key is not None:
            _in_child(partial(_save_cache, folder, name), cache_timeouts[key])
        costs[name] = _in_child(partial(_with_set_up, folder, name, _cost), timeout_s) or {}
    return costs


def main(action: str, folder: str, *words: str) -> None:
    if action == "cache":
        _save_cache(folder, *words)
        return
    result, *rest = words
    if action == "run":
        name, loops, clock = rest
        answer = _with_set_up(folder, name, partial(_measure, int(loops), clock))
    else:
        answer = _describe(folder) if action == "list" else _survey(folder, *rest)
    with open(result, "w") as stream:
        json.dump(answer, stream)


def _status_of(words: list[str]) -> int:
    """Do what the words ask for, and return the exit status."""
    try:
        main(*words)
    except Exception as error:
        # Print the traceback without the frames of this driver and of the import system, which would bury the
        # benchmark's own.
        ours = (os.path.dirname(os.path.abspath(__file__)), "<frozen", os.path.dirname(importlib.__file__))
        frames = [frame for frame in traceback.extract_tb(error.__traceback__) if not frame.filename.startswith(ours)]
        lines = [*traceback.format_list(frames), *traceback.format_exception_only(type(error), error)]
        sys.stderr.write("".join(["Traceback (most recent call last):\n", *lines]))
        return 1
    return 0


def serve(words: list[str], forever: Callable[[Callable[[list[str]], int]], None]) -> None:
    """Become a fork server for the benchmarks of a folder that a file lists.

    Only their modules are imported, since only their warm-ups have shown which code those imports load.
    """
    folder, wanted = words
    update_sys_path(folder)
    with open(wanted) as stream:
        names = {json.loads(name)[0] for name in json.load(stream)}
    for module in sorted({name.rpartition(".")[0] for name in names}):
        # The name may end in a class, and a module that fails here fails again in its own benchmarks' runs.
        with contextlib.suppress(Exception):
            importlib.import_module(f"{os.path.basename(folder)}.{module}")
    forever(lambda argv: _status_of(argv[2:]))


if __name__ == "__main__":
    sys.exit(_status_of(sys.argv[1:]))
