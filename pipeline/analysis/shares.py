"""Expresses one change as a fraction, or *share*, of another.

`bisect` asks how much of the change between its first and last commit another commit has. `history` asks how much of a
confirmed change remains when both commits have the same packages.
"""

import math
from typing import NamedTuple

from pipeline.model.report import Result

HALF = 1 / 2
MOST = 2 / 3


class Share(NamedTuple):
    """A change as a part of a whole change, with its interval: 0 is none of the whole, and 1 is all of it."""

    value: float
    low: float
    high: float


UNKNOWN = Share(0, -math.inf, math.inf)


def has_changed(result: Result) -> bool:
    return result.verdict in ("worse", "better")


def centre_pct(result: Result) -> float:
    return result.shown_pct or 0.0


def share(result: Result, whole: Result, level_pct: float = 0.0) -> Share:
    """Return the change in `result` as a share of the change in `whole`.

    `level_pct` says how far the baseline of `result` is above the baseline of `whole`, so that equal seconds give equal
    shares. If the whole goes from 1 s to 3 s, a step from 2 s to 3 s is +50% at a level of +100%, and its share is 0.5.
    """
    if result.difference or whole.difference:
        whole_amount = difference(whole)[0]
        if not whole_amount:
            return UNKNOWN
        value, *bounds = (amount / whole_amount for amount in difference(result))
        return Share(value, min(bounds), max(bounds))
    scale = (1 + level_pct / 100) / centre_pct(whole)
    low, high = sorted(bound * scale for bound in result.interval_pct or (-math.inf, math.inf))
    return Share(centre_pct(result) * scale, low, high)


def difference(result: Result) -> tuple[float, ...]:
    """Return the change and the ends of its interval, in the metric's unit.

    This is for values of zero or less, whose percentages cannot be compared.
    """
    percentages = (centre_pct(result), *(result.interval_pct or (-math.inf, math.inf)))
    return result.difference or tuple(pct / 100 * abs(result.baseline or 1) for pct in percentages)
