"""Check whether lockstep measures the same thing as running alone, from rounds that were run in both ways.

Each check returns None if it is satisfied, an objection (a `Choice`) if it is not, or the kind of round of which it
needs one more. On a noisy machine a single measurement may break a limit by chance, so most checks ask for more rounds
before they object, and use the median. benchmarks/fidelity.py tries the limits on many kinds of programs.

A side's *own time* is its CPU time plus the time that it waited by itself, as in a sleep. It leaves out the time spent
queueing for a CPU.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from operator import attrgetter
from statistics import fmean, median, stdev

from pipeline.measure.pairing.evidence import Attempt, PairingEvidence, TrialRound, typical
from pipeline.measure.pairing.ways import own_time_s, time_alone_s
from pipeline.model.pairing import MOST_GROWTH, MOST_UNDERSTATEMENT, SHORTEST_S, Choice
from variants.system.process import Outcome

_Finding = Choice | TrialRound | None
_Quantity = Callable[[Outcome], float]
_CPU_TIME: _Quantity = attrgetter("cpu_s")
_MEMORY: _Quantity = attrgetter("peak_rss_mb")

# A check objects only once it has this many rounds of each kind that it compares.
_MOST_TRIES = 3
# Total times vary far more than the other quantities, since the machine's speed changes between the two ways.
_MOST_TRIES_OF_A_TIME = 5
# In lockstep all sides are in memory at once. Together they may take this share of what is free.
_MOST_OF_FREE_MEMORY = 0.8
# The error in the difference of two sampled times.
_SAMPLING_ERROR_S = 0.006
# If every side waits for more than this share of its time, lockstep gains nothing.
_MOST_WAITING = 0.8
# A side's waiting may differ between the two ways by this share of its time.
_MOST_WAITING_APART = 0.02
# A side that works on several CPUs for more than this share of its time is too parallel for lockstep.
_MOST_PARALLEL = 0.2
# The sides' overlaps (`Outcome.overlap_s`) may differ by this share of a run, plus this share of the smallest overlap.
_MOST_OVERLAP_APART, _OVERLAP_ERROR = 0.02, 0.1
# Libraries keep their idle thread pools spinning for a moment, which is no parallel work. For numpy that is 0.14 s,
# however short the run is. So parallel time below `_IDLE_POOL_S` may be a larger share of the run.
_IDLE_POOL_S, _MOST_IDLE_POOL = 0.2, 0.4
# Frequent sleeps cost more alone than in lockstep: each wake-up must also wake the idle CPU, which takes up to a
# millisecond on a virtual machine, whereas a shared CPU is never idle. So these limit a side's waits per second, and
# its waits per second beyond another side's. `_FEW_WAITS` more are always allowed.
_MOST_WAITS_PER_S, _MOST_WAITS_APART_PER_S, _FEW_WAITS = 200, 20, 5
# Limits on how peak memory may differ between lockstep and running alone: the relative change in the ratio of two
# sides' peaks, the relative change in one side's peak, and the error of one measurement.
_MOST_MEMORY_APART, _MOST_MEMORY_GROWTH, _MEMORY_ERROR_MB = 0.015, 0.05, 0.5
# If one side takes this many times as long as another, it runs the last part of its time (its tail) alone.
_TAIL_FROM = 1.05
# Busy loops may move the ratio of the sides' times by this much. For scale: a side that spins for 6% of its time reads
# 3% too short in lockstep, and 4.5% too short beside the busy loops.
_MOST_MOVED_BY_CROWDING = 0.015
# The same limit for a time that the program reports. Such a time is only about 0.1 s, and therefore noisier.
_MOST_REPORTED_TIME_MOVED = 0.04
# The most busy loops for each side, however busy the machine is. Each loop makes a round with them take longer.
_MOST_LOOPS_PER_SIDE = 4

# The runs alone must rule out that lockstep hides a change as large as `_HIDDEN_CHANGE`. Their noise is taken to be at
# least `_ORDINARY_NOISE`, that of an ordinary shared machine, since a few timings can agree by chance.
_HIDDEN_CHANGE, _ORDINARY_NOISE = math.log(1.25), 0.08
# Rounds alone are added until "lockstep is right" is `_ODDS_TO_CONFIRM` times as likely as "lockstep hides that
# change", or the reverse holds by `_ODDS_TO_CONTRADICT`. Contradicting may take many rounds, but the case then runs
# sequentially and keeps all of them.
_ODDS_TO_CONFIRM, _ODDS_TO_CONTRADICT = 100, 10_000
# The numbers of rounds alone: the fewest to confirm lockstep, the fewest to contradict it, and the most.
_FEWEST_ALONE, _FEWEST_TO_CONTRADICT, _MOST_ALONE = 2, 5, 12
# If the runs alone are steady enough, lockstep must also agree with them to within `_CLOSE_AGREEMENT`, plus this many
# standard errors.
_STANDARD_ERRORS, _CLOSE_AGREEMENT = 3.0, 0.04
# Lockstep agrees closely with some rounds alone if it lengthens no side by this factor.
_CLOSE_GROWTH = 1.15


def objection(evidence: PairingEvidence) -> _Finding:
    """Return the first objection to lockstep, the kind of round that a check needs next, or None if all pass."""
    if not evidence.alone:
        return "alone"
    if finding := _unfit(evidence) or _waits_much(evidence) or _parallel(evidence) or _not_only_computing(evidence):
        return finding
    if not evidence.shared:
        return "shared"
    if any(outcome.saw_true_cpus for outcome in evidence.shared[0].outcomes.values()):
        return Choice("sees_one_cpu")
    checks = (
        _other_output,
        _other_memory,
        _other_waiting,
        _other_result_alone,
        _other_time,
        _goes_by_the_clock,
        _reported_time_goes_by_the_clock,
    )
    return next(filter(None, (check(evidence) for check in checks)), None)


def growth(evidence: PairingEvidence, side: str) -> tuple[float, float]:
    """Return the smallest and the largest factor by which lockstep seemed to lengthen this side's runs."""
    shared_s = typical(evidence.shared, own_time_s)[side]
    factors = [shared_s / time_alone_s(attempt.outcomes[side]) for attempt in evidence.undisturbed]
    return round(min(factors), 3), round(max(factors), 3)


