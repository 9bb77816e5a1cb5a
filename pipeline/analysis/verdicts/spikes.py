"""Finds spikes: a few rounds in which one side is far slower, which a trimmed mean cannot see."""

import math
import statistics
from dataclasses import dataclass, replace
from statistics import fmean

from pipeline.analysis.verdicts.estimate import LEAST_VARIANCE, Estimate

# The bets that `evidence` places. Each has a starting stake, and the share of the largest ratios that it expects to
# point in the same direction. The first is tuned so that nine spikes are enough for a single cell. The second is for a
# machine that adds spikes to both sides.
BETS = ((0.95, 0.98), (0.05, 0.8))
FEWEST_SPIKES = 9
FAR_DEVIATIONS = 3
"""A spike lies at least this many standard deviations from the typical round. Tuned; see benchmarks/constants.py."""


@dataclass(frozen=True, slots=True)
class Spikes:
    mean: float
    """The logarithm of the ratio of the sides' plain means."""
    count: int
    """The number of spikes in the direction in which they move the mean, minus the number in the opposite direction."""


def spikes_of(cell: Estimate, threshold: float) -> Spikes | None:
    """Returns the cell's spikes.

    Returns None if there are none, or if the change of the plain means is within `threshold` of the trimmed estimate.
    """
    mean = math.log(fmean(cell.variant) / fmean(cell.baseline))
    if abs(mean - cell.centre) <= threshold:
        return None
    far = max(2 * threshold, FAR_DEVIATIONS * math.sqrt(cell.variance_without_spikes))
    offsets = [(ratio - cell.centre) * math.copysign(1, mean - cell.centre) for ratio in _ratios(cell)]
    towards = sum(offset > far for offset in offsets)
    return Spikes(mean, towards - sum(offset < -far for offset in offsets)) if towards else None


def may_have_spikes(cell: Estimate, threshold: float) -> bool:
    """Returns whether enough rounds have a large ratio for `evidence` to be worth testing.

    This ignores the ratios' signs, which are all that the test uses, so choosing cells by it adds no false alarms.
    """
    return cell.runs >= FEWEST_SPIKES and sum(abs(ratio) > 2 * threshold for ratio in _ratios(cell)) >= FEWEST_SPIKES


def evidence(cell: Estimate, direction: float) -> float:
    """Returns how strongly the largest ratios agree with the sign of `direction`: 100 is like a p-value of 0.01.

    A stake of 1 is bet on the sign of each round's log ratio, the largest first, and the result is the most that the
    stake ever grows to. Between equal sides each sign is a fair coin, so the chance of ever reaching x is at most 1/x
    (Ville's inequality).
    """
    stakes, best = [weight for weight, _ in BETS], 1.0
    for ratio in sorted(filter(None, _ratios(cell)), key=abs, reverse=True)[:1000]:
        won = ratio * direction > 0
        stakes = [stake * 2 * (share if won else 1 - share) for stake, (_, share) in zip(stakes, BETS, strict=True)]
        best = max(best, sum(stakes))
    return best


def of_the_means(cell: Estimate) -> Estimate:
    """Returns the estimate for the ratio of the plain, untrimmed means, with its error by the delta method."""
    old, new = fmean(cell.baseline), fmean(cell.variant)
    parts = [b / new - a / old for a, b in zip(cell.baseline, cell.variant, strict=False)]
    variance = max(statistics.variance(parts), LEAST_VARIANCE)
    return replace(
        cell, centre=math.log(new / old), variance=variance, scale=1 / len(parts), degrees_of_freedom=len(parts) - 1
    )


def _ratios(cell: Estimate) -> list[float]:
    """Returns each round's log ratio of the variant to the baseline.

    If the sides did not take turns, their runs are matched in order, which is as good as any other matching.
    """
    return [math.log(b / a) for a, b in zip(cell.baseline, cell.variant, strict=False)]
