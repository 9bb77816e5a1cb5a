"""From estimates to intervals and verdicts, allowing for the number of cells and of looks."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from statistics import median
from typing import Literal

from pipeline.analysis.estimate import Estimate, kept_of

MOST_BORROWED_FREEDOM = 4
_ADVICE_STEPS = (4, 5, 6, 7, 8, 9, 10, 12, 15, 20, 25, 30, 40, 50, 75, 100, 150, 200, 300, 500, 1000)
_POWER = 0.8


@dataclass(frozen=True)
class Rules:
    threshold_pct: float
    false_alarm_rate: float
    """For all the cells together."""
    cells: int
    looks: int = 1

    @property
    def tail_to_differ(self) -> float:
        return self.false_alarm_rate / 2 / self.cells / self.looks

    @property
    def tail_of_interval(self) -> float:
        return min(0.025, 0.05 / self.looks)

    @property
    def band(self) -> tuple[float, float]:
        return math.log1p(-self.threshold_pct / 100), math.log1p(self.threshold_pct / 100)


@dataclass(frozen=True, slots=True)
class Noise:
    """A cell's spread after borrowing from the other cells."""

    spread: float
    borrowed: float
    """Degrees of freedom."""


@dataclass(frozen=True, slots=True)
class Judgement:
    direction: Literal["up", "down", "same", "unknown"]
    interval: tuple[float, float]
    detectable: float
    runs_needed: int | None = None
    note: str = ""


def borrow(estimates: Sequence[Estimate]) -> list[Noise]:
    """Steady each cell's variance with that of the other cells of its metric.

    Five runs say little about a cell's noise, and most false alarms come from cells that look quiet by luck.
    Borrowing only ever raises a variance, so a noisy test gains nothing from quiet neighbours.
    """
    if len(estimates) < 2:
        return [Noise(cell.spread, 0) for cell in estimates]
    # Capped, so that one wild cell does not blind the rest.
    cap = 10 * median(cell.spread for cell in estimates)
    total = sum(min(cell.spread, cap) for cell in estimates)
    freedom = sum(cell.freedom for cell in estimates)
    noises = []
    for cell in estimates:
        others = (total - min(cell.spread, cap)) / (len(estimates) - 1)
        borrowed = min(MOST_BORROWED_FREEDOM, (freedom - cell.freedom) / 4)
        if cell.spread > others:
            # The noisier than the others a cell is, the less they say about it.
            noises.append(Noise(cell.spread, borrowed * math.sqrt(others / cell.spread)))
        else:
            noises.append(Noise((borrowed * others + cell.freedom * cell.spread) / (borrowed + cell.freedom), borrowed))
    return noises


def judge(cell: Estimate, noise: Noise, shown: float, rules: Rules) -> Judgement:
    """`shown` is the logarithm of the displayed ratio of medians. The interval is widened to hold it."""
    error = math.sqrt(noise.spread * cell.scale)
    freedom = cell.freedom + noise.borrowed
    half = error * _quantile(rules.tail_of_interval, freedom)
    interval = min(cell.centre - half, shown), max(cell.centre + half, shown)
    needed = error * _quantile(rules.tail_to_differ, freedom)
    detectable = needed + error * _quantile(1 - _POWER, freedom)
    low, high = rules.band
    if low < interval[0] and interval[1] < high:
        if note := _trimmed_away(cell, high):
            return Judgement("unknown", interval, detectable, None, note)
        return Judgement("same", interval, detectable)
    if abs(cell.centre) > needed and cell.centre * shown > 0:
        return Judgement("up" if cell.centre > 0 else "down", interval, detectable)
    return Judgement("unknown", interval, detectable, _runs_needed(cell, noise, rules), _trimmed_away(cell, high))


def _trimmed_away(cell: Estimate, threshold: float) -> str:
    """Trimming must not hide a side that is far slower now and then."""
    before, after = cell.baseline_logs, cell.variant_logs
    shift = sum(after) / len(after) - sum(before) / len(before) - cell.centre
    if abs(shift) <= threshold:
        return ""
    far = max(2 * threshold, 3 * math.sqrt(cell.spread))
    counts = [sum(abs(value - median(side)) > far for value in side) for side in (before, after)]
    if abs(shift) <= 2 * threshold and abs(counts[1] - counts[0]) < 2:
        return ""
    return (
        f"{counts[1]} of its {len(after)} runs and {counts[0]} of the baseline's {len(before)} are outliers, "
        f"enough to move the mean by {math.expm1(shift):+.0%}"
    )


def _runs_needed(cell: Estimate, noise: Noise, rules: Rules) -> int:
    """The rounds that would settle the cell if its change and its noise are as they seem."""
    low, high = rules.band
    room = min(high - cell.centre, cell.centre - low)
    for runs in _ADVICE_STEPS:
        if runs > cell.runs:
            kept = kept_of(runs)
            error = math.sqrt(noise.spread / kept)
            freedom = (kept - 1) * (1 if cell.paired else 2) + noise.borrowed
            if error * _quantile(rules.tail_of_interval, freedom) < room:
                return runs
            if error * _quantile(rules.tail_to_differ, freedom) < abs(cell.centre):
                return runs
    return max(_ADVICE_STEPS[-1], 2 * cell.runs)


def _quantile(tail: float, freedom: float) -> float:
    return _student(tail, math.floor(freedom * 10 + 1e-9) / 10)


@lru_cache(maxsize=1 << 16)
def _student(tail: float, freedom: float) -> float:
    from scipy.special import stdtrit

    return -float(stdtrit(freedom, tail))