def agrees_closely(evidence: PairingEvidence, alone: Sequence[Attempt]) -> bool:
    """Whether lockstep gave nearly the same times as these rounds alone, and nearly the same ratios of them.

    To hide a change, lockstep would have to lengthen the faster side by that much. So both would disagree.
    """
    alone_s, shared_s = typical(alone, time_alone_s), typical(evidence.shared, own_time_s)
    for pair in _pairs(evidence):
        apart, together = (median(_ratios(way, pair, time_alone_s)) for way in (alone, evidence.shared))
        if abs(apart - together) > _ORDINARY_NOISE + _understatement(together):
            return False
    return all(shared_s[side] < _CLOSE_GROWTH * alone_s[side] for side in shared_s)


def busy_loops(evidence: PairingEvidence) -> int:
    """Return how many busy loops it takes to halve the sides' share of their CPU.

    On an idle machine that is one for each side. A busy machine has already made that share small, so it takes more.
    """
    elapsed_s, alone_s = (sum(typical(evidence.alone, time).values()) for time in (attrgetter("wall_s"), time_alone_s))
    return len(evidence.footprints) * min(int(elapsed_s / alone_s), _MOST_LOOPS_PER_SIDE)


def _unfit(evidence: PairingEvidence) -> _Finding:
    """Object if the runs cannot be timed in lockstep, or if the machine has no room for all sides at once."""
    outcomes, room = [outcome for attempt in evidence.alone for outcome in attempt.outcomes.values()], evidence.room
    if any(outcome.hides_children for outcome in outcomes):
        return Choice("hides_children")
    if sum(typical(evidence.alone, _MEMORY).values()) > _MOST_OF_FREE_MEMORY * room.free_mb:
        return Choice("short_of_memory")
    if room.cpu_limit is not None and room.cpu_limit < 1:
        # The time for which the kernel holds a program back is a part of its wall time, but not of its own time.
        return Choice("short_of_cpu")
    return Choice("too_short") if max(map(own_time_s, outcomes)) < SHORTEST_S else None


