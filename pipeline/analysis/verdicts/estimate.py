"""One cell's change and how uncertain it is, from trimmed means of logarithms. docs/statistics.md says why."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean, median, variance
from typing import NamedTuple

ByRound = Mapping[tuple[str, int], float]
"""Values by sitting and round."""
# Two runs would leave one degree of freedom, at which no interval is of use.
FEWEST_RUNS = 3
# These three are tuned; benchmarks/constants.py shows what each does to the simulated rates.
TRIMMED_SHARE = 0.2
LEAST_SPREAD = 0.002**2
"""No measurement is taken for steadier than this, however equal a few readings happen to be."""
SPIKY = 15
"""Normal noise has a spread of about 3 squared median deviations. More than this many come from spikes."""


@dataclass(frozen=True, slots=True)
class Estimate:
    """The squared standard error of `centre` is `spread * scale`."""

    centre: float
    """The logarithm of variant over baseline."""
    spread: float
    """The variance of one round's log ratio, which does not shrink with more rounds."""
    spread_without_spikes: float
    """Less than `spread` where most rounds agree, and only a few too many for the trimming do not."""
    scale: float
    freedom: float
    runs: int
    paired: bool
    baseline: Sequence[float]
    variant: Sequence[float]
    """The values that it is made from, in the order of their rounds."""
    bias: float
    """How far `centre` may be off at any number of rounds, as steady readings all round the same way."""
    unit: float = 0.0
    """If not zero, `centre` is no logarithm, but the difference of the means as a multiple of this."""
    rounding: float = 0.0
    """The part of `spread` that is due to the few digits that the program printed, and not to the machine."""
    drift: tuple[float, float] = (0.0, 0.0)
    """The least and the most of `centre` that may be due to a change in the machine. The range includes zero."""
    understatement: float = 1.0
    """The change may be this many times as large as it was measured."""

    @property
    def certain_part(self) -> float:
        """What is left of `centre` if as much of it as possible is drift."""
        return max(self.centre - self.drift[1], 0.0) if self.centre > 0 else min(self.centre - self.drift[0], 0.0)

    def interval(self, half: float) -> tuple[float, float]:
        """From the margin of its random error."""
        return self.centre - self.drift[1] - half, self.centre - self.drift[0] + half


def estimate(
    baseline: ByRound, variant: ByRound, resolution: float = 0.0, steps: tuple[float, float] = (0.0, 0.0)
) -> Estimate | None:
    """From each side's values by round; None if they are too few, or not all above zero.

    `resolution` is the step in which the metric is reported, and `steps` are those that each side was seen to print.
    """
    if min(len(baseline), len(variant)) < FEWEST_RUNS:
        return None
    least = min(*baseline.values(), *variant.values())
    if least <= 0:
        return None
    # Rounded readings can tie by chance, but rounding still adds variance: a twelfth of a squared step on each side.
    sides = list(zip(steps, (baseline.values(), variant.values()), strict=True))
    printed = sum((step / min(values)) ** 2 / 12 for step, values in sides if step)
    floor = max(LEAST_SPREAD, (resolution / least) ** 2 / 6, printed)
    old, new, paired = _matched(baseline, variant)
    before, after = list(map(math.log, old)), list(map(math.log, new))
    runs = min(len(before), len(after))
    given = old, new, sum(max(step, resolution) / 2 / median(values) for step, values in sides), 0.0, printed
    if paired:
        one = _trimmed([b - a for a, b in zip(before, after, strict=True)], floor)
        return Estimate(one.mean, one.spread, one.spread_without_spikes, 1 / one.kept, one.kept - 1, runs, True, *given)
    a, b = _trimmed(before, floor / 2), _trimmed(after, floor / 2)
    error_a, error_b = a.spread / a.kept, b.spread / b.kept
    freedom = (error_a + error_b) ** 2 / (error_a**2 / (a.kept - 1) + error_b**2 / (b.kept - 1))
    scale = (1 / a.kept + 1 / b.kept) / 2
    spread = (error_a + error_b) / scale
    return Estimate(
        b.mean - a.mean,
        spread,
        min(spread, a.spread_without_spikes + b.spread_without_spikes),
        scale,
        freedom,
        runs,
        False,
        *given,
    )


def estimate_difference(baseline: ByRound, variant: ByRound, steps: tuple[float, float]) -> Estimate:
    """For values of zero or less, which have no logarithm. Each side needs FEWEST_RUNS of them.

    Nothing is trimmed: such numbers are often counts that are zero in most rounds, and the other rounds are the news.
    """
    old, new, paired = _matched(baseline, variant)
    change = fmean(new) - fmean(old)
    # From zero, any change that is shown to be real is beyond every threshold.
    unit = abs(fmean(old)) or abs(change) or max(map(abs, (*old, *new, *steps))) or 1.0
    floor = max(LEAST_SPREAD, sum((step / unit) ** 2 / 12 for step in steps))
    if paired:
        spread = max(variance([(b - a) / unit for a, b in zip(old, new, strict=True)]), floor)
        scale, freedom = 1 / len(old), len(old) - 1.0
    else:
        errors = [max(variance(side) / unit**2, floor / 2) / len(side) for side in (old, new)]
        scale = (1 / len(old) + 1 / len(new)) / 2
        spread = sum(errors) / scale
        freedom = sum(errors) ** 2 / (errors[0] ** 2 / (len(old) - 1) + errors[1] ** 2 / (len(new) - 1))
    runs, bias = min(len(old), len(new)), sum(steps) / 2 / unit
    return Estimate(change / unit, spread, spread, scale, freedom, runs, paired, old, new, bias, unit)


def _matched(baseline: ByRound, variant: ByRound) -> tuple[list[float], list[float], bool]:
    """Each side's values, and whether they are pairs."""
    common = [key for key in baseline if key in variant]
    paired = len(common) >= max(FEWEST_RUNS, min(len(baseline), len(variant)) / 2)
    old, new = ([side[key] for key in (common if paired else side)] for side in (baseline, variant))
    return old, new, paired


def kept_of(runs: int) -> int:
    """How many values the trimming leaves."""
    return runs - 2 * int(runs * TRIMMED_SHARE)


class _Trimmed(NamedTuple):
    mean: float
    spread: float
    """The winsorised variance, as Yuen scales it."""
    spread_without_spikes: float
    kept: int


def _trimmed(values: list[float], floor: float) -> _Trimmed:
    kept = kept_of(len(values))
    cut = (len(values) - kept) // 2
    middle = sorted(values)[cut : cut + kept]
    winsorised = [middle[0]] * cut + middle + [middle[-1]] * cut
    mean = sum(winsorised) / len(winsorised)
    spread = max(sum((value - mean) ** 2 for value in winsorised) / (kept - 1), floor)
    centre = median(middle)
    spread_without_spikes = SPIKY * median([abs(value - centre) for value in values]) ** 2
    return _Trimmed(sum(middle) / kept, spread, max(min(spread, spread_without_spikes), floor), kept)
