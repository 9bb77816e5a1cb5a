"""Add to a report what the stored profiles say."""

from collections import defaultdict
from dataclasses import replace

from pydantic import TypeAdapter

from pipeline.analysis.hotspots.explanation import explain
from pipeline.model.hotspots import Changes, Profile, case_file_name
from pipeline.model.names import file_name
from pipeline.model.report import Report
from pipeline.model.runs import Case, Recording, SideInfo
from pipeline.readers import scalene

_CHANGES = TypeAdapter(Changes)


def with_hotspots(report: Report, recording: Recording) -> Report:
    profiles: dict[Case, dict[str, list[Profile]]] = defaultdict(lambda: defaultdict(list))
    files, warnings = dict(report.files), list(report.warnings)
    for run in sorted((run for run in recording.runs if "profile" in run.blobs), key=lambda run: run.round):
        try:
            profile = scalene.load(recording.blobs[run.blobs["profile"]])
        except (KeyError, ValueError):
            warnings.append(f"A stored profile of {run.case} on {run.variant} is lost or damaged; it is left out.")
            continue
        profiles[run.case][run.variant].append(profile)
        if viewable := recording.blobs.get(run.blobs.get("scalene", "")):
            files.setdefault(f"profiles/{case_file_name(run.case)}/{file_name(run.variant)}.json", viewable)
    for run in recording.runs:
        if run.kind == "scalene" and run.status != "ok":
            cause = f" {run.stderr.splitlines()[-1]}" if run.stderr else ""
            reason = run.reason if run.status == "missing" else f"Under Scalene it {run.reason}"
            warnings.append(
                f"The profile of {run.case} on {run.variant} is missing; bare timings stand. {reason}{cause}"
            )
    variants, threshold_pct = recording.experiment.variants, recording.experiment.plan.threshold_pct
    changes = {variant.name: _stored_changes(variant, recording) for variant in variants}
    order = {test.name: position for position, test in enumerate(report.tests)}
    explanations = []
    for case in sorted(profiles, key=lambda case: (order.get(case.test, 0), case.size or 0)):
        sides = [(variant.name, profiles[case][variant.name]) for variant in variants if variant.name in profiles[case]]
        baseline = sides.pop(0) if len(sides) > 1 and sides[0][0] == report.baseline else None
        explanations += [explain(case, side, baseline, changes[side[0]], threshold_pct) for side in sides]
    return replace(report, explanations=tuple(explanations), files=files, warnings=tuple(dict.fromkeys(warnings)))


def _stored_changes(variant: SideInfo, recording: Recording) -> Changes | None:
    try:
        return _CHANGES.validate_json(recording.blobs[variant.blobs["changes"]])
    except (KeyError, ValueError):
        return None
