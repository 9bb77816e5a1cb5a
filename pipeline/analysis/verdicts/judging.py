"""Turns estimates into intervals and verdicts. `_judge` holds the rule.

Two things would raise the rate of false alarms if they were ignored: a report tests many cells, and `--iterations auto`
looks at the results several times. `Rules` divides the allowed rate among the cells and the looks, which is a
Bonferroni correction.

A few rounds say little about a cell's noise, so each cell also *borrows* from the variance of the other cells of its
metric: its variance moves towards theirs, as in a moderated t-test, but is never lowered. See `_borrow`.

In this module, a parameter named `cell` is the cell's `Estimate`.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from statistics import median
from typing import Literal

from pipeline.analysis.verdicts import spikes, stopping
from pipeline.analysis.verdicts.estimate import LEAST_VARIANCE, Estimate, kept_of
from pipeline.analysis.verdicts.spikes import Spikes
from pipeline.model.runs import Plan

# The next five constants are tuned. benchmarks/constants.py shows how each affects the error rates in simulations.
MOST_BORROWED_FREEDOM = 4
"""The most degrees of freedom that a cell gains by borrowing."""
BORROWED_SHARE = 0.25
"""A cell borrows this share of the other cells' degrees of freedom."""
WILD = 10
"""The cap on the variance that a cell lends for other cells' intervals, as a multiple of the median variance."""
UNBORROWED_SHARE = 0.1
"""The share of the false-alarm rate that goes to a second test, which uses only the cell's own variance.

That test finds a change in a quiet cell among noisy ones.
"""
LOOKS_EXPONENT = 0.75
"""Sets how intervals widen when the results are examined several times: each tail gets 5% / looks ** this exponent.

It is below 1 because successive looks share most of their rounds, and so are not independent chances of an error.
"""
_ADVICE_STEPS = (4, 5, 6, 7, 8, 9, 10, 12, 15, 20, 25, 30, 40, 50, 75, 100, 150, 200, 300, 500, 1000)
"""The numbers of rounds that may be advised for an undecided cell."""
_POWER = 0.8
"""A change counts as detectable if it would be found with this probability."""


@dataclass(frozen=True)
class Rules:
    """The threshold and the error rates by which a cell is judged."""

    threshold_pct: float
    false_alarm_rate: float
    """The allowed chance of at least one false alarm among all the cells, if no rounds are added after a report."""
    cells: int
    """The number of cells that share the false-alarm rate."""
    looks: int = 1
    """How often the results may be examined while measuring. It is more than 1 only with `--iterations auto`."""
    additions: int = 0
    """How often rounds were added after a report."""
    earlier_looks: int = 0
    """How often the results were examined before the last addition."""
    spike_rate: float = 0.0
    """The allowed chance that the test for spikes raises a false alarm in one cell.

    It is on top of `false_alarm_rate`.
    """
    of_differences: bool = False
    """Whether changes are fractions of the baseline, and not logarithms."""

    @property
    def tail_to_differ(self) -> float:
        """The one-sided p-value below which one cell, at one look, differs from the baseline.

        The first addition of rounds gets a further quarter of the rate, the next an eighth, and so on. Together the
        additions raise the rate by at most a half.
        """
        share = 0.5 ** (self.additions + 1) if self.additions else 1
        return self.false_alarm_rate * share / 2 / self.cells / self.looks

    @property
    def tail_of_interval(self) -> float:
        """The chance that the true change lies beyond one end of the interval: 2.5%, or less with many looks."""
        return min(0.025, 0.05 * math.pow(self.looks + self.earlier_looks, -LOOKS_EXPONENT))

    @property
    def band(self) -> tuple[float, float]:
        """The lowest and highest change that the threshold allows. A change between the two is too small to matter."""
        if self.of_differences:
            return -self.threshold_pct / 100, self.threshold_pct / 100
        return math.log1p(-self.threshold_pct / 100), math.log1p(self.threshold_pct / 100)

    def is_beyond(self, change: float) -> bool:
        """Returns whether the change is at or beyond the threshold, allowing for floating-point error."""
        return not self.band[0] + 1e-12 < change < self.band[1] - 1e-12


@dataclass(frozen=True, slots=True)
class Noise:
    """A cell's variance after borrowing from the other cells."""

    variance: float
    borrowed: float
    """The degrees of freedom that the borrowing adds."""


@dataclass(frozen=True, slots=True)
class Judgement:
    """The outcome for one cell, before it is known whether up is better or worse.

    The direction `unknown` becomes the verdict `inconclusive`. Changes are on the scale of `Estimate.centre`: log
    ratios, or fractions of the baseline for a cell that is a difference.
    """

    direction: Literal["up", "down", "same", "unknown"]
    centre: float
    interval: tuple[float, float]
    detectable: float
    """The smallest change that a measurement like this one would detect with a probability of 80%."""
    runs_needed: int | None = None
    """For an undecided cell, about how many rounds would settle it."""
    spikes: Spikes | None = None
    """Set where rounds far from the typical one move the mean enough to be mentioned."""
    is_of_means: bool = False
    """Whether the spikes were shown to come from the code and not the machine.

    `centre` is then the change of the plain mean.
    """
    obstacle: Literal["", "rounding", "drift"] = ""
    """What rules out a verdict at any number of rounds."""


