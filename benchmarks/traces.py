"""How soon a trace becomes a page, how soon that opens, and how fast it redraws.

    python -m benchmarks.traces [--events 1000000] [--formats rocpd,rpd,json,csv] [--sample FILE] [--refusals]

Each format gets the same seeded run. `view` is timed as a whole process; its peer is a process that only reads the
same input with the standard library. A redraw is timed from the wheel event to the end of the next frame. Exits 1
if a figure is missed: 5 s for the sample; 30 s and 1 GB to convert, 5 s to open, 100 ms to redraw.
"""

import argparse
import gzip
import multiprocessing
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

from pipeline.readers.traces.files import MOST_EVENTS, WHOLE_LIMIT_MB
from tests.support import browser, trace_files
from tests.support.program import PROGRAM, SHARED

_PEER = """
import csv, gzip, json, pathlib, sqlite3, sys
path = pathlib.Path(sys.argv[1])
if path.is_dir():
    for file in path.iterdir():
        for row in csv.reader(file.open()): pass
elif "json" in path.name:
    json.load(gzip.open(path) if path.suffix == ".gz" else path.open())
else:
    database = sqlite3.connect(path)
    for (table,) in database.execute("SELECT name FROM sqlite_master WHERE type = 'table'").fetchall():
        for row in database.execute(f"SELECT * FROM {table}"): pass
"""
# In from the whole trace, where every event is in view, and out again.
_ZOOMS = """async () => {
    const canvas = document.querySelector(".timeline canvas");
    const { left, top, width } = canvas.getBoundingClientRect();
    const times = [];
    for (const deltaY of [...Array(25).fill(-120), ...Array(24).fill(120)]) {
        await new Promise((done) => setTimeout(done, 30));
        const [before, start] = [canvas.dataset.view, performance.now()];
        canvas.dispatchEvent(new WheelEvent("wheel", { deltaY, clientX: left + width * 0.6, clientY: top + 60 }));
        await new Promise((done) => requestAnimationFrame(() => setTimeout(done)));
        canvas.getContext("2d").getImageData(0, 0, 1, 1);
        times.push(performance.now() - start);
        if (canvas.dataset.view === before) throw new Error("the timeline was not redrawn");
    }
    return times;
}"""


def timed(command, status=0):
    """Seconds, CPU seconds and peak megabytes of one process."""
    start = time.perf_counter()
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True)
    errors = process.stderr.read()
    _, code, usage = os.wait4(process.pid, 0)
    assert os.waitstatus_to_exitcode(code) == status, errors
    assert not status or "--time-range" in errors, errors
    return time.perf_counter() - start, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024


def write_input(name, path, events):
    trace_files.WRITERS[name](path, trace_files.large_run(events))


def convert(label, path, outdir):
    seconds, cpu_s, megabytes = timed([*PROGRAM, "view", path, "--outdir", outdir])
    peer_s, _, peer_mb = timed([sys.executable, "-c", _PEER, path])
    size = sum(file.stat().st_size for file in (path.iterdir() if path.is_dir() else [path]))
    print(
        f"{label} ({size / 1e6:.0f} MB): {seconds:.1f} s ({cpu_s:.1f} s of CPU), {megabytes:.0f} MB; "
        f"{seconds / peer_s:.1f} times the peer ({peer_s:.1f} s, {peer_mb:.0f} MB); "
        f"page {(outdir / 'traces.html').stat().st_size / 1e6:.1f} MB",
        flush=True,
    )
    return seconds, megabytes


def visit(path):
    opens, redraws, problems = [], [], []
    with browser.launched() as chromium:
        for _ in range(3):
            start = time.perf_counter()
            page = browser.open_page(chromium, path, problems=problems)
            opens.append(time.perf_counter() - start)
            redraws += page.evaluate(_ZOOMS)
            page.context.close()
    assert not problems, problems
    print(
        f"  opens in {median(opens):.2f} s (slowest of 3: {max(opens):.2f} s); "
        f"redraws in {median(redraws):.0f} ms (slowest of {len(redraws)}: {max(redraws):.0f} ms)",
        flush=True,
    )
    return max(opens) < 5 and max(redraws) < 100


def refusals(folder):
    many = trace_files.sql(
        trace_files.write_rpd(folder / "many.rpd", trace_files.small_run()),
        f"""WITH RECURSIVE n(i) AS (SELECT 10 UNION ALL SELECT i + 1 FROM n WHERE i < {MOST_EVENTS + 10})
        INSERT INTO rocpd_api SELECT i, 1, 1, i, i + 1, 1, 1 FROM n""",
    )
    packed = folder / "huge.json.gz"
    with gzip.open(packed, "wb", 1) as file:
        file.write(b'{"rocprofiler-sdk-tool":[')
        for _ in range(WHOLE_LIMIT_MB + 1):
            file.write(b" " * (1 << 20))
    for label, path in ((f"over {MOST_EVENTS:,} events", many), (f"a gzip of over {WHOLE_LIMIT_MB} MB", packed)):
        seconds, _, _ = timed([*PROGRAM, "view", path, "--outdir", folder / "refused"], status=2)
        print(f"{label}: refused in {seconds:.1f} s", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--events", type=int, default=1_000_000)
    parser.add_argument("--formats", default=",".join(trace_files.WRITERS))
    parser.add_argument("--sample", type=Path, default=SHARED / "data/rocprofv3/908_results.json.gz")
    parser.add_argument("--refusals", action="store_true", help="also time the refusal of inputs past the limits")
    flags = parser.parse_args()
    met = []
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        if flags.sample.exists():
            met.append(convert(flags.sample.name, flags.sample, folder / "sample")[0] < 5)
        else:
            print(f"{flags.sample} is absent, so no real trace is timed.")
        names = list(filter(None, flags.formats.split(",")))
        for name in names:
            # In a process of its own, since a child's peak memory starts at its parent's.
            writer = multiprocessing.Process(target=write_input, args=(name, folder / name, flags.events))
            writer.start()
            writer.join()
            seconds, megabytes = convert(f"{flags.events:,} events as {name}", folder / name, folder / f"{name}-page")
            met.append(seconds < 30 and megabytes < 1000)
        if flags.refusals:
            refusals(folder)
        if names:
            met.append(visit(folder / f"{names[0]}-page" / "traces.html"))
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
