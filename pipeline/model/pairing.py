"""How the sides of a round take turns, in the terms that measuring and reports share."""

from typing import Literal, NamedTuple

Pairing = Literal["sequential", "lockstep"]
Wish = Literal["auto", "lockstep", "sequential", "unset"]
"""What the user asked for. `unset` is a configuration that does not say, and runs sequentially."""

# The reasons for running sequentially that are the user's, and not found by a trial.
ASKED_FOR = "that was asked for"
UNSET = "the configuration does not set pairing"

MOST_GROWTH = 1.4
"""Sharing a CPU may lengthen a run by this factor, or shorten it by as much. benchmarks/fidelity.py checks it."""
SHORTEST_S = 0.04
"""A shorter run has under twenty turns, and the sampling of its waits is too coarse."""


class Choice(NamedTuple):
    pairing: Pairing
    reason: str = ""
    """Why, as a clause that follows 'because'."""