def judge_all(cells: Sequence[Estimate], rules: Sequence[Rules]) -> list[Judgement]:
    """Judges a group of cells that may borrow variance from each other.

    The cells are of one metric, and lockstep cancelled the machine's noise either in all of them or in none. `rules`
    has an entry for each cell.
    """
    # A cell lends its variance without the part due to rounding: how coarsely one number is printed says nothing about
    # the noise of another.
    lent = [max(cell.variance - cell.rounding, LEAST_VARIANCE) for cell in cells]
    cap = WILD * median(lent)
    # The noise is estimated twice. `usual` is for intervals: the lent variances are capped, so that one very noisy cell
    # does not widen all the others. `cautious` is for declaring a change: they are not capped, because where some tests
    # are noisy, a cell that looks quiet may be a noisy one that was lucky.
    usual = _borrow(cells, [min(variance, cap) for variance in lent])
    # Spikes are left out of what a cell lends here, since they are not ordinary noise.
    cautious = _borrow(cells, [min(cell.variance_without_spikes, lent[index]) for index, cell in enumerate(cells)])
    trimmed = [_judge(*parts) for parts in zip(cells, usual, cautious, rules, strict=True)]
    return [_with_spikes(*parts) for parts in zip(trimmed, cells, rules, strict=True)]


def judge_difference(cell: Estimate, rules: Rules) -> Judgement:
    """Judges a cell that is a difference and not a ratio.

    It borrows nothing: near zero, a variance in fractions of the baseline says nothing about that of another cell.
    """
    noise = Noise(cell.variance, 0)
    return _judge(cell, noise, noise, replace(rules, of_differences=True))


def _borrow(cells: Sequence[Estimate], lent: Sequence[float]) -> list[Noise]:
    """Returns each cell's noise, after blending its variance with the mean variance that the other cells lend.

    Five runs say little about a cell's noise, and most false alarms come from cells that look quiet by luck. Borrowing
    only ever raises a variance, so a noisy test gains nothing from quiet neighbours.
    """
    if len(cells) < 2:
        return [Noise(cell.variance, 0) for cell in cells]
    total, degrees_of_freedom = sum(lent), sum(cell.degrees_of_freedom for cell in cells)
    noises = []
    for cell, lent_by_cell in zip(cells, lent, strict=True):
        others = max(total - lent_by_cell, 0) / (len(cells) - 1)
        borrowed = min(MOST_BORROWED_FREEDOM, (degrees_of_freedom - cell.degrees_of_freedom) * BORROWED_SHARE)
        if cell.variance > others:
            # A cell that is noisier than the others keeps its variance. The noisier it is, the fewer degrees of freedom
            # it gains from them.
            noises.append(Noise(cell.variance, borrowed * math.sqrt(others / cell.variance)))
        else:
            noises.append(
                Noise(
                    (borrowed * others + cell.degrees_of_freedom * cell.variance)
                    / (borrowed + cell.degrees_of_freedom),
                    borrowed,
                )
            )
    return noises


def _judge(cell: Estimate, usual: Noise, cautious: Noise, rules: Rules) -> Judgement:
    """Judges one cell by its trimmed mean.

    - It is `up` or `down` if the change is at or beyond the threshold, and too far from zero to be noise.
    - It is `same` if its whole interval lies within the threshold.
    - Otherwise it is `unknown`, with either the rounds that would settle it or the obstacle that no rounds remove.

    So `up` needs the estimate to reach the threshold, but not the whole interval. The interval uses the `usual` noise,
    and the test against zero uses the `cautious` one. `judge_all` explains the two.
    """
    margin = max(_margin(usual, cell.scale, cell.degrees_of_freedom, rules.tail_of_interval), cell.bias)
    least_significant = max(_margin_to_differ(cell, cautious, cell.scale, cell.degrees_of_freedom, rules), margin)
    detectable = (
        least_significant + _margin(usual, cell.scale, cell.degrees_of_freedom, 1 - _POWER) + max(map(abs, cell.drift))
    )
    undecided = Judgement("unknown", cell.centre, cell.interval(margin), detectable)
    change = cell.certain_part
    if rules.is_beyond(change):
        if abs(change) > least_significant:
            return replace(undecided, direction="up" if change > 0 else "down")
    elif margin < _room(cell, rules):
        return replace(undecided, direction="same")
    elif any(cell.drift) and _room(cell, rules) <= 0:
        return replace(undecided, obstacle="drift")
    # More rounds do not shrink the error from rounding. If that alone is too large, no number of rounds will help.
    allowed_bias = abs(change) if rules.is_beyond(change) else _room(replace(cell, understatement=1.0), rules)
    if cell.bias >= allowed_bias:
        return replace(undecided, obstacle="rounding")
    return replace(undecided, runs_needed=_runs_needed(cell, usual, cautious, rules))


