"""Makes the cells of a report: every variant against the baseline, for every case and metric. Start at `compare`."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from statistics import geometric_mean

import numpy as np

from pipeline.analysis.verdicts import stopping
from pipeline.analysis.verdicts.aggregate import aggregate
from pipeline.analysis.verdicts.cell_notes import about_drift, note_of, percent
from pipeline.analysis.verdicts.drift import Drift
from pipeline.analysis.verdicts.estimate import FEWEST_RUNS, ByRound, Estimate, estimate, estimate_difference
from pipeline.analysis.verdicts.harnesses import without_harness_times
from pipeline.analysis.verdicts.judging import Judgement, Rules, judge_all, judge_difference
from pipeline.analysis.verdicts.main_thread import without_moved_work
from pipeline.analysis.verdicts.spikes import may_have_spikes
from pipeline.analysis.verdicts.time_boxes import without_time_boxed_totals
from pipeline.analysis.verdicts.twins import aligned, without_unlike_twins
from pipeline.analysis.verdicts.unfinished import without_false_gains
from pipeline.model.pairing import MOST_GROWTH, MOST_UNDERSTATEMENT, Pairing
from pipeline.model.report import OutputStatus, Result, Series, Verdict
from pipeline.model.runs import Case, Plan, Recording, Run

# The allowed chance of any false alarm in a report (the family-wise error rate), for each `Metric.role`. These and
# SPIKE_RATE add up to the usual 5%. Profiled metrics get little of it, since they cannot trip the gate.
FALSE_ALARM_RATES = {"judged": 0.04, "profiled": 0.005}
SPIKE_RATE = 0.005
_MOSTLY_SHARED = 1.25
"""Two sides in lockstep share the CPU for most of a round if the ratio of their times is below this."""
_Key = tuple[Case, str, str]
"""A case, the name of a side and the name of a metric."""


@dataclass(frozen=True, slots=True)
class _Sample:
    """One side's values for one case and metric."""

    by_round: ByRound
    shown: float
    """The median after outlier removal, which the report shows."""
    outliers: int
    in_lockstep: frozenset[tuple[str, int]]
    """The rounds in which the side shared a CPU with another."""
    step: float = 0.0
    """The step to which the program rounds what it prints, such as 0.01 for '1.25'. 0 if it does not round."""
    growth: float = 1.0
    """The factor by which lockstep lengthened the side's times, as the trial found it."""

    @property
    def sessions(self) -> set[str]:
        return {session for session, _ in self.by_round}


def compare(
    recording: Recording,
    series: Sequence[Series] | None = None,
    outputs: Mapping[tuple[Case, str], OutputStatus] | None = None,
) -> list[Result]:
    """Returns every cell with its verdict.

    A caller that already has the `series` may pass them, with the recording that `aligned` returned. `outputs` says,
    for each case and variant, whether it printed the same as the baseline.
    """
    if series is None:
        recording = aligned(recording)
        series = aggregate(recording)
    samples = _samples(recording, series)

    # Estimate each cell's change. A cell is identified by its index in `results`. The estimates are grouped by metric,
    # and by whether lockstep cancelled their noise, since `judge_all` pools the variances within a group.
    results: list[Result] = []
    groups: dict[tuple[str, bool], dict[int, Estimate]] = defaultdict(dict)
    drift_notes: dict[int, str] = defaultdict(str)
    drift: Drift | None = None
    for index, (result, change) in enumerate(_cells(recording, samples, outputs or {})):
        if change and not change.paired:
            # Making a Drift takes a pass over all runs, which most reports can do without.
            drift = drift or Drift(recording)
            baseline = recording.experiment.variants[0].name
            sessions = {name: samples[result.case, name, result.metric].sessions for name in (baseline, result.variant)}
            change, cause = drift.allowed_for(change, result.case, result.definition, sessions)
            drift_notes[index] = about_drift(cause, recording.experiment) if cause else ""
        if change:
            groups[result.metric, _is_steadied(result, change)][index] = change
        results.append(result)

    # Judge each group. The false-alarm rates are shared among the cells of all groups.
    estimated = [(results[index], change) for group in groups.values() for index, change in group.items()]
    cells_by_role = Counter(result.definition.role for result, _ in estimated)
    spiky_cells = sum(
        result.is_judged and not change.unit and may_have_spikes(change, _threshold(result))
        for result, change in estimated
    )
    for (metric, _), group in groups.items():
        role = recording.metrics[metric].role
        rules = _rules(recording.experiment.plan, role, cells_by_role[role], spiky_cells)
        thresholds = {results[index].threshold_pct for index in group}
        by_threshold = {pct: replace(rules, threshold_pct=pct) for pct in thresholds}
        rules_of = {index: by_threshold[results[index].threshold_pct] for index in group}
        # An estimate is a ratio, unless values of zero or less made it a difference. Only a difference has a `unit`.
        ratios = {index: change for index, change in group.items() if not change.unit}
        judgements = judge_all([*ratios.values()], [rules_of[index] for index in ratios]) if ratios else []
        for (index, change), judgement in zip(ratios.items(), judgements, strict=True):
            results[index] = _judged(results[index], change, judgement, drift_notes[index])
        for index in group.keys() - ratios.keys():
            judgement = judge_difference(group[index], rules_of[index])
            results[index] = _judged_by_difference(results[index], group[index], judgement)

    # Take back the verdicts that would mislead, and set aside the cells that add nothing.
    results = without_false_gains(recording, results)
    results = without_harness_times(recording, results)
    results = without_unlike_twins(recording, results)
    results = without_time_boxed_totals(series, results)
    results = _without_coarse_rates(results)
    results = _minor_parts_marked(results)
    return without_moved_work(recording, results)


