"""Says what is still undecided, and how to settle it."""

import math
from collections.abc import Iterator

from pipeline.model.names import listing
from pipeline.model.report import Report, Result
from pipeline.model.runs import Case
from plots.wording import (
    amounts,
    measuring,
    words,
)

MOST_NAMED = 3
# An undecided cell is reported as probably worse if its estimate is worse by at least _FAR_THRESHOLDS times its
# threshold and by at least _FAR_PCT percent, and its interval lies mostly on the worse side.
_FAR_THRESHOLDS, _FAR_PCT = 3, 15


def undecided(report: Report) -> Iterator[str]:
    """Yields lines that say what is undecided, and why. `settling` says what to do about it."""
    for variant in report.compared:
        open_cells = [
            result
            for result in words.worst_first(report.judged)
            if result.variant == variant and result.counts and result.runs_needed
        ]
        by_case: dict[Case, Result] = {}
        for result in sorted(open_cells, key=lambda result: not is_probably_far_worse(result)):
            by_case.setdefault(result.case, result)
        if by_case:
            where = f" on {variant}" if len(report.compared) > 1 else ""
            cases = [_undecided_case(result) for result in by_case.values()]
            yield f"Undecided{where}: {listing(cases, '; ', MOST_NAMED)}."
    yield from words.unsettled_lines(report)


def _undecided_case(result: Result) -> str:
    if is_probably_far_worse(result):
        return f"{result.case} (probably {probable_change(result)})"
    metric = "" if result.metric == "wall_s" else f"{result.definition.title}: "
    text, bounds = amounts.change(result) or "no figure", result.interval_pct
    if bounds and words.is_usable(bounds) and not amounts.factor(result):
        text += f", anywhere from {words.percent(bounds[0])} to {words.percent(bounds[1])}"
    return f"{result.case} ({metric}{result.note if result.spiky else text})"


def settling(report: Report) -> str:
    """Returns the sentence that says how to settle the undecided cells, with the command if there is one."""
    if command := measuring.next_step(report):
        return command
    if not (count := report.rounds_needed):
        return ""
    return f"{measuring.beyond_reach(report, count)}About {count} iterations of each version would settle it."


def is_probably_far_worse(result: Result) -> bool:
    if result.verdict != "inconclusive" or result.is_withheld or result.obstacle == "drift" or result.gain_pct is None:
        return False
    is_far = -result.gain_pct >= max(_FAR_THRESHOLDS * result.threshold_pct, _FAR_PCT)
    if result.interval_pct is None:
        return is_far and bool(amounts.factor(result))
    low, high = (math.log(max(1 + bound / 100, 1e-9)) for bound in result.interval_pct)
    worse, better = (high, -low) if result.definition.lower_is_better else (-low, high)
    return is_far and better <= worse / 3


def probable_change(result: Result) -> str:
    size = amounts.factor(result) or f"{abs(result.shown_pct or 0):.0f}%"
    metric = "" if result.metric == "wall_s" else f" in {result.definition.title}"
    return f"{size} {amounts.direction(result) if amounts.is_time(result.definition) else 'worse'}{metric}"
