"""`perf-compare compare` beside rocSHMEM's perf_compare.py, on the same logs: 3 builds, 10 iterations, 28 sizes.

    python -m benchmarks.rocshmem_compare PATH/TO/perf_compare.py [--tests 20 200 2000] [--repeats 3]

Both are whole processes of this interpreter, and take turns. The peer is left out above 200 tests.
"""

import argparse
import csv
import math
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from contextlib import suppress
from pathlib import Path
from statistics import median

from tests.support.rocshmem_logs import write_build

_OURS = [sys.executable, str(Path(__file__).resolve().parent.parent / "run_perf_compare.py"), "compare"]
_MOST_FOR_THE_PEER = 200


def memory_mb(pid: int) -> float:
    """Of a process and its children, with each shared page counted once."""
    total = 0.0
    with suppress(OSError, IndexError):
        total += int(Path(f"/proc/{pid}/smaps_rollup").read_text().split("Pss:")[1].split()[0]) / 1024
        total += sum(memory_mb(int(child)) for child in Path(f"/proc/{pid}/task/{pid}/children").read_text().split())
    return total


def timed(argv: list[str], outdir: Path) -> tuple[float, float]:
    """Seconds, and the most memory seen."""
    shutil.rmtree(outdir, ignore_errors=True)
    start, peak, polls = time.perf_counter(), 0.0, 0
    with tempfile.TemporaryFile() as output:
        process = subprocess.Popen([*argv, "--outdir", str(outdir)], stdout=output, stderr=output)
        while process.poll() is None:
            time.sleep(0.01)
            polls += 1
            peak = max(peak, memory_mb(process.pid)) if polls % 25 == 0 else peak
        if process.returncode:
            output.seek(0)
            sys.exit(f"{argv[1]} failed:\n{output.read().decode()[-2000:]}")
    return time.perf_counter() - start, peak


def check_equal(ours: Path, theirs: Path) -> None:
    """Speed counts only for the same result."""
    tables = [list(csv.reader((out / "heatmap_data.csv").read_text().splitlines())) for out in (ours, theirs)]
    for number, (row, expected) in enumerate(zip(*tables, strict=True)):
        pairs = zip(row[1:], expected[1:], strict=True)
        close = number > 2 and all(math.isclose(float(a), float(b), abs_tol=1e-6) for a, b in pairs)
        assert row == expected or (close and row[0] == expected[0]), (row, expected)
    for file in theirs.rglob("*.*"):
        twin = ours / file.relative_to(theirs)
        assert twin.exists(), twin
        assert file.suffix != ".txt" or twin.read_text().startswith(file.read_text()), twin


def measure(peer: Path | None, tests: int, repeats: int, folder: Path) -> dict[str, float]:
    planted = {0: 1.25, 1: 0.8}
    flags = ["--baseline", write_build(folder / "baseline", tests), "--variants"]
    flags += [f"slow:{write_build(folder / 'slow', tests, factor=lambda test, _: planted.get(test, 1))}"]
    flags += [f"same:{write_build(folder / 'same', tests)}"]
    commands = {formats: [*_OURS, *flags, "--formats", formats] for formats in ("png,txt,csv", "txt,csv")}
    if peer:
        commands["peer"] = [sys.executable, str(peer), *flags]
    runs = defaultdict(list)
    for _ in range(repeats):
        for name, argv in commands.items():
            runs[name].append(timed(argv, folder / name))
    seconds = {name: median(time for time, _ in own) for name, own in runs.items()}
    if "peer" in seconds:
        check_equal(folder / "png,txt,csv", folder / "peer")
    for name, own in runs.items():
        ratio = f"{seconds['peer'] / seconds[name]:5.1f} times as fast" if name != "peer" and "peer" in seconds else ""
        spread = f"({min(own)[0]:.2f} to {max(own)[0]:.2f})"
        memory = max(peak for _, peak in own)
        print(f"{tests:5} tests  {name:12}{seconds[name]:7.2f} s {spread:20}{memory:5.0f} MB  {ratio}", flush=True)
    return seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("peer", type=Path)
    parser.add_argument("--tests", type=int, nargs="+", default=[20, 200, 2000])
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--no-peer", action="store_true", help="only show how our time grows")
    flags = parser.parse_args()
    if not flags.peer.is_file():
        parser.error(f"{flags.peer} is not a file; name rocSHMEM's scripts/functional_tests/perf_compare.py")
    print(f"{len(os.sched_getaffinity(0))} cores; the median of {flags.repeats}")
    seconds = {}
    for tests in flags.tests:
        with tempfile.TemporaryDirectory() as folder:
            peer = None if flags.no_peer or tests > _MOST_FOR_THE_PEER else flags.peer
            seconds[tests] = measure(peer, tests, flags.repeats, Path(folder))["png,txt,csv"]
    if {200, 2000} <= seconds.keys():
        print(f"2000 tests take {seconds[2000] / seconds[200]:.1f} times as long as 200")


if __name__ == "__main__":
    main()
