"""The ending of a Go benchmark's name, such as the -8 of BenchmarkSum-8.

Go appends GOMAXPROCS, unless that is 1. So on one CPU, the ending of BenchmarkRead/size-64 is a part of the name.
"""

import re
from collections.abc import Collection

ENDING = re.compile(r"-\d+$")
_MOST_CPUS = 512


def is_surely_gomaxprocs(ending: str, names: Collection[str]) -> bool:
    """Whether the names, which all have this ending, show that Go appended it."""
    stems = [name.removesuffix(ending) for name in names]
    # The name of a function cannot hold a dash. Only that of a sub-benchmark can.
    if any("/" not in stem for stem in stems):
        return True
    if len(ending) > 4 or not 1 < int(ending[1:]) <= _MOST_CPUS:
        return False
    # Unlike sub-benchmarks seldom end with one number, and one that has a number already seldom has a second.
    last_parts = {stem.rpartition("/")[2] for stem in stems}
    return len(last_parts) > 1 or all(part[-1:].isdigit() for part in last_parts)
