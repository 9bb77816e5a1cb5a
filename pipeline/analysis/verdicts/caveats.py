"""Writes the warnings that a reader must see before trusting the verdicts."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

from pipeline.analysis.verdicts import harnesses, main_thread, unfinished
from pipeline.analysis.verdicts.estimate import FEWEST_RUNS
from pipeline.model.names import listing
from pipeline.model.report import OutputCheck, Result
from pipeline.model.runs import Recording, SideInfo


def caveats(recording: Recording, results: Sequence[Result], outputs: Sequence[OutputCheck]) -> list[str]:
    """Returns the warnings that were stored while measuring and those that follow from the results, each once."""
    experiment = recording.experiment
    warnings = [*experiment.warnings, *recording.warnings, *(note for run in recording.runs for note in run.notes)]
    warnings += [*unfinished.warnings(recording), *harnesses.warnings(recording)]
    warnings += main_thread.warnings(results)
    unjudged = [metric for metric in recording.metrics.values() if metric.role == "undefined"]
    if unlike := [metric.name for metric in unjudged if metric.is_self_reported]:
        warnings.append(
            f"The tests or the versions give {listing(unlike)} different units or directions, "
            "so there is no verdict on "
            "that. Give each meaning a name of its own."
        )
    if undefined := [metric.name for metric in unjudged if not metric.is_self_reported]:
        warnings.append(
            f"The stored runs do not say whether more or less of {listing(undefined)} is better, so there is no "
            "verdict on that. The values are in samples.csv."
        )
    measured = {result.metric for result in results if result.is_judged}
    if measured and (absent := [name for name in experiment.plan.gating if name not in measured]):
        warnings.append(
            f"[gate] metrics names {listing(absent)}, which no test gave. They gave {listing(sorted(measured))}."
        )
    if not experiment.finished:
        warnings.append(
            "This run was interrupted, and the report holds only the finished iterations. To go on, "
            "repeat the command with --resume."
        )
    if experiment.has_baseline:
        judged = [result for result in results if result.is_judged]
        warnings += _about_unpaired_runs(recording, judged)
        for variant in experiment.variants[1:]:
            variant_results = [result for result in judged if result.variant == variant.name]
            warnings += _about_the_code(experiment.variants[0], variant, variant_results)
            warnings += _about_the_runs(variant.name, variant_results)
            if any(result.paired is False for result in variant_results):
                warnings += _about_the_hosts(recording, experiment.variants[0].name, variant.name)
    excused = {test.name for test in experiment.tests if test.unchecked}
    excused.update(run.test for run in recording.runs if run.looks_like)
    excused.update(check.case.test for check in outputs if check.is_excused)
    unchecked = {
        str(check.case): None for check in outputs if check.status == "unchecked" and check.case.test not in excused
    }
    if unchecked:
        warnings.append(
            f"The output of {listing(list(unchecked))} varies between runs or was not stored, so the versions may not "
            "have done the same work. report.html shows a line that varies. Leave such lines out with ignore_output, "
            "or set check_output = false."
        )
    return list(dict.fromkeys(warnings))


def _about_unpaired_runs(recording: Recording, results: Sequence[Result]) -> Iterator[str]:
    if unpaired := list(dict.fromkeys(result.variant for result in results if result.paired is False)):
        limit = (
            "Its intervals and verdicts allow for what may have changed in the machine between the two measurements."
            if any(run.calibration for run in recording.runs)
            else "It cannot tell a change in the code from a change in the machine between the two measurements."
        )
        yield (
            f"The runs of {listing(unpaired)} were not interleaved with the baseline's, so an unpaired method was "
            f"used. {limit}"
        )


def _about_the_code(baseline: SideInfo, variant: SideInfo, results: Sequence[Result]) -> Iterator[str]:
    """Warns if a variant runs on other packages than the baseline, or if its code is the same as the baseline's."""
    differences = _package_differences(baseline.packages, variant.packages)
    if baseline.python != variant.python:
        differences.insert(0, f"Python {baseline.python} -> {variant.python}")
    if differences:
        yield f"{variant.name} runs on other packages than the baseline: {', '.join(differences)}."
    if variant.code_digest and variant.code_digest == baseline.code_digest:
        if differences or variant.settings_digest != baseline.settings_digest:
            yield f"The measured code of {variant.name} is identical to the baseline's; only its settings differ."
        else:
            changed = any(result.verdict in ("better", "worse") for result in results)
            conclusion = " The changes shown for it are therefore false alarms." if changed else ""
            yield f"The measured code of {variant.name} is identical to the baseline's.{conclusion}"


def _package_differences(old: Mapping[str, str], new: Mapping[str, str]) -> list[str]:
    names = [name for name in sorted({*old, *new}) if old.get(name) != new.get(name)]
    return [f"{name} {old.get(name, '(absent)')} -> {new.get(name, '(absent)')}" for name in names]


def _about_the_runs(name: str, results: Sequence[Result]) -> Iterator[str]:
    """Warns of too few runs, of cases that a side lacks, and of medians that mislead."""
    if any(result.paired is None and result.runs_needed for result in results):
        yield f"Too few runs for a verdict: that takes at least {FEWEST_RUNS} iterations, and usually 5."
    missing = Counter(str(result.case) for result in results if result.verdict == "missing")
    if missing:
        yield (
            f"Left out of the overall figure, since the baseline or {name} has no result for them: "
            f"{listing(list(missing))}."
        )
    spiky = [f"{result.case} {result.metric} ({result.note})" for result in results if result.spiky]
    if spiky:
        yield f"Outliers that the medians of {name} hide: {listing(spiky, '; ', 3)}."
    misleading = [
        f"{result.case} {result.metric} "
        f"({result.change_pct:+.1f}% by the medians, {result.by_round_pct:+.1f}% run against run)"
        for result in results
        if result.by_round_pct is not None and not _medians_give_the_verdict(result)
    ]
    if misleading:
        examples = listing(misleading, "; ", 3)
        yield (
            f"The runs varied so much that the medians of {name} mislead. The verdicts compare each run with the "
            f"baseline's run next to it: {examples}."
        )


def _medians_give_the_verdict(result: Result) -> bool:
    """Whether a reader of the medians would see the change that was found, although not its size."""
    change_pct, estimate_pct = result.change_pct or 0.0, result.estimate_pct or 0.0
    return (
        result.verdict in ("worse", "better")
        and change_pct * estimate_pct > 0
        and abs(change_pct) >= result.threshold_pct
    )


def _about_the_hosts(recording: Recording, baseline: str, name: str) -> Iterator[str]:
    before, after = (
        sorted({run.host for run in recording.runs if run.variant == side and run.host}) for side in (baseline, name)
    )
    if before and after and before != after:
        yield f"{name} was measured on {listing(after)}, but {baseline} on {listing(before)}."
