"""Computes a case's level at each measured commit: its change since the first commit.

Only ratios between commits that were measured together are used. A *link* compares a commit with the previous measured
one. The links' changes are added up, and so are their errors. Each result that was measured directly against the first
commit corrects the sum. The method is a Kalman filter with a backward pass, on logarithms.

Zero has no logarithm. So where a metric falls to zero and comes back, the value after it is compared with the value
before it, although those two were not measured together.
"""

import math
from collections.abc import Iterable, Mapping, Sequence
from statistics import fmean
from typing import NamedTuple

from pipeline.model.history import Point
from pipeline.model.report import Result

_NORMAL_95 = 1.96
# A direct result that is over this many standard errors from the curve probably comes from another machine or input. It
# is shown, but does not correct the curve.
_FOREIGN = 4
# The standard error that is allowed for comparing two values from different experiments, as a share of the value.
_ACROSS_EXPERIMENTS = 0.05


class _Change(NamedTuple):
    """The logarithm of a ratio, and its variance."""

    mean: float
    variance: float


def has_ratio(result: Result | None) -> bool:
    return bool(result and result.error is not None and not result.is_withheld)


def is_around_zero(result: Result) -> bool:
    """Whether both commits gave a value, but a value of zero or less leaves the change without a ratio."""
    return result.difference is not None and not (has_ratio(result) or result.is_withheld)


def levels(places: Sequence[int], links: Mapping[int, Result], direct: Mapping[int, Result]) -> list[Point]:
    """Return a point for each place, from the first one whose value is above zero.

    By place, `links` has the change from the previous place, and `direct` the change from the first place. Earlier
    places get no point, since no percentage can be counted from zero.
    """
    start = _first_above_zero(places, links)
    if start == len(places):
        return []
    usual = _usual_spread(filter(has_ratio, links.values()))

    def measured(result: Result) -> _Change:
        """A few rounds can agree by luck, so the variance is never less than the links' average noise would give."""
        variance = max((result.error or 0) ** 2, usual / result.runs)
        return _Change(math.log1p((result.estimate_pct or 0) / 100), variance)

    changes: dict[int, _Change] = {}
    above_zero = [places[start]]
    # For each other place: the last place before it that is above zero, and the ratio of their values.
    others: list[tuple[int, int, float]] = []
    # The last value above zero, and whether the metric has been at zero since.
    last_value, is_at_zero = 0.0, False
    for place in places[start + 1 :]:
        link = links.get(place)
        if link and has_ratio(link) and not is_at_zero:
            changes[place], last_value = measured(link), link.value or last_value
        elif link:
            before, after = link.baseline or 0.0, link.value or 0.0
            last_value = before if before > 0 and not is_at_zero else last_value
            is_at_zero = after <= 0
            if is_at_zero:
                others.append((place, above_zero[-1], after / (last_value or 1)))
            else:
                changes[place] = _Change(math.log(after / (last_value or after)), _ACROSS_EXPERIMENTS**2)
                last_value = after
        elif is_at_zero:
            others.append((place, *others[-1][1:]))
        if not is_at_zero:
            above_zero.append(place)
    anchors = {} if start else {place: measured(result) for place, result in direct.items()}
    points = {point.place: point for point in _smoothed(above_zero, changes, anchors)}
    for place, reference, ratio in others:
        points[place] = _scaled(points[reference], ratio)._replace(place=place, is_joined=place in links)
    return sorted(points.values())


def _first_above_zero(places: Sequence[int], links: Mapping[int, Result]) -> int:
    """Return the index of the first place whose value is above zero, or the number of places if there is none."""
    known = [(index, links[place]) for index, place in enumerate(places) if place in links]
    if not known or (known[0][1].baseline or 0) > 0:
        return 0
    return next((index for index, link in known if (link.value or 0) > 0), len(places))


def _scaled(point: Point, ratio: float) -> Point:
    """Return the point whose value is `ratio` times that of this one."""
    level, *ends = ((100 + value) * ratio - 100 for value in (point.level_pct, *point.interval_pct))
    return point._replace(level_pct=level, interval_pct=(min(ends), max(ends)))


def _smoothed(places: Sequence[int], links: Mapping[int, _Change], direct: Mapping[int, _Change]) -> list[Point]:
    """Add up the links, and correct the sum by the direct results."""
    means, variances, predicted = [0.0], [0.0], []
    for place in places[1:]:
        change, noise = links.get(place, (0.0, 0.0))
        mean, variance = means[-1] + change, variances[-1] + noise
        predicted.append((mean, variance))
        if place in direct:
            level, noise = direct[place]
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
