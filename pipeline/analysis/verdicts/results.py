"""The cells of a report: every variant against the baseline, for every case and metric."""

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
from pipeline.analysis.verdicts.spikes import may_be_shown
from pipeline.analysis.verdicts.twins import aligned, without_unlike_twins
from pipeline.analysis.verdicts.unfinished import without_false_gains
from pipeline.model.pairing import MOST_GROWTH, MOST_UNDERSTATEMENT, Pairing
from pipeline.model.report import OutputStatus, Result, Series, Verdict
from pipeline.model.runs import Case, Recording, Run

# With the test for spikes, these share the usual 5%. Profiled metrics get little, since they only explain.
FALSE_ALARM_RATES = {"judged": 0.04, "profiled": 0.005}
SPIKE_RATE = 0.005
_MOSTLY_SHARED = 1.25
_Key = tuple[Case, str, str]


@dataclass(frozen=True, slots=True)
class _Side:
    by_round: ByRound
    shown: float
    outliers: int
    in_lockstep: frozenset[tuple[str, int]]
    """The rounds in which it shared a CPU."""
    step: float = 0.0
    growth: float = 1.0
    """By how much the trial found its times lengthened in lockstep."""

    @property
    def sittings(self) -> set[str]:
        return {sitting for sitting, _ in self.by_round}


def compare(
    recording: Recording,
    series: Sequence[Series] | None = None,
    outputs: Mapping[tuple[Case, str], OutputStatus] | None = None,
) -> list[Result]:
    """`series` must be of a recording that is `aligned` already."""
    recording = aligned(recording) if series is None else recording
    plan = recording.experiment.plan
    sides = _sides(recording, aggregate(recording) if series is None else series)
    results: list[Result] = []
    groups: dict[tuple[str, bool], dict[int, Estimate]] = defaultdict(dict)
    drift_notes: dict[int, str] = defaultdict(str)
    drift: Drift | None = None
    for result, cell in _cells(recording, sides, outputs or {}):
        if cell and not cell.paired:
            # It takes a pass over all runs, which most reports can do without.
            drift, baseline = drift or Drift(recording), recording.experiment.variants[0].name
            sittings = {name: sides[result.case, name, result.metric].sittings for name in (baseline, result.variant)}
            cell, cause = drift.allowed_for(cell, result.case, result.definition, sittings)
            drift_notes[len(results)] = about_drift(cause, recording.experiment) if cause else ""
        if cell:
            groups[result.metric, _is_steadied(result, cell)][len(results)] = cell
        results.append(result)
    judged = [(results[place], cell) for cells in groups.values() for place, cell in cells.items()]
    family = Counter(result.definition.role for result, _ in judged)
    spiky = sum(result.gates and not cell.unit and may_be_shown(cell, _threshold(result)) for result, cell in judged)
    for (metric, _), cells in groups.items():
        role = recording.metrics[metric].role
        rules = Rules(plan.threshold_pct, FALSE_ALARM_RATES[role] * plan.rate_share, family[role])
        if role == "judged":
            rules = replace(
                rules, looks=len(stopping.looks(plan)), spike_rate=SPIKE_RATE * plan.rate_share / max(spiky, 1)
            )
            rules = replace(rules, additions=plan.additions, earlier_looks=plan.earlier_looks)
        ratios = {place: cell for place, cell in cells.items() if not cell.unit}
        by_threshold = {pct: replace(rules, threshold_pct=pct) for pct in {results[at].threshold_pct for at in cells}}
        own = {place: by_threshold[results[place].threshold_pct] for place in cells}
        judgements = judge_all([*ratios.values()], [own[place] for place in ratios]) if ratios else []
        for (place, cell), judgement in zip(ratios.items(), judgements, strict=True):
            results[place] = _judged(results[place], cell, judgement, drift_notes[place])
        for place in cells.keys() - ratios.keys():
            judgement = judge_difference(cells[place], own[place])
            results[place] = _judged_by_difference(results[place], cells[place], judgement)
    results = without_harness_times(recording, without_false_gains(recording, results))
    results = _minor_parts_marked(_without_coarse_rates(without_unlike_twins(recording, results)))
    return without_moved_work(recording, results)


def _threshold(result: Result) -> float:
    return math.log1p(result.threshold_pct / 100)


def _is_steadied(result: Result, cell: Estimate) -> bool:
    """Whether lockstep cancelled the machine's noise. Such cells and the others say nothing about each other's noise.

    After a large change, the longer side runs much of its time alone.
    """
    return result.pairing == "lockstep" and result.lengthened and abs(cell.centre) < math.log(_MOSTLY_SHARED)


def _sides(recording: Recording, series: Sequence[Series]) -> dict[_Key, _Side]:
    shared: dict[tuple[Case, str], set[tuple[str, int]]] = defaultdict(set)
    growths: dict[tuple[Case, str], float] = {}
    for run in recording.runs:
        if run.growth:
            growths[run.case, run.variant] = min(geometric_mean(run.growth), MOST_GROWTH)
        if run.pairing == "lockstep":
            shared[run.case, run.variant].add((run.sitting, run.round))
    sides = {}
    for one in series:
        if not one.definition.is_compared:
            continue
        outliers = (np.isfinite(one.values) & ~one.kept).sum(axis=0).tolist()
        steps = one.steps or [0.0] * len(one.sizes)
        for size, column, shown, left_out, step in zip(
            one.sizes, one.values.T.tolist(), one.median.tolist(), outliers, steps, strict=True
        ):
            by_round = {key: value for key, value in zip(one.rounds, column, strict=True) if math.isfinite(value)}
            if by_round and math.isfinite(shown):
                case = Case(one.test, size)
                in_lockstep = frozenset(shared.get((case, one.variant), ()) if one.definition.role == "judged" else ())
                growth = growths.get((case, one.variant), 1.0)
                sides[case, one.variant, one.metric] = _Side(by_round, shown, left_out, in_lockstep, step, growth)
    return sides


