"""What a bisection makes of its measurements, and when it has enough of them. docs/bisect.md gives the rules."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Literal, NamedTuple

from pipeline.analysis.verdicts import stopping
from pipeline.model.report import Result

HALF = 1 / 2
MOST = 2 / 3
MOST_UNDOERS = 3
_FAR_MORE = 3 / 2
_WIDEST_ENDS = 1 / 2
_MIDDLE = (1 / 4, 3 / 4)


class Share(NamedTuple):
    """A change as a part of the ends' change, with its interval: 0 is none of it, and 1 is all."""

    value: float
    low: float
    high: float


def centre_pct(result: Result) -> float:
    return result.shown_pct or 0.0


def share(result: Result, ends: Result, level_pct: float = 0.0) -> Share:
    """`level_pct` is where this pair's own baseline stands, so that equal seconds are equal shares."""
    if result.difference or ends.difference:
        whole = _difference(ends)[0]
        if not whole:
            return Share(0, -math.inf, math.inf)
        value, *bounds = (amount / whole for amount in _difference(result))
        return Share(value, min(bounds), max(bounds))
    scale = (1 + level_pct / 100) / centre_pct(ends)
    low, high = sorted(bound * scale for bound in result.interval_pct or (-math.inf, math.inf))
    return Share(centre_pct(result) * scale, low, high)


def _difference(result: Result) -> tuple[float, ...]:
    """In the metric's own unit. At zero and below, percentages of different baselines do not add up."""
    percentages = (centre_pct(result), *(result.interval_pct or (-math.inf, math.inf)))
    return result.difference or tuple(pct / 100 * abs(result.baseline or 1) for pct in percentages)


def has_changed(result: Result) -> bool:
    return result.verdict in ("worse", "better")


def followed(cells: Sequence[Result]) -> Result:
    """A regression before an improvement; then the first metric; then the size that is furthest from no change.

    `cells` are in the order of a report.
    """
    verdicts = ("worse", "better", "inconclusive", "same", "failed", "missing")
    metrics = [cell.metric for cell in cells]

    def rank(cell: Result) -> tuple[float, ...]:
        least = min(map(abs, cell.interval_pct or [0])) if has_changed(cell) else abs(centre_pct(cell))
        return verdicts.index(cell.verdict), metrics.index(cell.metric), -least

    return min(cells, key=rank)


def open_at_the_ends(cells: Sequence[Result]) -> list[Result]:
    """Every later step is held against the ends' change, so its size must be known, not only its sign."""
    if not any(map(has_changed, cells)):
        return stopping.undecided(cells)
    best = followed(cells)
    # Memory is decided sooner than time, and must not be followed merely for that.
    rivals = [cell for cell in stopping.undecided(cells) if _outranks(cell, best, cells)]
    return rivals if is_precise(best) else [best, *rivals]


def _outranks(cell: Result, best: Result, cells: Sequence[Result]) -> bool:
    """Whether it would be followed instead, if it is as it seems."""
    is_worse = (_difference(cell)[0] > 0) == cell.definition.lower_is_better and _difference(cell)[0]
    seeming = replace(cell, verdict="worse" if is_worse else "better", interval_pct=None)
    return followed([seeming if one is cell else one for one in cells if one is cell or one is best]) is seeming


def is_precise(result: Result) -> bool:
    own = share(result, result) if _difference(result)[0] else Share(0, -math.inf, math.inf)
    return own.high - own.low <= _WIDEST_ENDS


def is_placed(part: Share) -> bool:
    """Whether a commit is shown to be on one side of the change, or in the midst of a gradual one."""
    return part.high < HALF or part.low > HALF or (_MIDDLE[0] < part.low and part.high < _MIDDLE[1])


def is_partway(part: Share, ends: Result) -> bool:
    return part.low > 0 and part.high < share(ends, ends).low


def weigh(check: Result, ends: Result, level_pct: float) -> Literal["most", "little", "unknown"]:
    """How much of the ends' change one commit brings, against its parent."""
    part = share(check, ends, level_pct)
    if check.verdict == ends.verdict and part.low > HALF and part.value >= MOST:
        return "most"
    return "little" if part.high < MOST else "unknown"


def overshoots(part: Share, ends: Result) -> bool:
    return part.low > max(_FAR_MORE, share(ends, ends).high)


def shares_of_side(side: Result, merge: Result) -> tuple[Share, Share]:
    """The lesser and the greater reading of how much of a merge's change one side has by itself.

    The side forked from code of another speed, and a change may add equal seconds there or an equal part.
    """
    level_pct = (side.baseline / merge.baseline - 1) * 100 if side.baseline and merge.baseline else 0.0
    lesser, greater = sorted([share(side, merge), share(side, merge, level_pct)])
    return lesser, greater


def left_after(undoing: Result, ends: Result, brought: float) -> Share:
    """What remains of the share that a suspect `brought`, after a later commit's own step."""
    # If the suspect is to blame, that step ends where the branch stands.
    has_ratios = not (ends.difference or undoing.difference)
    level_pct = ((100 + centre_pct(ends)) / (100 + centre_pct(undoing)) - 1) * 100 if has_ratios else 0.0
    return Share(*(max(brought, 1) + bound for bound in share(undoing, ends, level_pct)))


def has_stayed(left: Share) -> bool:
    return left.low > HALF or left.value >= MOST
