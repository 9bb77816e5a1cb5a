"""The trial's checks of time: whether lockstep changes a side's time, or the ratio of two sides' times.

Each check answers as those in `trial` do. It reads the times that get a verdict: those that a benchmark reports, if it
does, and otherwise those of the process.
"""

import math
from collections.abc import Callable, Sequence
from itertools import product
from statistics import fmean, median, stdev

from pipeline.measure.pairing import contention, odds
from pipeline.measure.pairing.evidence import (
    MOST_TRIES,
    SAMPLING_ERROR_S,
    Attempt,
    Finding,
    PairingEvidence,
    unless_by_chance,
)
from pipeline.measure.pairing.ways import time_alone_s
from pipeline.model.pairing import MOST_GROWTH, MOST_UNDERSTATEMENT, Choice

_Clock = Callable[[Attempt, str], float]
"""Reads one side's time from a round."""

# Total times vary far more than the other quantities, since the machine's speed changes between the two ways.
_MOST_TRIES_OF_A_TIME = 5
# If one side takes this many times as long as another, it runs the last part of its time (its tail) alone.
_TAIL_FROM = 1.05
# Busy loops may move the ratio of the sides' times by this much. For scale: a side that spins for 6% of its time reads
# 3% too short in lockstep, and 4.5% too short beside the busy loops.
_MOST_MOVED_BY_CROWDING = 0.015
# The same limit for a time that the program reports. Such a time is only about 0.1 s, and therefore noisier.
_MOST_REPORTED_TIME_MOVED = 0.04
# While noise leaves it open whether that limit is kept, rounds with and without the loops are added, up to this many of
# each. They all become rounds of the case, which needs many anyway if it is that noisy.
_MOST_CROWDED = 15

# The runs alone must rule out that lockstep hides a change as large as this.
_HIDDEN_CHANGE = math.log(1.25)
# Rounds alone are added until "lockstep is right" is `_ODDS_TO_CONFIRM` times as likely as "lockstep hides that
# change", or the reverse holds by `_ODDS_TO_CONTRADICT`. Contradicting may take many rounds, but the case then runs
# sequentially and keeps all of them.
_ODDS_TO_CONFIRM, _ODDS_TO_CONTRADICT = 100, 10_000
# The numbers of rounds alone: the fewest to confirm lockstep, the fewest to contradict it, and the most.
_FEWEST_ALONE, _FEWEST_TO_CONTRADICT, _MOST_ALONE = 2, 5, 12
# If the runs alone are steady enough, lockstep must also agree with them to within `_CLOSE_AGREEMENT`, plus this many
# standard errors.
_STANDARD_ERRORS, _CLOSE_AGREEMENT = 3.0, 0.04
# Further rounds alone may run beside other cases once those with the whole machine favour lockstep by these odds.
_ODDS_WITHOUT_NEIGHBOURS = 10


def growth(evidence: PairingEvidence, side: str) -> tuple[float, float]:
    """Return the smallest and the largest factor by which lockstep seemed to lengthen this side's runs."""
    clock = _clocks(evidence)[0]
    shared = median(clock(attempt, side) for attempt in evidence.shared)
    factors = [shared / clock(attempt, side) for attempt in evidence.undisturbed]
    return round(min(factors), 3), round(max(factors), 3)


def is_likely_right(evidence: PairingEvidence, alone: Sequence[Attempt]) -> bool:
    """Whether these rounds alone already speak for lockstep, although they may not yet confirm it."""
    return _least_log_odds(evidence, alone) > math.log(_ODDS_WITHOUT_NEIGHBOURS)