def _waits_much(evidence: PairingEvidence) -> _Finding:
    """Object if all sides mostly wait, or if one sleeps and wakes very often or much more often than the others."""
    time_s, waiting_s = typical(evidence.alone, own_time_s), typical(evidence.alone, attrgetter("waiting_s"))
    if all(waiting_s[side] > _MOST_WAITING * time_s[side] for side in time_s):
        return Choice("mostly_waits")
    waits = typical(evidence.alone, attrgetter("waits"))
    rates = {side: waits[side] / time_s[side] for side in waits}
    restless = max(rates, key=rates.__getitem__)
    allowed_rate = min(_MOST_WAITS_PER_S, min(rates.values()) + _MOST_WAITS_APART_PER_S)
    is_more = waits[restless] > min(waits.values()) + _FEW_WAITS or rates[restless] > _MOST_WAITS_PER_S
    if is_more and waits[restless] > allowed_rate * time_s[restless] + _FEW_WAITS:
        return _unless_by_chance(Choice("many_waits", restless), evidence, "alone")
    return None


def _parallel(evidence: PairingEvidence) -> _Finding:
    """Object if a side works on several CPUs at once, which it could not do in lockstep."""
    if evidence.room.cpus == 1:
        return None
    time_s, parallel_s = typical(evidence.alone, time_alone_s), typical(evidence.alone, attrgetter("parallel_s"))
    overlap_s = typical(evidence.alone, attrgetter("overlap_s"))
    side, least_s = max(overlap_s, key=overlap_s.__getitem__), min(overlap_s.values())
    allowed_s = max(_MOST_OVERLAP_APART * min(time_s.values()), _SAMPLING_ERROR_S) + _OVERLAP_ERROR * least_s
    if overlap_s[side] - least_s > allowed_s or any(_is_parallel(parallel_s[name], time_s[name]) for name in time_s):
        return _unless_by_chance(Choice("parallel", side), evidence, "alone")
    return None


def _not_only_computing(evidence: PairingEvidence) -> _Finding:
    """Object if a benchmark's CPU time, which lockstep would report, is not all of its time."""
    sides = [run.variant for attempt in evidence.alone for run in attempt.runs if run.does_not_only_compute]
    if side := next((side for side in sides if 2 * sides.count(side) >= len(evidence.alone)), None):
        return _unless_by_chance(Choice("not_only_computing", side), evidence, "alone")
    return None


def _is_parallel(parallel_s: float, time_s: float) -> bool:
    return parallel_s > (_MOST_IDLE_POOL if parallel_s < _IDLE_POOL_S else _MOST_PARALLEL) * time_s


def _other_output(evidence: PairingEvidence) -> _Finding:
    """Object if a side's output was not the same in all rounds of the trial."""
    first: dict[tuple[str, str], str] = {}
    for attempt in (*evidence.alone, *evidence.shared, *evidence.crowded):
        for run in attempt.runs:
            printed = run.blobs.get("output")
            if printed and first.setdefault((run.variant, run.test), printed) != printed:
                return Choice("other_output", run.variant)
    return None


def _other_memory(evidence: PairingEvidence) -> _Finding:
    """Object if lockstep changes a side's peak memory, or the ratio of two sides' peaks.

    Many programs' peaks vary by a percent or two. So the ratio counts as changed only if there is a gap between all its
    values from one way and all those from the other.
    """
    alone, shared = (typical(attempts, _MEMORY) for attempts in (evidence.alone, evidence.shared))
    changes = {side: abs(shared[side] / alone[side] - 1) for side in alone}
    side, error = max(changes, key=changes.__getitem__), _MEMORY_ERROR_MB / min(alone.values())
    ratios = [[_ratios(way, pair, _MEMORY) for way in (evidence.alone, evidence.shared)] for pair in _pairs(evidence)]
    gap = max(max(min(apart) - max(together), min(together) - max(apart)) for apart, together in ratios)
    if gap > max(_MOST_MEMORY_APART, error) or changes[side] > max(_MOST_MEMORY_GROWTH, 2 * error):
        return _unless_by_chance(Choice("other_memory", side), evidence, "shared", "alone")
    return None


