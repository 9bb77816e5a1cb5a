"""Makes a report from stored runs, whether they were just measured or read from files."""

from collections.abc import Collection
from dataclasses import replace
from pathlib import Path

from pipeline.analysis.report import analyse
from pipeline.analysis.verdicts.gate import tripped
from pipeline.model.gate import Condition
from pipeline.model.kernel_times import COUNTERS
from pipeline.model.report import Report
from pipeline.model.runs import Recording
from pipeline.reports import kernels
from pipeline.reports.hotspots import with_hotspots, without_disturbed_runs
from pipeline.reports.kernel_times import with_kernel_causes
from pipeline.reports.workloads import with_workloads
from pipeline.store import recordings
from variants.system.errors import UsageError


def make_report(recording: Recording, fail_on: Collection[Condition] = ()) -> Report:
    """Judge the runs, add the hotspots, the GPU views and the kernels, and note what trips the gate."""
    # The runs that collect a GPU's counters are neither timed nor profiles of lines.
    timed = without_disturbed_runs(recording.without(COUNTERS))
    report = with_workloads(with_hotspots(analyse(timed), timed), recording)
    report = with_kernel_causes(kernels.with_kernels(report, recording), recording)
    if "kernels" in fail_on:
        kernels.check_the_gate(report)
    return replace(report, gate=tuple(dict.fromkeys(fail_on)), tripped=tuple(tripped(report, fail_on)))


def load_output_folder(folder: Path, threshold_pct: float | None = None) -> Recording:
    """Load the runs that an output folder holds. `threshold_pct`, if given, replaces all the stored thresholds."""
    runs_folder = next((path for path in (folder / "runs", folder) if (path / "experiment.json").is_file()), None)
    if runs_folder is None:
        raise UsageError(
            f"{folder} holds no stored runs (no runs/experiment.json). Name a folder that perf-compare wrote, whole."
        )
    recording = recordings.load(runs_folder)
    if threshold_pct is None:
        return recording
    plan = replace(recording.experiment.plan, threshold_pct=threshold_pct, thresholds=())
    return replace(recording, experiment=replace(recording.experiment, plan=plan))
