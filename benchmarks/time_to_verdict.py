"""Time to the verdicts on ten tests, two of them 10% slower: auto and `asv continuous`.

python -m benchmarks.time_to_verdict ASV [--repeats 3]      ASV is the path of an installed asv
"""

import argparse
import json
import subprocess
import tempfile
import time
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from statistics import median

from benchmarks.common import TIMEOUT_S, main_command, make_repository

Outcome = tuple[float, dict[str, str]]
"""The seconds taken, and each test that was called better or worse."""
TESTS = [f"t{number}" for number in range(10)]
SLOWED = {"t2", "t7"}
STEPS = 2_000_000
WORK = """
import sys
STEPS = {steps}
def work(name):
    total = 0
    for step in range(STEPS[name]):
        total += step % 7
if __name__ == "__main__":
    work(sys.argv[1])
"""
ASV_CONFIG = {
    "version": 1,
    "project": "work",
    "repo": ".",
    "branches": ["develop"],
    "environment_type": "virtualenv",
    "build_command": [],
    "install_command": [
        "python -c \"import shutil, site; shutil.copy('{build_dir}/work.py', site.getsitepackages()[0])\""
    ],
    "uninstall_command": [],
}


def _project(folder: Path) -> Path:
    def work(slowed: set[str]) -> str:
        return WORK.format(steps={name: int(STEPS * (1.1 if name in slowed else 1)) for name in TESTS})

    files = {
        "work.py": work(set()),
        "perf-compare.toml": '[target]\nentry = "work.py"\npairing = "auto"\n'
        + "".join(f'[tests.{t}]\nargs = ["{t}"]\n' for t in TESTS),
        "asv.conf.json": json.dumps(ASV_CONFIG),
        "benchmarks/__init__.py": "",
        "benchmarks/suite.py": "import work\n" + "".join(f"def time_{t}():\n    work.work('{t}')\n" for t in TESTS),
        ".gitignore": "env/\nresults/\n__pycache__/\n",
    }
    return make_repository(folder, files, {"work.py": work(SLOWED)})


def _ours(repository: Path, iterations: str) -> Outcome:
    seconds, report = main_command(repository, repository.parent, "--iterations", iterations)
    changed = [result for result in report["results"] if result["verdict"] in ("better", "worse")]
    return seconds, {result["test"]: result["verdict"] for result in changed}


def _asv(asv: str, repository: Path, *flags: str) -> Outcome:
    """With our threshold of 5%; at its default factor of 1.1 it could not report a 10% change."""
    argv = [asv, "continuous", "--factor", "1.05", *flags, "develop", "feature"]
    began = time.monotonic()
    done = subprocess.run(argv, cwd=repository, capture_output=True, text=True, timeout=TIMEOUT_S)
    seconds = time.monotonic() - began
    if "CHANGED" not in done.stdout and "PERFORMANCE" not in done.stdout:
        raise SystemExit(f"asv failed:\n{done.stdout}{done.stderr}")
    rows = [line.split("|") for line in done.stdout.splitlines() if line.startswith(("| +", "| -"))]
    return seconds, {row[-2].strip().rpartition("_")[2]: "worse" if "+" in row[1] else "better" for row in rows}


def _trial(tools: Mapping[str, Callable[[], Outcome]]) -> dict[str, Outcome]:
    outcomes = {tool: run() for tool, run in tools.items()}
    print(", ".join(f"{tool} {outcome[0]:.1f} s" for tool, outcome in outcomes.items()), flush=True)
    return outcomes


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("asv")
    parser.add_argument("--repeats", type=int, default=3)
    flags = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        repository = _project(Path(name, "project"))
        # Neither tool is charged for making its environment.
        subprocess.run([flags.asv, "machine", "--yes"], cwd=repository, capture_output=True, timeout=TIMEOUT_S)
        _asv(flags.asv, repository, "--quick")
        _ours(repository, "1")
        tools = {
            "auto": partial(_ours, repository, "auto"),
            "asv continuous": partial(_asv, flags.asv, repository),
        }
        trials = [_trial(tools) for _ in range(flags.repeats)]
    auto_s = median(trial["auto"][0] for trial in trials)
    for tool in tools:
        seconds = median(trial[tool][0] for trial in trials)
        calls = [call for trial in trials for call in trial[tool][1].items()]
        found = sum(test in SLOWED and verdict == "worse" for test, verdict in calls)
        print(
            f"{tool:<18}{seconds:6.1f} s (auto takes {auto_s / seconds:.2f} of that); found {found} of "
            f"{len(SLOWED) * flags.repeats}; {len(calls) - found} false alarms"
        )


if __name__ == "__main__":
    main()
