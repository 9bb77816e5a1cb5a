"""What a history makes of one cell, and when it has enough rounds of it."""

from collections.abc import Sequence
from dataclasses import replace

from pipeline.analysis.shares import HALF, MOST, has_changed, share
from pipeline.model.commits import PairResult, Purpose
from pipeline.model.history import Origin
from pipeline.model.report import Result
from pipeline.model.runs import Plan

DRIFT_SHARE = 0.2
"""The drift's part of the false-alarm rate. The checks of the whole history share the rest."""
# The higher this is, the more evenly the first checks share their part of the rate; see `rate_share`.
_EVEN_CHECKS = 10
# A drift is wanted to within a quarter of the threshold, or an eighth of itself.
_DRIFT_OF_THRESHOLD, _DRIFT_OF_ITSELF = 1 / 4, 1 / 8


def is_suspect(link: Result) -> bool:
    """Whether a link shows a suspected change: it has a verdict, or its interval excludes zero and it is not small.

    Half the threshold is large enough, since two steps within one link may partly cancel.
    """
    if link.interval_pct is None or link.estimate_pct is None or has_changed(link):
        return has_changed(link)
    low, high = link.interval_pct
    is_measured = not (link.is_minor or link.is_withheld)
    return is_measured and (low > 0 or high < 0) and abs(link.estimate_pct) >= link.threshold_pct / 2


def deserves_check(link: Result, *, is_repeated: bool) -> bool:
    """Whether a link that spans one commit should be checked.

    Each check that finds nothing makes all later ones stricter (see `rate_share`), so repeats must not cause many.
    A repeated link has had all the rounds that a check would get. If they showed no change, a check would not either.
    """
    return has_changed(link) or (not is_repeated and is_suspect(link) and is_open(link))


def is_open(result: Result) -> bool:
    return result.verdict == "inconclusive" and not result.is_minor


def wanting_rounds(purpose: Purpose, cells: Sequence[Result], *, is_repeat: bool = False) -> list[Result]:
    """The cells that need more rounds. A link only has to tell where to look; a check or a repeat has to decide."""
    undecided = [cell for cell in cells if is_open(cell) and cell.runs_needed]
    if purpose == "link" and not is_repeat:
        return [cell for cell in undecided if not is_suspect(cell)]
    if purpose == "drift":
        return [cell for cell in cells if cell.interval_pct and not (cell.is_minor or _is_exact(cell))]
    return [] if purpose == "anchor" else undecided


def _is_exact(drift: Result) -> bool:
    """Whether a drift is known well enough to stop its rounds."""
    assert drift.interval_pct
    wanted = max(drift.threshold_pct * _DRIFT_OF_THRESHOLD, abs(drift.shown_pct or 0) * _DRIFT_OF_ITSELF)
    return (drift.interval_pct[1] - drift.interval_pct[0]) / 2 <= wanted and not is_open(drift)


def under_plan(result: PairResult, plan: Plan) -> PairResult | None:
    """A stored result under today's gate and thresholds, or None if it has to be measured again.

    If a threshold has changed, only the results that claim nothing are kept: anchors, and links within the new one.
    """
    cells = tuple(
        replace(
            cell, threshold_pct=plan.threshold_of(cell.test, cell.metric), is_only_shown=plan.only_shows(cell.metric)
        )
        for cell in result.cells
    )
    changes = zip(result.cells, cells, strict=True)
    moved = [new for old, new in changes if old.threshold_pct != new.threshold_pct and new.has_change]
    purpose = result.pair.purpose
    is_kept = not moved or purpose == "anchor" or (purpose == "link" and all(map(_is_within, moved)))
    return replace(result, cells=cells) if is_kept else None


def _is_within(link: Result) -> bool:
    is_plain = link.verdict == "same" and not link.spiky
    return bool(is_plain and link.interval_pct and max(map(abs, link.interval_pct)) < link.threshold_pct)


def not_measured(like: Result, note: str) -> Result:
    """A failed cell with the case and metric of `like`, for a pair that did not run. `note` says why."""
    without_values = replace(like, baseline=None, value=None, change_pct=None, difference=None, runs=0)
    without_estimate = replace(without_values, interval_pct=None, estimate_pct=None, error=None)
    return replace(without_estimate, verdict="failed", note=note, is_minor=False)


def confirms(check: Result, link: Result) -> bool:
    return has_changed(check) and _is_more(check) == _is_more(link)


def _is_more(result: Result) -> bool:
    return (result.difference[0] if result.difference else result.shown_pct or 0) > 0


def rate_share(results: Sequence[PairResult], waiting_before: int) -> float:
    """The part of the false-alarm rate that a check gets, if this many others wait before it to be measured.

    The parts of all checks add up to at most the whole, however long the history gets. Only checks that found
    nothing use any up: until the first false alarm, those that found a step have risked nothing. A link that later runs
    repeat gets no free tries: only a check makes a step, and each new check of it takes the next part.
    """
    checks = (result for result in results if result.pair.purpose == "check")
    fruitless = {check.experiment for check in checks if not all(map(has_changed, check.cells))}
    number = _EVEN_CHECKS + len(fruitless) + waiting_before
    return (1 - DRIFT_SHARE) * _EVEN_CHECKS / (number * (number + 1))


def origin(check: PairResult, step: Result, code_alone: Result | None) -> Origin:
    """Whether the code or the packages brought a step. `code_alone` is its cell with equal packages on both sides."""
    if not check.packages:
        return "code"
    if check.only_packages:
        return "packages"
    if code_alone is None or not code_alone.has_change:
        return "both"
    part, whole = share(code_alone, step), share(step, step)
    if not has_changed(code_alone):
        return "packages" if part.high < HALF and abs(part.value) <= 1 - MOST else "both"
    slack = step.threshold_pct / abs(step.shown_pct) if step.shown_pct else 0.0
    is_all = part.low > HALF and part.high >= whole.low - slack and part.low <= whole.high + slack
    return "code" if is_all else "both"
