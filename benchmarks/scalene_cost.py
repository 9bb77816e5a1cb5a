"""What a run under each profiler costs, beside the bare run and beside Scalene's own command.

    python -m benchmarks.scalene_cost PROJECT [--rounds N] [--workload DIR] [--plain-rounds N] -- analyze -b 2

PROJECT is a checkout of rocprof-compute, such as rocm-systems/projects/rocprofiler-compute. Each round runs every
way back to back, on a fresh copy of the workload. The top functions of each way are listed.
"""

import argparse
import json
import statistics
import sys
import tempfile
from collections import Counter, defaultdict
from dataclasses import replace
from pathlib import Path

from pipeline.analysis.hotspots.explanation import explain
from pipeline.commands.hotspots.program import made_ready, rocprof_compute_at
from pipeline.instruments import stored, table
from pipeline.instruments.protocol import ProfiledRun
from pipeline.instruments.python.overlay import overlay_for
from pipeline.instruments.scalene.launching import PACKAGE
from pipeline.measure.environment import base_environment
from pipeline.model.outline import MODULE
from pipeline.model.runs import Case
from pipeline.targets.rocprof_compute.program import ENTRIES
from variants.system.cache import default_workdir
from variants.system.files import copy_writable, remove
from variants.system.process import Launch, Outcome, Supervisor, end_of

_PLAIN = "scalene run --cpu-only"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("project", type=Path)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--plain-rounds", type=int, default=3, help="of Scalene's own command, which is slow")
    parser.add_argument("--workload", type=Path, default=Path("tests/workloads/vcopy/MI300X_A1"))
    split = sys.argv.index("--") if "--" in sys.argv else len(sys.argv)
    flags, args = parser.parse_args(sys.argv[1:split]), sys.argv[split + 1 :] or ["analyze"]
    root = flags.project.resolve()
    program = rocprof_compute_at(root, root) or parser.error(f"{root} has no {ENTRIES[0]}")
    workdir = default_workdir(root)
    workdir.create()
    side = made_ready(program, None, workdir)
    environment, variables = (
        side.build.environment,
        {**base_environment(workdir / "pycache"), **side.paths.variables({})[0]},
    )
    overlay = overlay_for(PACKAGE, environment, workdir)
    with tempfile.TemporaryDirectory() as name, Supervisor() as supervisor:
        scratch = Path(name)
        result, workload = scratch / "profile.json", scratch / "workload"
        bare = (str(environment.python), str(program.entry), *args, "--path", str(workload))
        profiled = ProfiledRun(bare, program.root, {"overlay": str(overlay), "args": ()}, result)
        ways = {
            "bare": bare,
            "scalene": table.instrument("scalene").argv(profiled),
            _PLAIN: (bare[0], "-m", "scalene", "run", "--cpu-only", "-o", str(result), bare[1], "---", *bare[2:]),
        }

        def run(way: str, argv: tuple[str, ...]) -> Outcome:
            remove(workload)
            copy_writable(program.root / flags.workload, workload)
            env = {**variables, "TMPDIR": name, "PYTHONPATH": str(overlay) if way == _PLAIN else ""}
            outcome = supervisor.run(Launch(argv, scratch, env, scratch / "log", scratch / "log"))
            if not outcome.ok:
                sys.exit(f"{way} {outcome.reason}:\n{end_of(scratch / 'log')}")
            return outcome

        bare_s = min(run(way, ways[way]).wall_s for way in ("scalene", "bare"))
        profiled = replace(profiled, bare_s=bare_s)
        ways["py-spy"] = table.instrument("py-spy").argv(profiled)
        times: dict[str, list[Outcome]] = {way: [] for way in ways}
        sizes, found, theirs = {}, defaultdict(list), Counter[str]()
        for number in range(flags.rounds):
            for way in list(ways)[:: -1 if number % 2 else 1]:
                if way == _PLAIN and number >= flags.plain_rounds:
                    continue
                times[way].append(run(way, ways[way]))
                if way == _PLAIN:
                    sizes[way] = result.stat().st_size
                    theirs.update(_their_functions(result))
                elif way != "bare":
                    seen = table.instrument(way).read(profiled, str)
                    found[way].append(seen.profile)
                    sizes[way] = len(stored.dump(seen.profile)) + len(json.dumps(seen.viewable))
    for way, runs in times.items():
        if runs:
            size = f"{sizes[way] / 1e6:.2f} MB" if way in sizes else ""
            print(f"{way:27}", *(_beside(runs, times["bare"], clock) for clock in ("wall_s", "cpu_s")), size, sep="  ")
    for way, rounds in found.items():
        functions = [one for one in explain(Case(""), ("", rounds)).functions if one.function != MODULE]
        print(f"Top functions, {way}:", ", ".join(f"{one.function} {one.share_pct:.1f}%" for one in functions[:7]))
    shares = (f"{function} {share / len(times[_PLAIN]):.1f}%" for function, share in theirs.most_common(7))
    print(f"Top functions, {_PLAIN}:", ", ".join(shares))


def _beside(runs: list[Outcome], bare: list[Outcome], clock: str) -> str:
    ratios = [getattr(mine, clock) / getattr(alone, clock) for mine, alone in zip(runs, bare, strict=False)]
    seconds = statistics.median(getattr(run, clock) for run in runs)
    return f"{clock} {seconds:6.2f}, {statistics.median(ratios):.2f}x ({min(ratios):.2f} to {max(ratios):.2f})"


def _their_functions(result: Path) -> Counter[str]:
    """Scalene's own table, which has no entry for a module's top level."""
    shares = Counter[str]()
    for file in json.loads(result.read_bytes())["files"].values():
        for row in file["functions"]:
            shares[row["line"].replace(".<locals>", "")] += (
                row["n_cpu_percent_python"] + row["n_cpu_percent_c"] + row["n_sys_percent"]
            )
    return shares


if __name__ == "__main__":
    main()
