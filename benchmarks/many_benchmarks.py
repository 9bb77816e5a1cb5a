"""The cost of a run whose harness reports thousands of benchmarks.

    python -m benchmarks.many_benchmarks [--counts 500 2000 8000] [--keep FOLDER]

The main command runs for 10 rounds and writes every format. The harness is a stand-in that writes Google Benchmark's
JSON from random numbers, so nearly all of the cost is ours. One benchmark in 100 is twice as slow on the branch.
Exits 1 if one of those is missed, or if a benchmark of the largest run costs over 1.5 times one of the smallest.
"""

import argparse
import json
import resource
import sys
import tempfile
from pathlib import Path

from benchmarks.common import PROGRAM, make_repository, timed

CONFIG = '[tests.suite]\ncommand = ["python3", "harness.py"]\nformat = "google-benchmark"\n'
HARNESS = """import json, os, random
entries = []
for n in range({count}):
    time = (100 + n) * random.lognormvariate(0, 0.01) * ({factor} if n % 100 == 0 else 1)
    entries.append(dict(name=f"BM_case{{n}}", run_type="iteration", real_time=time, cpu_time=time, time_unit="ns"))
json.dump(dict(benchmarks=entries), open(os.environ["BENCHMARK_OUT"], "w"))
"""


def cpu_s():
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def measured(count, scratch):
    """The CPU seconds, and whether exactly the planted slowdowns were found."""
    before, after = ({"harness.py": HARNESS.format(count=count, factor=factor)} for factor in (1, 2))
    repository = make_repository(scratch / "project", {**before, "perf-compare.toml": CONFIG}, after)
    out, began = scratch / "out", cpu_s()
    wall_s = timed(*PROGRAM, "--workdir", scratch / "work", "--outdir", out, "--iterations", 10, cwd=repository)
    spent = cpu_s() - began
    changed = {r["test"] for r in json.loads((out / "report.json").read_text())["results"] if r["verdict"] == "worse"}
    peak_mb = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024
    print(
        f"{count} benchmarks: {wall_s:.1f} s, {spent:.1f} CPU s, {peak_mb:.0f} MB; {len(changed)} worse; "
        f"report.html {(out / 'report.html').stat().st_size / 1e6:.1f} MB, "
        f"summary.md {(out / 'summary.md').stat().st_size / 1e3:.0f} kB, {len(list(out.rglob('*.png')))} pictures"
    )
    return spent, changed == {f"suite/BM_case{n}" for n in range(0, count, 100)}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--counts", type=int, nargs="+", default=[500, 2000, 8000])
    parser.add_argument("--keep", type=Path, help="a new folder in which the reports stay")
    options = parser.parse_args()
    costs, is_right = [], True
    with tempfile.TemporaryDirectory() as temporary:
        for count in sorted(options.counts):
            scratch = (options.keep or Path(temporary)).resolve() / str(count)
            scratch.mkdir(parents=True)
            spent, found = measured(count, scratch)
            costs.append(spent / count)
            is_right &= found
    return 0 if is_right and costs[-1] <= 1.5 * costs[0] else 1


if __name__ == "__main__":
    sys.exit(main())
