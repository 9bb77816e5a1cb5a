"""False alarms and power, from a seeded simulation that drives the product's own analysis and stopping code.

python -m benchmarks.verdicts [--reports 2000]
"""

import argparse

from tests.support.simulation import SLOWED_WORLDS, rates, unchanged_worlds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--reports", type=int, default=2000)
    parser.add_argument("--only", default="", help="only the rows whose name holds this")
    flags = parser.parse_args()
    for name, world in {**unchanged_worlds(), **SLOWED_WORLDS}.items():
        if flags.only not in name:
            continue
        ours = rates(world, flags.reports)
        theirs = None if world.plan.adaptive or world.added else rates(world, flags.reports // 4, rocshmem=True)
        if world.slowdown:
            line = f"found {ours.found:.1%}, called same {ours.same:.1%}"
            line += f"; rocSHMEM's method found {theirs.found:.1%}" if theirs else ""
        else:
            line = f"false alarms {ours.false_alarms:.1%}, mean rounds {ours.mean_rounds:.1f}"
            line += f"; rocSHMEM's method {theirs.false_alarms:.1%}" if theirs else ""
        print(f"{name:<54}{line}", flush=True)


if __name__ == "__main__":
    main()
