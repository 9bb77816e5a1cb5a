"""From estimates to intervals and verdicts, allowing for the number of cells and of looks."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from statistics import median
from typing import Literal

from pipeline.analysis.verdicts import spikes
from pipeline.analysis.verdicts.estimate import LEAST_SPREAD, Estimate, kept_of
from pipeline.analysis.verdicts.spikes import Spikes

# These five are tuned; benchmarks/constants.py shows what each does to the simulated rates.
MOST_BORROWED_FREEDOM = 4
BORROWED_SHARE = 0.25
"""Of the other cells' degrees of freedom."""
WILD = 10
"""A cell lends an interval at most this many times the median spread."""
UNBORROWED_SHARE = 0.1
"""Of the false-alarm rate, for a test that borrows nothing and so serves a quiet cell among noisy ones."""
LOOKS_EXPONENT = 0.75
"""Successive looks share most of their rounds, so each may have more than an equal part of an interval's 5%."""
_ADVICE_STEPS = (4, 5, 6, 7, 8, 9, 10, 12, 15, 20, 25, 30, 40, 50, 75, 100, 150, 200, 300, 500, 1000)
_POWER = 0.8


@dataclass(frozen=True)
class Rules:
    threshold_pct: float
    false_alarm_rate: float
    """For all the cells together, in a run to which no rounds were added."""
    cells: int
    looks: int = 1
    additions: int = 0
    earlier_looks: int = 0
    spike_rate: float = 0.0
    """What the test for spikes may add to the false-alarm rate, in one cell."""
    of_differences: bool = False
    """Whether changes are parts of the baseline, not logarithms."""

    @property
    def tail_to_differ(self) -> float:
        """Added rounds get a quarter of the rate, then an eighth, and so on: together they add at most a half."""
        share = 0.5 ** (self.additions + 1) if self.additions else 1
        return self.false_alarm_rate * share / 2 / self.cells / self.looks

    @property
    def tail_of_interval(self) -> float:
        return min(0.025, 0.05 * math.pow(self.looks + self.earlier_looks, -LOOKS_EXPONENT))

    @property
    def band(self) -> tuple[float, float]:
        if self.of_differences:
            return -self.threshold_pct / 100, self.threshold_pct / 100
        return math.log1p(-self.threshold_pct / 100), math.log1p(self.threshold_pct / 100)

    def is_beyond(self, change: float) -> bool:
        """At or beyond the threshold, but for the last digits."""
        return not self.band[0] + 1e-12 < change < self.band[1] - 1e-12


@dataclass(frozen=True, slots=True)
class Noise:
    """A cell's spread after borrowing from the other cells."""

    spread: float
    borrowed: float
    """Degrees of freedom."""


@dataclass(frozen=True, slots=True)
class Judgement:
    direction: Literal["up", "down", "same", "unknown"]
    centre: float
    interval: tuple[float, float]
    detectable: float
    runs_needed: int | None = None
    spikes: Spikes | None = None
    """Where far rounds move the mean enough to be mentioned."""
    is_of_means: bool = False
    """Whether the spikes were shown to be the side's own, so that `centre` is the change of the plain mean."""
    obstacle: Literal["", "rounding", "drift"] = ""
    """What rules out a verdict at any number of rounds."""


def judge_all(cells: Sequence[Estimate], rules: Sequence[Rules]) -> list[Judgement]:
    """Cells of one metric that were measured in one way, each with its rules."""
    # How coarsely one number is printed says nothing about the noise of another.
    lent = [max(cell.spread - cell.rounding, LEAST_SPREAD) for cell in cells]
    cap = WILD * median(lent)
    # For intervals, one wild cell must not blind the rest. To call a change, it must: where some tests
    # are noisy, a cell that looks quiet may be one of them.
    usual = _borrow(cells, [min(spread, cap) for spread in lent])
    cautious = _borrow(cells, [min(cell.spread_without_spikes, lent[at]) for at, cell in enumerate(cells)])
    trimmed = [_judge(*parts) for parts in zip(cells, usual, cautious, rules, strict=True)]
    return [_with_spikes(*parts) for parts in zip(trimmed, cells, rules, strict=True)]


def judge_difference(cell: Estimate, rules: Rules) -> Judgement:
    """By itself: near zero, a spread in parts of the baseline says nothing about that of another cell."""
    noise = Noise(cell.spread, 0)
    return _judge(cell, noise, noise, replace(rules, of_differences=True))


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
        borrowed = min(MOST_BORROWED_FREEDOM, (freedom - cell.freedom) * BORROWED_SHARE)
        if cell.spread > others:
            # The noisier than the others a cell is, the less they say about it.
            noises.append(Noise(cell.spread, borrowed * math.sqrt(others / cell.spread)))
        else:
            noises.append(Noise((borrowed * others + cell.freedom * cell.spread) / (borrowed + cell.freedom), borrowed))
    return noises


