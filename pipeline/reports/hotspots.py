"""Add to a report what the stored profiles say."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from pydantic import TypeAdapter

from pipeline.analysis.hotspots.advice import with_gains_up_to
from pipeline.analysis.hotspots.explanation import explain
from pipeline.analysis.hotspots.faults import Fault, faults
from pipeline.analysis.hotspots.memory import explain_memory
from pipeline.analysis.report import analyse
from pipeline.analysis.verdicts.twins import aligned
from pipeline.instruments import stored
from pipeline.model.hotspots import PROFILE_ROLE, Changes, Explanation, Profile, case_file_name
from pipeline.model.metrics import Quantity
from pipeline.model.names import file_name, listing
from pipeline.model.report import Report
from pipeline.model.runs import Case, Kind, Recording, SideInfo

_CHANGES = TypeAdapter(Changes)
_Side = tuple[str, list[Profile]]
"""A side's name and its profiles."""


def without_disturbed_runs(recording: Recording) -> Recording:
    """Drop the profiled runs in which the profiler changed the program's behaviour, and warn of faulty profiles."""
    all_faults = faults(recording)
    unusable = {(fault.case, fault.kind) for fault in all_faults if fault.disturbed}
    if not all_faults:
        return recording
    runs = tuple(run for run in recording.runs if (run.task_case, run.kind) not in unusable)
    profiled: dict[Case, set[Kind]] = defaultdict(set)
    sides: dict[tuple[Case, Kind], set[str]] = defaultdict(set)
    for run in runs:
        if PROFILE_ROLE in run.blobs:
            sides[run.task_case, run.kind].add(run.variant)
    for (case, kind), names in sides.items():
        if len(names) > 1 or not recording.experiment.has_baseline:
            profiled[case].add(kind)
    return replace(recording, runs=runs, warnings=(*recording.warnings, *_about(all_faults, profiled)))


def _about(all_faults: Sequence[Fault], profiled: Mapping[Case, set[Kind]]) -> Iterator[str]:
    """Return the warnings about faulty profiles. Cases that have the same fault share one warning."""
    cases: dict[tuple[str, str], list[str]] = defaultdict(list)
    for fault in all_faults:
        name = stored.profiler_named(fault.kind).title
        quantity = stored.profiler_named(fault.kind).quantity
        rest = map(stored.profiler_named, sorted(profiled[fault.case] - {fault.kind}))
        others = [profiler.title for profiler in rest if profiler.quantity == quantity]
        instead = f"The lines are from {' and '.join(others)} alone." if others else ""
        if fault.kind in profiled[fault.case]:
            instead = "Its other rounds are used."
        if fault.disturbed:
            words = f"{name} disturbs ", f" on {fault.variant}, so its figures are left out; bare timings stand."
        else:
            words = f"{name}'s profile of ", " is missing; bare timings stand."
        cases[words[0], " ".join(filter(None, (words[1], instead, fault.text)))].append(str(fault.case))
    return (f"{before}{listing(names)}{after}" for (before, after), names in cases.items())


def with_hotspots(report: Report, recording: Recording) -> Report:
    """Add an explanation for each profiled case and variant, and the profilers' own reports as files."""
    profiles: dict[Case, dict[str, list[Profile]]] = defaultdict(lambda: defaultdict(list))
    files, warnings = dict(report.files), list(report.warnings)
    for run in sorted((run for run in recording.runs if PROFILE_ROLE in run.blobs), key=lambda run: run.round):
        try:
            profile = stored.load(recording.blobs[run.blobs[PROFILE_ROLE]])
        except (KeyError, ValueError):
            warnings.append(f"A stored profile of {run.case} on {run.variant} is lost or damaged; it is left out.")
            continue
        profiles[run.case][run.variant].append(profile)
        if viewable := recording.blobs.get(run.blobs.get(run.kind, "")):
            files.setdefault(f"profiles/{case_file_name(run.case)}/{file_name(run.variant)}.json", viewable)
    variants, threshold_pct = recording.experiment.variants, recording.experiment.plan.threshold_pct
    changes = {variant.name: _stored_changes(variant, recording) for variant in variants}
    order = {test.name: position for position, test in enumerate(report.tests)}
    rows: dict[Case, dict[Case, None]] = defaultdict(dict)
    for run in aligned(recording).runs if profiles else ():
        if run.job and run.case not in profiles:
            rows[run.job][run.case] = None
    peaks = {(result.case, result.variant): result for result in report.results if result.metric == "peak_rss_mb"}
    times = {(result.case, result.variant): result.value for result in report.results if result.metric == "wall_s"}
    explanations, of_memory = [], []
    for case in sorted(profiles, key=lambda case: (order.get(case.test, 0), case.size or 0)):
        baseline, sides = _sides(profiles[case], "time", report)
        for side in sides:
            explanation = explain(case, side, baseline, changes[side[0]], threshold_pct)
            # The profile of a suite's benchmark covers many iterations, and its measured time only one.
            if (whole_s := times.get((case, side[0]))) and not explanation.iterations:
                explanation = with_gains_up_to(explanation, whole_s)
            explanations.append(replace(explanation, rows=tuple(rows[case])))
            warnings += [f"{case.test}: {explanation.gap}"] * bool(explanation.gap)
        baseline, sides = _sides(profiles[case], "bytes", report)
        for side in sides:
            peak = peaks.get((case, side[0]))
            if (
                baseline
                and peak
                and peak.verdict != "same"
                and peak.value
                and peak.baseline
                and peak.value != peak.baseline
            ):
                of_memory.append(explain_memory(case, side, baseline, changes[side[0]], peak.value - peak.baseline))
    return replace(
        report,
        explanations=tuple(explanations),
        memory_explanations=tuple(of_memory),
        files=files,
        warnings=tuple(dict.fromkeys(warnings)),
    )


def _sides(
    profiles: Mapping[str, list[Profile]], quantity: Quantity, report: Report
) -> tuple[_Side | None, list[_Side]]:
    """Return the baseline, if it and another side have profiles of this quantity, and the other sides that have."""
    sides = []
    for variant in report.experiment.variants:
        if fitting := [profile for profile in profiles.get(variant.name, ()) if profile.profiler.quantity == quantity]:
            sides.append((variant.name, fitting))
    baseline = sides.pop(0) if len(sides) > 1 and sides[0][0] == report.baseline else None
    return baseline, sides


def unexplained(recording: Recording) -> set[Case]:
    """Return the profiled cases in which a variant may have changed, and no line explains the difference."""
    report = with_hotspots(analyse(recording), without_disturbed_runs(recording))
    judged = {(result.case, result.variant) for result in report.judged}
    not_same = {(result.case, result.variant) for result in report.judged if result.verdict != "same"}

    def is_unchanged(explanation: Explanation) -> bool:
        cells = {(case, explanation.variant) for case in (explanation.case, *explanation.rows)}
        return not cells.isdisjoint(judged) and cells.isdisjoint(not_same)

    return {
        explanation.case
        for explanation in report.explanations
        if not (explanation.is_explained or is_unchanged(explanation))
    }


def _stored_changes(variant: SideInfo, recording: Recording) -> Changes | None:
    try:
        changes = _CHANGES.validate_json(recording.blobs[variant.blobs["changes"]])
    except (KeyError, ValueError):
        return None
    # A variant with settings of its own may have changed for those, so no edit is suspected.
    baseline = recording.experiment.variants[0]
    is_alike = (variant.build_args, variant.env) == (baseline.build_args, baseline.env)
    return changes if is_alike else replace(changes, edits=())
