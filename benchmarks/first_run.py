"""From the command to the first timed run, cold and warm, beside two worktrees that each get venv and pip.

python -m benchmarks.first_run CLONE --pr 225      CLONE is your clone of ROCm/rocm-systems
"""

import argparse
import json
import os
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

from benchmarks.common import PROGRAM, timed
from pipeline.store import recordings

PROJECT = "projects/rocprofiler-compute"


def ours(clone: Path, scratch: Path, pr: str) -> float:
    where = ("--workdir", scratch / "work", "--outdir", scratch / "out", "--formats", "json")
    env = {**os.environ, "UV_CACHE_DIR": str(scratch / "uv-cache")}
    began = time.time()
    timed(*PROGRAM, *where, "--pr", pr, "--suite", "smoke", "--iterations", 1, cwd=clone, env=env)
    return min(run.started_at for run in recordings.load(scratch / "out" / "runs").runs) - began


def by_hand(clone: Path, scratch: Path, commits: list[str]) -> float:
    """Sparse worktrees and one download cache for both, which is the best case for doing it by hand."""
    seconds = 0.0
    env = {**os.environ, "PIP_CACHE_DIR": str(scratch / "pip-cache")}
    private = scratch / "clone"
    timed("git", "clone", "--shared", "--no-checkout", clone, private, cwd=scratch)
    timed("git", "sparse-checkout", "set", PROJECT, cwd=private)
    for commit in commits:
        tree = scratch / commit
        seconds += timed("git", "worktree", "add", "--detach", tree, commit, cwd=private)
        seconds += timed(sys.executable, "-m", "venv", "venv", cwd=tree)
        seconds += timed("venv/bin/pip", "install", "-r", f"{PROJECT}/requirements.txt", cwd=tree, env=env)
    return seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clone", type=Path)
    parser.add_argument("--pr", required=True)
    flags = parser.parse_args()
    clone = flags.clone.resolve()
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        cold = ours(clone, scratch, flags.pr)
        warm = median(ours(clone, scratch, flags.pr) for _ in range(3))
        variants = json.loads((scratch / "out" / "report.json").read_text())["variants"]
        peer = by_hand(clone, scratch, [variant["commit"] for variant in variants])
        timed(*PROGRAM, "clean", "--workdir", scratch / "work", cwd=clone)
    print(f"cold {cold:.1f} s; by hand {peer:.1f} s; {peer / cold:.1f} times as fast; warm {warm:.2f} s")


if __name__ == "__main__":
    main()