def other_time(evidence: PairingEvidence) -> Finding:
    """Object if lockstep makes a side's time much longer or much shorter than it is alone.

    On a machine that switches between two speeds, either the shortest times or the medians can differ that much by
    chance. Lockstep would move both, and also the times of runs that met the same contention.
    """
    clock, count = _clocks(evidence)[0], min(len(evidence.alone), len(evidence.shared))
    has_tail = any(abs(median(_ratios(evidence.shared, pair, clock))) > math.log(_TAIL_FROM) for pair in evidence.pairs)
    shared = {side: [clock(attempt, side) for attempt in evidence.shared] for side in evidence.footprints}
    shortest, slowed, shortened = min(shared, key=lambda side: median(shared[side])), [], []
    for side, together in shared.items():
        alone = [clock(attempt, side) for attempt in evidence.alone]
        # The shortest of many times is shorter than the shortest of a few, so equally many are compared.
        factors = [min(together[:count]) / min(alone[:count]), median(together) / median(alone)]
        if under_equal_contention := [
            clock(in_lockstep, side) / clock(apart, side)
            for in_lockstep, apart in product(evidence.shared, evidence.alone)
            if contention.is_alike(in_lockstep.outcomes[side], apart.outcomes[side])
        ]:
            factors.append(median(under_equal_contention))
        if min(factors) > (MOST_UNDERSTATEMENT if has_tail and side == shortest else MOST_GROWTH):
            slowed.append(side)
        elif max(factors) < 1 / MOST_GROWTH:
            shortened.append(side)
    if not (slowed or shortened):
        return None
    objection = evidence.objection("slowed", slowed) if slowed else evidence.objection("shortened", shortened)
    return unless_by_chance(objection, evidence, "alone", "shared", tries=_MOST_TRIES_OF_A_TIME)


def goes_by_the_clock(evidence: PairingEvidence) -> Finding:
    """Object if the ratio of the sides' times changes when busy loops share the CPU too.

    A program that only computes and sleeps takes the same own time however small its share of the CPU is. One that
    spins, polls or works until a deadline does not. Both measurements are made in lockstep, so this check sees a far
    smaller effect than runs alone could.
    """
    if not evidence.crowded:
        return None if _is_unchanged(evidence) else "crowded"
    count = len(evidence.crowded)
    for clock in _clocks(evidence):
        shortest = min(median(clock(attempt, side) for attempt in evidence.shared) for side in evidence.footprints)
        sampling_error = SAMPLING_ERROR_S / 2 / shortest
        least = _MOST_REPORTED_TIME_MOVED if clock is _reported else max(_MOST_MOVED_BY_CROWDING, sampling_error)
        for pair in evidence.pairs:
            shared, crowded = (_ratios(way, pair, clock) for way in (evidence.shared, evidence.crowded))
            excess = abs(odds.shift(shared, crowded)) - max(least, _understatement(median(shared)))
            error = odds.error_of_shift(shared, crowded)
            # Once the limit was broken, a reading that only just keeps it does not clear the doubt.
            margin = error / 2 if 1 < count < _MOST_CROWDED else 0.0
            if excess > -margin:
                # The error is itself uncertain, so an early objection needs a wider margin the fewer rounds there are.
                tries = MOST_TRIES if excess > _STANDARD_ERRORS * error + least / count else _MOST_CROWDED
                return unless_by_chance(Choice("goes_by_the_clock"), evidence, "shared", "crowded", tries=tries)
    return None


def other_result_alone(evidence: PairingEvidence) -> Finding:
    """Object if the ratio of the sides' times differs between runs alone and runs in lockstep.

    This catches any large error that the other checks do not know of. It is Wald's sequential probability ratio test,
    so it asks for more rounds alone until the odds are clear.
    """
    count = len(evidence.alone)
    if _is_unchanged(evidence) and _least_log_odds(evidence, evidence.alone) > 0:
        return None
    if count < _FEWEST_ALONE:
        return "alone"
    for clock in _clocks(evidence):
        for pair in evidence.pairs:
            differences = _differences(evidence, evidence.alone, pair, clock)
            log_odds = odds.log_odds_of_agreement(differences, _HIDDEN_CHANGE)
            is_apart = _is_apart(min(differences, key=stdev))
            if count >= _FEWEST_TO_CONTRADICT and log_odds < -math.log(_ODDS_TO_CONTRADICT):
                return Choice("contradicted")
            if count >= _MOST_ALONE and (is_apart or log_odds < 1):
                return Choice("contradicted" if is_apart else "unconfirmed")
            if count < _MOST_ALONE and (is_apart or log_odds < math.log(_ODDS_TO_CONFIRM)):
                # It may be the reading in lockstep that is off. More of those cost nothing if lockstep is chosen.
                return "shared" if len(evidence.shared) < MOST_TRIES else "alone"
    return None


