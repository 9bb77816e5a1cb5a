"""Runs into series: IQR outlier removal, then medians."""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from pipeline.model.metrics import METRICS
from pipeline.model.report import Floats, Series
from pipeline.model.runs import Run, Size

FENCE_IQRS = 1.5
FEWEST_TO_FILTER = 4


def filtered(values: Floats) -> tuple[NDArray[np.bool_], Floats, Floats, Floats]:
    """For each column: which values are kept, their median, and the low and the high fence."""
    present = np.isfinite(values)
    counts = present.sum(axis=0)
    ordered = np.sort(np.where(present, values, np.nan), axis=0)
    q1, q3 = _quantile(ordered, counts, 0.25), _quantile(ordered, counts, 0.75)
    low, high = q1 - FENCE_IQRS * (q3 - q1), q3 + FENCE_IQRS * (q3 - q1)
    kept = present & (((values >= low) & (values <= high)) | (counts < FEWEST_TO_FILTER))
    ordered = np.sort(np.where(kept, values, np.nan), axis=0)
    counts, columns = kept.sum(axis=0), np.arange(values.shape[1])
    return kept, (ordered[(counts - 1) // 2, columns] + ordered[counts // 2, columns]) / 2, low, high


def _quantile(ordered: Floats, counts: NDArray[np.int_], share: float) -> Floats:
    """As numpy.percentile, to the last bit, since a value can lie exactly on a fence; but with a count per column."""
    position = np.maximum(counts - 1, 0) * share
    columns, step = np.arange(ordered.shape[1]), position - np.floor(position)
    below, above = ordered[np.floor(position).astype(int), columns], ordered[np.ceil(position).astype(int), columns]
    span = above - below
    return np.asarray(np.where(step >= 0.5, above - span * (1 - step), below + span * step))


def curve_summary(sizes: Sequence[int], values: Sequence[float], how: str) -> float:
    """One number for a curve: its `first` value, its `max`, or its `area` over log2 of the size."""
    points = [(size, value) for size, value in zip(sizes, values, strict=True) if math.isfinite(value)]
    if not points:
        return math.nan
    if how == "first" or len(points) == 1:
        return points[0][1]
    if how == "max":
        return max(value for _, value in points)
    logs = [(math.log2(size), value) for size, value in points if size > 0]
    return sum((x2 - x1) * (y1 + y2) / 2 for (x1, y1), (x2, y2) in pairwise(logs))


def aggregate(runs: Iterable[Run]) -> list[Series]:
    """A series for each test, variant and metric, from the runs that succeeded."""
    grouped: dict[tuple[str, str], list[Run]] = defaultdict(list)
    for run in runs:
        if run.status == "ok":
            grouped[run.test, run.variant].append(run)
    tables = [
        (test, variant, metric, *table)
        for (test, variant), group in grouped.items()
        for metric, table in _tables(sorted(group, key=lambda run: (run.round, run.sitting))).items()
    ]
    # One call for all tables of a height: thousands of small ones would cost more in overhead than in work.
    by_height: dict[int, list[int]] = defaultdict(list)
    for position, table in enumerate(tables):
        by_height[len(table[4])].append(position)
    series: dict[int, Series] = {}
    for positions in by_height.values():
        kept, median, low, high = filtered(np.hstack([tables[position][5] for position in positions]))
        start = 0
        for position in positions:
            span = slice(start, start := start + len(tables[position][3]))
            series[position] = Series(*tables[position], kept[:, span], median[span], low[span], high[span])
    return [series[position] for position in range(len(tables))]


_Table = tuple[tuple[Size, ...], tuple[tuple[str, int], ...], Floats]


def _tables(runs: list[Run]) -> dict[str, _Table]:
    rows: dict[str, dict[tuple[str, int], dict[Size, float]]] = defaultdict(dict)
    for run in runs:
        key = (run.sitting, run.round)
        for metric, value in run.values.items():
            rows[metric].setdefault(key, {})[run.size] = value
        if run.curve:
            for metric, values in run.curve.values.items():
                rows[metric][key] = dict(zip(run.curve.sizes, values, strict=True))
    tables = {}
    for metric in filter(rows.__contains__, METRICS):
        sizes = sorted(set().union(*rows[metric].values()), key=lambda size: size or 0)
        matrix = np.array([[row.get(size, math.nan) for size in sizes] for row in rows[metric].values()], dtype=float)
        tables[metric] = (tuple(sizes), tuple(rows[metric]), matrix)
    return tables
