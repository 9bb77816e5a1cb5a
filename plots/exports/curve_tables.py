"""The text tables for tests that report a curve, such as latency by message size.

They keep rocSHMEM's layout and digits, since scripts read them.
"""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import lru_cache

import numpy as np

from pipeline.model.report import Report, Result, Series
from pipeline.model.runs import Size, TestInfo
from plots.wording import words
from plots.wording.notes import one_line

# The decimals of each metric in the summary. The area under the curve has no entry: its value means little, so only its
# change is shown.
_SUMMARY_DIGITS = {"latency_us": 3, "peak_bw_gbs": 2}
_FILTER_TITLES = "      size  n_total  n_kept   lat_lo_us   lat_hi_us  lat_med_us  bw_med_gbs"
_FILTER_ROW = "  %8s  %7d  %6d  %10.3f  %10.3f  %10.3f  %10.3f"


def summary(report: Report, results: Sequence[Result]) -> Iterator[str]:
    header = f"{'Test':30} {'Metric':12} {report.baseline:>8}" + "".join(f"  {name:>16}" for name in report.compared)
    yield from ("", "=" * 80, "SUMMARY: metrics for tests common to all variants", "=" * 80, header, "-" * len(header))
    for (test, metric), cells in _rows(results).items():
        if all(cell.verdict != "missing" for cell in cells):
            digits = _SUMMARY_DIGITS.get(metric)
            changes = "".join(f"  {_change(cell, digits, 8, 6):>16}" for cell in cells)
            yield f"{one_line(test):30} {metric:12} {_value(cells[0].baseline, digits):>8}{changes}"


def of_test(report: Report, test: TestInfo) -> Iterator[str]:
    """Yields a test's table of metrics, and then what the IQR filter did on each side."""
    names = report.experiment.side_names
    columns = [
        f" {name:>12}" if not (place and report.baseline) else f"  {name:>21}" for place, name in enumerate(names)
    ]
    yield f"{'Metric':14}{''.join(columns)}"
    for (_, metric), cells in _rows(report.results_of[test.name]).items():
        if report.baseline:
            changes = "".join(f"  {_change(cell, 3, 12, 8):>21}" for cell in cells)
            yield f"{metric:14} {_value(cells[0].baseline, 3):>12}{changes}"
        else:
            yield f"{metric:14}" + "".join(f" {_value(cell.value, 3):>12}" for cell in cells)
    curves = {(series.variant, series.metric): series for series in report.series_of[test.name]}
    for name in names:
        if latency := curves.get((name, "msg_latency_us")):
            yield from _filtering(latency, curves.get((name, "msg_bw_gbs")))


def _rows(results: Sequence[Result]) -> dict[tuple[str, str], list[Result]]:
    rows = defaultdict(list)
    for result in results:
        rows[result.test, result.metric].append(result)
    return rows


def _value(value: float | None, digits: int | None) -> str:
    if digits is None:
        return ""
    return "-" if value is None else f"{value:.{digits}f}"


def _change(cell: Result, digits: int | None, value_width: int, change_width: int) -> str:
    if cell.change_pct is None:
        return "N/A" if cell.verdict == "inconclusive" else cell.verdict
    return f"{_value(cell.value, digits):>{value_width}} {cell.change_pct:+{change_width}.1f}%"


def _filtering(latency: Series, bandwidth: Series | None) -> Iterator[str]:
    count = len(latency.rounds)
    yield from ("", f"IQR Filtering — {latency.variant} ({words.plural(count, 'sample')} per size)", "-" * 72)
    yield _FILTER_TITLES
    medians = dict(zip(bandwidth.sizes, bandwidth.median.tolist(), strict=True)) if bandwidth else {}
    counts = (np.isfinite(latency.values).sum(axis=0), latency.kept.sum(axis=0))
    figures = [column.tolist() for column in (*counts, latency.low_fence, latency.high_fence, latency.median)]
    rows = zip(_labels(latency.sizes), *figures, [medians.get(size, math.nan) for size in latency.sizes], strict=True)
    yield "\n".join([_FILTER_ROW % row for row in rows]).replace("nan", "N/A")


@lru_cache(maxsize=64)
def _labels(sizes: tuple[Size, ...]) -> list[str]:
    return [words.size_text(size, in_bytes=True) for size in sizes]
