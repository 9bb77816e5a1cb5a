"""The table of the cases that changed: its rows, their causes and their labels."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from pipeline.model.report import Report, Result
from plots.wording import (
    amounts,
    hotspot_words,
    kernel_time_words,
    memory_words,
    words,
)
from plots.wording.story.cases import cells_by_case

_ALIKE = math.log(1.25)
"""Two changes count as alike if they are within a factor of 1.25 of each other. This is that factor's logarithm."""


class ChangedCase(NamedTuple):
    """A case that changed on one variant."""

    lead: Result
    """The changed cell that heads the row. One that counts for the gate is preferred, and then one that is worse."""
    others: tuple[Result, ...]
    """Those of the case's other cells that add something to `lead`. See `tells_more`."""
    cause: hotspot_words.Cause | None
    other_causes: Mapping[str, hotspot_words.Cause]
    """If both time and memory changed, the cause of the one that `cause` is not about, by the metric of its cell."""

    @property
    def causes(self) -> list[hotspot_words.Cause]:
        return list(filter(None, [self.cause, *self.other_causes.values()]))


def rows(report: Report) -> list[ChangedCase]:
    """Returns a row for each case that changed, the worst first. Changes that do not count for the gate come last."""
    if not report.baseline:
        return []
    rows_by_lead = {}
    for cells in cells_by_case(report).values():
        changed = [result for result in cells.results if result.verdict in ("worse", "better")]
        if changed:
            lead = min(changed, key=lambda result: (not result.counts, result.verdict != "worse"))
            others = tuple(result for result in cells.results if result is not lead and tells_more(result, lead))
            rows_by_lead[id(lead)] = ChangedCase(lead, others, *_causes(report, [lead, *others, *changed]))
    leads = words.worst_first(row.lead for row in rows_by_lead.values())
    return [rows_by_lead[id(lead)] for lead in sorted(leads, key=lambda lead: not lead.counts)]


def tells_more(result: Result, lead: Result) -> bool:
    """Returns whether a cell adds anything to the leading cell of its case.

    For example, CPU time that changes along with the wall time adds nothing. CPU time that stays the same does, since
    it shows that the change is in waiting.
    """
    is_linked = lead.metric in (result.definition.part_of, result.definition.follows) or result.metric in (
        lead.definition.part_of,
        lead.definition.follows,
    )
    if not is_linked:
        return result.verdict in ("worse", "better")
    if result.verdict == lead.verdict:
        sizes = [abs(math.log(max(1 + (cell.shown_pct or 0) / 100, 1e-9))) for cell in (result, lead)]
        return abs(sizes[0] - sizes[1]) > max(_ALIKE, max(sizes) / 4)
    return result.verdict in ("worse", "better", "same")


def _causes(
    report: Report, cells: Sequence[Result]
) -> tuple[hotspot_words.Cause | None, dict[str, hotspot_words.Cause]]:
    """Returns the `cause` and the `other_causes` of a case, whose leading cell comes first."""
    causes: dict[bool, tuple[str, hotspot_words.Cause]] = {}
    for result in (result for result in cells if result.verdict in ("worse", "better")):
        key, sign = (result.case, result.variant), 1 if result.verdict == "worse" else -1
        is_memory = result.definition.quantity == "bytes"
        if key in report.kernel_causes:
            causes.setdefault(is_memory, (result.metric, kernel_time_words.cause(report, report.kernel_causes[key])))
        elif result.metric == "peak_rss_mb" and key in report.memory_of:
            causes.setdefault(is_memory, (result.metric, memory_words.cause(report.memory_of[key], sign)))
        elif not is_memory and key in report.comparison_of:
            causes.setdefault(is_memory, (result.metric, hotspot_words.cause(report.comparison_of[key], sign)))
    _, of_the_lead = causes.pop(cells[0].definition.quantity == "bytes", ("", None))
    return of_the_lead, dict(causes.values())


def metric_label(result: Result, shown: Sequence[ChangedCase]) -> str:
    """Returns the label for a cell in the table of changes: its metric's title, and 'does not gate' if that applies.

    The title is left out if it is already the column's heading, which `subject` gives.
    """
    is_plain = result.metric == _usual_metric(shown)
    label = "" if is_plain else result.definition.title
    return f"{label}, does not gate".lstrip(", ") if result.is_only_shown else label


def subject(shown: Sequence[ChangedCase]) -> str:
    """Returns the heading for the column of values: the title of the metric that heads the most rows."""
    return next(row.lead.definition.title for row in shown if row.lead.metric == _usual_metric(shown))


def _usual_metric(shown: Sequence[ChangedCase]) -> str:
    return Counter(row.lead.metric for row in shown).most_common(1)[0][0]


def change(result: Result) -> str:
    """Returns the change in words. The verdict is added unless a word such as 'slower' says it already."""
    text = amounts.change(result)
    if result.verdict == "same":
        return "unchanged"
    if text.endswith(("slower", "faster", "more", "less")):
        return text
    return f"{text}, {result.verdict}"
