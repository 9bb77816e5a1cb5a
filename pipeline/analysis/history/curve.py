"""A case's level at each measured commit, from paired ratios alone.

The links are added up, and so are their errors. Each direct result against the first commit pulls the sum back to
the truth. This is a Kalman filter with a backward pass, on logarithms.
"""

import math
from collections.abc import Iterable, Mapping, Sequence
from statistics import fmean

from pipeline.model.history import Point
from pipeline.model.report import Result

_NORMAL_95 = 1.96
# A direct result this many standard errors off is of another machine or input. It is shown, but bends no curve.
_FOREIGN = 4


def has_ratio(result: Result | None) -> bool:
    return bool(result and result.error is not None and not result.is_withheld)


def levels(places: Sequence[int], links: Mapping[int, Result], direct: Mapping[int, Result]) -> list[Point]:
    """A point for each place. `links` has each one's change from the place before, and `direct` from the first."""
    usual = _usual_spread(links.values())

    def measured(result: Result) -> tuple[float, float]:
        """The logarithm of a ratio, and its variance. A few rounds can agree by luck, so that has a lower bound."""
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
