"""The cells of a report: every variant against the baseline, for every case and metric."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from pipeline.analysis.verdicts import stopping
from pipeline.analysis.verdicts.aggregate import aggregate
from pipeline.analysis.verdicts.estimate import FEWEST_RUNS, ByRound, Estimate, estimate
from pipeline.analysis.verdicts.judging import Judgement, Rules, judge_all
from pipeline.model.report import OutputStatus, Result, Series, Verdict
from pipeline.model.runs import Case, Recording, Run

# Together under 5%. Profiled metrics get little, since they only explain.
FALSE_ALARM_RATES = {"judged": 0.04, "profiled": 0.005}
_Key = tuple[Case, str, str]


@dataclass(frozen=True, slots=True)
class _Side:
    by_round: ByRound
    shown: float
    outliers: int


def compare(
    recording: Recording,
    series: Sequence[Series] | None = None,
    outputs: Mapping[tuple[Case, str], OutputStatus] | None = None,
) -> list[Result]:
    experiment = recording.experiment
    sides = _sides(aggregate(recording) if series is None else series)
    results: list[Result] = []
    estimates: dict[str, dict[int, Estimate]] = defaultdict(dict)
    for result, cell in _cells(recording, sides, outputs or {}):
        if cell:
            estimates[result.metric][len(results)] = cell
        results.append(result)
    family = Counter(recording.metrics[metric].role for metric, cells in estimates.items() for _ in cells)
    for metric, cells in estimates.items():
        role = recording.metrics[metric].role
        looks = len(stopping.looks(experiment.plan)) if role == "judged" else 1
        rules = Rules(experiment.plan.threshold_pct, FALSE_ALARM_RATES[role], family[role], looks)
        shown = [math.log1p((results[position].change_pct or 0) / 100) for position in cells]
        for (position, cell), judgement in zip(cells.items(), judge_all([*cells.values()], shown, rules), strict=True):
            results[position] = _judged(results[position], cell, judgement)
    return results


def _sides(series: Sequence[Series]) -> dict[_Key, _Side]:
    sides = {}
    for one in series:
        if not one.definition.is_compared:
            continue
        outliers = (np.isfinite(one.values) & ~one.kept).sum(axis=0).tolist()
        for size, column, shown, left_out in zip(
            one.sizes, one.values.T.tolist(), one.median.tolist(), outliers, strict=True
        ):
            by_round = {key: value for key, value in zip(one.rounds, column, strict=True) if math.isfinite(value)}
            if by_round and math.isfinite(shown):
                sides[Case(one.test, size), one.variant, one.metric] = _Side(by_round, shown, left_out)
    return sides


def _cells(
    recording: Recording, sides: Mapping[_Key, _Side], outputs: Mapping[tuple[Case, str], OutputStatus]
) -> Iterator[tuple[Result, Estimate | None]]:
    experiment = recording.experiment
    names = [variant.name for variant in experiment.variants]
    baseline = names.pop(0) if experiment.has_baseline else ""
    troubles = {(run.case, run.variant): run for run in recording.runs if run.status != "ok" and run.kind == "bare"}
    for case, metrics in _metrics_by_case(recording, sides, troubles).items():
        for variant in names:
            trouble = [run for side in (variant, baseline) if (run := troubles.get((case, side)))]
            output = outputs.get((case, variant), "unchecked")
            for metric in metrics:
                before, after = sides.get((case, baseline, metric)), sides.get((case, variant, metric))
                blank = Result(
                    *case, variant, metric, None, None, None, None, "missing", 0, 0, output, recording.metrics[metric]
                )
                yield _cell(blank, before, after, trouble, baseline)


def _metrics_by_case(
    recording: Recording, sides: Mapping[_Key, _Side], troubles: Mapping[tuple[Case, str], Run]
) -> dict[Case, list[str]]:
    """In the order of the tests. A case that failed everywhere gets the columns that the others have."""
    found: dict[Case, set[str]] = defaultdict(set)
    for case, _, metric in sides:
        found[case].add(metric)
    usual = Counter(
        frozenset(m for m in metrics if recording.metrics[m].role == "judged") for metrics in found.values()
    )
    for case, _ in troubles:
        found.setdefault(case, set(usual.most_common(1)[0][0] if usual else ["wall_s"]))
    places = {test.name: place for place, test in enumerate(recording.experiment.tests)}
    ordered = sorted(found, key=lambda case: (places.get(case.test, len(places)), case.test, case.size or 0))
    return {case: [metric for metric in recording.metrics if metric in found[case]] for case in ordered}


def _cell(
    blank: Result, before: _Side | None, after: _Side | None, trouble: Sequence[Run], baseline: str
) -> tuple[Result, Estimate | None]:
    failed = {run.variant: run for run in trouble if run.status != "missing"}
    result = replace(
        blank,
        baseline=before.shown if before and baseline not in failed else None,
        value=after.shown if after and blank.variant not in failed else None,
        runs=len(after.by_round) if after else 0,
        outliers=after.outliers if after else 0,
    )
    if failed:
        return replace(
            result, verdict="failed", note=" ".join(f"{name} {run.reason}" for name, run in failed.items())
        ), None
    if not before or not after:
        absent = baseline if after else blank.variant
        reason = next((f": {run.reason}" for run in trouble if run.variant == absent), "")
        return replace(result, note=f"{absent} does not have it{reason}" if absent else "there is no baseline"), None
    result = replace(result, verdict="inconclusive")
    if before.shown <= 0:
        return replace(result, note="the baseline is zero, so there is no ratio"), None
    result = replace(result, change_pct=(after.shown - before.shown) / before.shown * 100)
    if min(len(before.by_round), len(after.by_round)) < FEWEST_RUNS:
        note = f"a verdict takes at least {FEWEST_RUNS} iterations, and usually 5"
        return replace(result, runs_needed=5, note=note), None
    cell = estimate(before.by_round, after.by_round, blank.definition.resolution)
    return (result, cell) if cell else (replace(result, note="some values are zero, so there is no ratio"), None)


def _judged(result: Result, cell: Estimate, judgement: Judgement) -> Result:
    more: Verdict = "worse" if result.definition.lower_is_better else "better"
    less: Verdict = "better" if more == "worse" else "worse"
    verdicts: dict[str, Verdict] = {"up": more, "down": less, "same": "same", "unknown": "inconclusive"}
    return replace(
        result,
        verdict=verdicts[judgement.direction],
        interval_pct=(_percent(judgement.interval[0]), _percent(judgement.interval[1])),
        paired=cell.paired,
        detectable_pct=_percent(judgement.detectable),
        runs_needed=judgement.runs_needed,
        note=judgement.note,
        spiky=judgement.spiky,
        by_round_pct=_percent(cell.centre) if cell.paired and judgement.shown_is_off else None,
    )


def _percent(logarithm: float) -> float:
    return math.expm1(min(logarithm, 20)) * 100
