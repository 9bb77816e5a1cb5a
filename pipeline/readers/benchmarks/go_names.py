"""The ending of a Go benchmark's name, such as the -8 of BenchmarkSum-8.

Go appends GOMAXPROCS, unless that is 1. So on one CPU, the ending of BenchmarkRead/size-64 is a part of the name.
"""

import re
from collections.abc import Collection

ENDING = re.compile(r"-\d+$")
_MOST_CPUS = 512


def is_surely_gomaxprocs(ending: str, names: Collection[str]) -> bool:
    """Whether `ending`, which all the names share, is surely GOMAXPROCS and not a part of the benchmarks' names."""
    stems = [name.removesuffix(ending) for name in names]
    # The name of a function cannot hold a dash. Only that of a sub-benchmark can.
    if any("/" not in stem for stem in stems):
        return True
    if len(ending) > 4 or not 1 < int(ending[1:]) <= _MOST_CPUS:
        return False
    # Different sub-benchmarks seldom end with the same number. And a name that ends with a number, such as size-64,
    # seldom has a second one after it.
    last_parts = {stem.rpartition("/")[2] for stem in stems}
    return len(last_parts) > 1 or all(part[-1:].isdigit() for part in last_parts)
