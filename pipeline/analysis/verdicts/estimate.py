"""Estimates one cell's change and its standard error, from trimmed means of logarithms."""

import math
import statistics
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean, median
from typing import NamedTuple

ByRound = Mapping[tuple[str, int], float]
"""One side's values, by session and round."""
# The fewest runs for an estimate. Two would leave one degree of freedom, which makes any interval uselessly wide.
FEWEST_RUNS = 3
# The next three constants are tuned. benchmarks/constants.py shows how each affects the error rates in simulations.
TRIMMED_SHARE = 0.2
"""The share of the values that trimming removes at each end: of five, the lowest and the highest."""
LEAST_VARIANCE = 0.002**2
"""The smallest variance that is assumed, even if the few values at hand happen to be equal."""
SPIKY = 15
"""The most variance that is taken for ordinary noise, in squared median absolute deviations.

Any more is attributed to spikes, which are rounds far from the typical one. Normal noise has about 3.
"""


@dataclass(frozen=True, slots=True)
class Estimate:
    """The change in one cell, and its uncertainty. The squared standard error of `centre` is `variance * scale`."""

    centre: float
    """The estimated change, as the logarithm of variant over baseline."""
    variance: float
    """The variance of one round's log ratio, which does not shrink with more rounds."""
    variance_without_spikes: float
    """The same variance without the effect of spikes, which are rounds far from the typical one.

    It is less than `variance` where most rounds agree, but there are more spikes than the trimming removes.
    """
    scale: float
    """One over the number of values that the trimming keeps."""
    degrees_of_freedom: float
    """The degrees of freedom of `variance`."""
    runs: int
    paired: bool
    """Whether the sides were compared round by round."""
    baseline: Sequence[float]
    variant: Sequence[float]
    """`baseline` and `variant` are the values that the estimate is made from, in the order of their rounds."""
    bias: float
    """How far rounding may have moved `centre`. More rounds do not help, since steady values all round the same way."""
    unit: float = 0.0
    """Zero for a ratio.

    Otherwise `centre` is not a logarithm, but the difference of the means divided by this value.
    """
    rounding: float = 0.0
    """The part of `variance` that is due to the few digits that the program printed, and not to the machine."""
    drift: tuple[float, float] = (0.0, 0.0)
    """The least and the most of `centre` that may be due to a change in the machine. The range includes zero."""
    understatement: float = 1.0
    """The factor by which the true change may exceed the measured one. It is above 1 for times measured in lockstep."""

    @property
    def certain_part(self) -> float:
        """The part of `centre` that remains if as much of it as possible is put down to drift."""
        return max(self.centre - self.drift[1], 0.0) if self.centre > 0 else min(self.centre - self.drift[0], 0.0)

    def interval(self, margin: float) -> tuple[float, float]:
        """Returns the interval around `centre`, given the margin of its random error. Drift widens it further."""
        return self.centre - self.drift[1] - margin, self.centre - self.drift[0] + margin


def estimate(
    baseline: ByRound, variant: ByRound, resolution: float = 0.0, steps: tuple[float, float] = (0.0, 0.0)
) -> Estimate | None:
    """Estimates the ratio of the variant to the baseline.

    Returns None if a side has too few values, or if any value is zero or less. `resolution` is the metric's
    `Metric.resolution`. `steps` are the steps to which the baseline and the variant rounded the values that they
    printed.
    """
    if min(len(baseline), len(variant)) < FEWEST_RUNS:
        return None
    least = min(*baseline.values(), *variant.values())
    if least <= 0:
        return None
    # Rounded readings can tie by chance, but rounding still adds variance: a twelfth of a squared step on each side.
    sides = list(zip(steps, (baseline.values(), variant.values()), strict=True))
    rounding = sum((step / min(values)) ** 2 / 12 for step, values in sides if step)
    floor = max(LEAST_VARIANCE, (resolution / least) ** 2 / 6, rounding)
    old, new, paired = _matched(baseline, variant)
    before, after = list(map(math.log, old)), list(map(math.log, new))
    runs = min(len(before), len(after))
    bias = sum(max(step, resolution) / 2 / median(values) for step, values in sides)
    if paired:
        ratios = _trimmed([b - a for a, b in zip(before, after, strict=True)], floor)
        centre, variance, variance_without_spikes = ratios.mean, ratios.variance, ratios.variance_without_spikes
        scale = 1 / ratios.kept
        degrees_of_freedom: float = ratios.kept - 1
    else:
        # Yuen's test: each side is trimmed by itself, and the degrees of freedom are Welch's.
        a, b = _trimmed(before, floor / 2), _trimmed(after, floor / 2)
        error_a, error_b = a.variance / a.kept, b.variance / b.kept
        degrees_of_freedom = (error_a + error_b) ** 2 / (error_a**2 / (a.kept - 1) + error_b**2 / (b.kept - 1))
        scale = (1 / a.kept + 1 / b.kept) / 2
        centre = b.mean - a.mean
        variance = (error_a + error_b) / scale
        variance_without_spikes = min(variance, a.variance_without_spikes + b.variance_without_spikes)
    return Estimate(
        centre,
        variance,
        variance_without_spikes,
        scale,
        degrees_of_freedom,
        runs,
        paired,
        old,
        new,
        bias,
        rounding=rounding,
    )


