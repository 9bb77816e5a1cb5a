"""Run pytest, and time only some of its benchmarks: `python pytest_subset.py NAMES ARGS...`.

NAMES is a JSON list of the tests to time, and ARGS are pytest's. The other tests still run, since a test may depend on
an earlier one or read its own statistics. But they make the fewest calls that the plugin allows, and their results are
left out. This file runs in the target's interpreter.
"""

from __future__ import annotations

import json
import os
import sys
from typing import Any


class SomeBenchmarks:
    def __init__(self, names: list[str]) -> None:
        self._names = set(names)

    def pytest_itemcollected(self, item: Any) -> None:
        if item.nodeid not in self._names and "benchmark" in getattr(item, "fixturenames", ()):
            own = item.get_closest_marker("benchmark")
            item.add_marker(pytest.mark.benchmark(**{**(own.kwargs if own else {}), "max_time": 0}), append=False)

    def pytest_benchmark_update_json(self, output_json: dict[str, Any]) -> None:
        output_json["benchmarks"] = [entry for entry in output_json["benchmarks"] if entry["fullname"] in self._names]


if __name__ == "__main__":
    # As under `python -m pytest`. This also keeps the modules beside this file from hiding those of the target.
    sys.path[0] = os.getcwd()
    import pytest

    sys.exit(pytest.main(sys.argv[2:], plugins=[SomeBenchmarks(json.loads(sys.argv[1]))]))