def _other_waiting(evidence: PairingEvidence) -> _Finding:
    """Object if a side waits longer or shorter in lockstep than it does alone."""
    alone, shared = (typical(attempts, attrgetter("waiting_s")) for attempts in (evidence.alone, evidence.shared))
    for side, time_s in typical(evidence.shared, own_time_s).items():
        if abs(shared[side] - alone[side]) > max(_MOST_WAITING_APART * time_s, _SAMPLING_ERROR_S):
            return _unless_by_chance(Choice("other_waiting", side), evidence, "alone", "shared")
    return None


def _other_time(evidence: PairingEvidence) -> _Finding:
    """Object if lockstep makes a side's time much longer or much shorter than it is alone."""
    alone, shared = typical(evidence.undisturbed, time_alone_s), typical(evidence.shared, own_time_s)
    shortest = min(shared, key=shared.__getitem__)
    has_tail = max(shared.values()) > shared[shortest] * _TAIL_FROM
    for side, time_s in shared.items():
        if time_s > alone[side] * (MOST_UNDERSTATEMENT if has_tail and side == shortest else MOST_GROWTH):
            return _unless_by_chance(Choice("slowed", side), evidence, "alone", "shared", tries=_MOST_TRIES_OF_A_TIME)
        if time_s < alone[side] / MOST_GROWTH:
            return _unless_by_chance(
                Choice("shortened", side), evidence, "alone", "shared", tries=_MOST_TRIES_OF_A_TIME
            )
    return None


def _goes_by_the_clock(evidence: PairingEvidence) -> _Finding:
    """Object if the ratio of the sides' times changes when busy loops share the CPU too.

    A program that only computes and sleeps takes the same own time however small its share of the CPU is. One that
    spins, polls or works until a deadline does not. Both measurements are made in lockstep, so this check sees a far
    smaller effect than runs alone could.
    """
    if not evidence.crowded:
        return "crowded"
    for quantity in (own_time_s, _CPU_TIME):
        error = _SAMPLING_ERROR_S / 2 / max(min(typical(evidence.shared, quantity).values()), _SAMPLING_ERROR_S)
        for pair in _pairs(evidence):
            shared, crowded = (median(_ratios(way, pair, quantity)) for way in (evidence.shared, evidence.crowded))
            if abs(crowded - shared) > max(_MOST_MOVED_BY_CROWDING, error, _understatement(shared)):
                return _unless_by_chance(Choice("goes_by_the_clock"), evidence, "shared", "crowded")
    return None


def _reported_time_goes_by_the_clock(evidence: PairingEvidence) -> _Finding:
    """Make the check of `_goes_by_the_clock` on the times that a program reports itself, as an asv benchmark does.

    Such a time may be too small a part of the whole run to show in the other check.
    """
    shared, crowded = (_reported_times(way) for way in (evidence.shared, evidence.crowded))
    for first, other in _pairs(evidence):
        if all(times[side] for times in (shared, crowded) for side in (first, other)):
            usual, beside_loops = (
                median(math.log(after / before) for before, after in zip(times[first], times[other], strict=False))
                for times in (shared, crowded)
            )
            if abs(beside_loops - usual) > max(_MOST_REPORTED_TIME_MOVED, _understatement(usual)):
                return _unless_by_chance(Choice("goes_by_the_clock"), evidence, "shared", "crowded")
    return None


def _reported_times(attempts: Sequence[Attempt]) -> dict[str, list[float]]:
    """Return the times that the programs reported themselves, by side."""
    times: dict[str, list[float]] = defaultdict(list)
    for run in (run for attempt in attempts for run in attempt.runs):
        reported = (run.values.get(metric.name, 0) for metric in run.metrics if metric.quantity == "time")
        times[run.variant] += [time_s for time_s in reported if time_s > 0]
    return times


