"""What a bisection makes of its measurements, and when it has enough of them. docs/bisect.md gives the rules."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Literal

from pipeline.analysis.shares import HALF, MOST, UNKNOWN, Share, centre_pct, difference, has_changed, share
from pipeline.analysis.verdicts import stopping
from pipeline.model.report import Result

MOST_UNDOERS = 3
_FAR_MORE = 3 / 2
_WIDEST_ENDS = 1 / 2
_MIDDLE = (1 / 4, 3 / 4)


def followed(cells: Sequence[Result]) -> Result:
    """The one cell that the search follows. `cells` are in the order of a report.

    A regression goes before an improvement, then the first metric, and then the size that is furthest from no change.
    """
    verdicts = ("worse", "better", "inconclusive", "same", "failed", "missing")
    metrics = [cell.metric for cell in cells]

    def rank(cell: Result) -> tuple[float, ...]:
        least = min(map(abs, cell.interval_pct or [0])) if has_changed(cell) else abs(centre_pct(cell))
        return verdicts.index(cell.verdict), metrics.index(cell.metric), -least

    return min(cells, key=rank)


def open_at_the_ends(cells: Sequence[Result]) -> list[Result]:
    """The cells of the two ends that need more rounds.

    Every commit is held against the ends' change, so the size of that must be known, and not only its sign.
    """
    if not any(map(has_changed, cells)):
        return stopping.undecided(cells)
    best = followed(cells)
    # Memory is decided sooner than time, and must not be followed merely for that.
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
    """Whether a change is known to about a quarter of itself, either way."""
    own = share(result, result) if difference(result)[0] else UNKNOWN
    return own.high - own.low <= _WIDEST_ENDS


def is_placed(part: Share) -> bool:
    """Whether a commit is shown to be on one side of the change, or in the midst of a gradual one."""
    return part.high < HALF or part.low > HALF or (_MIDDLE[0] < part.low and part.high < _MIDDLE[1])


def is_partway(part: Share, ends: Result) -> bool:
    """Whether a commit is shown to have some of the ends' change, but not all."""
    return part.low > 0 and part.high < share(ends, ends).low


def weigh(check: Result, ends: Result, level_pct: float) -> Literal["most", "little", "unknown"]:
    """How much of the ends' change one commit brings, against its parent."""
    part = share(check, ends, level_pct)
    if check.verdict == ends.verdict and part.low > HALF and part.value >= MOST:
        return "most"
    return "little" if part.high < MOST else "unknown"


def overshoots(part: Share, ends: Result) -> bool:
    """Whether a commit is shown to have far more than the ends' change."""
    return part.low > max(_FAR_MORE, share(ends, ends).high)


def shares_of_side(side: Result, merge: Result) -> tuple[Share, Share]:
    """The lesser and the greater estimate of how much of a merge's change one side has by itself.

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
    """Whether enough of a suspect's change is left after a later commit for the suspect to be named."""
    return left.low > HALF or left.value >= MOST
