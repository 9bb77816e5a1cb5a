"""The time read for a 20 ms command beside `hyperfine -N`, our own cost per run, and the time of --help.

python -m benchmarks.overhead
"""

import json
import tempfile
from itertools import pairwise
from pathlib import Path
from statistics import median

from benchmarks.common import PROGRAM, main_command, make_repository, timed
from pipeline.store import recordings

BATCHES, ROUNDS = 5, 50


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        config = {"perf-compare.toml": '[tests.sleep]\ncommand = ["sleep", "0.02"]\n'}
        repository = make_repository(scratch / "project", config, {})
        ours, theirs, costs = [], [], []
        for _ in range(BATCHES):
            main_command(repository, scratch, "--iterations", ROUNDS)
            runs = sorted(recordings.load(scratch / "out" / "runs").runs, key=lambda run: run.started_at)
            ours += [run.values["wall_s"] for run in runs]
            # From one start to the next lies all that we do for a run, storing included.
            costs += [after.started_at - run.started_at - run.values["wall_s"] for run, after in pairwise(runs)]
            timed("hyperfine", "-N", "-w1", "-r", 2 * ROUNDS, "--export-json", "peer.json", "sleep 0.02", cwd=scratch)
            theirs += json.loads((scratch / "peer.json").read_text())["results"][0]["times"]
        read, peer, cost = median(ours), median(theirs), sum(costs) / len(costs)
        print(f"sleep 0.02 reads {read * 1e3:.2f} ms; hyperfine -N {peer * 1e3:.2f} ms; ratio {read / peer:.3f}")
        print(f"own cost per run {cost * 1e3:.2f} ms (mean), {cost / peer:.2f} of the command")
        print(f"--help {median(timed(*PROGRAM, '--help', cwd=scratch) for _ in range(21)):.3f} s")


if __name__ == "__main__":
    main()