def _rules(plan: Plan, role: str, cells: int, spiky_cells: int) -> Rules:
    """Returns the rules for the metrics of one role, which have `cells` cells in all.

    `spiky_cells` is the number of cells that the test for spikes applies to.
    """
    rules = Rules(plan.threshold_pct, FALSE_ALARM_RATES[role] * plan.rate_share, cells)
    if role != "judged":
        return rules
    return replace(
        rules,
        looks=len(stopping.looks(plan)),
        additions=plan.additions,
        earlier_looks=plan.earlier_looks,
        spike_rate=SPIKE_RATE * plan.rate_share / max(spiky_cells, 1),
    )


def _threshold(result: Result) -> float:
    """Returns the cell's threshold as the logarithm of a ratio."""
    return math.log1p(result.threshold_pct / 100)


def _is_steadied(result: Result, cell: Estimate) -> bool:
    """Returns whether lockstep cancelled the machine's noise in this cell.

    Such cells are much quieter than the others, so the two groups do not borrow variance from each other. The answer is
    false for a cell with a large change, since its slower side runs alone for much of the time.
    """
    return result.pairing == "lockstep" and result.lengthened and abs(cell.centre) < math.log(_MOSTLY_SHARED)


def _samples(recording: Recording, all_series: Sequence[Series]) -> dict[_Key, _Sample]:
    """Returns the values of each case, side and metric, for the metrics that get a verdict."""
    lockstep_rounds: dict[tuple[Case, str], set[tuple[str, int]]] = defaultdict(set)
    growths: dict[tuple[Case, str], float] = {}
    for run in recording.runs:
        if run.growth:
            growths[run.case, run.variant] = min(geometric_mean(run.growth), MOST_GROWTH)
        if run.pairing == "lockstep":
            lockstep_rounds[run.case, run.variant].add((run.session, run.round))
    samples = {}
    for series in all_series:
        if not series.definition.is_compared:
            continue
        outliers = (np.isfinite(series.values) & ~series.kept).sum(axis=0).tolist()
        steps = series.steps or [0.0] * len(series.sizes)
        for size, column, shown, left_out, step in zip(
            series.sizes, series.values.T.tolist(), series.median.tolist(), outliers, steps, strict=True
        ):
            by_round = {key: value for key, value in zip(series.rounds, column, strict=True) if math.isfinite(value)}
            if by_round and math.isfinite(shown):
                case = Case(series.test, size)
                in_lockstep = frozenset(
                    lockstep_rounds.get((case, series.variant), ()) if series.definition.role == "judged" else ()
                )
                growth = growths.get((case, series.variant), 1.0)
                samples[case, series.variant, series.metric] = _Sample(
                    by_round, shown, left_out, in_lockstep, step, growth
                )
    return samples


