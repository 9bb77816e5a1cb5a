"""Collects the runs' values into `Series`, marks outliers by the interquartile range (IQR), and takes medians."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import compress
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pipeline.model.metrics import OF_THE_PROCESS, Metric
from pipeline.model.report import Floats, Series
from pipeline.model.runs import Recording, Run, Size

FENCE_IQRS = 1.5
"""A value is an outlier if it lies more than this many IQRs below the first quartile or above the third."""
FEWEST_TO_FILTER = 4
"""Among fewer values than this, none is taken for an outlier."""
_TABLES_AT_ONCE = 512
"""The most tables that are filtered in one call of numpy."""


def filtered(values: Floats) -> tuple[NDArray[np.bool_], Floats, Floats, Floats]:
    """Removes the outliers of each column.

    Returns which values are kept, and each column's median, low fence and high fence.
    """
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
    """Returns a quantile of each sorted column, of which only the first `counts` values are present.

    The result equals that of numpy.percentile to the last bit, which matters since a value can lie exactly on a fence.
    """
    position = np.maximum(counts - 1, 0) * share
    columns, step = np.arange(ordered.shape[1]), position - np.floor(position)
    below, above = ordered[np.floor(position).astype(int), columns], ordered[np.ceil(position).astype(int), columns]
    span = above - below
    return np.asarray(np.where(step >= 0.5, above - span * (1 - step), below + span * step))


def aggregate(recording: Recording) -> list[Series]:
    """Returns a series for each test, variant and metric, from the runs that succeeded."""
    grouped: dict[tuple[str, str], list[Run]] = defaultdict(list)
    metrics = recording.metrics
    unjudged = {test.name for test in recording.experiment.tests if test.unjudged}
    for run in recording.runs:
        if run.status == "ok":
            if run.task_case.test in unjudged and not run.values.keys().isdisjoint(OF_THE_PROCESS):
                run = replace(
                    run, values={name: value for name, value in run.values.items() if name not in OF_THE_PROCESS}
                )
            grouped[run.test, run.variant].append(run)
    measured = _filtered_all(
        [
            _ValueTable(test, variant, metrics[metric], *table)
            for (test, variant), group in grouped.items()
            for metric, table in _tables(sorted(group, key=lambda run: (run.round, run.session)), metrics).items()
        ]
    )
    group_order = {key: place for place, key in enumerate(grouped)}
    metric_order = {name: place for place, name in enumerate(metrics)}
    all_series = [*(_with_steps(series, grouped) for series in measured), *_summaries(measured, metrics)]
    return sorted(
        all_series, key=lambda series: (group_order[series.test, series.variant], metric_order[series.metric])
    )


def _with_steps(series: Series, grouped: Mapping[tuple[str, str], Sequence[Run]]) -> Series:
    """Returns the series with `steps` filled in: the step to which the program rounds the numbers that it prints.

    Many programs leave trailing zeros out, so the finest step counts: for 1.5 and 1.25, it is 0.01.
    """
    if not series.definition.is_self_reported:
        return series
    finest: dict[Size, float] = {}
    for run in grouped[series.test, series.variant]:
        if step := run.steps.get(series.metric):
            finest[run.size] = min(step, finest.get(run.size, step))
    return replace(series, steps=tuple(finest.get(size, 0.0) for size in series.sizes)) if finest else series


def usual_sizes(curve: Series) -> list[int]:
    """Returns the sizes at which at least half of the runs have a value."""
    usual = 2 * np.isfinite(curve.values).sum(axis=0) >= len(curve.rounds)
    return [int(size or 0) for size in compress(curve.sizes, usual.tolist())]


class _ValueTable(NamedTuple):
    """The values of one metric of one test and side, with a row for each round and a column for each size."""

    test: str
    variant: str
    metric: Metric
    sizes: tuple[Size, ...]
    rounds: tuple[tuple[str, int], ...]
    values: Floats


def _filtered_all(tables: Sequence[_ValueTable]) -> list[Series]:
    """Removes the outliers of each table, and returns the tables as series.

    Tables with the same number of rows are filtered side by side in one call, since thousands of small calls would cost
    more in overhead than in work.
    """
    batches: dict[tuple[int, int], list[int]] = defaultdict(list)
    for position, table in enumerate(tables):
        batches[len(table.rounds), position // _TABLES_AT_ONCE].append(position)
    series: dict[int, Series] = {}
    for positions in batches.values():
        kept, median, low, high = filtered(np.hstack([tables[position].values for position in positions]))
        start = 0
        for position in positions:
            end = start + len(tables[position].sizes)
            span = slice(start, end)
            start = end
            test, variant, metric, sizes, rounds, values = tables[position]
            figures = kept[:, span], median[span], low[span], high[span]
            series[position] = Series(test, variant, metric.name, sizes, rounds, values, *figures, metric)
    return [series[position] for position in range(len(tables))]


def _tables(
    runs: list[Run], metrics: Mapping[str, Metric]
) -> dict[str, tuple[tuple[Size, ...], tuple[tuple[str, int], ...], Floats]]:
    """Returns, for each metric of these runs, its sizes, its rounds, and its values by round and size.

    A metric that sums up a curve is left out if the curve itself is there, since `_summaries` then computes it.
    """
    rows: dict[str, dict[tuple[str, int], tuple[tuple[Size, ...], tuple[float, ...]]]] = defaultdict(dict)
    points: dict[tuple[str, tuple[str, int]], dict[Size, float]] = defaultdict(dict)
    for run in runs:
        key = (run.session, run.round)
        for metric, value in run.values.items():
            points[metric, key][run.size] = value
        if run.curve:
            for metric, values in run.curve.values.items():
                rows[metric][key] = (run.curve.sizes, values)
    for (metric, key), by_size in points.items():
        rows[metric].setdefault(key, (tuple(by_size), tuple(by_size.values())))
    tables = {}
    for metric in rows:
        source = metrics[metric].of_curve
        if source and source[0] in rows:
            continue
        sizes = tuple(
            sorted(set().union(*{row_sizes for row_sizes, _ in rows[metric].values()}), key=lambda size: size or 0)
        )
        matrix = [
            values if row_sizes == sizes else _padded(row_sizes, values, sizes)
            for row_sizes, values in rows[metric].values()
        ]
        tables[metric] = (sizes, tuple(rows[metric]), np.array(matrix, dtype=float))
    return tables


def _padded(row_sizes: Sequence[Size], values: Sequence[float], sizes: Sequence[Size]) -> tuple[float, ...]:
    """Returns the row with a value for each of `sizes`, and NaN for the sizes that it lacks."""
    by_size = dict(zip(row_sizes, values, strict=True))
    return tuple(by_size.get(size, math.nan) for size in sizes)


def _summaries(series: Sequence[Series], metrics: Mapping[str, Metric]) -> list[Series]:
    """Returns the series of the metrics that sum up a curve in one number, such as its peak bandwidth.

    Each run's curve gives one value. As in rocSHMEM, the `median` of such a series is computed from the median curve,
    and is not the median of the runs' values.

    Every side is summed up over the same sizes. A run that lacks one of these sizes gets no area and no maximum, so
    that a log that was cut short is not mistaken for a slower run.
    """
    curves: dict[tuple[str, str], list[Series]] = defaultdict(list)
    for curve in series:
        if curve.definition.role == "curve":
            curves[curve.test, curve.metric].append(curve)
    tables, medians = [], []
    for (test, source), sides in curves.items():
        wanted = [
            (metric, metric.of_curve[1])
            for metric in metrics.values()
            if metric.of_curve and metric.of_curve[0] == source
        ]
        sizes, comparable = _shared_sizes(sides)
        for curve in comparable:
            rows = np.vstack([curve.values, curve.median])
            if len(sizes) < len(curve.sizes):
                rows = rows[:, [curve.sizes.index(size) for size in sizes]]
            for metric, how in wanted:
                summary = _summed_up(sizes, np.where(np.isfinite(rows), rows, np.nan), how)
                tables.append(_ValueTable(test, curve.variant, metric, (None,), curve.rounds, summary[:-1, None]))
                medians.append(summary[-1:])
    return [replace(summed, median=median) for summed, median in zip(_filtered_all(tables), medians, strict=True)]


def _shared_sizes(sides: Sequence[Series]) -> tuple[list[int], list[Series]]:
    """Returns the sizes that the sides have in common, and the sides that have them.

    A side that shares no size with the sides before it is left out.
    """
    shared: set[int] = set()
    comparable: list[Series] = []
    for curve in sides:
        usual = set(usual_sizes(curve))
        common = shared & usual if comparable else usual
        if common:
            shared = common
            comparable.append(curve)
    return sorted(shared), comparable


def _summed_up(sizes: Sequence[int], rows: Floats, how: str) -> Floats:
    """Returns one number for each row: its `first` value, its `max`, or its `area` over log2 of the size."""
    if how == "max":
        return np.asarray(rows.max(axis=1))
    if sizes[0] == 0 and len(sizes) > 1 and how == "area":
        sizes, rows = sizes[1:], rows[:, 1:]
    if how == "first" or len(sizes) == 1:
        return rows[:, 0]
    logs = np.log2(np.array(sizes, dtype=float))
    # The rounding of a sum depends on its order. This is numpy.trapezoid's order, so the last digits match rocSHMEM's.
    return np.asarray(np.ascontiguousarray((logs[1:] - logs[:-1]) * (rows[:, 1:] + rows[:, :-1]) / 2).sum(axis=1))
