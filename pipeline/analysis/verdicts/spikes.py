"""A side that is far slower now and then, which a trimmed mean cannot see. docs/statistics.md has the method."""

import math
from dataclasses import dataclass, replace
from statistics import fmean, variance

from pipeline.analysis.verdicts.estimate import LEAST_SPREAD, Estimate

# Each bet is a weight, and the share of the largest ratios that it expects to point one way. The first is tuned so that
# nine spikes suffice for one cell. The second serves where the machine adds spikes of its own.
BETS = ((0.95, 0.98), (0.05, 0.8))
FEWEST_SPIKES = 9
FAR_DEVIATIONS = 3
"""A round is a spike from this many deviations off the typical one. Tuned; see benchmarks/constants.py."""


@dataclass(frozen=True, slots=True)
class Spikes:
    mean: float
    """The logarithm of the ratio of the sides' plain means."""
    count: int
    """How many more rounds lie far from the typical one towards the mean than away from it."""


def spikes_of(cell: Estimate, threshold: float) -> Spikes | None:
    """None unless far rounds move the mean by more than the threshold from the estimate."""
    mean = math.log(fmean(cell.variant) / fmean(cell.baseline))
    if abs(mean - cell.centre) <= threshold:
        return None
    far = max(2 * threshold, FAR_DEVIATIONS * math.sqrt(cell.spread_without_spikes))
    offsets = [(ratio - cell.centre) * math.copysign(1, mean - cell.centre) for ratio in _ratios(cell)]
    towards = sum(offset > far for offset in offsets)
    return Spikes(mean, towards - sum(offset < -far for offset in offsets)) if towards else None


def may_be_shown(cell: Estimate, threshold: float) -> bool:
    """Whether enough ratios are large for `evidence` to count. It ignores their signs, so it costs no false alarms."""
    return cell.runs >= FEWEST_SPIKES and sum(abs(ratio) > 2 * threshold for ratio in _ratios(cell)) >= FEWEST_SPIKES


def evidence(cell: Estimate, direction: float) -> float:
    """What betting on the signs of the ratios, the largest first, turns a stake of one into at its best.

    Between equal sides each sign is a fair coin, and the chance of ever reaching x is at most 1/x (Ville's inequality).
    """
    stakes, best = [weight for weight, _ in BETS], 1.0
    for ratio in sorted(filter(None, _ratios(cell)), key=abs, reverse=True)[:1000]:
        won = ratio * direction > 0
        stakes = [stake * 2 * (share if won else 1 - share) for stake, (_, share) in zip(stakes, BETS, strict=True)]
        best = max(best, sum(stakes))
    return best


def of_the_means(cell: Estimate) -> Estimate:
    """The ratio of the plain means in place of the trimmed estimate, with its error by the delta method."""
    old, new = fmean(cell.baseline), fmean(cell.variant)
    parts = [b / new - a / old for a, b in zip(cell.baseline, cell.variant, strict=False)]
    spread = max(variance(parts), LEAST_SPREAD)
    return replace(cell, centre=math.log(new / old), spread=spread, scale=1 / len(parts), freedom=len(parts) - 1)


def _ratios(cell: Estimate) -> list[float]:
    """Runs that did not take turns are matched by their order, which is as good as any."""
    return [math.log(b / a) for a, b in zip(cell.baseline, cell.variant, strict=False)]
