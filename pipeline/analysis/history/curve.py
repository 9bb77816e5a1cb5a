"""Computes a case's level at each measured commit: its change since the first commit.

Only ratios between commits that were measured together are used. A *link* compares a commit with the previous measured
one. The links' changes are added up, and so are their errors. Each result that was measured directly against the first
commit corrects the sum. The method is a Kalman filter with a backward pass, on logarithms.
"""

import math
from collections.abc import Iterable, Mapping, Sequence
from statistics import fmean

from pipeline.model.history import Point
from pipeline.model.report import Result

_NORMAL_95 = 1.96
# A direct result that is over this many standard errors from the curve probably comes from another machine or input. It
# is shown, but does not correct the curve.
_FOREIGN = 4


def has_ratio(result: Result | None) -> bool:
    return bool(result and result.error is not None and not result.is_withheld)


def levels(places: Sequence[int], links: Mapping[int, Result], direct: Mapping[int, Result]) -> list[Point]:
    """Return a point for each place.

    By place, `links` has the change from the previous place, and `direct` the change from the first place.
    """
    usual = _usual_spread(links.values())

    def measured(result: Result) -> tuple[float, float]:
        """Return the logarithm of the result's ratio, and its variance.

        A few rounds can agree by luck, so the variance is never less than the links' average noise would give.
        """
        return math.log1p((result.estimate_pct or 0) / 100), max((result.error or 0) ** 2, usual / result.runs)

    means, variances, predicted = [0.0], [0.0], []
    for place in places[1:]:
        change, noise = measured(links[place]) if place in links else (0.0, 0.0)
        mean, variance = means[-1] + change, variances[-1] + noise
        predicted.append((mean, variance))
        if place in direct:
            level, noise = measured(direct[place])
            if (level - mean) ** 2 <= _FOREIGN**2 * (variance + noise):
                gain = variance / (variance + noise)
                mean, variance = mean + gain * (level - mean), variance * (1 - gain)
        means.append(mean)
        variances.append(variance)
    for index in reversed(range(len(predicted))):
        mean, variance = predicted[index]
        gain = variances[index] / variance if variance else 0.0
        means[index] += gain * (means[index + 1] - mean)
        variances[index] += gain**2 * (variances[index + 1] - variance)
    return [_point(place, means[index], variances[index], place in links) for index, place in enumerate(places)]


def _usual_spread(links: Iterable[Result]) -> float:
    """The variance of one round, averaged over the links."""
    return fmean([(link.error or 0) ** 2 * link.runs for link in links] or [0.0])


def _point(place: int, mean: float, variance: float, is_joined: bool) -> Point:
    half = _NORMAL_95 * math.sqrt(max(variance, 0))
    level, low, high = (math.expm1(min(value, 20)) * 100 for value in (mean, mean - half, mean + half))
    return Point(place, level, (low, high), is_joined)
