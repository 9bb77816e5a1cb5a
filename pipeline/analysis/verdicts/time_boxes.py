"""Withholds the verdict on a GPU kernel's total time where the program decides by the clock how often to dispatch it.

Such a program runs a slower kernel fewer times, and the total stays the same.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from pipeline.model.kernel_times import DISPATCHES, PER_DISPATCH, TOTAL
from pipeline.model.report import Result, Series
from pipeline.model.runs import Case

_NOTE = (
    "the number of dispatches varies from run to run, and the total does not follow the time of one dispatch, which "
    "changed by {:+.0f}%. Make the program do a fixed amount of work"
)


def without_time_boxed_totals(all_series: Sequence[Series], results: list[Result]) -> list[Result]:
    varying = {
        Case(series.test, size)
        for series in all_series
        if series.metric == DISPATCHES
        for size, counts in zip(series.sizes, series.values.T, strict=True)
        if len(np.unique(counts[np.isfinite(counts)])) > 1
    }
    each = {(result.case, result.variant): result for result in results if result.metric == PER_DISPATCH}

    def checked(total: Result) -> Result:
        one = each.get((total.case, total.variant))
        if total.metric != TOTAL or total.case not in varying or not one or total.verdict not in ("same", "better"):
            return total
        slower_pct, total_pct = one.shown_pct or 0, total.shown_pct or 0
        is_hidden = abs(slower_pct) > total.threshold_pct if total.verdict == "same" else slower_pct > 0
        if not is_hidden or abs(slower_pct - total_pct) < total.threshold_pct:
            return total
        return replace(total, verdict="inconclusive", runs_needed=None, spiky=False, note=_NOTE.format(slower_pct))

    return list(map(checked, results)) if varying else results