def _judge(cell: Estimate, usual: Noise, cautious: Noise, rules: Rules) -> Judgement:
    half = max(_margin(usual, cell.scale, cell.freedom, rules.tail_of_interval), cell.bias)
    needed = max(_margin_to_differ(cell, cautious, cell.scale, cell.freedom, rules), half)
    detectable = needed + _margin(usual, cell.scale, cell.freedom, 1 - _POWER) + max(map(abs, cell.drift))
    unknown = Judgement("unknown", cell.centre, cell.interval(half), detectable)
    change = cell.certain_part
    if rules.is_beyond(change):
        if abs(change) > needed:
            return replace(unknown, direction="up" if change > 0 else "down")
    elif half < _room(cell, rules):
        return replace(unknown, direction="same")
    elif any(cell.drift) and _room(cell, rules) <= 0:
        return replace(unknown, obstacle="drift")
    if cell.bias >= (abs(change) if rules.is_beyond(change) else _room(replace(cell, understatement=1.0), rules)):
        return replace(unknown, obstacle="rounding")
    return replace(unknown, runs_needed=_runs_needed(cell, usual, cautious, rules))


def _with_spikes(judgement: Judgement, cell: Estimate, rules: Rules) -> Judgement:
    """Trimming must not hide a side that is far slower now and then."""
    threshold = rules.band[1]
    found = spikes.spikes_of(cell, threshold)
    if found is None or not rules.is_beyond(found.mean) or judgement.obstacle:
        return judgement
    direction: Literal["up", "down"] = "up" if found.mean > 0 else "down"
    if judgement.direction == direction:
        return replace(judgement, spikes=found) if found.count >= 2 else judgement
    if spikes.may_be_shown(cell, threshold) and spikes.evidence(cell, found.mean) * rules.spike_rate / 2 >= 1:
        means = spikes.of_the_means(cell)
        half = max(_margin(Noise(means.spread, 0), means.scale, means.freedom, rules.tail_of_interval), cell.bias)
        if half < abs(means.certain_part) and (rules.is_beyond(means.certain_part) or not any(cell.drift)):
            interval = means.interval(half)
            return Judgement(direction, means.centre, interval, judgement.detectable, None, found, is_of_means=True)
    # One spike is usually the machine's. It stands in the way of `same` only if it is large, and never of a change.
    if found.count < 2 and (abs(found.mean) <= 2 * threshold or judgement.direction in ("up", "down")):
        return judgement
    # By then the spikes have either gone on and are shown, or have stopped and no longer move the mean.
    shown_by = (spikes.FEWEST_SPIKES + 1) / max(found.count, 1)
    faded_by = math.expm1(abs(found.mean)) / math.expm1(2 * threshold) if found.count < 2 else math.inf
    wanted = max(cell.runs * min(shown_by, faded_by), cell.runs + 1)
    runs_needed = next((runs for runs in _ADVICE_STEPS if runs >= wanted), math.ceil(wanted))
    return replace(
        judgement, direction="unknown", spikes=found, runs_needed=max(runs_needed, judgement.runs_needed or 0)
    )


def _room(cell: Estimate, rules: Rules) -> float:
    """The widest margin that would keep the interval within the threshold."""
    (low, high), (least, most) = rules.band, cell.interval(0.0)
    return min(high / cell.understatement - most, least - low / cell.understatement)


def _margin(noise: Noise, scale: float, freedom: float, tail: float) -> float:
    return math.sqrt(noise.spread * scale) * _quantile(tail, freedom + noise.borrowed)


def _margin_to_differ(cell: Estimate, cautious: Noise, scale: float, freedom: float, rules: Rules) -> float:
    alone = _margin(Noise(cell.spread, 0), scale, freedom, UNBORROWED_SHARE * rules.tail_to_differ)
    return min(alone, _margin(cautious, scale, freedom, (1 - UNBORROWED_SHARE) * rules.tail_to_differ))


def _runs_needed(cell: Estimate, usual: Noise, cautious: Noise, rules: Rules) -> int:
    """The rounds that would settle the cell if they were added, and its change and its noise are as they seem."""
    later = replace(rules, additions=rules.additions + 1, earlier_looks=rules.earlier_looks + rules.looks)
    for runs in _ADVICE_STEPS:
        if runs > cell.runs:
            kept = kept_of(runs)
            freedom = (kept - 1) * (1 if cell.paired else 2)
            if rules.is_beyond(cell.certain_part):
                if _margin_to_differ(cell, cautious, 1 / kept, freedom, later) < abs(cell.certain_part):
                    return runs
            elif _margin(usual, 1 / kept, freedom, later.tail_of_interval) < _room(cell, rules):
                return runs
    return max(_ADVICE_STEPS[-1], 2 * cell.runs)


def _quantile(tail: float, freedom: float) -> float:
    return _student(tail, math.floor(freedom * 10 + 1e-9) / 10)


@lru_cache(maxsize=1 << 16)
def _student(tail: float, freedom: float) -> float:
    from scipy.special import stdtrit

    return -float(stdtrit(freedom, tail))
