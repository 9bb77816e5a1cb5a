"""How often a small slowdown of real rocprof-compute is found, and how often identical code raises an alarm.

python -m benchmarks.planted CLONE [--percent 2] [--reports 10]

Both sides are copies of the clone's rocprof-compute that run `analyze -b 2`, at --threshold 1 and 10 iterations.
At its end, the branch computes until it has used that much more CPU time. --percent 0 leaves the copies identical.
"""

import argparse
import shutil
import tempfile
from collections import Counter
from pathlib import Path

from benchmarks.common import main_command, make_repository

_PLANT = """
import atexit, time
def _work():
    end = time.process_time() * {factor}
    while time.process_time() < end:
        sum(range(1000))
atexit.register(_work)
"""
_MAIN = 'if __name__ == "__main__":'


def _project(source: Path, folder: Path, percent: float) -> Path:
    entry = (source / "src" / "rocprof-compute").read_text()
    assert _MAIN in entry
    planted = entry.replace(_MAIN, _PLANT.format(factor=1 + percent / 100) + _MAIN) if percent else entry
    for part in ("src", "tests/workloads/vcopy/MI200"):
        shutil.copytree(source / part, folder / part)
    files = {name: (source / name).read_text() for name in ("VERSION", "requirements.txt")}
    # Packages are resolved as of the baseline's date.
    return make_repository(folder, files, {"src/rocprof-compute": planted}, date="2025-08-09T00:00:00Z")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clone", type=Path)
    parser.add_argument("--percent", type=float, default=2)
    parser.add_argument("--reports", type=int, default=10)
    flags = parser.parse_args()
    found = alarms = 0
    cells: Counter[str] = Counter()
    with tempfile.TemporaryDirectory() as name:
        repository = _project(flags.clone / "projects" / "rocprofiler-compute", Path(name, "project"), flags.percent)
        for number in range(1, flags.reports + 1):
            setting = ("--tests", "analyze-speed-of-light[10]", "--threshold", 1, "--iterations", 10)
            results = main_command(repository, Path(name), *setting)[1]["results"]
            wall = next(result for result in results if result["metric"] == "wall_s")
            found += wall["verdict"] == "worse"
            alarms += any(result["verdict"] in ("better", "worse") for result in results)
            cells.update(result["verdict"] for result in results)
            low, high = wall["interval_pct"]
            print(
                f"{wall['pairing']} {wall['estimate_pct']:+.2f}% [{low:+.2f}%, {high:+.2f}%]; of {number} reports, "
                f"{found} have a worse wall time and {alarms} any change; {dict(cells)}",
                flush=True,
            )


if __name__ == "__main__":
    main()
