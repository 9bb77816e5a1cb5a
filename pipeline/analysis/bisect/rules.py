"""The rules by which `bisect` interprets a measurement, and decides that it has enough rounds.

The *ends* are the first and the last commit of the searched range. A `Share` is a change as a fraction of another one,
usually of the change between the ends. A *suspect* is a commit that seems to have brought the change.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Literal

from pipeline.analysis.shares import HALF, MOST, UNKNOWN, Share, centre_pct, difference, has_changed, share
from pipeline.analysis.verdicts import stopping
from pipeline.model.report import Result

MOST_POSSIBLE_REVERTS = 3
"""The most later commits that are measured against their parents, to see whether one of them undid the suspect."""
_FAR_MORE = 3 / 2
"""A share above this suggests that a part of the change was taken back later, or is in the baseline already."""
_WIDEST_ENDS = 1 / 2
_MIDDLE = (1 / 4, 3 / 4)


def followed(cells: Sequence[Result]) -> Result:
    """Returns the one cell that the search follows. `cells` must be in the order of a report.

    A regression is preferred to an improvement. Ties go to the earliest metric, and then to the case whose change is
    furthest from zero.
    """
    verdicts = ("worse", "better", "inconclusive", "same", "failed", "missing")
    metrics = [cell.metric for cell in cells]

    def rank(cell: Result) -> tuple[float, ...]:
        least = min(map(abs, cell.interval_pct or [0])) if has_changed(cell) else abs(centre_pct(cell))
        return verdicts.index(cell.verdict), metrics.index(cell.metric), -least

    return min(cells, key=rank)


def open_at_the_ends(cells: Sequence[Result]) -> list[Result]:
    """Returns the cells that need more rounds in the comparison of the two ends.

    Every other commit is judged by its share of the change between the ends. So the size of that change must be known,
    not only its sign.
    """
    if not any(map(has_changed, cells)):
        return stopping.undecided(cells)
    best = followed(cells)
    # Memory gets its verdict in fewer rounds than time, but must not be followed only for that reason. So the undecided
    # cells that might outrank `best` get more rounds too.
    rivals = [cell for cell in stopping.undecided(cells) if _outranks(cell, best, cells)]
    return rivals if is_precise(best) else [best, *rivals]


def _outranks(cell: Result, best: Result, cells: Sequence[Result]) -> bool:
    """Whether an undecided cell would be followed in place of `best`, if more rounds confirmed its change."""
    is_worse = (difference(cell)[0] > 0) == cell.definition.lower_is_better and difference(cell)[0]
    seeming = replace(cell, verdict="worse" if is_worse else "better", interval_pct=None)
    return (
        followed([seeming if other is cell else other for other in cells if other is cell or other is best]) is seeming
    )


def is_precise(result: Result) -> bool:
    """Returns whether the interval of a change is narrow: at most about a quarter of the change in each direction."""
    own = share(result, result) if difference(result)[0] else UNKNOWN
    return own.high - own.low <= _WIDEST_ENDS


def is_placed(part: Share) -> bool:
    """Returns whether a commit's share is known well enough to go on with the search.

    The share's interval must lie below one half, above one half, or around the middle, as in a gradual change.
    """
    return part.high < HALF or part.low > HALF or (_MIDDLE[0] < part.low and part.high < _MIDDLE[1])


def is_partway(part: Share, ends: Result) -> bool:
    """Whether a commit is shown to have some of the ends' change, but not all."""
    return part.low > 0 and part.high < share(ends, ends).low


def weigh(check: Result, ends: Result, level_pct: float) -> Literal["most", "little", "unknown"]:
    """Returns how much of the change between the ends one commit brings, given its `check` against its parent.

    `level_pct` is the parent's change since the start; see `share`.
    """
    part = share(check, ends, level_pct)
    if check.verdict == ends.verdict and part.low > HALF and part.value >= MOST:
        return "most"
    return "little" if part.high < MOST else "unknown"


def overshoots(part: Share, ends: Result) -> bool:
    """Whether a commit is shown to have far more than the ends' change."""
    return part.low > max(_FAR_MORE, share(ends, ends).high)


def shares_of_side(side: Result, merge: Result) -> tuple[Share, Share]:
    """Returns two estimates, the smaller first, of the share of a merge's change that one merged branch has by itself.

    `side` compares that branch's tip with its fork point. The code may have run at another speed there than just before
    the merge. So one estimate assumes that the change adds equal seconds in both places, and the other an equal
    percentage.
    """
    level_pct = (side.baseline / merge.baseline - 1) * 100 if side.baseline and merge.baseline else 0.0
    lesser, greater = sorted([share(side, merge), share(side, merge, level_pct)])
    return lesser, greater


def left_after(undoing: Result, ends: Result, brought: float) -> Share:
    """Returns the share of the ends' change that remains of a suspect's change after a later commit.

    `brought` is the suspect's share, and `undoing` compares the later commit with the one before it.
    """
    # If the suspect is to blame, the later commit is at the level of the last commit. That gives the level from which
    # the later commit's change starts.
    has_ratios = not (ends.difference or undoing.difference)
    level_pct = ((100 + centre_pct(ends)) / (100 + centre_pct(undoing)) - 1) * 100 if has_ratios else 0.0
    return Share(*(max(brought, 1) + bound for bound in share(undoing, ends, level_pct)))


def has_stayed(left: Share) -> bool:
    """Whether enough of a suspect's change is left after a later commit for the suspect to be named."""
    return left.low > HALF or left.value >= MOST
