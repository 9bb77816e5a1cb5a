"""What it adds to the smoke suite to find out whether the tests ran the change.

python -m benchmarks.changed_code_cost CLONE -- --pr 223

The baseline's warm-ups do the same work as the branch's, but no lines are watched in them, so they are the peer. The
cost is the difference between the two, plus the time that it takes to list the changes. A change that no test runs is
the worst case, since the watching can never stop.
"""

import argparse
import os
import tempfile
import time
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import Any

import run_perf_compare
from benchmarks.common import PROGRAM, timed
from pipeline.commands.main import building
from pipeline.measure import worker

SECONDS: Counter[str] = Counter()


def add_up_time(module: object, function: str, label_of: Callable[..., str]) -> None:
    original = getattr(module, function)

    def timed_call(*args: Any) -> Any:
        began = time.monotonic()
        result = original(*args)
        SECONDS[label_of(*args)] += time.monotonic() - began
        return result

    setattr(module, function, timed_call)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clone", type=Path)
    parser.add_argument("flags", nargs="*", help="for perf-compare")
    given = parser.parse_args()
    add_up_time(building, "with_changed_code", lambda *_: "listing")
    add_up_time(worker, "warm_up", lambda attempt, task, side, *_: "baseline" if side == "baseline" else "branch")
    with tempfile.TemporaryDirectory() as folder:
        workdir = ("--workdir", f"{folder}/work")
        flags = ("--suite", "smoke", "--iterations", "5", *workdir, "--outdir", f"{folder}/out", *given.flags)
        # Neither side is charged for the checkouts, the packages or the bytecode.
        timed(*PROGRAM, *flags, "--iterations", 1, "--pairing", "sequential", "--formats", "json", cwd=given.clone)
        os.chdir(given.clone)
        began = time.monotonic()
        run_perf_compare.main(flags)
        total_s = time.monotonic() - began
        timed(*PROGRAM, "clean", *workdir, cwd=Path.cwd())
    added_s = SECONDS["branch"] - SECONDS["baseline"] + SECONDS["listing"]
    print(f"Warm-ups: {SECONDS['branch']:.1f} s watched, {SECONDS['baseline']:.1f} s not.", end=" ")
    print(f"Listing: {SECONDS['listing']:.2f} s. All: {total_s:.0f} s, or {total_s / (total_s - added_s):.3f} times.")


if __name__ == "__main__":
    main()
