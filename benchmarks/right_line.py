"""How often the report names the line that does the work, on the slowdowns of `plants.py`.

    python -m benchmarks.right_line [--identical N] [--only TEXT] [-- FLAGS]

Each plant is a repository of its own, compared with 5 rounds.
`--identical N` makes N reports on plants whose two sides are equal, and counts the causes that they name.
"""

import argparse
import json
import sys
import tempfile
from collections import Counter
from itertools import cycle, islice
from pathlib import Path
from typing import Any

from benchmarks.common import PROGRAM, make_repository, timed
from benchmarks.plants import PLANTS, Plant

_CONFIG = '[target]\nentry = "tool.py"\npairing = "auto"\n[tests.plant]\nargs = []\n'


def _text(lines: list[str]) -> str:
    return "".join(f"{line.partition('  # ')[0]}\n" for line in lines)


def _changed_lines(plant: Plant, folder: Path, program: list[str], *, identical: bool) -> list[Any]:
    """The entries of report.json that are said to have changed, the largest change first."""
    before, after = plant.side("+" if identical else "-"), plant.side("+")
    develop = {"perf-compare.toml": _CONFIG, "tool.py": _text(before)}
    with tempfile.TemporaryDirectory(dir=folder) as name:
        repository = make_repository(Path(name, "project"), develop, {"tool.py": _text(after)})
        where = ("--workdir", folder / "work", "--outdir", Path(name, "out"), "--python", sys.executable)
        timed(*program, *where, "--iterations", 5, "--formats", "json", cwd=repository)
        entries = json.loads(Path(name, "out", "report.json").read_text())["hotspots"]
    return [entry for entry in entries if entry["status"] != "same"]


def _score(plant: Plant, changed: list[Any]) -> Counter[str]:
    work, cause = (
        {at for at, line in enumerate(plant.side("+"), 1) if line.endswith(mark)} for mark in ("# work", "# cause")
    )
    slower = [entry for entry in changed if entry["change_s"] > 0]
    is_right = bool(slower) and slower[0]["line"] in work
    # A line that the branch removed or edited may well take less time.
    named = [entry for entry in changed if entry["change_s"] > 0 or not entry["touched"]]
    innocent = [entry["line"] for entry in named if entry["line"] not in work and not entry.get("caveat")]
    guess = is_right and (slower[0].get("likely_cause") or (slower[0]["through"] or {})).get("line")
    found = f"line {slower[0]['line']}: {slower[0]['source']}" if slower else "no line"
    remarks = [f"innocent lines without a caveat: {innocent}"] * bool(innocent)
    remarks += ["its cause is missed"] * (bool(cause) and guess not in cause)
    print(f"{'right' if is_right else 'WRONG'}  {plant.kind:45} {found[:70]}", *remarks, sep="; ", flush=True)
    return Counter(right=is_right, innocent=len(innocent), untouched=bool(cause), traced=guess in cause)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--identical", type=int, metavar="N")
    parser.add_argument("--only", default="", metavar="TEXT", help="the plants whose kind has this text")
    parser.add_argument("flags", nargs="*", help="for perf-compare")
    given = parser.parse_args()
    program, plants = [*PROGRAM, *given.flags], [one for one in PLANTS if given.only in one.kind]
    with tempfile.TemporaryDirectory() as name:
        if given.identical:
            alarms = 0
            for plant in islice(cycle(plants), given.identical):
                changed = _changed_lines(plant, Path(name), program, identical=True)
                alarms += bool(changed)
                print(f"{plant.kind:45}", [(entry["source"], entry["change_s"]) for entry in changed], flush=True)
            print(f"{alarms} of {given.identical} reports on identical code name a cause.")
            return
        scores = (_score(plant, _changed_lines(plant, Path(name), program, identical=False)) for plant in plants)
        total = sum(scores, Counter())
    print(f"The top cause is right in {total['right']} of {len(plants)}.")
    print(f"Innocent lines named without a caveat: {total['innocent']}.")
    print(f"The edit behind an untouched line is named in {total['traced']} of {total['untouched']}.")


if __name__ == "__main__":
    main()