def _cells(
    recording: Recording, samples: Mapping[_Key, _Sample], outputs: Mapping[tuple[Case, str], OutputStatus]
) -> Iterator[tuple[Result, Estimate | None]]:
    """Yields each cell, and its estimate if it has enough values for one.

    The cell's verdict is `failed`, `missing` or `inconclusive` so far. `compare` then judges those with an estimate.
    """
    experiment = recording.experiment
    plan, names = experiment.plan, experiment.side_names
    baseline = names.pop(0) if experiment.has_baseline else ""
    unsuccessful = {(run.case, run.variant): run for run in recording.runs if run.status != "ok" and run.kind == "bare"}
    jobs = {run.case: run.job for run in recording.runs if run.job and outputs}
    for case, metrics in _metrics_by_case(recording, samples, unsuccessful).items():
        for variant in names:
            unsuccessful_runs = [run for side in (variant, baseline) if (run := unsuccessful.get((case, side)))]
            output = outputs.get((jobs.get(case, case), variant), "unchecked")
            for metric in metrics:
                before, after = samples.get((case, baseline, metric)), samples.get((case, variant, metric))
                blank = Result(
                    test=case.test,
                    size=case.size,
                    variant=variant,
                    metric=metric,
                    baseline=None,
                    value=None,
                    change_pct=None,
                    interval_pct=None,
                    verdict="missing",
                    runs=0,
                    outliers=0,
                    output=output,
                    definition=recording.metrics[metric],
                    threshold_pct=plan.threshold_of(case.test, metric),
                    is_only_shown=plan.only_shows(metric),
                )
                yield _cell(blank, before, after, unsuccessful_runs, baseline)


def _metrics_by_case(
    recording: Recording, samples: Mapping[_Key, _Sample], unsuccessful: Mapping[tuple[Case, str], Run]
) -> dict[Case, list[str]]:
    """Returns the metrics for which each case gets a cell, with the cases in the order of the tests.

    A case that failed on every side has no values, so it gets the metrics that most other cases have. If its program
    reports its own metrics, it gets only the first of those, since benchmarks differ in which they have.
    """
    metrics_of: dict[Case, set[str]] = defaultdict(set)
    for case, _, metric in samples:
        metrics_of[case].add(metric)
    timed = {
        name for name, metric in recording.metrics.items() if metric.role == "judged" and not metric.is_self_reported
    }
    usual = Counter(filter(None, (frozenset(metrics & timed) for metrics in metrics_of.values())))
    columns = usual.most_common(1)[0][0] if usual else ["wall_s"]
    first_metric_of = {run.task_case: run.metrics[0].name for run in recording.runs if run.metrics}
    # Runs that were read from files do not share a task, so a failed one gets the first metric of any other run.
    fallback = None if usual else next(iter(first_metric_of.values()), None)
    for (case, _), run in unsuccessful.items():
        first_metric = first_metric_of.get(run.task_case, fallback)
        metrics_of.setdefault(case, {first_metric} if first_metric else set(columns))
    places = {test.name: place for place, test in enumerate(recording.experiment.tests)}
    ordered = sorted(metrics_of, key=lambda case: (places.get(case.test, len(places)), case.test, case.size or 0))
    return {case: [metric for metric in recording.metrics if metric in metrics_of[case]] for case in ordered}


def _cell(
    blank: Result, before: _Sample | None, after: _Sample | None, unsuccessful: Sequence[Run], baseline: str
) -> tuple[Result, Estimate | None]:
    """Fills in a cell's values, and estimates its change. Where no estimate is possible, the cell's note says why.

    `before` holds the baseline's values and `after` the variant's. `baseline` is the baseline's name.
    """
    failed = {run.variant: run for run in unsuccessful if run.status != "missing"}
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
        reason = next((f": {run.reason}" for run in unsuccessful if run.variant == absent), "")
        if baseline and not (before or after):
            return replace(result, note=f"neither {baseline} nor {blank.variant} ran it{reason}"), None
        return replace(result, note=f"{absent} does not have it{reason}" if absent else "there is no baseline"), None
    common = before.by_round.keys() & after.by_round.keys()
    lengthened = blank.definition.quantity == "time" and bool(before.in_lockstep or after.in_lockstep)
    pairing: Pairing | None = None
    if common:
        pairing = "lockstep" if common <= after.in_lockstep else "sequential"
    result = replace(result, verdict="inconclusive", pairing=pairing, lengthened=lengthened)
    is_self_reported = blank.definition.is_self_reported
    if before.shown <= 0 and not is_self_reported:
        return replace(result, note="the baseline is zero, so there is no ratio"), None
    if before.shown or not after.shown:
        result = replace(result, change_pct=(after.shown - before.shown) / (abs(before.shown) or 1) * 100)
    if min(len(before.by_round), len(after.by_round)) < FEWEST_RUNS:
        note = f"a verdict takes at least {FEWEST_RUNS} iterations, and usually 5"
        return replace(result, runs_needed=5, note=note), None
    cell = estimate(before.by_round, after.by_round, blank.definition.resolution, (before.step, after.step))
    if cell is None and is_self_reported:
        cell = estimate_difference(before.by_round, after.by_round, (before.step, after.step))
    if cell is None:
        return replace(result, note="some values are zero, so there is no ratio"), None
    if lengthened and cell.paired:
        cell = replace(cell, understatement=max(MOST_UNDERSTATEMENT, min(before.growth, after.growth)))
    return result, cell


