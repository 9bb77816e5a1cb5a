"""The rules by which `history` interprets one cell, and decides that the cell has enough rounds."""

from collections.abc import Sequence
from dataclasses import replace

from pipeline.analysis.shares import HALF, MOST, has_changed, share
from pipeline.model.commits import PairResult, Purpose
from pipeline.model.history import Origin
from pipeline.model.report import Result
from pipeline.model.runs import Plan

DRIFT_SHARE = 0.2
"""The share of the false-alarm rate that goes to the drift comparisons. All checks of the history share the rest."""
# The higher this is, the more evenly the first checks share their part of the rate; see `rate_share`.
_EVEN_CHECKS = 10
# A drift is precise enough if its margin of error is at most a quarter of the threshold, or an eighth of the drift.
_DRIFT_OF_THRESHOLD, _DRIFT_OF_ITSELF = 1 / 4, 1 / 8


def is_suspect(link: Result) -> bool:
    """Whether a link shows a suspected change.

    It does if it is `worse` or `better`, or if its interval excludes zero and its change is at least half the
    threshold. Half is enough, since two steps within one link may partly cancel.
    """
    if link.interval_pct is None or link.estimate_pct is None or has_changed(link):
        return has_changed(link)
    low, high = link.interval_pct
    is_measured = not (link.is_minor or link.is_withheld)
    return is_measured and (low > 0 or high < 0) and abs(link.estimate_pct) >= link.threshold_pct / 2


def deserves_check(link: Result, *, is_repeated: bool) -> bool:
    """Whether the change in a link that cannot be narrowed any further should be confirmed by a check.

    A link that is `worse` or `better` is always checked. A merely suspected change is checked only if the link was not
    repeated. A repeated link has already had all the rounds that a check would get, so a check would probably find
    nothing. And each check that finds nothing makes all later ones stricter; see `rate_share`.
    """
    return has_changed(link) or (not is_repeated and is_suspect(link) and is_open(link))


def is_open(result: Result) -> bool:
    return result.verdict == "inconclusive" and not result.is_minor


def wanting_rounds(purpose: Purpose, cells: Sequence[Result], *, is_repeat: bool = False) -> list[Result]:
    """Return the cells that need more rounds.

    A link may stop once it shows a suspected change, since it only has to tell where to look. A check or a repeat goes
    on until it has a verdict, and a drift until it is precise. An anchor gets no further rounds.
    """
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
    """Return a stored result with the plan's gate and thresholds applied, or None if it must be measured again.

    If a threshold has changed, the old verdicts may be wrong. Only two sorts of result are then kept: anchors, whose
    verdicts are not used, and links that are `same` under the new threshold too.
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
    """Return the share of the false-alarm rate that a new check gets.

    `waiting_before` is the number of checks that are planned ahead of this one, and have no result yet.

    The shares shrink so that their sum stays within the whole rate, however long the history gets. Only a check that
    found nothing uses up its share. One that found a step does not: until the first false alarm, every step found was
    real, so its check could not have raised one. Repeating a link adds no risk, since only a check makes a step, and
    each new check of the link takes the next share.
    """
    checks = (result for result in results if result.pair.purpose == "check")
    fruitless = {check.experiment for check in checks if not all(map(has_changed, check.cells))}
    number = _EVEN_CHECKS + len(fruitless) + waiting_before
    return (1 - DRIFT_SHARE) * _EVEN_CHECKS / (number * (number + 1))


def origin(check: PairResult, step: Result, code_alone: Result | None) -> Origin:
    """Return whether the code or the packages caused a step.

    `code_alone` is the step's cell as measured with the same packages on both sides, if that was done.
    """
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
