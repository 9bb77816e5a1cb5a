"""Make a given number of calls of one pytest benchmark: `python pytest_driver.py NAME CALLS RECORD ARGS...`.

ARGS are pytest's. RECORD is a file, to which this writes how many calls were made and which line of the test made them.
This file runs in the target's interpreter, and imports nothing of perf-compare.
"""

from __future__ import annotations

import json
import os
import sys
from typing import Any


class OneBenchmark:
    """A plugin of pytest that keeps one test, and has its `benchmark` fixture make a fixed number of calls."""

    def __init__(self, name: str, calls: int, record: str) -> None:
        self._name, self._calls, self._record = name, calls, record

    def pytest_configure(self, config: Any) -> None:
        # No results are needed, and writing them would start a slow child process that describes the CPU.
        config.option.benchmark_json = None

    def pytest_collection_modifyitems(self, items: list[Any]) -> None:
        items[:] = [item for item in items if item.nodeid == self._name]

    def pytest_runtest_call(self, item: Any) -> None:
        fixture = item.funcargs["benchmark"]
        pedantic = type(fixture).pedantic

        def call(fixture: Any, function: Any, /, *args: Any, **kwargs: Any) -> Any:
            return self._noted(fixture, pedantic(fixture, function, args, kwargs, rounds=1, iterations=self._calls))

        def call_as_the_test_says(fixture: Any, *args: Any, **kwargs: Any) -> Any:
            return self._noted(fixture, pedantic(fixture, *args, **kwargs))

        methods = {"__call__": call, "pedantic": call_as_the_test_says}
        fixture.__class__ = type(type(fixture).__name__, (type(fixture),), methods)

    def _noted(self, fixture: Any, result: Any) -> Any:
        """Write the record, and pass the function's result on."""
        caller = sys._getframe(2)
        record = {
            "calls": fixture.stats.iterations * fixture.stats.stats.rounds,
            "file": os.path.basename(caller.f_code.co_filename),
            "line": caller.f_lineno,
        }
        with open(self._record, "w", encoding="ascii") as stream:
            json.dump(record, stream)
        return result


if __name__ == "__main__":
    # As under `python -m pytest`. This also keeps the modules beside this file from hiding those of the target.
    sys.path[0] = os.getcwd()
    import pytest

    sys.exit(pytest.main(sys.argv[4:], plugins=[OneBenchmark(sys.argv[1], int(sys.argv[2]), sys.argv[3])]))
