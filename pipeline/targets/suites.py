"""Which suites are split into their benchmarks. See `splitting`."""

from dataclasses import replace

from pipeline.targets.google_lockstep import GoogleSplitter
from pipeline.targets.kinds import HarnessResults
from pipeline.targets.pytest_lockstep import PytestSplitter
from pipeline.targets.splitting import Splitter
from pipeline.targets.test import Test

_SPLITTERS: dict[str, type[Splitter]] = {"google-benchmark": GoogleSplitter, "pytest-benchmark": PytestSplitter}


def split_where_possible(test: Test) -> Test:
    """Return a test that is replaced by a test for each benchmark once the sides are built, or else the test itself."""
    kind = test.kind
    if not (isinstance(kind, HarnessResults) and kind.format in _SPLITTERS and test.pairing in ("auto", "lockstep")):
        return test
    has_other_needs = kind.table.metrics or kind.table.judge_process or kind.table.sizes
    return test if has_other_needs else replace(test, kind=_SPLITTERS[kind.format](test, kind))
