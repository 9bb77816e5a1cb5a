"""Steps in simulated histories: ours from pairs, and asv's detection on absolute times with as many runs.

python -m benchmarks.history_steps [--histories 500] [--only-revisits]      asv must be importable
"""

import argparse
import math
from collections import Counter
from itertools import pairwise
from statistics import median

from tests.support import history_simulation as simulation

_THRESHOLD = 0.05
ROWS = {
    "One run, sampled": {},
    "Nights of ten commits": {"nightly": True},
    "One run, 3% noise": {"pair_noise": 0.03},
    "One run, no steps, 10% noise": {"pair_noise": 0.10, "steps": 0},
}


def by_asv(ours: simulation.World, jolts: dict[int, float]) -> dict[int, bool]:
    """Every commit in its order, with an equal part of our runs. Steps under the threshold are left out."""
    from asv.step_detect import detect_steps

    world, values = simulation.World(ours.times, ours.seed, ours.pair_noise), []
    for place in range(len(world.times)):
        world.speed *= jolts.get(place, 1)
        values.append(median(world.run(place) for _ in range(math.ceil(ours.runs / len(world.times)))))
    levels = [(start, level) for start, _, level, *_ in detect_steps(values)]
    return {place: new > old for (_, old), (place, new) in pairwise(levels) if abs(new / old - 1) >= _THRESHOLD}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--histories", type=int, default=500)
    parser.add_argument("--only-revisits", action="store_true", help="leave out the comparison with asv")
    flags = parser.parse_args()
    if not flags.only_revisits:
        against_asv(flags.histories)
    revisits(flags.histories)


def revisits(count: int) -> None:
    """Whether false steps stay rare when night after night goes back to the undecided commits."""
    for steps in (0, 2):
        sums: Counter[str] = Counter()
        for seed in range(count):
            changes, world, first, last = simulation.revisited(seed, steps=steps)
            # A step counts as false if any night has announced it.
            named = {int(step.commit): step.verdict == "worse" for step in world.announced}
            right, false = simulation.score(changes, named)
            sums.update(right=right, false=bool(false), steps=steps, checks=len(world.check_shares))
            sums.update(right_at_first=simulation.score(changes, simulation.found(first))[0])
            sums.update(undecided_at_first=len(first.undecided), undecided=len(last.undecided))
            sums.update(repeats=sum(result.is_repeat for result in world.results))
        print(
            f"Twenty noisy nights and a quiet one, {steps} steps: {sums['repeats'] / count:.0f} repeated links and "
            f"{sums['checks'] / count:.1f} checks; histories with a false step {sums['false'] / count:.1%}\n"
            f"  after the first night: {sums['undecided_at_first'] / count:.1f} undecided, "
            f"{sums['right_at_first']} of {sums['steps']} steps found\n"
            f"  after the last night:  {sums['undecided'] / count:.2f} undecided, "
            f"{sums['right']} of {sums['steps']} steps found"
        )


def against_asv(count: int) -> None:
    for name, settings in ROWS.items():
        sums: Counter[str] = Counter()
        for seed in range(count):
            changes, jolts = simulation.planted(seed, steps=settings.get("steps", 5))
            world, history = simulation.searched(seed, **settings)
            answers = {"ours": simulation.found(history), "asv": by_asv(world, jolts), "steady": by_asv(world, {})}
            for who, named in answers.items():
                right, false = simulation.score(changes, named)
                sums.update({f"{who} right": right, f"{who} false": bool(false)})
            points = history.curves[0].points[1:]
            inside = sum(low <= (world.times[place] - 1) * 100 <= high for place, _, (low, high), _ in points)
            sums.update(steps=len(changes), runs=world.runs, points=len(points), inside=inside)
        print(
            f"{name}: {sums['runs'] / count:.0f} runs; the band holds {sums['inside'] / sums['points']:.1%} of levels"
        )
        for who, label in (("ours", "perf-compare"), ("asv", "asv"), ("steady", "asv, on a steady machine")):
            right = f"{sums[f'{who} right'] / sums['steps']:.1%}" if sums["steps"] else "-"
            print(
                f"  {label:<26}right commit {right:>6}, histories with a false step {sums[f'{who} false'] / count:.1%}"
            )


if __name__ == "__main__":
    main()
