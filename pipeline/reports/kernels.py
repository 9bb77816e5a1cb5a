"""Add the comparison of GPU kernels to a report, from the lists that are stored with its sides."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from pipeline.analysis.kernels.comparison import doubts, kernel_report
from pipeline.model.kernels import BLOB_ROLE, Inventory
from pipeline.model.report import Report
from pipeline.model.runs import Recording
from pipeline.store import kernel_lists
from variants.system.errors import UsageError

NOTHING_TO_GATE = (
    "The gate's condition 'kernels' could never trip, since no version has an AMD GPU kernel. "
    "Check that the build compiles them, or leave the condition out."
)


def with_kernels(report: Report, recording: Recording) -> Report:
    experiment = recording.experiment
    digests = {side.name: side.blobs[BLOB_ROLE] for side in experiment.variants if BLOB_ROLE in side.blobs}
    if not digests:
        return report
    contents = {name: recording.blobs.get(digest) for name, digest in digests.items()}
    inventories = {name: kernel_lists.load(content) for name, content in contents.items() if content}
    kernels = kernel_report(inventories, experiment.side_names, has_baseline=experiment.has_baseline)
    return replace(report, kernels=kernels, warnings=(*kernels.doubts, *report.warnings))


def check_comparable(inventories: Mapping[str, Inventory], sides: Sequence[str], *, gates: bool) -> None:
    """Raise UsageError if kernels were asked about and cannot be read.

    Without a gate, the kernels that were read are still worth a report if others are only bitcode.
    """
    if not gates:
        inventories = {name: replace(side, unlinked=()) if side.kernels else side for name, side in inventories.items()}
    if reasons := doubts(inventories, sides):
        raise UsageError("\n".join(reasons[:10]))


def check_the_gate(report: Report) -> None:
    """Raise UsageError unless a gate on kernels can judge this report. It must not pass for want of kernels."""
    if report.kernels and report.kernels.doubts:
        raise UsageError(f"--fail-on kernels cannot be checked. {report.kernels.doubts[0]}")
    if report.compared and not report.kernels:
        raise UsageError(NOTHING_TO_GATE)
    for variant in report.compared:
        if report.kernels and report.kernels.has_none_in_common(variant):
            raise UsageError(
                f"--fail-on kernels cannot be checked, since {variant} has none of the baseline's kernels for the same "
                "architecture. Build both alike, or leave the condition out to see what is new and what is gone."
            )