def _cells(
    recording: Recording, sides: Mapping[_Key, _Side], outputs: Mapping[tuple[Case, str], OutputStatus]
) -> Iterator[tuple[Result, Estimate | None]]:
    experiment = recording.experiment
    plan, names = experiment.plan, [variant.name for variant in experiment.variants]
    baseline = names.pop(0) if experiment.has_baseline else ""
    troubles = {(run.case, run.variant): run for run in recording.runs if run.status != "ok" and run.kind == "bare"}
    jobs = {run.case: run.job for run in recording.runs if run.job and outputs}
    for case, metrics in _metrics_by_case(recording, sides, troubles).items():
        for variant in names:
            trouble = [run for side in (variant, baseline) if (run := troubles.get((case, side)))]
            output = outputs.get((jobs.get(case, case), variant), "unchecked")
            for metric in metrics:
                before, after = sides.get((case, baseline, metric)), sides.get((case, variant, metric))
                blank = Result(
                    *(
                        *case,
                        variant,
                        metric,
                        None,
                        None,
                        None,
                        None,
                        "missing",
                        0,
                        0,
                        output,
                        recording.metrics[metric],
                    ),
                    threshold_pct=plan.threshold_of(case.test, metric),
                    is_only_shown=plan.only_shows(metric),
                )
                yield _cell(blank, before, after, trouble, baseline)


def _metrics_by_case(
    recording: Recording, sides: Mapping[_Key, _Side], troubles: Mapping[tuple[Case, str], Run]
) -> dict[Case, list[str]]:
    """In the order of the tests. A case that failed everywhere gets the columns that the others have.

    Of a program's own metrics it gets only the first, since its benchmarks differ in which they have.
    """
    found: dict[Case, set[str]] = defaultdict(set)
    for case, _, metric in sides:
        found[case].add(metric)
    timed = {name for name, metric in recording.metrics.items() if metric.role == "judged" and not metric.is_own}
    usual = Counter(filter(None, (frozenset(metrics & timed) for metrics in found.values())))
    columns = usual.most_common(1)[0][0] if usual else ["wall_s"]
    leading = {run.task_case: run.metrics[0].name for run in recording.runs if run.metrics}
    # Runs that were read from files have no command in common.
    other = None if usual else next(iter(leading.values()), None)
    for (case, _), run in troubles.items():
        own = leading.get(run.task_case, other)
        found.setdefault(case, {own} if own else set(columns))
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
    common = before.by_round.keys() & after.by_round.keys()
    lengthened = blank.definition.unit == "s" and bool(before.in_lockstep or after.in_lockstep)
    pairing: Pairing | None = None if not common else "lockstep" if common <= after.in_lockstep else "sequential"
    result = replace(result, verdict="inconclusive", pairing=pairing, lengthened=lengthened)
    is_own = blank.definition.is_own
    if before.shown <= 0 and not is_own:
        return replace(result, note="the baseline is zero, so there is no ratio"), None
    if before.shown or not after.shown:
        result = replace(result, change_pct=(after.shown - before.shown) / (abs(before.shown) or 1) * 100)
    if min(len(before.by_round), len(after.by_round)) < FEWEST_RUNS:
        note = f"a verdict takes at least {FEWEST_RUNS} iterations, and usually 5"
        return replace(result, runs_needed=5, note=note), None
    cell = estimate(before.by_round, after.by_round, blank.definition.resolution, (before.step, after.step))
    if cell is None and is_own:
        cell = estimate_difference(before.by_round, after.by_round, (before.step, after.step))
    if cell is None:
        return replace(result, note="some values are zero, so there is no ratio"), None
    if lengthened and cell.paired:
        cell = replace(cell, understatement=max(MOST_UNDERSTATEMENT, min(before.growth, after.growth)))
    return result, cell


def _verdict(result: Result, judgement: Judgement) -> Verdict:
    more: Verdict = "worse" if result.definition.lower_is_better else "better"
    less: Verdict = "better" if more == "worse" else "worse"
    verdicts: dict[str, Verdict] = {"up": more, "down": less, "same": "same", "unknown": "inconclusive"}
    return verdicts[judgement.direction]


def _judged_by_difference(result: Result, cell: Estimate, judgement: Judgement) -> Result:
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


def _judged(result: Result, cell: Estimate, judgement: Judgement, about_its_drift: str) -> Result:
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
        note=note_of(result, cell, judgement, about_its_drift),
        obstacle=judgement.obstacle,
        error=math.sqrt(cell.spread * cell.scale),
        spiky=bool(judgement.spikes),
        by_round_pct=percent(cell.centre) if cell.paired and medians_mislead else None,
    )


def _without_coarse_rates(results: list[Result]) -> list[Result]:
    """A bandwidth that is rounded to 0.01 adds nothing to the time that it is computed from."""
    telling = {
        (result.case, result.metric)
        for result in results
        if not (result.obstacle == "rounding" and result.definition.is_own)
    }
    return [result for result in results if not result.definition.follows or (result.case, result.metric) in telling]


def _minor_parts_marked(results: list[Result]) -> list[Result]:
    """An undecided part, such as the CPU time of a program that mostly waits, may be unable to change the answer."""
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
