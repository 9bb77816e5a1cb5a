"""Time pytest's benchmarks one by one, with a fixed number of calls and a clock that suits a shared CPU.

    pytest_timing.py survey ANSWER ARGS...                 what a call of each costs, alone and after the others
    pytest_timing.py run RESULTS NAME CALLS CLOCK ARGS...  one benchmark; with 0 calls, the plugin chooses their number

CLOCK is `own` or `usual`. ARGS are pytest's. This file runs in the target's interpreter, and imports nothing of
perf-compare.
"""

from __future__ import annotations

import contextlib
import importlib
import json
import math
import os
import resource
import signal
import sys
import tempfile
import threading
import time
from collections.abc import Callable
from functools import partial
from typing import Any

# The survey calls a benchmark more and more often, until the calls take this long.
_SURVEY_S = 0.02
# If the fixtures of one benchmark compute for longer than this, the suite stays whole: each run would pay that again.
_MOST_SET_UP_S = 0.5
# A benchmark that takes longer than this in the survey may hang because it is in a fork.
_LONGEST_FORK_S = 60
# A shorter sample is rarely interrupted, so the median ignores the other side's turns. Our clock would add to its time.
_SHORT_SAMPLE_S = 1e-4
# The calls of one sample are timed together. A sample should be far shorter than a turn on a shared CPU.
_MOST_SAMPLES = 500
# Before the timed calls, this share of their number is made untimed.
_WARM_UP_SHARE = 0.15


def _waits() -> int:
    """Return how often this process has given up its CPU by itself, as it does when it sleeps or waits."""
    return resource.getrusage(resource.RUSAGE_SELF).ru_nvcsw


class _OwnClock:
    """A wall clock that stands still while another program has the CPU, unless the benchmark itself waited.

    The plugin reads it at the start and at the end of each sample. The wall time is read nearest to the calls, so that
    the slower readings are not in the sample.
    """

    def __init__(self) -> None:
        self._start: tuple[int, float, float] | None = None

    def __call__(self) -> float:
        if self._start is None:
            self._start = (_waits(), time.process_time(), time.perf_counter())
            return 0.0
        ended, (waits, cpu_s, began), self._start = time.perf_counter(), self._start, None
        return min(ended - began, time.process_time() - cpu_s) if _waits() == waits else ended - began


class _Plugin:
    """The part that both actions share. It lets them decide how the `benchmark` fixture times a function."""

    def pytest_configure(self, config: Any) -> None:
        # Writing the plugin's own results would start a slow child process that describes the CPU.
        config.option.benchmark_json = None
        fixtures = sys.modules.get("pytest_benchmark.fixture")
        if sys.gettrace() and hasattr(fixtures, "PauseInstrumentation"):
            # Only a warm-up is traced. The plugin would turn that off, and it could not be told which lines never ran.
            vars(fixtures)["PauseInstrumentation"] = lambda *_, **__: contextlib.nullcontext()

    def pytest_runtest_call(self, item: Any) -> None:
        if (fixture := getattr(item, "funcargs", {}).get("benchmark")) is None:
            return
        usual = type(fixture)

        def call(fixture: Any, function: Any, /, *args: Any, **kwargs: Any) -> Any:
            fixture.__class__ = usual
            return self.call(fixture, partial(function, *args, **kwargs) if args or kwargs else function)

        def pedantic(fixture: Any, *args: Any, **kwargs: Any) -> Any:
            fixture.__class__ = usual
            return self.pedantic(fixture, partial(fixture.pedantic, *args, **kwargs))

        fixture.__class__ = type(usual.__name__, (usual,), {"__call__": call, "pedantic": pedantic})

    def call(self, fixture: Any, function: Callable[[], Any]) -> Any:
        """Stands for `benchmark(function)`."""
        raise NotImplementedError

    def pedantic(self, fixture: Any, as_the_test_says: Callable[[], Any]) -> Any:
        """Stands for `benchmark.pedantic(...)`, in which the test fixes the number of calls itself."""
        raise NotImplementedError


