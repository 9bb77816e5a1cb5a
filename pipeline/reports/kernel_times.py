"""Add to a report why the time of each GPU kernel changed."""

import json
from dataclasses import replace

from pipeline.analysis.gpu.kernel_causes import kernel_causes
from pipeline.analysis.verdicts.twins import aligned
from pipeline.model.kernel_times import ANALYSIS_ROLE, COUNTERS, GPUS_ROLE, Reading, traced_test
from pipeline.model.report import Report
from pipeline.model.runs import Recording


def with_kernel_causes(report: Report, recording: Recording) -> Report:
    """The report must have its GPU views and its compiled kernels already."""
    if not any(traced_test(test.name) for test in recording.experiment.tests):
        return report
    runs = [run for run in aligned(recording).runs if traced_test(run.task_case.test)]
    gpus: set[str] = set()
    analyses = {}
    for run in runs:
        if content := recording.blobs.get(run.blobs[GPUS_ROLE]) if GPUS_ROLE in run.blobs else None:
            gpus.update(json.loads(content))
        if content := recording.blobs.get(run.blobs[ANALYSIS_ROLE]) if ANALYSIS_ROLE in run.blobs else None:
            by_kernel = json.loads(content).items()
            analyses[run.case, run.variant] = {name: [Reading(*row) for row in rows] for name, rows in by_kernel}
    causes = kernel_causes(report, {run.case: run.job for run in runs if run.job}, gpus, analyses)
    notes = (note for run in runs if run.kind == COUNTERS for note in run.notes)
    return replace(
        report,
        kernel_causes={(cause.case, cause.variant): cause for cause in causes},
        warnings=tuple(dict.fromkeys((*report.warnings, *notes))),
    )
