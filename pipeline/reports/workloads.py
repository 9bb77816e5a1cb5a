"""Make the GPU views of workloads: either of those given to `view`, or of those that `profile` tests recorded."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from pipeline.analysis.gpu import workload_changes
from pipeline.analysis.gpu.workload_findings import analysed
from pipeline.model.report import Report
from pipeline.model.runs import Case, Recording
from pipeline.model.workloads import BLOB_ROLE, GpuViews, Workload
from variants.system.errors import UsageError

MOST_INPUTS = 200


def load(paths: Sequence[Path]) -> GpuViews:
    """Read the workloads at these paths. Those with equal names get their source added to the name."""
    from pipeline.readers.workloads import recognise

    inputs = {entry.resolve(): entry for path in paths for entry in recognise.inputs_at(path)}
    if len(inputs) > MOST_INPUTS:
        raise UsageError(f"That is {len(inputs)} workloads, and one page takes {MOST_INPUTS}. Name fewer of them.")
    workloads = [workload for path in inputs.values() for workload in recognise.read(path)]
    uses = Counter(workload.name for workload in workloads)
    named = (
        replace(workload, name=f"{workload.name} ({workload.source})") if uses[workload.name] > 1 else workload
        for workload in workloads
    )
    return GpuViews(tuple(map(analysed, named)))


def with_workloads(report: Report, recording: Recording) -> Report:
    """Add the GPU views of the workloads that the runs have stored, if there are any."""
    digests = {(run.case, run.variant): run.blobs[BLOB_ROLE] for run in recording.runs if BLOB_ROLE in run.blobs}
    if not digests:
        return report
    from pipeline.readers.workloads import stored

    tests = [test.name for test in report.tests]
    variants = report.experiment.side_names
    cases = sorted({case for case, _ in digests}, key=lambda case: (tests.index(case.test), case.size or 0))
    workloads: dict[tuple[Case, str], Workload] = {}
    warnings = []
    for case, variant in ((case, variant) for case in cases for variant in variants if (case, variant) in digests):
        if workload := stored.parse(recording.blobs.get(digests[case, variant], b"")):
            workloads[case, variant] = analysed(replace(workload, name=f"{variant}: {case}"))
        else:
            warnings.append(f"The stored workload of {case} on {variant} is lost or damaged, so it has no GPU views.")
    views = GpuViews(tuple(workloads.values()), tuple(workload_changes.pairings(report, workloads)))
    warnings += workload_changes.warnings(views.pairings, views.workloads)
    return replace(
        report, gpu=views if workloads else None, warnings=tuple(dict.fromkeys((*report.warnings, *warnings)))
    )