class _Survey(_Plugin):
    def __init__(self, answer: str) -> None:
        self._answer = answer
        self._costs: dict[str, dict[str, Any]] = {}
        self._alone: dict[str, dict[str, Any]] = {}
        self._timed_s = 0.0

    def call(self, fixture: Any, function: Callable[[], Any]) -> Any:
        began, calls = time.process_time(), 1
        # The first call may fill caches, so it is never the one that counts, unless it is slow.
        while (cost_s := self._note(fixture, function, calls) * calls) < (_SURVEY_S if calls > 1 else 1):
            calls = max(calls + 1, min(10 * calls, math.ceil(1.2 * calls * _SURVEY_S / max(cost_s, 1e-9))))
        result = fixture.pedantic(function)
        self._timed_s += time.process_time() - began
        return result

    def pedantic(self, fixture: Any, as_the_test_says: Callable[[], Any]) -> Any:
        began, results = time.process_time(), []
        self._note(fixture, lambda: results.append(as_the_test_says()), 1)
        self._timed_s += time.process_time() - began
        return results[0]

    def _note(self, fixture: Any, function: Callable[[], Any], calls: int) -> float:
        """Make the calls, note their cost, and return the time of one."""
        waits, began, cpu_s = _waits(), time.perf_counter(), time.thread_time()
        others_s = sum(os.times()[2:4]) + time.process_time() - cpu_s
        for _ in range(calls):
            function()
        taken_s, cpu_s = time.perf_counter() - began, time.thread_time() - cpu_s
        others_s = sum(os.times()[2:4]) + time.process_time() - time.thread_time() - others_s
        only_computes = _waits() == waits and others_s < 0.05 * cpu_s
        call_s = (cpu_s if only_computes else taken_s) / calls
        if not fixture.disabled:
            is_usual_clock = fixture._timer is time.perf_counter
            # Only `pedantic` has samples by now. Ours are long enough, since `_OneBenchmark` chooses their size.
            sample_s = fixture.stats.stats.median * fixture.stats.iterations if fixture.stats is not None else math.inf
            self._costs[fixture.fullname] = {
                "call_s": call_s,
                "cpu_s": cpu_s / calls,
                "only_computes": only_computes and is_usual_clock,
                "has_short_samples": sample_s < _SHORT_SAMPLE_S,
            }
        return call_s

    def pytest_runtestloop(self, session: Any) -> None:
        """Run each benchmark in a fork of its own. Pytest then goes on to run all tests in their usual order."""
        if threading.active_count() > 1:
            sys.exit("The imports start a thread, which a fork would lack.")
        for item in session.items:
            if "benchmark" in getattr(item, "fixturenames", ()):
                found = self._in_a_fork(item)
                if found["set_up_s"] > _MOST_SET_UP_S or found["failed"]:
                    sys.exit(f"{item.nodeid} fails alone, or has slow fixtures.")
                self._alone |= found["costs"]

    def _in_a_fork(self, item: Any) -> Any:
        with tempfile.TemporaryFile("w+") as answer:
            sys.stdout.flush()
            if (child := os.fork()) == 0:
                try:
                    signal.alarm(_LONGEST_FORK_S)
                    began = time.process_time()
                    item.ihook.pytest_runtest_protocol(item=item, nextitem=None)
                    set_up_s = time.process_time() - began - self._timed_s
                    json.dump({"costs": self._costs, "set_up_s": set_up_s, "failed": item.session.testsfailed}, answer)
                    answer.flush()
                finally:
                    os._exit(0)
            os.waitpid(child, 0)
            answer.seek(0)
            return json.load(answer)

    def pytest_sessionfinish(self, session: Any) -> None:
        # A test may get the fixture in a way that we do not see, or use it inside another fixture.
        is_whole = {timed.fullname for timed in session.config._benchmarksession.benchmarks} == set(self._costs)
        with open(self._answer, "w") as stream:
            json.dump({"alone": self._alone, "together": self._costs} if is_whole else {}, stream)


