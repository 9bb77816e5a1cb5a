"""Estimates how much of a change may be due to the machine, where two sides were measured at different times.

Sides that take turns find the machine in the same state. Sides that were measured at different times may not: the
machine may have been faster, or busier, for one of them. For each such cause, this module finds the range by which it
may have shifted the ratio of the sides. The ranges are added up, and a verdict must hold at both ends of the sum. All
ratios here are logarithms.

The evidence comes from calibrations. A calibration is the time of a short, fixed piece of work after a round.
"""

import math
import statistics
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from statistics import fmean, median
from typing import Literal, NamedTuple

from pipeline.analysis.verdicts.estimate import Estimate
from pipeline.model.metrics import Metric
from pipeline.model.pairing import MOST_GROWTH
from pipeline.model.runs import Calibration, Case, Recording, Run

DriftCause = Literal["speed", "load", "outside_wait", "lockstep", "uncalibrated"]

# When the machine's speed changes, a program's time may change by between zero and this many times as much as the
# calibration's time.
_MOST_SENSITIVITY = 1.25
# This much drift is always allowed for, since a calibration misses some causes, such as another program's use of the
# memory bus.
_UNSEEN_DRIFT = 0.03
# The trial measures how much lockstep lengthens a side. It has only a few runs, so it may be too low by this much.
_UNSEEN_GROWTH = 0.05
# The assumptions for runs that were stored without calibrations: the machine may have been half or twice as fast, and
# the program may have had only a quarter of a CPU.
_UNKNOWN_SPEED, _UNKNOWN_SLOWDOWN = math.log(2), 4.0
# The variance that is assumed for one calibration's log time, where there are too few calibrations to compute it.
_ORDINARY_VARIANCE = 0.08**2
_FEWEST_CALIBRATIONS = 3
_FINE_ROUNDING = 0.001
"""A value counts as printed with many digits if its relative rounding error is below this."""


class Range(NamedTuple):
    """The least and the most that the logarithm of a ratio may be."""

    low: float = 0.0
    high: float = 0.0

    def minus(self, other: "Range") -> "Range":
        return Range(self.low - other.high, self.high - other.low)


@dataclass(frozen=True)
class _Conditions:
    """What is known of the machine while one side of one case was measured."""

    runs: Sequence[Run]
    """The runs that have the times of a whole process."""
    calibrations: Sequence[Calibration]

    @property
    def cpu_share(self) -> float:
        """The share of the side's wall time that depends on the speed of the CPU."""
        return min(median(_cpu_share(run) for run in self.runs), 1.0) if self.runs else 1.0

    def speed(self) -> tuple[float, float]:
        """Returns the mean logarithm of the calibrations' CPU time, and the squared standard error of that mean."""
        times = [math.log(calibration.cpu_s) for calibration in self.calibrations]
        variance = statistics.variance(times) if len(times) >= _FEWEST_CALIBRATIONS else _ORDINARY_VARIANCE
        return fmean(times), variance / len(times)

    def queueing(self) -> Range:
        """Returns by how much waiting for a free CPU lengthened the side's wall time.

        The wait of the program's first thread was measured. Its other threads and its child processes may have waited
        as much as the calibration did.
        """
        if not self.runs or all(run.leaves_out_queueing for run in self.runs):
            return Range()
        slowdowns = [calibration.elapsed_s / calibration.cpu_s for calibration in self.calibrations]
        slowdown = max(median(slowdowns), 1.0) if slowdowns else _UNKNOWN_SLOWDOWN
        known = median(run.queued_s / run.values["wall_s"] for run in self.runs)
        possible = min(self.cpu_share * (slowdown - 1), 1 - (1 / slowdown if slowdowns else self.cpu_share))
        return Range(_lengthening(known), _lengthening(max(known, possible)))

    def outside_wait(self) -> Range:
        """Returns how much of the side's time may be due to a disk or a server, whose speed no calibration measures."""
        return Range(0.0, _lengthening(1 - self.cpu_share)) if any(run.waits_for for run in self.runs) else Range()

    def growth(self, cpu_share: float) -> Range:
        """Returns by how much sharing a CPU in lockstep lengthened the side's times."""
        shared, most = [run for run in self.runs if run.pairing == "lockstep"], math.log(MOST_GROWTH)
        if not shared:
            return Range()
        if not all(run.growth for run in shared):
            return Range(-most, most)
        measured = max(math.log(run.growth[1]) for run in shared if run.growth)
        return Range(0.0, min(max(measured, 0.0) + _UNSEEN_GROWTH * cpu_share, most))


