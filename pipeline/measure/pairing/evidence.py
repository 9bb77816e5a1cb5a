"""Everything from which a case's pairing is chosen."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from statistics import median
from typing import Literal, NamedTuple

from pipeline.measure.pairing.footprint import Footprint
from pipeline.model.pairing import Cause, Choice, PairingRequest
from pipeline.model.runs import Run
from variants.system.process import Outcome

TrialRound = Literal["alone", "shared", "crowded"]
"""The three kinds of round in a trial.

"alone": the sides run one after the other. "shared": they run in lockstep. "crowded": they run in lockstep, and busy
loops share their CPU.
"""
Finding = Choice | TrialRound | None
"""What a check of the trial finds: an objection to lockstep, the kind of round that it needs next, or nothing."""
MOST_TRIES = 3
"""A check objects only once it has this many rounds of each kind that it compares."""
SAMPLING_ERROR_S = 0.006
"""The error in the difference of two sampled times."""


class Attempt(NamedTuple):
    """A round that was run, and is not stored yet."""

    runs: list[Run]
    outcomes: Mapping[str, Outcome]
    """The outcome of each side's process, by side."""
    had_neighbours: bool = False
    """Whether other cases were allowed to run on other cores meanwhile."""

    @property
    def stopped(self) -> list[str]:
        """The sides that failed, or turned out not to have the test."""
        return [run.variant for run in self.runs if run.stops_task]


class Room(NamedTuple):
    """The CPUs and the memory that are available for a round."""

    cpus: int
    free_mb: float
    cpu_limit: float | None = None
    """The CPUs' worth of time that the control group allows."""


@dataclass(frozen=True)
class PairingEvidence:
    """What is known about one case so far. The lists of attempts grow as the trial goes on."""

    request: PairingRequest
    room: Room
    footprints: Mapping[str, Footprint] = field(default_factory=dict)
    """What each side touched in its warm-up, by side."""
    earlier: Choice | None = None
    """What was chosen for the case's last stored round, by an earlier worker."""
    alone: list[Attempt] = field(default_factory=list)
    shared: list[Attempt] = field(default_factory=list)
    crowded: list[Attempt] = field(default_factory=list)
    """`alone`, `shared` and `crowded` hold the rounds of the trial so far, one list for each `TrialRound`."""

    @property
    def undisturbed(self) -> list[Attempt]:
        """The rounds alone that had the whole machine."""
        return [attempt for attempt in self.alone if not attempt.had_neighbours]

    @property
    def pairs(self) -> list[tuple[str, str]]:
        """The baseline, which has the first footprint, with each other side."""
        first, *others = self.footprints
        return [(first, other) for other in others]

    def objection(self, cause: Cause, sides: Sequence[str], detail: str = "") -> Choice:
        """Return an objection that is due to these sides. If it is due to all, it blames none of them."""
        return Choice(cause, "" if set(sides).issuperset(self.footprints) else sides[0], detail)

    def attempts(self, kind: TrialRound) -> list[Attempt]:
        return {"alone": self.alone, "shared": self.shared, "crowded": self.crowded}[kind]


def typical(attempts: Sequence[Attempt], quantity: Callable[[Outcome], float]) -> dict[str, float]:
    """Return each side's median of one quantity, such as its CPU time, over the attempts."""
    return {side: median(quantity(attempt.outcomes[side]) for attempt in attempts) for side in attempts[0].outcomes}


def unless_by_chance(
    objection: Choice, evidence: PairingEvidence, *kinds: TrialRound, tries: int = MOST_TRIES
) -> Finding:
    """Return the objection once there are `tries` rounds of each of the `kinds`.

    Until then it may be due to chance, so ask for another round, of the kind that has the fewest.
    """
    fewest = min(kinds, key=lambda kind: len(evidence.attempts(kind)))
    return fewest if len(evidence.attempts(fewest)) < tries else objection
