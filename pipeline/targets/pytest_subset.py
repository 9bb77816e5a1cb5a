"""Run pytest, and time only some of its benchmarks: `python pytest_subset.py NAMES ARGS...`.

NAMES is a JSON list of the tests to time, and ARGS are pytest's. The other tests still run, since a test may depend on
an earlier one, but their `benchmark` fixture makes one call. This file runs in the target's interpreter.
"""

from __future__ import annotations

import json
import os
import sys
from typing import Any


class SomeBenchmarks:
    def __init__(self, names: list[str]) -> None:
        self._names = set(names)

    def pytest_runtest_call(self, item: Any) -> None:
        fixture = getattr(item, "funcargs", {}).get("benchmark")
        if fixture is not None and item.nodeid not in self._names:
            fixture.disabled = True


if __name__ == "__main__":
    # As under `python -m pytest`. This also keeps the modules beside this file from hiding those of the target.
    sys.path[0] = os.getcwd()
    import pytest

    sys.exit(pytest.main(sys.argv[2:], plugins=[SomeBenchmarks(json.loads(sys.argv[1]))]))