def _with_spikes(judgement: Judgement, cell: Estimate, rules: Rules) -> Judgement:
    """Corrects a judgement for spikes, so that trimming does not hide a side that is far slower now and then.

    If the spikes are shown to come from the code, the plain means decide. If they are too large to ignore but may still
    be chance, the cell becomes undecided.
    """
    threshold = rules.band[1]
    seen = spikes.spikes_of(cell, threshold)
    if seen is None or not rules.is_beyond(seen.mean) or judgement.obstacle:
        return judgement
    direction: Literal["up", "down"] = "up" if seen.mean > 0 else "down"
    if judgement.direction == direction:
        return replace(judgement, spikes=seen) if seen.count >= 2 else judgement
    if spikes.may_have_spikes(cell, threshold) and spikes.evidence(cell, seen.mean) * rules.spike_rate / 2 >= 1:
        means = spikes.of_the_means(cell)
        margin = max(
            _margin(Noise(means.variance, 0), means.scale, means.degrees_of_freedom, rules.tail_of_interval), cell.bias
        )
        if margin < abs(means.certain_part) and (rules.is_beyond(means.certain_part) or not any(cell.drift)):
            interval = means.interval(margin)
            return Judgement(direction, means.centre, interval, judgement.detectable, None, seen, is_of_means=True)
    # A single spike is usually caused by the machine. It prevents `same` only if it is large, and never prevents `up`
    # or `down`.
    if seen.count < 2 and (abs(seen.mean) <= 2 * threshold or judgement.direction in ("up", "down")):
        return judgement
    # Advise enough rounds to settle the question. By then, either the spikes have kept coming and are proven real, or
    # they have stopped and no longer move the mean.
    shown_by = (spikes.FEWEST_SPIKES + 1) / max(seen.count, 1)
    faded_by = math.expm1(abs(seen.mean)) / math.expm1(2 * threshold) if seen.count < 2 else math.inf
    wanted = max(cell.runs * min(shown_by, faded_by), cell.runs + 1)
    runs_needed = next((runs for runs in _ADVICE_STEPS if runs >= wanted), math.ceil(wanted))
    return replace(
        judgement, direction="unknown", spikes=seen, runs_needed=max(runs_needed, judgement.runs_needed or 0)
    )


def _room(cell: Estimate, rules: Rules) -> float:
    """Returns the widest margin of error that would keep the interval within the threshold.

    For times that were measured in lockstep, which understates a change, the threshold is narrowed to match.
    """
    (low, high), (least, most) = rules.band, cell.interval(0.0)
    return min(high / cell.understatement - most, least - low / cell.understatement)


def _margin(noise: Noise, scale: float, degrees_of_freedom: float, tail: float) -> float:
    """Returns the margin of error: the standard error times Student's t for that one-sided tail."""
    return math.sqrt(noise.variance * scale) * _quantile(tail, degrees_of_freedom + noise.borrowed)


def _margin_to_differ(cell: Estimate, cautious: Noise, scale: float, degrees_of_freedom: float, rules: Rules) -> float:
    """Returns how far from zero a change must be to count as real.

    Two tests share the false-alarm rate, one with borrowed noise and one without. Passing either is enough.
    """
    alone = _margin(Noise(cell.variance, 0), scale, degrees_of_freedom, UNBORROWED_SHARE * rules.tail_to_differ)
    return min(alone, _margin(cautious, scale, degrees_of_freedom, (1 - UNBORROWED_SHARE) * rules.tail_to_differ))


def _runs_needed(cell: Estimate, usual: Noise, cautious: Noise, rules: Rules) -> int:
    """Returns the total of rounds that would settle the cell, if its change and its noise are as they now seem."""
    resumed = replace(rules, additions=rules.additions + 1, earlier_looks=rules.earlier_looks + rules.looks)
    for runs in _ADVICE_STEPS:
        if runs > cell.runs:
            # The advised command adds the rounds with --iterations auto, whose looks share the error rates.
            later = replace(resumed, looks=len(stopping.looks(Plan(runs, adaptive=True))))
            kept = kept_of(runs)
            degrees_of_freedom = (kept - 1) * (1 if cell.paired else 2)
            if rules.is_beyond(cell.certain_part):
                if _margin_to_differ(cell, cautious, 1 / kept, degrees_of_freedom, later) < abs(cell.certain_part):
                    return runs
            elif _margin(usual, 1 / kept, degrees_of_freedom, later.tail_of_interval) < _room(cell, rules):
                return runs
    return max(_ADVICE_STEPS[-1], 2 * cell.runs)


def _quantile(tail: float, degrees_of_freedom: float) -> float:
    """Returns Student's t. The degrees of freedom are rounded down to a tenth, so that cells share cached values."""
    return _student(tail, math.floor(degrees_of_freedom * 10 + 1e-9) / 10)


@lru_cache(maxsize=1 << 16)
def _student(tail: float, degrees_of_freedom: float) -> float:
    from scipy.special import stdtrit

    return -float(stdtrit(degrees_of_freedom, tail))