def _other_result_alone(evidence: PairingEvidence) -> _Finding:
    """Object if the ratio of the sides' times differs between runs alone and runs in lockstep.

    This catches any large error that the other checks do not know of. It is Wald's sequential probability ratio test,
    so it asks for more rounds alone until the odds are clear.
    """
    count = len(evidence.alone)
    if count < _FEWEST_ALONE:
        return "alone"
    for quantity in (time_alone_s, _CPU_TIME):
        for pair in _pairs(evidence):
            shared = median(_ratios(evidence.shared, pair, quantity))
            differences = _without_a_spike([ratio - shared for ratio in _ratios(evidence.alone, pair, quantity)])
            apart, noise = abs(fmean(differences)) - _understatement(shared), stdev(differences)
            variance = max(noise, _ORDINARY_NOISE, _unsteadiness(evidence, pair, quantity)) ** 2 / len(differences)
            log_odds_of_right = _HIDDEN_CHANGE * (_HIDDEN_CHANGE / 2 - apart) / variance
            is_apart = apart > _CLOSE_AGREEMENT + _STANDARD_ERRORS * noise / math.sqrt(len(differences))
            if count >= _FEWEST_TO_CONTRADICT and log_odds_of_right < -math.log(_ODDS_TO_CONTRADICT):
                return Choice("contradicted")
            if count >= _MOST_ALONE and (is_apart or log_odds_of_right < 1):
                return Choice("contradicted" if is_apart else "unconfirmed")
            if count < _MOST_ALONE and (is_apart or log_odds_of_right < math.log(_ODDS_TO_CONFIRM)):
                # It may be the reading in lockstep that is off. More of those cost nothing if lockstep is chosen.
                return "shared" if len(evidence.shared) < _MOST_TRIES else "alone"
    return None


def _unsteadiness(evidence: PairingEvidence, pair: tuple[str, str], quantity: _Quantity) -> float:
    """Return how much a side's times vary between its runs alone, for the less steady side of the pair.

    If the times vary a lot, a steady ratio between them may be mere luck.
    """
    times = ([max(quantity(attempt.outcomes[side]), _SAMPLING_ERROR_S) for attempt in evidence.alone] for side in pair)
    return max(stdev(_without_a_spike(list(map(math.log, side_times)))) for side_times in times)


def _unless_by_chance(
    finding: Choice, evidence: PairingEvidence, *kinds: TrialRound, tries: int = _MOST_TRIES
) -> _Finding:
    """Return the objection `finding` once there are `tries` rounds of each of the `kinds`.

    Until then it may be due to chance, so ask for another round, of the kind that has the fewest.
    """
    fewest = min(kinds, key=lambda kind: len(evidence.attempts(kind)))
    return fewest if len(evidence.attempts(fewest)) < tries else finding


def _pairs(evidence: PairingEvidence) -> list[tuple[str, str]]:
    """Pair the baseline, which has the first footprint, with each other side."""
    first, *others = evidence.footprints
    return [(first, other) for other in others]


def _ratios(attempts: Sequence[Attempt], pair: tuple[str, str], quantity: _Quantity) -> list[float]:
    """Return, for each attempt, the logarithm of the second side's value divided by the first side's."""
    times = ([max(quantity(attempt.outcomes[side]), _SAMPLING_ERROR_S) for side in pair] for attempt in attempts)
    return [math.log(second / first) for first, second in times]


def _understatement(ratio: float) -> float:
    """Return by how much lockstep may misread a change without altering its verdict. Both are logarithms of ratios."""
    return (MOST_UNDERSTATEMENT - 1) * abs(ratio)


def _without_a_spike(values: list[float]) -> list[float]:
    """Return the values without the most extreme one, if that lies far from all the others.

    Such a spike is put down to a slow moment of the machine. With fewer than four values, none is dropped.
    """
    middle = median(values)
    *others, wildest = sorted(values, key=lambda value: abs(value - middle))
    is_spike = len(values) >= 4 and abs(wildest - middle) > _STANDARD_ERRORS * max(stdev(others), _ORDINARY_NOISE)
    return others if is_spike else values
