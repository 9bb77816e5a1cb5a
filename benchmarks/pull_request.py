"""Time cells that are decided on a real pull request, and the time that takes, against an earlier release.

python -m benchmarks.pull_request CLONE EARLIER [--pr 225] [--busy 0] [--only NAME]

EARLIER is a checkout of perf-compare that has its environment. --busy runs that many endless loops meanwhile.
"""

import argparse
import json
import subprocess
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path

from benchmarks.common import PROGRAM, timed


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clone", type=Path)
    parser.add_argument("earlier", type=Path)
    parser.add_argument("--pr", type=int, default=225)
    parser.add_argument("--busy", type=int, default=0)
    parser.add_argument("--only", default="", help="only the ways whose name holds this")
    flags = parser.parse_args()
    earlier = (flags.earlier / ".venv" / "bin" / "python", flags.earlier / "run_perf_compare.py")
    ways = {"5 iterations": (PROGRAM, 5), "earlier, 5": (earlier, 5), "auto": (PROGRAM, "auto")}
    with tempfile.TemporaryDirectory() as name, ExitStack() as stack:
        common = ("--pr", flags.pr, "--suite", "smoke", "--workdir", Path(name, "work"), "--outdir", Path(name, "out"))
        stack.callback(timed, *PROGRAM, "clean", "--workdir", Path(name, "work"), cwd=flags.clone)
        # No way is charged for the checkouts, the packages or the bytecode.
        timed(*PROGRAM, *common, "--iterations", 1, "--pairing", "sequential", "--formats", "json", cwd=flags.clone)
        for _ in range(flags.busy):
            loop = stack.enter_context(subprocess.Popen([sys.executable, "-c", "while True: pass"]))
            stack.callback(loop.kill)
        for way, (program, iterations) in ways.items():
            if flags.only in way:
                seconds = timed(*program, *common, "--iterations", iterations, cwd=flags.clone)
                report = json.loads(Path(name, "out", "report.json").read_text())
                cells = [cell for cell in report["results"] if cell["metric"] in ("wall_s", "cpu_s")]
                decided = sum(cell["verdict"] != "inconclusive" for cell in cells)
                print(f"{way:<14}{seconds:5.0f} s; {decided} of {len(cells)} time cells decided", flush=True)
                for cell in cells:
                    low, high = cell["interval_pct"]
                    figures = f"[{low:+.1f}%, {high:+.1f}%] {cell['verdict']}, {cell['runs']} rounds"
                    print(f"    {cell['test']} {cell['size']} {cell['metric']} {figures} {cell.get('pairing', '')}")
                for case in (case for case in report["pairing"] if case["pairing"] == "sequential"):
                    print(f"    {case['test']} {case['size']} ran sequentially, because {case['reason']}")


if __name__ == "__main__":
    main()
