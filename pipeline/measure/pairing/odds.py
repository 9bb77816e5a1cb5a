"""The statistics of the trial: whether two ways of running a case give the same change, from a few noisy rounds.

Every value here is the logarithm of one side's time divided by another's, in one round. The noise of a shared machine
has heavy tails: most rounds are close to the truth, and some are far off. A mean and a standard deviation would follow
those few, and ask for many more rounds than the others need.
"""

import math
from collections.abc import Sequence
from statistics import median
from typing import NamedTuple

# The noise of a round alone is taken to follow Student's t distribution, at one of these scales. Each has its prior
# probability. None is smaller, since a few timings can agree by chance.
_NOISE_SCALES = {0.04: 0.45, 0.08: 0.45, 0.16: 0.1}
_DEGREES_OF_FREEDOM = 5
# For each account in `Differences`, the prior probability that it is the one with such noise.
_ACCOUNT_PRIORS = (0.05, 0.95)
# For normal noise, the standard deviation is this many times the median distance between two values.
_DEVIATION_PER_DISTANCE = 1.05


class Differences(NamedTuple):
    """How far each round alone is from lockstep's result, in two accounts."""

    measured: Sequence[float]
    without_contention: Sequence[float]
    """This usually has far less noise, but not if the program moves to another CPU, or contention does not slow it."""


def log_odds_of_agreement(differences: Differences, hidden: float) -> float:
    """Return the logarithm of the odds that the differences centre on zero, and not on `hidden` or its negative.

    The account with less noise comes to count more, whichever centre it speaks for.
    """

    def likelihood(centre: float) -> float:
        return sum(
            account_prior * scale_prior * math.prod(_density(value - centre, scale) for value in account)
            for account, account_prior in zip(differences, _ACCOUNT_PRIORS, strict=True)
            for scale, scale_prior in _NOISE_SCALES.items()
        )

    return math.log(likelihood(0) / max(likelihood(hidden), likelihood(-hidden)))


def _density(error: float, scale: float) -> float:
    return math.pow(1 + (error / scale) ** 2 / _DEGREES_OF_FREEDOM, -(_DEGREES_OF_FREEDOM + 1) / 2) / scale


def shift(before: Sequence[float], after: Sequence[float]) -> float:
    """Return by how much the second group lies above the first: the median of all differences (Hodges and Lehmann)."""
    return median(new - old for old in before for new in after)


def noise(*groups: Sequence[float]) -> float:
    """Estimate the standard deviation within the groups, in a way that a few wild values do not inflate.

    It is zero if no group has two values.
    """
    distances = [abs(one - other) for group in groups for place, one in enumerate(group) for other in group[:place]]
    return _DEVIATION_PER_DISTANCE * median(distances) if distances else 0.0


def error_of_shift(before: Sequence[float], after: Sequence[float]) -> float:
    """Return the standard error of `shift`."""
    return noise(before, after) * math.sqrt(1 / len(before) + 1 / len(after))
