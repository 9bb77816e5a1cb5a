"""Add to a report what the stored profiles say."""

from collections import defaultdict
from dataclasses import replace

from pipeline.analysis.hotspots import explain
from pipeline.model.hotspots import Profile
from pipeline.model.report import Report
from pipeline.model.runs import Case, Recording
from pipeline.readers import scalene


def with_hotspots(report: Report, recording: Recording) -> Report:
    profiles: dict[tuple[Case, str], list[Profile]] = defaultdict(list)
    for run in recording.runs:
        if stored := recording.blobs.get(run.blobs.get("profile", "")):
            profiles[run.case, run.variant].append(scalene.load(stored))
    return replace(report, explanations=tuple(explain(profiles)))
