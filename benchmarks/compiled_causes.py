"""How often the report names the right function and line of a regression in real C, C++ and Rust code.

    python -m benchmarks.compiled_causes [--identical N] [--only TEXT] [--keep FOLDER] [-- FLAGS]

Each plant of `native_plants` is a branch. It is compared with default settings, on the configuration that `init` writes
plus one test. The cause that is scored is the one in summary.md. Beside it stands the top function of `perf diff`, from
one run of each of the same two builds. `--identical N` makes N reports on branches that only add a comment, and counts
the causes that they name.
"""

import argparse
import json
import re
import subprocess
import tempfile
from collections import Counter
from itertools import cycle, islice
from pathlib import Path
from typing import NamedTuple

from benchmarks.common import PROGRAM, TIMEOUT_S, make_repository, timed
from benchmarks.native_plants import PLANTS, PROJECTS, Plant, Project
from pipeline.instruments.compiled.names import short_name

_CAUSE = re.compile(r"`([^`\s]+):(\d+) in ([^`]+)`(?: \(by (\S+)\))?")
_MEMORY_PROFILER = "heaptrack"


class Cause(NamedTuple):
    file: str
    line: int
    function: str


class Bench:
    """A repository of one project, whose build folders are kept from plant to plant."""

    def __init__(self, project: Project, folder: Path, flags: list[str]) -> None:
        self.repository, self._work, self._flags = folder / project.name, folder / f"{project.name}-work", flags
        self._program = f"release/{project.program}" if project.language == "rust" else project.program
        if self.repository.exists():
            return
        project.write(self.repository)
        make_repository(self.repository, {}, {})
        timed(*PROGRAM, "init", cwd=self.repository)
        with (self.repository / "perf-compare.toml").open("a") as configuration:
            configuration.write(f'[tests.run]\ncommand = ["{{build}}/{self._program}"]\n')
        (self.repository / ".git/info/exclude").write_text("perf-compare.toml\n")

    def git(self, *args: str) -> None:
        timed("git", "-c", "user.name=benchmark", "-c", "user.email=benchmark@localhost", *args, cwd=self.repository)

    def compare(self, out: Path) -> None:
        """Commit what was edited, and compare it with develop."""
        self.git("commit", "--all", "--message", "plant")
        where = ("--workdir", self._work, "--outdir", out, "--formats", "json,md")
        timed(*PROGRAM, *where, *self._flags, cwd=self.repository)

    def top_of_perf_diff(self) -> str:
        """Return the function whose share grew most, by one `perf record` of each side."""
        slots = (json.loads(file.read_text()) for file in (self._work / "slots").glob("*.json"))
        folders = {slot["name"]: Path(slot["folder"]) for slot in slots}
        for side in ("baseline", "feature"):
            record = ("perf", "record", "-q", "-e", "cpu-clock:u", "-N", "-o", f"{side}.data")
            timed(*record, folders[side] / self._program, cwd=self._work)
        argv = ["perf", "diff", "--compute", "delta", "--sort", "symbol", "baseline.data", "feature.data"]
        table = subprocess.run(argv, cwd=self._work, capture_output=True, text=True, timeout=TIMEOUT_S).stdout
        grown = re.findall(r"\+([\d.]+)%\s+\[.\] (.+)", table)
        return short_name(max(grown, key=lambda row: float(row[0]))[1].strip()) if grown else ""


def shown_cause(out: Path, metric: str) -> Cause | None:
    """Return the cause of a change in time or in memory, as the table of summary.md shows it."""
    summary = (out / "summary.md").read_text()
    heading = re.search(r"Cause \(by (\S+)\)", summary)
    for file, line, function, profiler in _CAUSE.findall(summary):
        if ((profiler or (heading[1] if heading else "")) == _MEMORY_PROFILER) == (metric == "memory"):
            return Cause(file, int(line), function)
    return None


def _plain(function: str) -> str:
    """Return the last part of a function's name. A lambda or a closure counts as the function around it."""
    return [part for part in function.split("::") if not part.startswith("{")][-1]


def _score(plant: Plant, bench: Bench, out: Path) -> Counter[str]:
    bench.git("reset", "--hard", "origin/develop")
    plant.apply(bench.repository)
    bench.compare(out)
    cause, lines = shown_cause(out, plant.metric), plant.lines(bench.repository)
    distance = min((abs(line - cause.line) for file, line in lines if cause and file == cause.file), default=None)
    peer = bench.top_of_perf_diff() if plant.metric == "time" else ""
    score = Counter(
        plants=1,
        function=cause is not None and _plain(cause.function) in plant.functions,
        near=distance is not None and distance <= 2,
        line=distance == 0,
        none=cause is None,
        peer=bool(peer) and _plain(peer) in plant.functions,
    )
    grade = next((name for name in ("line", "near", "function", "none") if score[name]), "WRONG")
    found = f"{cause.file}:{cause.line} in {cause.function}" if cause else "no cause"
    print(f"{grade:8} {out.name} {plant.project}, {plant.kind}: {found}; perf diff: {peer or '-'}", flush=True)
    return score


def _names_a_cause(bench: Bench, out: Path) -> bool:
    bench.git("reset", "--hard", "origin/develop")
    source = next(path for path in sorted(bench.repository.rglob("main.*")) if ".git" not in path.parts)
    source.write_text(f"// {out.name}\n{source.read_text()}")
    bench.compare(out)
    report = json.loads((out / "report.json").read_text())
    named = [entry for entry in report["hotspots"] if entry["status"] != "same"] + report["memory_hotspots"]
    print(out.name, bench.repository.name, report["answer"], [entry["source"] for entry in named], flush=True)
    return bool(named)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--identical", type=int, metavar="N")
    parser.add_argument("--only", default="", metavar="TEXT", help="the plants whose project, kind or metric has this")
    parser.add_argument("--keep", type=Path, metavar="FOLDER", help="keep the builds and the reports here")
    parser.add_argument("flags", nargs="*", help="for perf-compare")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        folder = (given.keep or Path(temporary)).resolve()
        if given.identical:
            projects = enumerate(islice(cycle(PROJECTS.values()), given.identical))
            benches = ((Bench(project, folder, given.flags), folder / f"identical-{n}") for n, project in projects)
            alarms = sum(_names_a_cause(bench, out) for bench, out in benches)
            print(f"{alarms} of {given.identical} reports on identical code name a cause.")
            return
        totals: dict[str, Counter[str]] = {"time": Counter(), "memory": Counter()}
        for number, plant in enumerate(PLANTS):
            if given.only in f"{plant.project}, {plant.kind}, {plant.metric}":
                bench = Bench(PROJECTS[plant.project], folder, given.flags)
                totals[plant.metric].update(_score(plant, bench, folder / f"plant-{number:02}"))
    for metric, total in totals.items():
        print(
            f"Of {total['plants']} regressions in {metric}: the right function in {total['function']}, within two "
            f"lines in {total['near']}, the right line in {total['line']}, and no cause in {total['none']}."
        )
    print(f"The top function of perf diff is the right one in {totals['time']['peer']}.")


if __name__ == "__main__":
    main()
