"""Writes a cell's note, which says why the cell is undecided, or what the change that is shown hides."""

import math

from pipeline.analysis.verdicts.drift import DriftCause
from pipeline.analysis.verdicts.estimate import Estimate
from pipeline.analysis.verdicts.judging import Judgement
from pipeline.model.pairing import REUSING_FLAGS
from pipeline.model.report import Result
from pipeline.model.runs import Experiment

_DRIFT: dict[DriftCause, str] = {
    "speed": "the speed of the machine may have drifted by too much to tell",
    "load": "the machine was busy with other work",
    "outside_wait": "it waits for a disk or a server, whose speed may have drifted",
    "lockstep": "one version's times were taken on a shared CPU (lockstep), which adds an unknown amount to them",
    "uncalibrated": "the older runs were stored without a measure of the machine's speed",
}


def about_drift(cause: DriftCause, experiment: Experiment) -> str:
    """Returns the note, with a remedy, for a cell that is undecided because the machine may have changed."""
    flag = next((flag for flag in REUSING_FLAGS if flag in experiment.command), None)
    remedy = f"run the same command without {flag}" if flag else "measure both versions in one run of perf-compare"
    return f"the versions were measured at different times, and {_DRIFT[cause]}; {remedy}"


def note_of(result: Result, cell: Estimate, judgement: Judgement, drift_note: str = "") -> str:
    """Returns the note for a cell, given its judgement. Returns an empty string if the cell needs none."""
    if judgement.obstacle == "drift":
        return drift_note
    if judgement.obstacle == "rounding":
        if result.definition.is_self_reported:
            return "the program prints too few digits to tell"
        return "the values are recorded too coarsely to tell"
    if judgement.spikes:
        mean = judgement.spikes.mean
        is_counted = mean > cell.centre and result.outliers >= max(judgement.spikes.count, 1)
        are_outliers = "is an outlier" if result.outliers == 1 else "are outliers"
        subject = f"{result.outliers} of its {result.runs} runs {are_outliers}, and" if is_counted else "some runs"
        basis = "; the change shown is that of the mean" if judgement.is_of_means else ""
        return f"{subject} move the mean by {percent(mean):+.0f}%{basis}"
    seems_same = max(abs(percent(bound)) for bound in judgement.interval) < result.threshold_pct
    if judgement.direction == "unknown" and seems_same and cell.understatement > 1:
        return (
            "it is near the threshold, and sharing a CPU (lockstep) can make a change look too small; "
            "--pairing sequential avoids that"
        )
    return ""


def percent(logarithm: float) -> float:
    """Converts the logarithm of a ratio to a change in percent: log(1.1) gives 10. The cap prevents an overflow."""
    return math.expm1(min(logarithm, 20)) * 100
