"""How the sides of a round take turns."""

from collections.abc import Callable, Sequence

from variants.system.process import Launch, Outcome, Supervisor

Supervisors = Callable[[int], Supervisor]
"""Gives the n-th supervisor. None belongs to a side, since its own size is the floor of a memory reading."""
RunRound = Callable[[Sequence[Launch], Supervisors], list[Outcome]]


def sequential(launches: Sequence[Launch], supervisors: Supervisors) -> list[Outcome]:
    """One after the other."""
    return [supervisors(0).run(launch) for launch in launches]
