"""What each tuned constant of the statistics does: a simulated rate with its value, and with others in its place.

python -m benchmarks.constants [--reports 300]
"""

import argparse
from unittest.mock import patch

from pipeline.analysis.verdicts import estimate, judging, spikes, stopping
from pipeline.model.runs import Plan
from tests.support.simulation import AUTO, SLOWED_WORLDS, World, rates, unchanged_worlds

_MIXED = unchanged_worlds()["5, 6 cells at 10%, 54 at 1%"]
_SLOWED = SLOWED_WORLDS["25% at 5 iterations"]
_WILD = World(Plan(10), (0.01,) * 5 + (0.8,))
_AT_THRESHOLD = World(AUTO, (0.02,) * 6, slowdown=0.05)
_INTERMITTENT = SLOWED_WORLDS["6 times in every third round, auto"]
_ALARMS, _FOUND = (_MIXED, "false_alarms"), (_SLOWED, "found")
TRIED = (
    (estimate, "TRIMMED_SHARE", (0.0, 0.1), (_ALARMS, _FOUND)),
    (estimate, "LEAST_VARIANCE", (1e-12, 0.01**2), ((World(Plan(5, threshold_pct=1), (0.002,) * 6, drift=0), "same"),)),
    (estimate, "SPIKY", (3, 1000), (_ALARMS, _FOUND)),
    (judging, "MOST_BORROWED_FREEDOM", (0.01, 16), (_ALARMS, _FOUND)),
    (judging, "BORROWED_SHARE", (0.05, 1), ((World(Plan(5), (0.02,) * 3, slowdown=0.1), "found"),)),
    (judging, "WILD", (2, 10_000), ((_WILD, "same"),)),
    (judging, "UNBORROWED_SHARE", (0.001, 0.5), (_ALARMS, (World(Plan(10), _WILD.noises, slowdown=0.08), "found"))),
    (judging, "LOOKS_EXPONENT", (0.01, 1), ((_AT_THRESHOLD, "same"), (_AT_THRESHOLD, "mean_rounds"))),
    (spikes, "FAR_DEVIATIONS", (1, 10), ((World(Plan(10), (0.02,) * 6), "same"), (_INTERMITTENT, "found"))),
    (spikes, "BETS", (((1.0, 0.8),), ((1.0, 0.98),)), ((_INTERMITTENT, "found"),)),
    (stopping, "GROWTH", (1.2, 2), ((World(AUTO, (0.03,) * 6), "mean_rounds"),)),
)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--reports", type=int, default=300)
    reports = parser.parse_args().reports
    for module, name, others, figures in TRIED:
        for value in (getattr(module, name), *others):
            with patch.object(module, name, value):
                found = [f"{figure} {getattr(rates(world, reports), figure):.3f}" for world, figure in figures]
            print(f"{name} = {value}: {', '.join(found)}", flush=True)


if __name__ == "__main__":
    main()
