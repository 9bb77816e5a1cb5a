"""Whether profiled seconds changed by more than noise. docs/hotspots.md gives the reasons for the margins."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from statistics import median, variance
from typing import NamedTuple

import numpy as np

from pipeline.analysis.aggregate import filtered
from pipeline.model.hotspots import Range, Status

# A report looks at hundreds of lines, and should name none of them by chance.
_SIGMAS = 3.5
# How far a machine's speed can differ between two single runs without the rounds showing it.
_DRIFT = 0.33
_LEAST_S = 0.03
_LEAST_SHARE = 0.015
_FEWEST_WITNESSES = 5
_MOST_SPEED_RATIO = 1.5


class Judged(NamedTuple):
    status: Status
    change_s: float
    interval_s: Range


def centre(rounds: Sequence[float]) -> float:
    """The median after IQR outlier removal."""
    return float(filtered(np.array(rounds, dtype=float).reshape(-1, 1))[1][0]) if len(rounds) > 3 else median(rounds)


@dataclass(frozen=True)
class Noise:
    """What is the same for all the lines of one comparison."""

    interval_s: float
    elapsed_s: float
    threshold_pct: float
    speed_ratio: float = 1.0
    """How much longer the typical line took on the variant, which is the machine's doing rather than the code's."""

    def judge(self, baseline: Sequence[float], variant: Sequence[float]) -> Judged:
        """From each side's seconds by round, with zero where a round has no sample."""
        before, after = centre(baseline), centre(variant)
        change, middle = after - before, (before + after) / 2
        sampling = self.interval_s * middle * max(1 - middle / max(self.elapsed_s, 1e-9), 0.1)
        error = sum(_variance_of_centre(side, sampling) for side in (baseline, variant))
        drift = _DRIFT * middle / math.sqrt(min(len(baseline), len(variant)))
        margin = math.sqrt(_SIGMAS**2 * error + drift**2)
        least = max(margin, _LEAST_S, _LEAST_SHARE * self.elapsed_s, before * self.threshold_pct / 100)
        corrected = after - before * self.speed_ratio
        status: Status = "same"
        if min(change, corrected) > least:
            status = "regressed" if before else "new"
        elif max(change, corrected) < -least:
            status = "improved" if after else "gone"
        return Judged(status, change, (min(change, corrected) - margin, max(change, corrected) + margin))


def speed_ratio(lines: Iterable[tuple[Sequence[float], Sequence[float]]], interval_s: float) -> float:
    """From the CPU seconds of lines that the variant did not touch; 1 where they are too few to outvote a change."""
    means = [(sum(before) / len(before), sum(after) / len(after)) for before, after in lines]
    ratios = [after / before for before, after in means if before and after and before + after >= 8 * interval_s]
    if len(ratios) < _FEWEST_WITNESSES:
        return 1.0
    return min(max(median(ratios), 1 / _MOST_SPEED_RATIO), _MOST_SPEED_RATIO)


def _variance_of_centre(rounds: Sequence[float], sampling: float) -> float:
    count, cut = len(rounds), len(rounds) // 5
    if count < 2:
        return sampling
    # Winsorised as Yuen does it, so that one disturbed round neither hides a change nor makes one.
    ordered = sorted(rounds)
    seen = variance([min(max(value, ordered[cut]), ordered[-1 - cut]) for value in rounds])
    return max(seen * (count / (count - 2 * cut)) ** 2, sampling) / count
