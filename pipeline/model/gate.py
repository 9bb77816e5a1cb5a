"""What a team lets fail a change. `Threshold` is part of the stored format."""

from typing import Literal, NamedTuple, get_args

Condition = Literal["worse", "undecided", "output", "missing", "untested"]
CONDITIONS: tuple[Condition, ...] = get_args(Condition)


class Threshold(NamedTuple):
    """The smallest change that matters. An empty name stands for every test, or for every metric."""

    test: str
    metric: str
    pct: float


class Policy(NamedTuple):
    """As a configuration gives it."""

    fail_on: tuple[Condition, ...] = ()
    metrics: tuple[str, ...] = ()
    thresholds: tuple[Threshold, ...] = ()