class Drift:
    """Holds what a recording says about the state of the machine, and widens unpaired estimates to allow for drift."""

    def __init__(self, recording: Recording) -> None:
        self._runs: dict[tuple[Case, str], list[Run]] = defaultdict(list)
        self._tasks: dict[Case, Case] = {}
        self._calibrations: dict[tuple[str, str], set[Calibration]] = defaultdict(set)
        for run in recording.runs:
            if run.calibration and run.calibration.cpu_s > 0:
                self._calibrations[run.variant, run.session].add(run.calibration)
            if run.kind == "bare" and run.status == "ok":
                self._tasks[run.case] = run.task_case
                if run.values.get("wall_s"):
                    self._runs[run.task_case, run.variant].append(run)

    def allowed_for(
        self, cell: Estimate, case: Case, metric: Metric, sessions: Mapping[str, set[str]]
    ) -> tuple[Estimate, DriftCause | None]:
        """Returns the estimate with its range of drift, and the cause that adds the most to that range.

        `sessions` gives the sessions in which each of the two sides was measured, the baseline first. Differences,
        counts and amounts of memory are returned unchanged, with no cause.
        """
        if cell.unit or _is_count(cell, metric) or metric.quantity == "bytes":
            return cell, None
        before, after = (self._conditions(case, side, side_sessions) for side, side_sessions in sessions.items())
        cpu_share = max(before.cpu_share, after.cpu_share) if metric.name == "wall_s" else 1.0
        parts: dict[DriftCause, Range] = {}
        if metric.role == "judged":
            parts["lockstep"] = after.growth(cpu_share).minus(before.growth(cpu_share))
        squared_error = 0.0
        if before.calibrations and after.calibrations:
            (old, old_error), (new, new_error) = before.speed(), after.speed()
            shift, squared_error = _MOST_SENSITIVITY * (new - old), (old_error + new_error) * cpu_share**2
            parts["speed"] = Range(
                (min(shift, 0) - _UNSEEN_DRIFT) * cpu_share, (max(shift, 0) + _UNSEEN_DRIFT) * cpu_share
            )
        elif before.calibrations or after.calibrations:
            parts["uncalibrated"] = Range(-_UNKNOWN_SPEED * cpu_share, _UNKNOWN_SPEED * cpu_share)
        # Runs that were read from log files have no calibrations. The machine's load during them is unknown, and the
        # report says so.
        if (before.calibrations or after.calibrations) and metric.name != "cpu_s":
            parts["load"] = after.queueing().minus(before.queueing())
            parts["outside_wait"] = after.outside_wait().minus(before.outside_wait())
        low, high = sum(min(part.low, 0) for part in parts.values()), sum(max(part.high, 0) for part in parts.values())
        if low == high:
            return cell, None
        extra = squared_error / cell.scale
        cell = replace(
            cell,
            drift=(low, high) if metric.lower_is_better else (-high, -low),
            variance=cell.variance + extra,
            variance_without_spikes=cell.variance_without_spikes + extra,
        )
        return cell, max(parts, key=lambda cause: max(map(abs, parts[cause])))

    def _conditions(self, case: Case, side: str, sessions: set[str]) -> _Conditions:
        runs = [run for run in self._runs[self._tasks.get(case, case), side] if run.session in sessions]
        return _Conditions(
            runs, [calibration for session in sessions for calibration in self._calibrations[side, session]]
        )


def _is_count(cell: Estimate, metric: Metric) -> bool:
    """Returns whether a metric that the program reports seems to be an exact count, which drift cannot change.

    A count is equal in all runs of a side. A time can be equal too, if it is printed with few digits. So a constant
    value is taken for a count only if it has no unit, or is printed with many digits.
    """
    is_constant = len(set(cell.baseline)) == len(set(cell.variant)) == 1
    return metric.is_self_reported and is_constant and (not metric.unit or cell.bias < _FINE_ROUNDING)


def _cpu_share(run: Run) -> float:
    return run.values.get("cpu_s", run.values["wall_s"]) / run.values["wall_s"]


def _lengthening(share: float) -> float:
    """Returns log(whole / rest), where `share` of the whole time is a delay: a share of 0.5 gives log(2)."""
    return -math.log(max(1 - share, 1e-3))
