"""False alarms on real, identical code: a checkout's HEAD against itself, each side in a worktree of its own.

python -m benchmarks.same_code CLONE [--reports 20] [further flags of the main command]
"""

import argparse
import tempfile
from collections import Counter
from pathlib import Path

from benchmarks.common import PROGRAM, main_command, timed


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clone", type=Path)
    parser.add_argument("--reports", type=int, default=20)
    flags, further = parser.parse_known_args()
    cells: Counter[str] = Counter()
    alarms = beyond_five = 0
    with tempfile.TemporaryDirectory() as name:
        for number in range(1, flags.reports + 1):
            _, report = main_command(
                flags.clone, Path(name), "--baseline-ref", "HEAD", "--branch-ref", "HEAD", *further
            )
            verdicts = Counter(result["verdict"] for result in report["results"])
            cells += verdicts
            alarms += bool(verdicts["better"] + verdicts["worse"])
            beyond_five += any(abs(result["change_pct"]) >= 5 for result in report["results"])
            print(f"{alarms} of {number} reports have a false alarm ({beyond_five} by a plain 5% cut); {dict(cells)}")
        timed(*PROGRAM, "clean", "--workdir", Path(name, "work"), cwd=flags.clone)


if __name__ == "__main__":
    main()
