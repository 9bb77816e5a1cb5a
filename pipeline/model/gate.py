"""The settings of the gate, which decides whether a change fails. `Threshold` is part of the stored format."""

from typing import Literal, NamedTuple, get_args

Condition = Literal["worse", "undecided", "output", "missing", "untested", "kernels"]
CONDITIONS: tuple[Condition, ...] = get_args(Condition)


class Threshold(NamedTuple):
    """The smallest change that matters. An empty name stands for every test, or for every metric."""

    test: str
    metric: str
    pct: float


class Policy(NamedTuple):
    """The gate's settings, as a configuration file gives them."""

    fail_on: tuple[Condition, ...] = ()
    metrics: tuple[str, ...] = ()
    thresholds: tuple[Threshold, ...] = ()
