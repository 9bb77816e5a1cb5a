"""Whether lockstep measures the same thing as running alone, from a case's first round run both ways.

The limits are chosen, and benchmarks/fidelity.py checks them. docs/pairing.md says what each objection means.
"""

from collections.abc import Callable, Mapping, Sequence
from operator import attrgetter
from statistics import median
from typing import NamedTuple

from pipeline.measure.pairing import RunRound, lockstep, own_time_s, watched_alone
from pipeline.model.pairing import ASKED_FOR, MOST_GROWTH, SHORTEST_S, Choice
from pipeline.model.runs import Run
from variants.system.process import Outcome

# One reading of a noisy machine may break a limit by chance, so the median of up to this many decides.
_MOST_TRIES = 4
# Shares of a run's time. Libraries keep their idle thread pools spinning for a moment, which is no parallel work.
_MOST_PARALLEL, _MOST_PARALLEL_APART = 0.25, 0.04
_MOST_WAITING_APART = 0.03
# The error of two sampled waits.
_WAITING_ERROR_S = 0.006
_MOST_OF_FREE_MEMORY = 0.8
# What the longer side does after the shorter one has ended is not lengthened, so a change reads too small by the
# factor of the growth. At this growth, that is a fifth of the change.
_MOST_GROWTH_BEFORE_A_TAIL, _TAIL_FROM = 1.25, 1.05


class Attempt(NamedTuple):
    """A round that was run, and is not stored yet."""

    runs: list[Run]
    outcomes: Mapping[str, Outcome]
    """By side."""

    @property
    def has_failed(self) -> bool:
        return not all(outcome.ok for outcome in self.outcomes.values())


class Room(NamedTuple):
    cpus: int
    free_mb: float


class Decision(NamedTuple):
    choice: Choice
    attempt: Attempt
    """The round to store."""
    warning: str = ""
    """A sentence that follows the name of the case."""


def decide(attempt: Callable[[RunRound], Attempt], room: Room, *, insist: bool) -> Decision:
    alone: list[Attempt] = []
    together: list[Attempt] = []
    objection = ""
    for _ in range(_MOST_TRIES):
        alone.append(attempt(watched_alone))
        if alone[-1].has_failed or len(alone[-1].outcomes) < 2:
            return Decision(Choice("sequential", "a side failed or lacks the test"), alone[-1])
        firm = _unfit(alone[-1], room)
        objection = firm or (_parallel(alone) if room.cpus > 1 else "")
        if objection and not insist:
            if firm:
                break
            continue
        shared = attempt(lockstep)
        if shared.has_failed:
            return after_failure(shared, alone[-1])
        together.append(shared)
        firm = firm or _other_output(alone[-1], shared)
        objection = firm or objection or _other_waiting(alone, together) or _other_time(alone, together)
        if firm or not objection:
            break
    if insist:
        warning = objection and f"ran in lockstep as asked, but may be measured wrongly: {objection}."
        return Decision(Choice("lockstep", ASKED_FOR), together[-1], warning)
    if objection:
        return Decision(Choice("sequential", objection), alone[-1])
    return Decision(Choice("lockstep", "the sides behave the same alone and together"), together[-1])


def after_failure(shared: Attempt, alone: Attempt) -> Decision:
    """Only a failure that happens alone too is the side's own for certain. Any other may be, so it is told."""
    side, outcome = next((side, outcome) for side, outcome in shared.outcomes.items() if not outcome.ok)
    how = "timed out" if outcome.timed_out else outcome.reason
    last_words = "".join(run.stderr for run in shared.runs if run.variant == side).strip().splitlines()[-1:]
    warning = (
        f"failed on {side} in lockstep ({': '.join([how, *last_words])[:300]}), but not alone. Unless the sides share "
        "something such as a port or a file, it fails now and then; --pairing sequential counts every failure."
    )
    return Decision(
        Choice("sequential", f"{side} {how} beside another side"), alone, "" if alone.has_failed else warning
    )


def _unfit(alone: Attempt, room: Room) -> str:
    outcomes = alone.outcomes.values()
    if any(outcome.opened_device for outcome in outcomes):
        return "it uses a GPU"
    if any(outcome.hides_children for outcome in outcomes):
        return "it ignores SIGCHLD, which hides the CPU time of its children"
    if sum(outcome.peak_rss_mb for outcome in outcomes) > _MOST_OF_FREE_MEMORY * room.free_mb:
        return "the free memory is too little for all sides at once"
    if max(map(own_time_s, outcomes)) < SHORTEST_S:
        return "it ends too soon for the sides to take many turns"
    return ""


def _typical(attempts: Sequence[Attempt], reading: Callable[[Outcome], float]) -> dict[str, float]:
    return {side: median(reading(one.outcomes[side]) for one in attempts) for side in attempts[0].outcomes}


def _parallel(alone: Sequence[Attempt]) -> str:
    parallel, wall = _typical(alone, attrgetter("parallel_s")), _typical(alone, attrgetter("wall_s"))
    side = max(parallel, key=parallel.__getitem__)
    is_apart = parallel[side] - min(parallel.values()) > _MOST_PARALLEL_APART * min(wall.values())
    if is_apart or any(parallel[one] > _MOST_PARALLEL * wall[one] for one in wall):
        return f"{side} works on several CPUs at once"
    return ""


def _other_output(alone: Attempt, together: Attempt) -> str:
    before, after = ({run.variant: run.blobs.get("output") for run in one.runs} for one in (alone, together))
    changed = [side for side in before if before[side] != after[side]]
    return f"the output of {changed[0]} varies, so it may time itself or disturb another side" if changed else ""


def _other_waiting(alone: Sequence[Attempt], together: Sequence[Attempt]) -> str:
    before, after = (_typical(attempts, attrgetter("waiting_s")) for attempts in (alone, together))
    for side, time_s in _typical(together, own_time_s).items():
        if abs(after[side] - before[side]) > max(_MOST_WAITING_APART * time_s, _WAITING_ERROR_S):
            if after[side] > before[side]:
                return f"{side} waits longer beside another side, as for a shared lock or disk"
            return f"{side} waits less beside another side, as when it goes by the clock or works while it waits"
    return ""


def _other_time(alone: Sequence[Attempt], together: Sequence[Attempt]) -> str:
    # The elapsed time is too long on a busy machine, and the own time is too long where idle threads spin.
    before = _typical(alone, lambda outcome: min(outcome.wall_s, own_time_s(outcome)))
    after = _typical(together, own_time_s)
    shortest = min(after, key=after.__getitem__)
    has_tail = max(after.values()) > after[shortest] * _TAIL_FROM
    for side, time_s in after.items():
        if time_s > before[side] * (_MOST_GROWTH_BEFORE_A_TAIL if has_tail and side == shortest else MOST_GROWTH):
            return f"sharing a CPU slows {side} down a lot, as when it depends on the cache"
        if time_s < before[side] / MOST_GROWTH:
            return f"{side} does less work on a shared CPU, as when it times itself"
    return ""
