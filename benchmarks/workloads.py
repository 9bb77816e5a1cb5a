"""How long `view` takes on large GPU recordings, beside merely going through their rows.

Run as `python -m benchmarks.workloads`. The time to draw a view needs Chromium.
"""

import csv
import random
import sqlite3
import tempfile
import time
from contextlib import closing
from pathlib import Path

from pipeline.reports.workloads import load
from plots.html import workload_page
from tests.support import browser
from tests.support.gpu_fixtures import make_database, make_folder

KERNELS = 250


def scan_rows(path):
    if path.is_dir():
        with (path / "pmc_perf.csv").open(newline="") as stream:
            return sum(1 for _ in csv.reader(stream))
    with closing(sqlite3.connect(path)) as database:
        return sum(1 for _ in database.execute("SELECT * FROM compute_kernel_metric_value"))


def timed(action, *args):
    start = time.perf_counter()
    result = action(*args)
    return time.perf_counter() - start, result


def slowest_view_s(path):
    with browser.launched() as chromium:
        first_s, page = timed(lambda: browser.open_page(chromium, path, problems=[]))
        others = [timed(browser.show, page, f"#gpu-{name}")[0] for name in ("kernels", "table", "comparison")]
    return max(first_s, *others)


def main():
    generator = random.Random(0)
    durations = {f"kernel_{n}(float*)": [generator.randrange(1000, 99000) for _ in range(2)] for n in range(KERNELS)}
    counters = {f"TCC_C{n % 16}[{n // 16}]": generator.randrange(10**6) for n in range(2000)}
    metrics = [
        (
            f"{n // 100}.1.{n}",
            f"Block {n // 100}",
            "",
            f"m{n}",
            "",
            {s: generator.random() for s in ("Avg", "Min", "Max")},
        )
        for n in range(2000)
    ]
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        inputs = {
            "database": make_database(folder / "a.db", durations=durations, metrics=metrics),
            "long folder": make_folder(folder / "long", "long", durations=durations, counters=counters),
        }
        print(f"{KERNELS} kernels, 2,000 metrics or counters")
        for label, path in inputs.items():
            scan_s, count = timed(scan_rows, path)
            read_s, views = timed(load, [path])
            write_s, _ = timed(workload_page.write, views, folder)
            page = folder / workload_page.FILE
            drawn = f", slowest view {slowest_view_s(page):.2f} s" if browser.find_chromium() else ""
            print(
                f"{label}: {count:,} rows read in {read_s:.2f} s ({read_s / scan_s:.1f} times a bare scan), "
                f"page of {page.stat().st_size / 1e6:.1f} MB written in {write_s:.2f} s{drawn}"
            )


if __name__ == "__main__":
    main()
