"""Measure 20 cases that only compute with --jobs 1 and with more jobs, and check the verdicts of both.

python -m benchmarks.jobs [--jobs 2] [--repeats 3]

The settings are the defaults, but for `pairing = "auto"`, no profiler, and report.json as the only output.
"""

import argparse
import tempfile
from pathlib import Path
from statistics import median

from benchmarks.common import main_command, make_repository

CASES, SLOWED = 20, 7
WORK = """
import sys
total = 0
for step in range(int(1_500_000 * {factors}.get(sys.argv[1], 1))):
    total += step % 7
"""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--jobs", type=int, default=2)
    parser.add_argument("--repeats", type=int, default=3)
    flags = parser.parse_args()
    config = '[target]\nentry = "work.py"\npairing = "auto"\n'
    config += "".join(f'[tests.t{number}]\nargs = ["{number}"]\n' for number in range(CASES))
    with tempfile.TemporaryDirectory() as name:
        files = {"work.py": WORK.format(factors={}), "perf-compare.toml": config}
        repository = make_repository(Path(name, "project"), files, {"work.py": WORK.format(factors={str(SLOWED): 1.1})})
        main_command(repository, Path(name), "--iterations", 1, "--tests", "t0", "--pairing", "sequential")
        ratios = []
        for _ in range(flags.repeats):
            times = []
            for jobs in (1, flags.jobs):
                seconds, report = main_command(repository, Path(name), "--jobs", jobs)
                cells = [cell for cell in report["results"] if cell["metric"] == "wall_s"]
                unusual = {cell["test"]: cell["verdict"] for cell in cells if cell["verdict"] != "same"}
                in_lockstep = sum(cell["pairing"] == "lockstep" for cell in cells)
                print(
                    f"--jobs {jobs}: {seconds:.1f} s, {in_lockstep} cases in lockstep, not same: {unusual}", flush=True
                )
                times.append(seconds)
            ratios.append(times[0] / times[1])
    print(f"--jobs {flags.jobs} is {median(ratios):.2f} times as fast")


if __name__ == "__main__":
    main()
