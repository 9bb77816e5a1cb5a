"""The metrics that `view` works out for a folder, beside those that rocprof-compute's `analyze` prints for it.

Run as `python -m benchmarks.workload_metrics CHECKOUT [WORKLOAD...] --python PYTHON`. CHECKOUT is the folder of
rocprof-compute 3.3 that has `src`, and PYTHON has its requirements. It needs no GPU. The checkout's `vcopy` recordings
are always compared. Of each workload, the kernel with most time is. The memory chart is left out.

With rocprof-compute 3.3 of August 2025, this many values agreed within 1%:

    vcopy, MI100                    33 of 35        The others within 2%
    vcopy, MI200                    48 of 59        The others within 3%, but IPC 6% lower and the L2 peak twice as high
    vcopy, MI300A and MI300X, wide  35 of 35 each   They have no usable timestamps, and so no rates
    vcopy, MI300X, long             52 of 59        The others within 2%
    vcopy, MI350                    42 of 47        The others within 2%
    bmm1 to bmm3, MI300X            64 of 64 each   With the roofline's dots; from HGLiu1998/batched_gemm at 2f96e49c
"""

import argparse
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from pipeline.reports.workloads import load
from tests.support.gpu_fixtures import readings

# Block 3 is printed as a picture.
BLOCKS = ("2", "7.1", "7.2", "10.2", "12.1", "15.1")
SAME_PCT = 1
# `analyze` only draws its roofline, so the function that places the dots is called. It takes the wide form only.
DOTS = """
import json, sys, types, pandas
from utils.roofline_calc import calc_ai
system, counters = (pandas.read_csv(f"{sys.argv[1]}/{name}.csv") for name in ("sysinfo", "pmc_perf"))
machine = types.SimpleNamespace(**{"gpu_series": system.gpu_model[0], **system.iloc[0]})
print(json.dumps(calc_ai(machine, "kernels", {"pmc_perf": counters})))
"""
ENV = {**os.environ, "PYTHONDONTWRITEBYTECODE": "1"}


def printed(checkout, python, workload):
    """By metric and statistic. `analyze` writes into the workload, so it gets a copy."""
    with tempfile.TemporaryDirectory() as folder:
        copy = shutil.copytree(workload, Path(folder, "workload"))
        flags = ["--path", copy, "--kernel", "0", "--decimal", "6", "--block", *BLOCKS]
        done = subprocess.run(
            [python, checkout / "src/rocprof-compute", "analyze", *flags],
            cwd=folder,
            env=ENV,
            capture_output=True,
            text=True,
            timeout=600,
        )
    if done.returncode:
        sys.exit(f"analyze failed on {workload}:\n{done.stdout[-2000:]}{done.stderr[-2000:]}")
    values, titles = {}, []
    for line in done.stdout.splitlines():
        cells = [cell.strip() for cell in line.split("│")[1:-1]]
        if cells[:1] == ["Metric_ID"]:
            titles = cells
        elif cells and re.fullmatch(r"\d+\.\d+\.\d+", cells[0]):
            numbers = (pair for pair in zip(titles, cells, strict=True) if re.fullmatch(r"[\d.]+(e.\d+)?", pair[1]))
            values |= {(cells[1], title): float(cell) for title, cell in numbers if title in ("Avg", "Peak")}
    return values


def dots(checkout, python, workload, point):
    """Ours and theirs, for a kernel with floating-point work."""
    command = [python, "-c", DOTS, workload.resolve()]
    theirs = json.loads(subprocess.check_output(command, cwd=checkout / "src", env=ENV, timeout=600))
    pairs = {("Roofline", "GFLOP/s"): (point.gflops, theirs["ai_hbm"][1][0])}
    for level in point.intensity.keys() - {"LDS"}:
        pairs["Roofline", f"FLOP/byte at {level}"] = point.intensity[level], theirs[f"ai_{level.lower()}"][0][0]
    return pairs


def compare(checkout, python, path):
    (workload,) = load([path]).workloads
    theirs = printed(checkout, python, path)
    ours = readings(workload, workload.kernels[0])
    pairs = {key: (ours[key], value) for key, value in theirs.items() if ours.get(key) is not None}
    if (point := workload.kernels[0].roofline) and point.gflops and workload.layout.endswith("wide form"):
        pairs |= dots(checkout, python, path, point)
    apart = {key: (a, b) for key, (a, b) in pairs.items() if abs(a - b) > max(abs(b) * SAME_PCT / 100, 1e-6)}
    print(f"{workload.name}: {len(pairs) - len(apart)} of {len(pairs)} values within {SAME_PCT}%")
    for (name, statistic), (a, b) in apart.items():
        print(f"  {name}, {statistic}: {a:.5g} against {b:.5g}" + (f" ({100 * (a / b - 1):+.1f}%)" if b else ""))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checkout", type=Path)
    parser.add_argument("workloads", type=Path, nargs="*")
    parser.add_argument("--python", default=sys.executable)
    flags = parser.parse_args()
    if not (flags.checkout / "src/rocprof-compute").is_file():
        parser.error(f"{flags.checkout} has no src/rocprof-compute")
    # Not resolved, since an environment's python is a link to one without its packages.
    python = os.path.abspath(shutil.which(flags.python) or flags.python)
    for path in (*sorted((flags.checkout / "tests/workloads/vcopy").glob("*")), *flags.workloads):
        compare(flags.checkout.resolve(), python, path)


if __name__ == "__main__":
    main()
