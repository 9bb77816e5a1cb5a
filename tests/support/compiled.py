"""What the tests of the profilers for compiled code share."""

import os
from functools import cache

import pytest

from pipeline.instruments import table


@cache
def _state(name):
    return table.instrument(name).check_machine()


def needs(name):
    """Skip where the profiler cannot run. `.ci/run` installs them all, and then only a kernel may forbid perf."""
    is_required = bool(os.environ.get("REQUIRE_PROFILERS")) and name != "perf"
    return pytest.mark.skipif(not is_required and not _state(name).startswith("can profile"), reason=_state(name))