def _is_unchanged(evidence: PairingEvidence) -> bool:
    """Whether the warm-ups ran none of the changed code, and lockstep finds no difference either.

    Lockstep treats equal programs equally, so it then has no change to hide. The busy loops could show nothing, and it
    is enough that the rounds alone do not speak against it.
    """
    clock = _clocks(evidence)[0]
    return all(footprint.runs_no_change for footprint in evidence.footprints.values()) and all(
        abs(median(_ratios(evidence.shared, pair, clock))) < _CLOSE_AGREEMENT for pair in evidence.pairs
    )


def _least_log_odds(evidence: PairingEvidence, alone: Sequence[Attempt]) -> float:
    differences = (_differences(evidence, alone, pair, _clocks(evidence)[0]) for pair in evidence.pairs)
    return min(odds.log_odds_of_agreement(of_pair, _HIDDEN_CHANGE) for of_pair in differences)


def _differences(
    evidence: PairingEvidence, alone: Sequence[Attempt], pair: tuple[str, str], clock: _Clock
) -> odds.Differences:
    """Return how far each round alone is from lockstep's result, apart from what lockstep may understate."""
    shared = median(_ratios(evidence.shared, pair, clock))

    def from_lockstep(ratios: Sequence[float]) -> list[float]:
        expected = min(max(median(ratios), shared - _understatement(shared)), shared + _understatement(shared))
        return [ratio - expected for ratio in ratios]

    measured = _ratios(alone, pair, clock)
    disadvantages = (contention.disadvantage(*(attempt.outcomes[side] for side in pair)) for attempt in alone)
    without_contention = [ratio - disadvantage for ratio, disadvantage in zip(measured, disadvantages, strict=True)]
    return odds.Differences(from_lockstep(measured), from_lockstep(without_contention))


def _is_apart(differences: Sequence[float]) -> bool:
    """Whether the runs alone are steady enough to show a disagreement that is smaller than `_HIDDEN_CHANGE`."""
    centre, noise = fmean(differences), stdev(differences)
    if len(differences) > MOST_TRIES:
        centre, noise = median(differences), odds.noise(differences)
    return abs(centre) > _CLOSE_AGREEMENT + _STANDARD_ERRORS * noise / math.sqrt(len(differences))


def _clocks(evidence: PairingEvidence) -> tuple[_Clock, ...]:
    attempts = (*evidence.alone, *evidence.shared, *evidence.crowded)
    are_reported = all(_reported(attempt, side) for attempt in attempts for side in attempt.outcomes)
    return (_reported,) if are_reported else (_own_time, _cpu_time)


def _own_time(attempt: Attempt, side: str) -> float:
    return max(time_alone_s(attempt.outcomes[side]), SAMPLING_ERROR_S)


def _cpu_time(attempt: Attempt, side: str) -> float:
    return max(attempt.outcomes[side].cpu_s, SAMPLING_ERROR_S)


def _reported(attempt: Attempt, side: str) -> float:
    """Return the time that the side's benchmark reported, or zero. Of a real and a CPU time, it is the shorter."""
    runs = (run for run in attempt.runs if run.variant == side)
    times = (run.values.get(metric.name, 0.0) for run in runs for metric in run.metrics if metric.quantity == "time")
    return min((time for time in times if time > 0), default=0.0)


def _ratios(attempts: Sequence[Attempt], pair: tuple[str, str], clock: _Clock) -> list[float]:
    """Return, for each attempt, the logarithm of the second side's time divided by the first side's."""
    return [math.log(clock(attempt, pair[1]) / clock(attempt, pair[0])) for attempt in attempts]


def _understatement(ratio: float) -> float:
    """Return by how much lockstep may misread a change without altering its verdict. Both are logarithms of ratios."""
    return (MOST_UNDERSTATEMENT - 1) * abs(ratio)
