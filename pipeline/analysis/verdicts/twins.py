"""Makes sure that each value is compared with its *twin*: the other side's value for the same work, in the same unit.

A reader sees the output of one process at a time, so it cannot choose names and units that suit all rounds and sides.
This module does that. A *job* here is the work that a benchmark measures, not a Slurm job.
"""

from collections import defaultdict
from dataclasses import replace

from pipeline.analysis.verdicts.job_names import with_named_traits, without_named_traits
from pipeline.analysis.verdicts.other_jobs import OtherJobs
from pipeline.model import units
from pipeline.model.report import Result
from pipeline.model.runs import Case, Recording, Run


def aligned(recording: Recording) -> Recording:
    """Returns the recording with one name for each benchmark, and one unit for each of its metrics, on all sides."""
    return _in_common_units(_with_common_names(recording))


def without_unlike_twins(recording: Recording, results: list[Result]) -> list[Result]:
    """Withholds the cells whose two sides may be of different jobs, or are in units that cannot be converted."""
    doubtful = {run.test for run in recording.runs if run.namesakes or run.units or run.traits}
    if not doubtful:
        return results
    runs: dict[tuple[str, str], list[Run]] = defaultdict(list)
    for run in recording.runs:
        if run.test in doubtful and run.kind == "bare" and run.status == "ok":
            runs[run.test, run.variant].append(run)
    baseline = recording.experiment.variants[0].name
    other_jobs = OtherJobs(recording.runs)

    def checked(result: Result) -> Result:
        if result.test not in doubtful or result.verdict in ("failed", "missing"):
            return result
        old, new = (
            [run for run in runs[result.test, side] if run.curve or run.size == result.size]
            for side in (baseline, result.variant)
        )
        source = result.definition.of_curve[0] if result.definition.of_curve else result.metric
        note = _why_unlike([*old, *new], source) or other_jobs.reason(old, new, source)
        return _without_change(result, note) if note else result

    return list(map(checked, results))


def _why_unlike(runs: list[Run], metric: str) -> str:
    measured = [run for run in runs if metric in (run.curve.values if run.curve else run.values)]
    counts = sorted({run.namesakes.get(metric, 1) for run in measured})
    if len(counts) > 1:
        return (
            f"some runs have {counts[0]} and some {counts[-1]} results with this name, so their order does not tell "
            "which is which; give each its own name"
        )
    printed = list(dict.fromkeys(run.units[metric] for run in measured if metric in run.units))
    if len(printed) > 1:
        return f"it was printed in {printed[0]} and in {printed[1]}, which cannot be converted into each other"
    if printed and not all(metric in run.units for run in measured):
        return f"it was printed in {printed[0]} in some runs only, and that cannot be converted to the others' unit"
    return ""


def _without_change(result: Result, note: str) -> Result:
    return Result(
        *(result.test, result.size, result.variant, result.metric, result.baseline, result.value, None, None),
        *("inconclusive", result.runs, result.outliers, result.output, result.definition),
        note=note,
        threshold_pct=result.threshold_pct,
        is_only_shown=result.is_only_shown,
    )


def _with_common_names(recording: Recording) -> Recording:
    """Gives each job the same name on all sides. A new name gets a copy of the `TestInfo` of the old name."""
    runs = with_named_traits(_with_full_names([without_named_traits(run) for run in recording.runs]))
    if all(new is old for new, old in zip(runs, recording.runs, strict=True)):
        return recording
    tests = {test.name: test for test in recording.experiment.tests}
    for old, new in zip(recording.runs, runs, strict=True):
        if new.test not in tests and old.test in tests and new.size == old.size:
            tests[new.test] = replace(tests[old.test], name=new.test)
    gone = {run.test for run in recording.runs}.difference(run.test for run in runs)
    kept = tuple(test for name, test in tests.items() if name not in gone)
    return replace(recording, runs=tuple(runs), experiment=replace(recording.experiment, tests=kept))


def _with_full_names(runs: list[Run]) -> list[Run]:
    """Renames all runs of a benchmark to its full name, if any process needed that name to tell it from another.

    So the sides still agree on the name when one of them lacks the other benchmark.
    """
    full_names: dict[tuple[Case, str], set[Case]] = defaultdict(set)
    for run in runs:
        if run.full_case:
            full_names[run.case, run.variant].add(run.full_case)
    if not full_names:
        return runs
    in_use = {run.case for run in runs}
    needed = {case for (case, _), found in full_names.items() if case in found}
    # One side may have a file for each of several programs, which share a short name.
    ambiguous = {case for (case, _), found in full_names.items() if len(found) > 1}

    def renamed(run: Run) -> Run:
        full = run.full_case
        if not full or full == run.case:
            return run
        # If a Go benchmark fails at once, Go prints its name without the GOMAXPROCS ending. A number that was cut off
        # as that ending may be part of the name, so a failed run takes its full name if any run uses that name.
        is_full_name_known = full in (in_use if run.status == "failed" else needed)
        return replace(run, test=full.test, size=full.size) if is_full_name_known or run.case in ambiguous else run

    return list(map(renamed, runs))


def _in_common_units(recording: Recording) -> Recording:
    """Converts the values that are still in their printed unit (see `Run.units`) to the unit of the baseline.

    If the baseline has no such unit for a case and metric, the first side that has one decides.
    """
    places = {variant.name: place for place, variant in enumerate(recording.experiment.variants)}
    with_units = [run for run in recording.runs if run.units]
    common: dict[tuple[Case, str], str] = {}
    for run in sorted(with_units, key=lambda run: (places.get(run.variant, len(places)), run.round)):
        for metric, unit in run.units.items():
            common.setdefault((run.case, metric), unit)
    if all(common[run.case, metric] == unit for run in with_units for metric, unit in run.units.items()):
        return recording

    def converted(run: Run) -> Run:
        found = {metric: units.factor(unit, common[run.case, metric]) for metric, unit in run.units.items()}
        factors = {metric: factor for metric, factor in found.items() if factor}
        return replace(
            run,
            values={metric: value * factors.get(metric, 1) for metric, value in run.values.items()},
            steps={metric: step * factors.get(metric, 1) for metric, step in run.steps.items()},
            units={**run.units, **{metric: common[run.case, metric] for metric in factors}},
        )

    return replace(recording, runs=tuple(converted(run) if run.units else run for run in recording.runs))
