"""Check that the real `profile` and `analyze` run through the pipeline, and that a known slowdown is found.

python -m benchmarks.real_profile CLONE [--slurm] [--keep DIR]

CLONE is a clone of ROCm/rocm-systems. Without an AMD GPU, the ROCm tools are the stand-ins of tests/support; a
hipcc on PATH is used as it is. For --slurm without a cluster, run this under .ci/with-slurm.
"""

import argparse
import json
import os
import subprocess
import tempfile
from pathlib import Path

from benchmarks.common import PROGRAM, TIMEOUT_S, timed
from pipeline import machine
from tests.support.rocprof_standin import install_rocm

BEFORE, AFTER = "dde3d6173", "987346026"
# The later commit loads and dumps this file for every counter pass.
DEFINITIONS = "projects/rocprofiler-sdk/source/share/rocprofiler-sdk/counter_defs.yaml"
SLOW_LINES = {("src/utils/utils.py", 836), ("src/utils/utils.py", 845)}


def stand_ins(clone: Path, folder: Path) -> dict[str, str]:
    variables: dict[str, str] = install_rocm(folder)  # type: ignore[no-untyped-call]
    definitions = folder / "share/rocprofiler-sdk/counter_defs.yaml"
    definitions.parent.mkdir(parents=True)
    definitions.write_bytes(subprocess.check_output(["git", "show", f"origin/develop:{DEFINITIONS}"], cwd=clone))
    if real := machine.rocm_tool("hipcc"):
        (folder / "bin/hipcc").write_text(f'#!/bin/sh\nunset ROCM_PATH\nexec {real} "$@"\n')
    return {**variables, "PATH": f"{folder / 'bin'}:{os.environ['PATH']}"}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clone", type=Path)
    parser.add_argument("--slurm", action="store_true")
    parser.add_argument("--keep", type=Path, help="the output folder")
    flags = parser.parse_args()
    is_real = machine.has_gpu_driver()
    with tempfile.TemporaryDirectory() as name:
        work, out = Path(name, "work"), (flags.keep or Path(name, "out")).absolute()
        command = [
            *(*PROGRAM, "--project", "rocprof-compute", "--baseline-ref", BEFORE, "--branch-ref", AFTER),
            *("--suite", "smoke", "--tests", "profile-vcopy", "--tests", "analyze-profiled"),
            *("--iterations", "5", "--scalene-iterations", "2", "--workdir", str(work), "--outdir", str(out)),
            *(("--executor", "slurm", "--slurm-gpus", "1") if flags.slurm else ()),
        ]
        env = {**os.environ, **({} if is_real else stand_ins(flags.clone, Path(name, "rocm")))}
        try:
            status = subprocess.run(command, cwd=flags.clone, env=env, timeout=TIMEOUT_S).returncode
        finally:
            timed(*PROGRAM, "clean", "--workdir", work, cwd=flags.clone)
        if status:
            raise SystemExit(f"perf-compare exited with status {status}.")
        report = json.loads((out / "report.json").read_text())
    cells = {cell["test"]: cell for cell in report["results"] if cell["metric"] == "wall_s"}
    lines = {
        (spot["file"], spot["line"])
        for spot in report["hotspots"]
        if spot["test"] == "profile-vcopy" and spot["status"] in ("regressed", "new")
    }
    checks = {
        "profile is worse": cells["profile-vcopy"]["verdict"] == "worse",
        "analyze read what profile wrote": cells["analyze-profiled"]["runs"] == 5,
        "the lines that load and dump YAML are named": lines >= SLOW_LINES,
        "only real kernels have times": is_real == any(cell["metric"] == "kernel_us" for cell in report["results"]),
    }
    for claim, holds in checks.items():
        print(f"{'ok' if holds else 'FAILED':<7}{claim}")
    raise SystemExit(not all(checks.values()))


if __name__ == "__main__":
    main()
