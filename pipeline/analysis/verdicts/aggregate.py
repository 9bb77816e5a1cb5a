"""Runs into series: IQR outlier removal, then medians."""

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
FEWEST_TO_FILTER = 4
_TABLES_AT_ONCE = 512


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


def aggregate(recording: Recording) -> list[Series]:
    """A series for each test, variant and metric, from the runs that succeeded."""
    grouped: dict[tuple[str, str], list[Run]] = defaultdict(list)
    metrics = recording.metrics
    unjudged = {test.name for test in recording.experiment.tests if test.unjudged}
    for run in recording.runs:
        if run.status == "ok":
            if run.task_case.test in unjudged and not run.values.keys().isdisjoint(OF_THE_PROCESS):
                run = replace(run, values={name: v for name, v in run.values.items() if name not in OF_THE_PROCESS})
            grouped[run.test, run.variant].append(run)
    measured = _filtered_all(
        [
            _Table(test, variant, metrics[metric], *table)
            for (test, variant), group in grouped.items()
            for metric, table in _tables(sorted(group, key=lambda run: (run.round, run.sitting)), metrics).items()
        ]
    )
    places = {key: place for place, key in enumerate(grouped)}
    order = {name: place for place, name in enumerate(metrics)}
    found = [*(_with_steps(one, grouped) for one in measured), *_summaries(measured, metrics)]
    return sorted(found, key=lambda one: (places[one.test, one.variant], order[one.metric]))


def _with_steps(series: Series, grouped: Mapping[tuple[str, str], Sequence[Run]]) -> Series:
    """Many programs leave trailing zeros out, so the longest number shows how they round."""
    if not series.definition.is_own:
        return series
    finest: dict[Size, float] = {}
    for run in grouped[series.test, series.variant]:
        if step := run.steps.get(series.metric):
            finest[run.size] = min(step, finest.get(run.size, step))
    return replace(series, steps=tuple(finest.get(size, 0.0) for size in series.sizes)) if finest else series


def usual_sizes(curve: Series) -> list[int]:
    """The sizes at which at least half of the runs have a value."""
    usual = 2 * np.isfinite(curve.values).sum(axis=0) >= len(curve.rounds)
    return [int(size or 0) for size in compress(curve.sizes, usual.tolist())]


class _Table(NamedTuple):
    test: str
    variant: str
    metric: Metric
    sizes: tuple[Size, ...]
    rounds: tuple[tuple[str, int], ...]
    values: Floats


def _filtered_all(tables: Sequence[_Table]) -> list[Series]:
    """One call for many tables of a height: thousands of small ones would cost more in overhead than in work."""
    batches: dict[tuple[int, int], list[int]] = defaultdict(list)
    for position, table in enumerate(tables):
        batches[len(table.rounds), position // _TABLES_AT_ONCE].append(position)
    series: dict[int, Series] = {}
    for positions in batches.values():
        kept, median, low, high = filtered(np.hstack([tables[position].values for position in positions]))
        start = 0
        for position in positions:
            span = slice(start, start := start + len(tables[position].sizes))
            test, variant, metric, sizes, rounds, values = tables[position]
            figures = kept[:, span], median[span], low[span], high[span]
            series[position] = Series(test, variant, metric.name, sizes, rounds, values, *figures, metric)
    return [series[position] for position in range(len(tables))]


def _tables(
    runs: list[Run], metrics: Mapping[str, Metric]
) -> dict[str, tuple[tuple[Size, ...], tuple[tuple[str, int], ...], Floats]]:
    rows: dict[str, dict[tuple[str, int], tuple[tuple[Size, ...], tuple[float, ...]]]] = defaultdict(dict)
    points: dict[tuple[str, tuple[str, int]], dict[Size, float]] = defaultdict(dict)
    for run in runs:
        key = (run.sitting, run.round)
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
        sizes = tuple(sorted(set().union(*{own for own, _ in rows[metric].values()}), key=lambda size: size or 0))
        matrix = [values if own == sizes else _spread(own, values, sizes) for own, values in rows[metric].values()]
        tables[metric] = (sizes, tuple(rows[metric]), np.array(matrix, dtype=float))
    return tables


def _spread(own: Sequence[Size], values: Sequence[float], sizes: Sequence[Size]) -> tuple[float, ...]:
    known = dict(zip(own, values, strict=True))
    return tuple(known.get(size, math.nan) for size in sizes)


def _summaries(series: Sequence[Series], metrics: Mapping[str, Metric]) -> list[Series]:
    """The metrics that sum a curve up, for each run. As rocSHMEM has it, their `median` sums up the median curve.

    Every side is summed up over the same sizes, and a run that lacks one of them has no area and no maximum:
    a log that was cut short must not pass for a slower one.
    """
    curves: dict[tuple[str, str], list[Series]] = defaultdict(list)
    for one in series:
        if one.definition.role == "curve":
            curves[one.test, one.metric].append(one)
    tables, medians = [], []
    for (test, source), sides in curves.items():
        wanted = [(m, m.of_curve[1]) for m in metrics.values() if m.of_curve and m.of_curve[0] == source]
        sizes, comparable = _shared_sizes(sides)
        for one in comparable:
            rows = np.vstack([one.values, one.median])
            if len(sizes) < len(one.sizes):
                rows = rows[:, [one.sizes.index(size) for size in sizes]]
            for metric, how in wanted:
                summary = _summed_up(sizes, np.where(np.isfinite(rows), rows, np.nan), how)
                tables.append(_Table(test, one.variant, metric, (None,), one.rounds, summary[:-1, None]))
                medians.append(summary[-1:])
    return [replace(one, median=median) for one, median in zip(_filtered_all(tables), medians, strict=True)]


def _shared_sizes(sides: Sequence[Series]) -> tuple[list[int], list[Series]]:
    """The sizes that the sides share, and those sides; one that shares none with the earlier ones is left out."""
    shared: set[int] = set()
    comparable: list[Series] = []
    for one in sides:
        usual = set(usual_sizes(one))
        if common := shared & usual if comparable else usual:
            shared = common
            comparable.append(one)
    return sorted(shared), comparable


def _summed_up(sizes: Sequence[int], rows: Floats, how: str) -> Floats:
    """One number for each row: its `first` value, its `max`, or its `area` over log2 of the size."""
    if how == "max":
        return np.asarray(rows.max(axis=1))
    if sizes[0] == 0 and len(sizes) > 1 and how == "area":
        sizes, rows = sizes[1:], rows[:, 1:]
    if how == "first" or len(sizes) == 1:
        return rows[:, 0]
    logs = np.log2(np.array(sizes, dtype=float))
    # Rounding depends on the order of a sum. This order is numpy.trapezoid's, so the last digits are rocSHMEM's.
    return np.asarray(np.ascontiguousarray((logs[1:] - logs[:-1]) * (rows[:, 1:] + rows[:, :-1]) / 2).sum(axis=1))
