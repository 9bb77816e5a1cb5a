"""One cell's change and how uncertain it is, from trimmed means of logarithms. docs/statistics.md says why."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

ByRound = Mapping[tuple[str, int], float]
"""Values by sitting and round."""
FEWEST_RUNS = 3
_TRIMMED_SHARE = 0.2
# No measurement is steadier than this, however equal a few readings happen to be.
_LEAST_SPREAD = 0.002**2


@dataclass(frozen=True, slots=True)
class Estimate:
    """The squared standard error of `centre` is `spread * scale`."""

    centre: float
    """The logarithm of variant over baseline."""
    spread: float
    """The variance of one round's log ratio, which does not shrink with more rounds."""
    scale: float
    freedom: float
    runs: int
    paired: bool
    baseline_logs: Sequence[float]
    variant_logs: Sequence[float]


def estimate(baseline: ByRound, variant: ByRound, resolution: float = 0.0) -> Estimate | None:
    """From each side's values by round; None if they are too few, or not all above zero."""
    if min(len(baseline), len(variant)) < FEWEST_RUNS:
        return None
    least = min(*baseline.values(), *variant.values())
    if least <= 0:
        return None
    # Rounded readings can tie by chance; the rounding itself is still an error of this variance.
    floor = max(_LEAST_SPREAD, (resolution / least) ** 2 / 6)
    common = [key for key in baseline if key in variant]
    if len(common) >= max(FEWEST_RUNS, min(len(baseline), len(variant)) / 2):
        before, after = [math.log(baseline[key]) for key in common], [math.log(variant[key]) for key in common]
        centre, spread, kept = _trimmed([b - a for a, b in zip(before, after, strict=True)])
        return Estimate(centre, max(spread, floor), 1 / kept, kept - 1, len(common), True, before, after)
    before, after = list(map(math.log, baseline.values())), list(map(math.log, variant.values()))
    (centre_a, spread_a, kept_a), (centre_b, spread_b, kept_b) = _trimmed(before), _trimmed(after)
    error_a, error_b = max(spread_a, floor / 2) / kept_a, max(spread_b, floor / 2) / kept_b
    freedom = (error_a + error_b) ** 2 / (error_a**2 / (kept_a - 1) + error_b**2 / (kept_b - 1))
    scale = (1 / kept_a + 1 / kept_b) / 2
    runs = min(len(before), len(after))
    return Estimate(centre_b - centre_a, (error_a + error_b) / scale, scale, freedom, runs, False, before, after)


def kept_of(runs: int) -> int:
    """How many values the trimming leaves."""
    return runs - 2 * int(runs * _TRIMMED_SHARE)


def _trimmed(values: list[float]) -> tuple[float, float, int]:
    """The trimmed mean, the winsorised variance as Yuen scales it, and the number of values kept."""
    kept = kept_of(len(values))
    cut = (len(values) - kept) // 2
    middle = sorted(values)[cut : cut + kept]
    winsorised = [middle[0]] * cut + middle + [middle[-1]] * cut
    mean = sum(winsorised) / len(winsorised)
    return sum(middle) / kept, sum((value - mean) ** 2 for value in winsorised) / (kept - 1), kept
