"""From estimates to intervals and verdicts, allowing for the number of cells and of looks."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from statistics import median
from typing import Literal

from pipeline.analysis.verdicts.estimate import Estimate, kept_of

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
        """Successive looks share most of their rounds, so each may have more than an equal part of the 5%."""
        return min(0.025, 0.05 * math.pow(self.looks, -0.75))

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
    spiky: bool = False
    """Whether `note` is about outliers."""
    shown_is_off: bool = False
    """The medians' ratio is outside the estimate's own interval, and more than the threshold from its centre."""


def judge_all(cells: Sequence[Estimate], shown: Sequence[float], rules: Rules) -> list[Judgement]:
    """The cells of one metric. `shown` holds the logarithm of each displayed ratio of medians."""
    cap = 10 * median(cell.spread for cell in cells)
    # For intervals, one wild cell must not blind the rest. To call a change, it must: where some tests
    # are noisy, a cell that looks quiet may be one of them.
    usual = _borrow(cells, [min(cell.spread, cap) for cell in cells])
    cautious = _borrow(cells, [cell.spread_without_spikes for cell in cells])
    return [_judge(*parts, rules) for parts in zip(cells, usual, cautious, shown, strict=True)]


def _borrow(cells: Sequence[Estimate], lent: Sequence[float]) -> list[Noise]:
    """Steady each cell's variance with what the other cells lend.

    Five runs say little about a cell's noise, and most false alarms come from cells that look quiet by luck.
    Borrowing only ever raises a variance, so a noisy test gains nothing from quiet neighbours.
    """
    if len(cells) < 2:
        return [Noise(cell.spread, 0) for cell in cells]
    total, freedom = sum(lent), sum(cell.freedom for cell in cells)
    noises = []
    for cell, own in zip(cells, lent, strict=True):
        others = max(total - own, 0) / (len(cells) - 1)
        borrowed = min(MOST_BORROWED_FREEDOM, (freedom - cell.freedom) / 4)
        if cell.spread > others:
            # The noisier than the others a cell is, the less they say about it.
            noises.append(Noise(cell.spread, borrowed * math.sqrt(others / cell.spread)))
        else:
            noises.append(Noise((borrowed * others + cell.freedom * cell.spread) / (borrowed + cell.freedom), borrowed))
    return noises


def _judge(cell: Estimate, usual: Noise, cautious: Noise, shown: float, rules: Rules) -> Judgement:
    half = max(_margin(usual, cell.scale, cell.freedom, rules.tail_of_interval), cell.rounding)
    interval = min(cell.centre - half, shown), max(cell.centre + half, shown)
    needed = max(_margin_to_differ(cell, cautious, cell.scale, cell.freedom, rules), half)
    detectable = needed + _margin(usual, cell.scale, cell.freedom, 1 - _POWER)
    low, high = rules.band
    unknown = Judgement("unknown", interval, detectable, shown_is_off=abs(shown - cell.centre) > max(half, high))
    if low < interval[0] and interval[1] < high:
        note = _trimmed_away(cell, high)
        return replace(unknown, direction="unknown" if note else "same", note=note, spiky=bool(note))
    if abs(cell.centre) > needed and cell.centre * shown > 0:
        return replace(unknown, direction="up" if cell.centre > 0 else "down")
    if cell.rounding >= max(abs(cell.centre), _room(cell, rules)):
        return replace(unknown, note="the source rounds its values too coarsely to tell")
    note = _trimmed_away(cell, high)
    return replace(unknown, runs_needed=_runs_needed(cell, usual, cautious, rules), note=note, spiky=bool(note))


def _room(cell: Estimate, rules: Rules) -> float:
    """The widest margin that would keep the interval within the threshold."""
    low, high = rules.band
    return min(high - cell.centre, cell.centre - low)


def _margin(noise: Noise, scale: float, freedom: float, tail: float) -> float:
    return math.sqrt(noise.spread * scale) * _quantile(tail, freedom + noise.borrowed)


def _margin_to_differ(cell: Estimate, cautious: Noise, scale: float, freedom: float, rules: Rules) -> float:
    """A tenth of the allowed error goes to a test that borrows nothing, for a quiet cell among noisy ones."""
    alone = _margin(Noise(cell.spread, 0), scale, freedom, 0.1 * rules.tail_to_differ)
    return min(alone, _margin(cautious, scale, freedom, 0.9 * rules.tail_to_differ))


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


def _runs_needed(cell: Estimate, usual: Noise, cautious: Noise, rules: Rules) -> int:
    """The rounds that would settle the cell if its change and its noise are as they seem."""
    for runs in _ADVICE_STEPS:
        if runs > cell.runs:
            kept = kept_of(runs)
            freedom = (kept - 1) * (1 if cell.paired else 2)
            if _margin(usual, 1 / kept, freedom, rules.tail_of_interval) < _room(cell, rules):
                return runs
            if _margin_to_differ(cell, cautious, 1 / kept, freedom, rules) < abs(cell.centre):
                return runs
    return max(_ADVICE_STEPS[-1], 2 * cell.runs)


def _quantile(tail: float, freedom: float) -> float:
    return _student(tail, math.floor(freedom * 10 + 1e-9) / 10)


@lru_cache(maxsize=1 << 16)
def _student(tail: float, freedom: float) -> float:
    from scipy.special import stdtrit

    return -float(stdtrit(freedom, tail))
