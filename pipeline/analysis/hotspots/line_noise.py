"""Decides whether profiled seconds changed by more than noise.

A line's margin joins two errors. One is its standard error, which comes from its spread across the rounds, from
sampling, and from the spread of the whole run. The other is a change in the machine's speed, which shrinks with the
number of rounds. So one profile of each side shows a large line that doubled, but seldom one that grew by a quarter.

A change must still exceed the margin after allowing for the median change of the unedited lines, which is taken for a
difference in the machine's speed.
"""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from statistics import fmean, median
from typing import NamedTuple

import numpy as np

from pipeline.analysis.verdicts.aggregate import FEWEST_TO_FILTER, filtered
from pipeline.model.hotspots import Range, Status

# A change must exceed this many standard errors. A report looks at hundreds of lines, and should name none of them by
# chance.
_SIGMAS = 3.5
# The share by which the machine's speed may differ between the sides, unnoticed, if each has only one round.
_DRIFT = 0.33
# The variance of a median is taken to be this many times that of a mean.
_MEDIAN_PENALTY = 1.35
_LEAST_RUN_VARIANCE = 0.03**2
_PRIOR_ROUNDS = 4
"""When the expected and the observed variance are blended, the expected one weighs as much as this many rounds."""
_LEAST_S = 0.03
"""A change of less than this many seconds is never reported, unless it is at least _LEAST_SAMPLES samples."""
_LEAST_SAMPLES = 15
_LEAST_SHARE = 0.015
"""A change of less than this share of the elapsed time is never reported."""
_FEWEST_UNEDITED_LINES = 5
"""The machine's speed is estimated only from at least this many unedited lines."""
_MOST_SPEED_RATIO = 1.5


class Judged(NamedTuple):
    status: Status
    change_s: float
    interval_s: Range


def centre(rounds: Sequence[float]) -> float:
    """Returns the median after IQR outlier removal."""
    return _filtered_median(tuple(rounds)) if len(rounds) >= FEWEST_TO_FILTER else median(rounds)


@lru_cache(maxsize=4096)
def _filtered_median(rounds: tuple[float, ...]) -> float:
    return float(filtered(np.array(rounds, dtype=float).reshape(-1, 1))[1][0])


@dataclass(frozen=True)
class SamplingNoise:
    """The noise that is common to all the lines of one comparison, and the test of a line against it."""

    interval_s: float
    elapsed_s: float
    threshold_pct: float
    speed_ratio: float = 1.0
    """How many times as long the typical unedited line took on the variant. That is put down to the machine."""
    run_variance: float = _LEAST_RUN_VARIANCE

    def judge(self, baseline: Sequence[float], variant: Sequence[float]) -> Judged:
        """Decides whether a line's time changed, from each side's seconds by round. A round without a sample has 0."""
        before, after = centre(baseline), centre(variant)
        change, middle = after - before, (before + after) / 2
        # The machine's noise is proportional to a line's time, but the two sides have different times. `size` is their
        # logarithmic mean, for which change / size is the logarithm of their ratio. So a line that takes ten times as
        # long is not lost in the noise that its new, larger time would have.
        size = _logarithmic_mean(*(max(side, self.interval_s) for side in (before, after)))
        margin, far_margin = (self._margin(baseline, variant, middle, at) for at in (size, max(size, middle)))
        least_s = min(_LEAST_S, _LEAST_SAMPLES * self.interval_s)
        least = max(margin, least_s, _LEAST_SHARE * self.elapsed_s, before * self.threshold_pct / 100)
        corrected = after - before * self.speed_ratio
        status: Status = "same"
        if min(change, corrected) > least:
            status = "regressed" if before else "new"
        elif max(change, corrected) < -least:
            status = "improved" if after else "gone"
        below, above = (margin, far_margin) if change > 0 else (far_margin, margin)
        return Judged(status, change, (min(change, corrected) - below, max(change, corrected) + above))

    def _margin(self, baseline: Sequence[float], variant: Sequence[float], middle: float, size: float) -> float:
        """Returns the margin of error for a line that takes `size` seconds.

        It allows for sampling error, the spread between rounds, and changes in the machine's speed.
        """
        sampling = self.interval_s * middle * max(1 - middle / max(self.elapsed_s, 1e-9), 0.1)
        expected = sampling + self.run_variance * size**2
        scaled = ([value * min(size / (centre(side) or size), 1) for value in side] for side in (baseline, variant))
        error = sum(_variance_of_centre(side, expected) for side in scaled)
        drift = _DRIFT * size / min(len(baseline), len(variant))
        return math.sqrt(_SIGMAS**2 * error + drift**2)


def _logarithmic_mean(a: float, b: float) -> float:
    return a if math.isclose(a, b) else (a - b) / math.log(a / b)


def speed_ratio(lines: Iterable[tuple[Sequence[float], Sequence[float]]], interval_s: float) -> float:
    """Returns the median ratio of the variant's CPU seconds to the baseline's, over lines that were not edited.

    It is 1 where those lines are so few that a real change in some of them could decide the median.
    """
    means = [(sum(before) / len(before), sum(after) / len(after)) for before, after in lines]
    ratios = [after / before for before, after in means if before and after and before + after >= 8 * interval_s]
    if len(ratios) < _FEWEST_UNEDITED_LINES:
        return 1.0
    return min(max(median(ratios), 1 / _MOST_SPEED_RATIO), _MOST_SPEED_RATIO)


def run_variance(baseline: Sequence[float], variant: Sequence[float]) -> float:
    """Returns the variance of the elapsed time between rounds, relative to its size, averaged over both sides."""
    sides = [side for side in (baseline, variant) if len(side) > 1 and median(side)]
    return max(fmean([_scatter(side)[0] / median(side) ** 2 for side in sides] or [0]), _LEAST_RUN_VARIANCE)


def _variance_of_centre(rounds: Sequence[float], expected: float) -> float:
    """Returns the variance of the rounds' median.

    A few rounds can agree or differ by chance, so their observed variance is blended with the `expected` one.
    """
    seen, freedom = _scatter(rounds)
    blended = (_PRIOR_ROUNDS * expected + freedom * seen) / (_PRIOR_ROUNDS + freedom)
    return max(blended, expected) / len(rounds) * (_MEDIAN_PENALTY if len(rounds) > 2 else 1)


def _scatter(rounds: Sequence[float]) -> tuple[float, int]:
    """Returns the variance and its degrees of freedom.

    It is winsorised as in Yuen's test, so that one bad round hides no change.
    """
    cut, ordered = len(rounds) // 5, sorted(rounds)
    values = [min(max(value, ordered[cut]), ordered[-1 - cut]) for value in rounds]
    mean, kept = fmean(values), len(rounds) - 2 * cut
    return sum((value - mean) ** 2 for value in values) * len(rounds) / (kept * max(kept - 1, 1)), kept - 1
