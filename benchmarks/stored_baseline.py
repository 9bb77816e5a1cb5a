"""What --skip-baseline says of equal code and of a planted slowdown, a while after an ordinary run.

python -m benchmarks.stored_baseline [--reports 10] [--percent 30] [--iterations 10] [--busy 0]

--busy runs that many endless loops during every second report's baseline, and during the other reports' branches.
"""

import argparse
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from benchmarks.common import main_command, make_repository

_PROGRAM = """
import json
records = [{{"number": number, "name": str(number)}} for number in range(2000)]
for _ in range({passes}):
    json.loads(json.dumps(records))
"""
_PASSES = 100


@contextmanager
def _busy(loops: int) -> Iterator[None]:
    with ExitStack() as stack:
        for _ in range(loops):
            stack.callback(stack.enter_context(subprocess.Popen([sys.executable, "-c", "while True: pass"])).kill)
        yield


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--reports", type=int, default=10)
    parser.add_argument("--percent", type=float, default=30)
    parser.add_argument("--iterations", type=int, default=10)
    parser.add_argument("--busy", type=int, default=0)
    flags = parser.parse_args()
    command = ("--iterations", flags.iterations, "--", sys.executable, "-S", "program.py")
    verdicts: dict[float, Counter[str]] = {0: Counter(), flags.percent: Counter()}
    for number in range(flags.reports):
        with tempfile.TemporaryDirectory() as name:
            project = make_repository(Path(name, "project"), {"program.py": _PROGRAM.format(passes=_PASSES)}, {})
            with _busy(flags.busy * (number % 2)):
                pairing = main_command(project, Path(name), *command)[1]["results"][0]["pairing"]
            for percent, counts in verdicts.items():
                (project / "program.py").write_text(_PROGRAM.format(passes=round(_PASSES * (1 + percent / 100))))
                with _busy(flags.busy * (1 - number % 2)):
                    wall = main_command(project, Path(name), "--skip-baseline", *command)[1]["results"][0]
                counts[wall["verdict"]] += 1
                low, high = wall["interval_pct"]
                figures = f"{wall['estimate_pct']:+.1f}% [{low:+.1f}%, {high:+.1f}%]"
                print(f"{pairing} baseline, {percent:g}% more work: {wall['verdict']} {figures}", flush=True)
    for percent, counts in verdicts.items():
        print(f"{percent:g}% more work: {dict(counts)}")


if __name__ == "__main__":
    main()
