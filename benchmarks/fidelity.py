"""Whether --pairing auto gives the verdicts of a long sequential measurement, on programs of many kinds.

python -m benchmarks.fidelity [--iterations 10] [--reference-iterations 30] [--references FOLDER] [--only PATTERN]
                              [--neighbour]

Each program in fidelity_programs/ has a switch, which the branch turns on. A verdict is wrong if the reference gives
another one, or has none but rules this one out by its interval. --references keeps the reference reports in a folder,
and uses those that are there. --neighbour adds a second case, which floods the memory bus from another core. The
reference runs without it. A C compiler is needed.
"""

import argparse
import json
import re
import socket
import sys
import tempfile
from collections import Counter
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from benchmarks.common import main_command, make_repository

PROGRAMS = Path(__file__).with_name("fidelity_programs")
METRICS = ("wall_s", "cpu_s", "peak_rss_mb")
THRESHOLD_PCT = 5
_SWITCHES = {".py": ("CHANGED = False", "CHANGED = True"), ".c": ("#define CHANGED 0", "#define CHANGED 1")}
_NEIGHBOUR = """
one, other = bytearray(b"x") * 100_000_000, bytearray(100_000_000)
for _ in range(40):
    other[:] = one
"""


def make_project(program: Path, folder: Path, *, changed: bool = True, has_neighbour: bool = False) -> Path:
    (off, on), source = _SWITCHES[program.suffix], program.read_text()
    assert off in source
    (folder / "shared").mkdir()
    variables = f'{{ FIDELITY_SHARED = "{folder / "shared"}", FIDELITY_PORT = "{_free_port()}" }}'
    if program.suffix == ".c":
        target, command = f'build = ["cc", "-O1", "-pthread", "{program.name}", "-o", "{{build}}/a"]', ["{build}/a"]
    else:
        target, command = "", [sys.executable, program.name]
    config = f"[target]\n{target}\n[tests.program]\ncommand = {json.dumps(command)}\nenv = {variables}\n"
    if has_neighbour:
        config += f"[tests.neighbour]\ncommand = {json.dumps([sys.executable, '-c', _NEIGHBOUR])}\n"
    branch = {program.name: source.replace(off, on)} if changed else {}
    return make_repository(folder / "project", {program.name: source, "perf-compare.toml": config}, branch)


def _free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as server:
        return int(server.getsockname()[1])


def _measure(program: Path, pairing: str, iterations: object, *, has_neighbour: bool = False) -> Any:
    """Return the report's results and pairing for the program itself."""
    with tempfile.TemporaryDirectory() as name:
        project = make_project(program, Path(name), has_neighbour=has_neighbour)
        report = main_command(project, Path(name), "--pairing", pairing, "--iterations", iterations)[1]
    return {part: [entry for entry in report[part] if entry["test"] == "program"] for part in ("results", "pairing")}


def _reference(program: Path, iterations: int, folder: Path | None) -> Any:
    if folder is None:
        return _measure(program, "sequential", iterations)
    stored = folder / f"{program.stem}.json"
    if not stored.exists():
        folder.mkdir(parents=True, exist_ok=True)
        stored.write_text(json.dumps(_measure(program, "sequential", iterations)))
    return json.loads(stored.read_text())


def is_wrong(cell: Mapping[str, Any], reference: Mapping[str, Any]) -> bool:
    if cell["verdict"] == "inconclusive":
        return False
    if reference["verdict"] != "inconclusive":
        return bool(cell["verdict"] != reference["verdict"])
    low, high = reference["interval_pct"]
    possible = {
        "worse": high >= THRESHOLD_PCT,
        "better": low <= -THRESHOLD_PCT,
        "same": low < THRESHOLD_PCT and high > -THRESHOLD_PCT,
    }
    return not possible.get(cell["verdict"])


def _shown(cell: Mapping[str, Any]) -> str:
    low, high = cell["interval_pct"]
    return f"{cell['verdict']} {cell['estimate_pct']:+.1f}% [{low:+.1f}%, {high:+.1f}%]"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--iterations", default=10)
    parser.add_argument("--reference-iterations", type=int, default=30)
    parser.add_argument("--references", type=Path)
    parser.add_argument("--only", default="", help="only the programs whose name matches this regular expression")
    parser.add_argument("--neighbour", action="store_true")
    flags = parser.parse_args()
    counts: Counter[str] = Counter()
    programs = sorted(path for path in PROGRAMS.iterdir() if path.suffix in _SWITCHES)
    for program in (path for path in programs if re.search(flags.only, path.name)):
        reports = (
            _measure(program, "auto", flags.iterations, has_neighbour=flags.neighbour),
            _reference(program, flags.reference_iterations, flags.references),
        )
        cells, references = ({cell["metric"]: cell for cell in report["results"]} for report in reports)
        is_lockstep = cells["wall_s"]["pairing"] == "lockstep"
        counts.update({"programs": 1, "programs in lockstep": int(is_lockstep)})
        print(f"{program.stem}: {cells['wall_s']['pairing']}, because {reports[0]['pairing'][0]['reason']}")
        for metric in METRICS:
            cell, reference = cells[metric], references[metric]
            wrong, is_decided = is_wrong(cell, reference), cell["verdict"] != "inconclusive"
            counts.update({"cells": 1, "decided": is_decided, "decided in lockstep": is_decided and is_lockstep})
            counts.update({"decided by the reference": reference["verdict"] != "inconclusive", "wrong": int(wrong)})
            print(f"    {metric:<12}{_shown(cell):<44}{_shown(reference):<44}{'WRONG' * wrong}", flush=True)
    print("; ".join(f"{name}: {count}" for name, count in counts.items()))


if __name__ == "__main__":
    main()