def estimate_difference(baseline: ByRound, variant: ByRound, steps: tuple[float, float]) -> Estimate:
    """Estimates the difference of the means, for values of zero or less, which have no logarithm.

    Each side needs FEWEST_RUNS values. Nothing is trimmed: such numbers are often counts that are zero in most rounds,
    such as errors, and the few other rounds are what matters.
    """
    old, new, paired = _matched(baseline, variant)
    change = fmean(new) - fmean(old)
    # The change is expressed in multiples of the baseline's mean. If that mean is zero, the change is divided by its
    # own size, which gives 100%. So a real change from zero counts as beyond the threshold.
    unit = abs(fmean(old)) or abs(change) or max(map(abs, (*old, *new, *steps))) or 1.0
    floor = max(LEAST_VARIANCE, sum((step / unit) ** 2 / 12 for step in steps))
    if paired:
        variance = max(statistics.variance([(b - a) / unit for a, b in zip(old, new, strict=True)]), floor)
        scale, degrees_of_freedom = 1 / len(old), len(old) - 1.0
    else:
        errors = [max(statistics.variance(side) / unit**2, floor / 2) / len(side) for side in (old, new)]
        scale = (1 / len(old) + 1 / len(new)) / 2
        variance = sum(errors) / scale
        degrees_of_freedom = sum(errors) ** 2 / (errors[0] ** 2 / (len(old) - 1) + errors[1] ** 2 / (len(new) - 1))
    runs, bias = min(len(old), len(new)), sum(steps) / 2 / unit
    return Estimate(change / unit, variance, variance, scale, degrees_of_freedom, runs, paired, old, new, bias, unit)


def _matched(baseline: ByRound, variant: ByRound) -> tuple[list[float], list[float], bool]:
    """Returns each side's values, and whether they are paired by round.

    They are paired if the sides share at least FEWEST_RUNS rounds, and these are at least half of the rounds of the
    side that has fewer. Only the values of the shared rounds are then returned.
    """
    common = [key for key in baseline if key in variant]
    paired = len(common) >= max(FEWEST_RUNS, min(len(baseline), len(variant)) / 2)
    old, new = ([side[key] for key in (common if paired else side)] for side in (baseline, variant))
    return old, new, paired


def kept_of(runs: int) -> int:
    """Returns how many values are left after trimming `runs` values."""
    return runs - 2 * int(runs * TRIMMED_SHARE)


class _Trimmed(NamedTuple):
    mean: float
    variance: float
    """The winsorised variance, as Yuen scales it."""
    variance_without_spikes: float
    kept: int


def _trimmed(values: list[float], floor: float) -> _Trimmed:
    """Returns the trimmed mean of the values, and their variance, which is never less than `floor`."""
    kept = kept_of(len(values))
    cut = (len(values) - kept) // 2
    middle = sorted(values)[cut : cut + kept]
    winsorised = [middle[0]] * cut + middle + [middle[-1]] * cut
    mean = sum(winsorised) / len(winsorised)
    variance = max(sum((value - mean) ** 2 for value in winsorised) / (kept - 1), floor)
    centre = median(middle)
    variance_without_spikes = SPIKY * median([abs(value - centre) for value in values]) ** 2
    return _Trimmed(sum(middle) / kept, variance, max(min(variance, variance_without_spikes), floor), kept)