def _verdict(result: Result, judgement: Judgement) -> Verdict:
    """Turns a direction into a verdict: `up` is worse for a time, and better for a bandwidth."""
    more: Verdict = "worse" if result.definition.lower_is_better else "better"
    less: Verdict = "better" if more == "worse" else "worse"
    verdicts: dict[str, Verdict] = {"up": more, "down": less, "same": "same", "unknown": "inconclusive"}
    return verdicts[judgement.direction]


def _judged_by_difference(result: Result, cell: Estimate, judgement: Judgement) -> Result:
    """Returns the result with its verdict, for a cell that was estimated as a difference."""
    centre, (low, high) = judgement.centre, judgement.interval
    result = replace(
        result,
        verdict=_verdict(result, judgement),
        difference=(centre * cell.unit, low * cell.unit, high * cell.unit),
        paired=cell.paired,
        runs_needed=judgement.runs_needed,
        note=note_of(result, cell, judgement),
        obstacle=judgement.obstacle,
    )
    if not any((*cell.baseline, *cell.variant)):
        return replace(result, estimate_pct=0.0, interval_pct=None if cell.bias else (0.0, 0.0), difference=(0, 0, 0))
    if not math.fsum(cell.baseline):
        return replace(result, change_pct=None, note=result.note or "the baseline is zero, so there is no percentage")
    detectable = judgement.detectable * 100
    return replace(result, estimate_pct=centre * 100, interval_pct=(low * 100, high * 100), detectable_pct=detectable)


def _judged(result: Result, cell: Estimate, judgement: Judgement, drift_note: str) -> Result:
    """Returns the result with its verdict, for a cell that was estimated as a ratio."""
    (low, high), threshold = judgement.interval, _threshold(result)
    medians = math.log(max(1 + (result.change_pct or 0) / 100, 1e-300))
    medians_mislead = abs(medians - judgement.centre) > max((high - low) / 2, threshold) and not judgement.is_of_means
    return replace(
        result,
        verdict=_verdict(result, judgement),
        estimate_pct=percent(judgement.centre),
        interval_pct=(percent(low), percent(high)),
        paired=cell.paired,
        detectable_pct=percent(judgement.detectable),
        runs_needed=judgement.runs_needed,
        note=note_of(result, cell, judgement, drift_note),
        obstacle=judgement.obstacle,
        error=math.sqrt(cell.variance * cell.scale),
        spiky=bool(judgement.spikes),
        by_round_pct=percent(cell.centre) if cell.paired and medians_mislead else None,
    )


def _without_coarse_rates(results: list[Result]) -> list[Result]:
    """Drops the cells of a derived metric if the program prints it too coarsely for a verdict on any variant.

    For example, a bandwidth that is rounded to 0.01 adds nothing to the time that it is computed from.
    """
    informative = {
        (result.case, result.metric)
        for result in results
        if not (result.obstacle == "rounding" and result.definition.is_self_reported)
    }
    return [
        result for result in results if not result.definition.follows or (result.case, result.metric) in informative
    ]


def _minor_parts_marked(results: list[Result]) -> list[Result]:
    """Sets `is_minor` on the undecided cells that cannot change the answer for their case.

    There are two sorts. The first is a metric that is computed from another one, such as a rate from a time. The second
    is a part of another metric, such as CPU time within wall time, if any change in the part is too small to matter or
    the whole is already `worse`.
    """
    wholes = {(result.case, result.variant, result.metric): result for result in results}

    def marked(part: Result) -> Result:
        source = wholes.get((part.case, part.variant, part.definition.follows))
        if source and part.verdict == "inconclusive" and not source.is_only_shown:
            return replace(part, is_minor=True, runs_needed=None, note=part.note or f"see {source.metric}")
        whole = wholes.get((part.case, part.variant, part.definition.part_of))
        if not (whole and whole.baseline and part.baseline and part.interval_pct and part.verdict == "inconclusive"):
            return part
        if whole.is_only_shown:
            return part
        if not part.spiky and part.baseline * max(map(abs, part.interval_pct)) < whole.baseline * whole.threshold_pct:
            note = f"too small to matter: any change is under {whole.threshold_pct:g}% of {whole.metric}"
            return replace(part, is_minor=True, runs_needed=None, note=note)
        return replace(part, is_minor=whole.verdict == "worse")

    return [marked(result) if result.definition.part_of or result.definition.follows else result for result in results]