class _OneBenchmark(_Plugin):
    def __init__(self, go_on: Callable[[Callable[[list[str]], int]], Any]) -> None:
        """Once the tests are collected, `go_on` gets the function that runs one, given this script's command line."""
        self._go_on, self._calls, self._clock = go_on, 0, "usual"
        self._timed: list[Any] = []

    def call(self, fixture: Any, function: Callable[[], Any]) -> Any:
        if not self._calls:
            self._timed.append(fixture)
            return fixture(function)
        iterations = math.ceil(self._calls / _MOST_SAMPLES)
        rounds = math.ceil(self._calls / iterations)
        # Before version 5, the plugin hides all its own calls from tracers, so only this one shows which lines run.
        function()
        counts = {"rounds": rounds, "iterations": iterations, "warmup_rounds": int(rounds * _WARM_UP_SHARE)}
        return self.pedantic(fixture, partial(fixture.pedantic, function, **counts))

    def pedantic(self, fixture: Any, as_the_test_says: Callable[[], Any]) -> Any:
        self._timed.append(fixture)
        usual = fixture._timer
        fixture._timer = _OwnClock() if self._clock == "own" else usual
        try:
            return as_the_test_says()
        finally:
            if fixture.stats is not None:
                fixture.stats.options["timer"] = usual

    def pytest_runtestloop(self, session: Any) -> bool:
        """Take the place of pytest's own loop over the tests."""
        if not session.testsfailed:
            self._go_on(partial(self._run, session, os.getcwd(), os.getpid()))
        return True

    def _run(self, session: Any, folder: str, first_process: int, argv: list[str]) -> int:
        results, name, calls, self._clock = argv[3:7]
        self._calls = int(calls)
        os.chdir(folder)
        item = next(item for item in session.items if item.nodeid == name)
        item.ihook.pytest_runtest_protocol(item=item, nextitem=None)
        entries = [fixture.stats.as_dict(include_data=False) for fixture in self._timed if fixture.stats]
        with open(results, "w", encoding="utf-8") as stream:
            stream.write(importlib.import_module("pytest_benchmark.utils").safe_dumps({"benchmarks": entries}))
        if os.getpid() != first_process and (reporter := session.config.pluginmanager.get_plugin("terminalreporter")):
            # A fork must not end the session, which belongs to its server. So it prints any failure itself.
            reporter.line("")
            reporter.summary_errors()
            reporter.summary_failures()
            reporter.short_test_summary()
        return int(session.testsfailed > 0)


def _pytest(args: list[str], plugin: _Plugin) -> int:
    # As under `python -m pytest`. This also keeps the modules beside this file from hiding those of the target.
    sys.path[0] = os.getcwd()
    import pytest

    class WithoutGit:
        @pytest.hookimpl(tryfirst=True)
        def pytest_load_initial_conftests(self) -> None:
            del os.environ["GIT_DIR"]

    # While pytest-benchmark is loaded it runs `git describe --dirty`, only to name files that we do not have it save.
    # That writes into the repository, which the side's other benchmarks share. So git finds none until then.
    os.environ["GIT_DIR"] = os.devnull
    # Capturing by descriptor would send a fork's output to where its parent's goes.
    return int(pytest.main(["--capture=sys", *args], plugins=[plugin, WithoutGit()]))


def serve(args: list[str], forever: Callable[[Callable[[list[str]], int]], None]) -> None:
    """Become a fork server for the action `run`."""
    _pytest(args, _OneBenchmark(forever))


if __name__ == "__main__":
    if sys.argv[1] == "survey":
        sys.exit(_pytest(sys.argv[3:], _Survey(sys.argv[2])))
    sys.exit(_pytest(sys.argv[6:], _OneBenchmark(lambda run: run([sys.executable, *sys.argv]))))
