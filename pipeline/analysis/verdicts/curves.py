"""Warns of what a curve's three summaries (first latency, peak bandwidth and area) do not show.

A curve is a benchmark's value at each message size, as rocSHMEM's tests print it.
"""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from pipeline.analysis.verdicts.aggregate import usual_sizes
from pipeline.model.names import listing
from pipeline.model.report import Floats, Series, SlowerMiddle
from pipeline.model.runs import Recording

_LATENCY = "msg_latency_us"
_FALSE_ALARM_RATE = 0.005
_FEWEST_RUNS, _ENOUGH_RUNS = 3, 5
# Extra degrees of freedom for the test in `_stands_out`. They are added because the curve's other sizes also say
# something about the noise of the tested sizes, though less than the runs at those sizes do.
_BORROWED_FREEDOM = 4


def curve_findings(recording: Recording, series: Sequence[Series]) -> list[str]:
    """Returns warnings about curves that may not be comparable."""
    return [*_other_layouts(recording), *_other_sizes(_pairs(recording, series))]


def slower_middles(recording: Recording, series: Sequence[Series]) -> list[SlowerMiddle]:
    """Returns the curves that got slower only at middle sizes."""
    pairs, plan = _pairs(recording, series), recording.experiment.plan
    return [
        middle
        for before, after in pairs
        for middle in _slower_middle(before, after, plan.threshold_of(after.test, "latency_us"), len(pairs))
    ]


def _pairs(recording: Recording, series: Sequence[Series]) -> list[tuple[Series, Series]]:
    """Returns each latency curve of the baseline together with that of each variant."""
    experiment = recording.experiment
    curves = {(curve.test, curve.variant): curve for curve in series if curve.metric == _LATENCY}
    baseline = experiment.variants[0].name if experiment.has_baseline else None
    return [
        (curves[test, baseline], after)
        for (test, variant), after in sorted(curves.items())
        if baseline and variant != baseline and (test, baseline) in curves
    ]


def _other_layouts(recording: Recording) -> Iterator[str]:
    """Warns if the logs of one test have tables of different layouts, whose columns may not mean the same.

    rocSHMEM has changed the meaning of its latency column between releases.
    """
    layouts: dict[str, dict[tuple[str, str], None]] = defaultdict(dict)
    for run in recording.runs:
        if run.curve and run.curve.layout:
            layouts[run.test][run.variant, run.curve.layout] = None
    mixed = {side: None for sides in layouts.values() if len({layout for _, layout in sides}) > 1 for side in sides}
    if mixed:
        yield (
            f"The logs have different layouts ({'; '.join(f'{name}: {layout}' for name, layout in mixed)}). Latency "
            "changed its meaning between releases, from per message to per loop iteration, so a change in it may not "
            "be a change in speed."
        )


def _other_sizes(pairs: Sequence[tuple[Series, Series]]) -> Iterator[str]:
    tests = sorted({after.test for before, after in pairs if usual_sizes(before) != usual_sizes(after)})
    if tests:
        yield (
            f"The versions ran different sizes of {listing(tests)}. "
            "The metrics cover only the sizes that all of them have."
        )


def _slower_middle(before: Series, after: Series, threshold_pct: float, curve_count: int) -> Iterator[SlowerMiddle]:
    """Yields the range of middle sizes, if any, that got slower while the smallest and the largest size did not.

    `curve_count` is the number of curves that are examined. They share the false-alarm rate.
    """
    sizes = sorted(set(usual_sizes(before)).intersection(usual_sizes(after)))
    if len(sizes) < 3:
        return
    columns = [[side.sizes.index(size) for size in sizes] for side in (before, after)]
    old, new = before.median[columns[0]], after.median[columns[1]]
    if min(old.min(), new.min()) <= 0:
        return
    change, threshold = np.log(new / old), math.log1p(threshold_pct / 100)
    peak = int(change.argmax())
    # The slower range reaches out from the size with the largest change, for as long as the change is over half of
    # that. So a noisy end of the curve does not join a range whose change is far larger.
    over = change > max(threshold, change[peak] / 2)
    first = last = peak
    while first > 0 and over[first - 1]:
        first -= 1
    while last < len(sizes) - 1 and over[last + 1]:
        last += 1
    if not over[peak] or over[0] or over[-1]:
        return
    inside = (np.arange(len(sizes)) >= first) & (np.arange(len(sizes)) <= last)
    runs = [side.values[:, places] for side, places in zip((before, after), columns, strict=True)]
    # The false-alarm rate is divided among all possible ranges of all curves, since any could stand out by chance.
    tail = _FALSE_ALARM_RATE / curve_count / (len(sizes) * (len(sizes) - 1) / 2)
    if _stands_out(runs, inside, threshold, tail, before.definition.resolution):
        span = f"{sizes[first]} B" if first == last else f"{sizes[first]} B to {sizes[last]} B"
        few = min(len(before.rounds), len(after.rounds)) < _ENOUGH_RUNS
        doubt = f" With fewer than {_ENOUGH_RUNS} iterations, this can be chance." if few else ""
        warning = (
            f"{after.test}: {after.variant} is slower at middle sizes, which the three metrics can hide. Latency is up "
            f"by {math.expm1(change[inside].mean()):.0%} at {span}, against {math.expm1(change[0]):+.0%} at the "
            f"smallest size and {math.expm1(change[-1]):+.0%} at the largest.{doubt}"
        )
        yield SlowerMiddle(after.test, after.variant, sizes[first], sizes[last], warning)


def _stands_out(
    sides: Sequence[Floats], inside: NDArray[np.bool_], threshold: float, tail: float, resolution: float
) -> bool:
    """Returns whether the sizes marked `inside` slowed down more than the other sizes, by over the threshold.

    This is Welch's test. The marked sizes are compared with the others within each run, which cancels the effect of a
    run that was slow throughout. `tail` is the largest p-value that counts as significant.
    """
    from scipy.special import stdtr

    weights = np.where(inside, 1 / inside.sum(), -1 / (~inside).sum())
    means, errors, counts = [], [], []
    for values in sides:
        complete_runs = values[(values > 0).all(axis=1)]
        if len(complete_runs) < _FEWEST_RUNS:
            return False
        logs = np.log(complete_runs)
        rounding = (resolution / complete_runs.min(axis=0)) ** 2 / 12
        by_size = (logs - np.median(logs - np.median(logs, axis=0), axis=1, keepdims=True)).var(axis=0, ddof=1)
        expected = float((weights**2 * np.maximum(np.maximum(by_size, np.median(by_size)), rounding)).sum())
        means.append((logs @ weights).mean())
        errors.append(max((logs @ weights).var(ddof=1), expected) / len(complete_runs))
        counts.append(len(complete_runs))
    excess = means[1] - means[0]
    degrees_of_freedom = sum(errors) ** 2 / sum(
        error**2 / (count - 1) for error, count in zip(errors, counts, strict=True)
    )
    return bool(
        excess > threshold and stdtr(degrees_of_freedom + _BORROWED_FREEDOM, -excess / math.sqrt(sum(errors))) < tail
    )
