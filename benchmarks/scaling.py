"""Time and memory of a whole report, in every format, at ten times the tests, the rounds or the profile size.

python -m benchmarks.scaling
"""

import os
import random
import tempfile
from pathlib import Path

from benchmarks.common import PROGRAM, TIMEOUT_S
from pipeline.instruments import stored
from pipeline.model.hotspots import Frame, Profile, Stack
from pipeline.model.runs import Experiment, Plan, Recording, Run, SideInfo, TestInfo
from pipeline.store import recordings
from variants.system.process import Launch, Supervisor

BASE = {"tests": 10, "rounds": 10, "stacks": 200}
SIDES = ("baseline", "branch")


def _recording(tests: int, rounds: int, stacks: int) -> Recording:
    generator = random.Random(0)
    runs, blobs = [], {}
    for test in range(tests):
        for number in range(1, rounds + 1):
            for side in SIDES:
                factor = generator.lognormvariate(0, 0.02) * (1.3 if side == "branch" and test % 5 == 0 else 1)
                values = {"wall_s": 2 * factor, "cpu_s": 1.9 * factor, "peak_rss_mb": 100}
                runs.append(Run(f"test-{test}", None, side, number, "s", values=values))
                if number <= rounds // 2:
                    content = stored.dump(_profile(stacks, factor))
                    blobs[recordings.blob_digest(content)] = content
                    kept = {"profile": recordings.blob_digest(content)}
                    runs.append(
                        Run(
                            f"test-{test}",
                            None,
                            side,
                            number,
                            "s",
                            "scalene",
                            "ok",
                            {"scalene_s": 2 * factor},
                            blobs=kept,
                        )
                    )
    infos = tuple(TestInfo(f"test-{test}") for test in range(tests))
    experiment = Experiment("id", "", Plan(rounds), tuple(map(SideInfo, SIDES)), infos, finished=True)
    return Recording(experiment, tuple(runs), blobs)


def _profile(stacks: int, factor: float) -> Profile:
    lines = [Frame(f"module{number // 50}.py", f"function{number // 5}", number % 50 + 1) for number in range(stacks)]
    top = Frame("main.py", "main", 1)
    return Profile(
        2 * factor,
        tuple(Stack((top, line), 0.3 * factor / rank, 0, 0) for rank, line in enumerate(lines, 1)),
        stored.profiler_named("scalene"),
    )


def _cost(sizes: dict[str, int]) -> tuple[float, float]:
    with tempfile.TemporaryDirectory() as name, Supervisor() as supervisor:
        folder = Path(name)
        recordings.save(folder / "runs", _recording(**sizes))
        argv, log = [*PROGRAM, "report", name], folder / "log"
        outcome = supervisor.run(Launch(argv, folder, os.environ, log, log, TIMEOUT_S))
        if not outcome.ok:
            raise SystemExit(log.read_text())
    return outcome.wall_s, outcome.peak_rss_mb


def main() -> None:
    base_s, base_mb = _cost(BASE)
    print(f"{BASE}: {base_s:.1f} s, {base_mb:.0f} MB")
    for name, count in BASE.items():
        seconds, megabytes = _cost({**BASE, name: 10 * count})
        print(f"ten times the {name}: {seconds / base_s:.1f} x the time, {megabytes / base_mb:.1f} x the memory")


if __name__ == "__main__":
    main()
