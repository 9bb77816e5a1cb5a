"""The smoke suite's time with default profiling, against an earlier version of perf-compare.

python -m benchmarks.smoke_time CLONE EARLIER -- --pr 225

EARLIER is a checkout of perf-compare. Both run at once, each confined to one CPU, so that they meet the same machine.
"""

import argparse
import os
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from benchmarks.common import PROGRAM, timed


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clone", type=Path)
    parser.add_argument("earlier", type=Path)
    parser.add_argument("flags", nargs="*", help="for perf-compare")
    given = parser.parse_args()
    programs = {"now": PROGRAM, "earlier": (sys.executable, given.earlier / "run_perf_compare.py")}
    with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor() as pool:

        def seconds(name: str, cpu: int, *flags: object) -> float:
            where = ("--workdir", Path(folder, name), "--outdir", Path(folder, f"{name}-out"))
            command = ("taskset", "--cpu-list", cpu, *programs[name], "--suite", "smoke", *where, *given.flags, *flags)
            return timed(*command, cwd=given.clone)

        cpus = sorted(os.sched_getaffinity(0))
        # Neither is charged for the checkouts, the packages or the bytecode.
        for name in programs:
            seconds(name, cpus[0], "--iterations", 1, "--tests", "startup", "--formats", "json")
        now, earlier = pool.map(seconds, programs, cpus)
        for name in programs:
            timed(*programs[name], "clean", "--workdir", Path(folder, name), cwd=given.clone)
    print(f"Now {now:.0f} s, earlier {earlier:.0f} s: {now / earlier:.2f} times.")


if __name__ == "__main__":
    main()
