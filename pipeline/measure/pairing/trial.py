"""Check whether lockstep measures the same thing as running alone, from rounds that were run in both ways.

Each check returns None if it is satisfied, an objection (a `Choice`) if it is not, or the kind of round of which it
needs one more. On a noisy machine a single measurement may break a limit by chance, so most checks ask for more rounds
before they object, and use the median. benchmarks/fidelity.py tries the limits on many kinds of programs. The checks
of time are in `timings`.

A side's *own time* is its CPU time plus the time that it waited by itself, as in a sleep. It leaves out the time spent
queueing for a CPU.
"""

import math
from collections.abc import Sequence
from operator import attrgetter

from pipeline.measure.pairing import timings
from pipeline.measure.pairing.evidence import (
    SAMPLING_ERROR_S,
    Attempt,
    Finding,
    PairingEvidence,
    typical,
    unless_by_chance,
)
from pipeline.measure.pairing.ways import own_time_s, time_alone_s
from pipeline.model.pairing import SHORTEST_S, Choice

_MEMORY = attrgetter("peak_rss_mb")

# In lockstep all sides are in memory at once. Together they may take this share of what is free.
_MOST_OF_FREE_MEMORY = 0.8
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
# The most busy loops for each side, however busy the machine is. Each loop makes a round with them take longer.
_MOST_LOOPS_PER_SIDE = 4


def objection(evidence: PairingEvidence) -> Finding:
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
        timings.other_result_alone,
        timings.other_time,
        timings.goes_by_the_clock,
    )
    return next(filter(None, (check(evidence) for check in checks)), None)


def busy_loops(evidence: PairingEvidence) -> int:
    """Return how many busy loops it takes to halve the sides' share of their CPU.

    On an idle machine that is one for each side. A busy machine has already made that share small, so it takes more.
    """
    elapsed_s, alone_s = (sum(typical(evidence.alone, time).values()) for time in (attrgetter("wall_s"), time_alone_s))
    return len(evidence.footprints) * min(int(elapsed_s / alone_s), _MOST_LOOPS_PER_SIDE)


def _unfit(evidence: PairingEvidence) -> Finding:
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


def _waits_much(evidence: PairingEvidence) -> Finding:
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
        sides = [side for side in rates if side == restless or rates[side] > _MOST_WAITS_PER_S]
        return unless_by_chance(evidence.objection("many_waits", sides), evidence, "alone")
    return None


def _parallel(evidence: PairingEvidence) -> Finding:
    """Object if a side works on several CPUs at once, which it could not do in lockstep."""
    if evidence.room.cpus == 1:
        return None
    time_s, parallel_s = typical(evidence.alone, time_alone_s), typical(evidence.alone, attrgetter("parallel_s"))
    overlap_s = typical(evidence.alone, attrgetter("overlap_s"))
    least_s, noticeable_s = min(overlap_s.values()), max(_MOST_OVERLAP_APART * min(time_s.values()), SAMPLING_ERROR_S)
    is_unequal = max(overlap_s.values()) - least_s > noticeable_s + _OVERLAP_ERROR * least_s
    sides = [
        side
        for side in time_s
        if _is_parallel(parallel_s[side], time_s[side]) or (is_unequal and overlap_s[side] > noticeable_s)
    ]
    return unless_by_chance(evidence.objection("parallel", sides), evidence, "alone") if sides else None


def _not_only_computing(evidence: PairingEvidence) -> Finding:
    """Object if a benchmark's CPU time, which lockstep would report, is not all of its time."""
    seen = [run.variant for attempt in evidence.alone for run in attempt.runs if run.does_not_only_compute]
    sides = [side for side in seen if 2 * seen.count(side) >= len(evidence.alone)]
    return unless_by_chance(evidence.objection("not_only_computing", sides), evidence, "alone") if sides else None


def _is_parallel(parallel_s: float, time_s: float) -> bool:
    return parallel_s > (_MOST_IDLE_POOL if parallel_s < _IDLE_POOL_S else _MOST_PARALLEL) * time_s


def _other_output(evidence: PairingEvidence) -> Finding:
    """Object if a side's output was not the same in all rounds of the trial."""
    first: dict[tuple[str, str], str] = {}
    sides = []
    for attempt in (*evidence.alone, *evidence.shared, *evidence.crowded):
        for run in attempt.runs:
            printed = run.blobs.get("output")
            if printed and first.setdefault((run.variant, run.test), printed) != printed:
                sides.append(run.variant)
    return evidence.objection("other_output", sides) if sides else None


def _other_memory(evidence: PairingEvidence) -> Finding:
    """Object if lockstep changes a side's peak memory, or the ratio of two sides' peaks.

    Many programs' peaks vary by a percent or two. So the ratio counts as changed only if there is a gap between all its
    values from one way and all those from the other.
    """
    alone, shared = (typical(attempts, _MEMORY) for attempts in (evidence.alone, evidence.shared))
    changes = {side: abs(shared[side] / alone[side] - 1) for side in alone}
    error = _MEMORY_ERROR_MB / min(alone.values())
    ratios = [[_memory_ratios(way, pair) for way in (evidence.alone, evidence.shared)] for pair in evidence.pairs]
    gap = max(max(min(apart) - max(together), min(together) - max(apart)) for apart, together in ratios)
    sides = [side for side in changes if changes[side] > max(_MOST_MEMORY_GROWTH, 2 * error)]
    if sides or gap > max(_MOST_MEMORY_APART, error):
        objection = evidence.objection("other_memory", sides or [max(changes, key=changes.__getitem__)])
        return unless_by_chance(objection, evidence, "shared", "alone")
    return None


def _memory_ratios(attempts: Sequence[Attempt], pair: tuple[str, str]) -> list[float]:
    peaks = ([attempt.outcomes[side].peak_rss_mb for side in pair] for attempt in attempts)
    return [math.log(second / first) for first, second in peaks]


def _other_waiting(evidence: PairingEvidence) -> Finding:
    """Object if a side waits longer or shorter in lockstep than it does alone."""
    alone, shared = (typical(attempts, attrgetter("waiting_s")) for attempts in (evidence.alone, evidence.shared))
    sides = [
        side
        for side, time_s in typical(evidence.shared, own_time_s).items()
        if abs(shared[side] - alone[side]) > max(_MOST_WAITING_APART * time_s, SAMPLING_ERROR_S)
    ]
    return unless_by_chance(evidence.objection("other_waiting", sides), evidence, "alone", "shared") if sides else None
