"""Groups a report's cells by case and variant, which is the unit that the story counts and lists."""

from collections import defaultdict
from typing import NamedTuple

from pipeline.model.report import Report, Result, Verdict
from pipeline.model.runs import Case
from plots.wording import (
    words,
)


class CaseCells(NamedTuple):
    """The cells of one case on one variant, in the order of the metrics."""

    results: list[Result]

    @property
    def verdict(self) -> Verdict | None:
        """The worst verdict of the cells that count for the gate, or None if there are no such cells."""
        return min(
            (result.verdict for result in self.results if result.counts), key=words.WORST_FIRST.index, default=None
        )

    @property
    def lead(self) -> Result:
        """The first cell that counts for the gate and has the case's verdict."""
        return next(result for result in self.results if result.counts and result.verdict == self.verdict)


def cells_by_case(report: Report) -> dict[tuple[Case, str], CaseCells]:
    cases: dict[tuple[Case, str], CaseCells] = defaultdict(lambda: CaseCells([]))
    for result in report.judged:
        cases[result.case, result.variant].results.append(result)
    return cases
