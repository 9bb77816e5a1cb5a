"""Finds the profiled runs that cannot be trusted, because the profiler changed what the program did or saw nothing."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from statistics import median
from typing import NamedTuple

from pipeline.model.failures import error_summary
from pipeline.model.hotspots import Profile
from pipeline.model.metrics import PROFILED_TIME
from pipeline.model.runs import Case, Kind, Recording, Run

# The seconds by which a profiled time may fall short of a bare run's. Only the bare run's time includes starting the
# interpreter, and importing the standard modules that a profiler has already imported.
_START_S = 0.15
# A profiled time is plausible if it lies between _SHORTEST * usual - _START_S and _LONGEST * usual + _SLACK_S.
_SHORTEST, _LONGEST, _SLACK_S = 0.6, 4.0, 1.0


class Fault(NamedTuple):
    """Why a profiler's runs of a case are not used, on any side."""

    case: Case
    kind: Kind
    """The name of the instrument."""
    variant: str
    text: str
    """What went wrong, in whole sentences."""
    disturbed: bool
    """Whether the program behaved differently under the instrument. If not, the instrument only gave no profile."""


def faults(recording: Recording) -> list[Fault]:
    """Returns the first fault, if any, of each case and instrument."""
    runs: dict[tuple[Case, str], dict[Kind, list[Run]]] = defaultdict(lambda: defaultdict(list))
    for run in recording.runs:
        runs[run.task_case, run.variant][run.kind].append(run)
    first_faults: dict[tuple[Case, Kind], Fault] = {}
    # Where a test's process gets no verdict (`TestInfo.unjudged`), the program decides for itself how long it runs. So
    # its profiled times are not compared with its bare times.
    unjudged = {test.name for test in recording.experiment.tests if test.unjudged}
    for (case, variant), by_kind in runs.items():
        bare = [run for run in by_kind.get("bare", ()) if run.status == "ok"]
        if case.test in unjudged:
            bare = [replace(run, values={}) for run in bare]
        for kind in (kind for kind in by_kind if kind != "bare"):
            lost = next((run.reason for run in by_kind[kind] if run.status == "missing"), "")
            if text := _disturbance(by_kind[kind], bare) or lost:
                first_faults.setdefault((case, kind), Fault(case, kind, variant, text, disturbed=text != lost))
    return list(first_faults.values())


def _disturbance(profiled: Sequence[Run], bare: Sequence[Run]) -> str:
    """Says how the profiled runs differ from the bare ones: by failing, in output, or in time. Empty if they do not."""
    if failed := next((run for run in profiled if run.status in ("failed", "timeout")), None):
        how = "It timed out." if failed.status == "timeout" else f"It {failed.reason.partition('. ')[0].rstrip('.')}."
        return f"{how} {error_summary(failed.stderr)}".strip()
    # One bare run cannot show that the output is the same each time.
    usual = {run.blobs.get("output") for run in bare}
    if len(bare) > 1 and len(usual) == 1 and None not in usual:
        outputs = [run.blobs["output"] for run in profiled if "output" in run.blobs]
        if not usual.issuperset(outputs):
            return "Its output was not that of the bare runs."
    timed = [run for run in profiled if PROFILED_TIME in run.values]
    bare = [run for run in bare if "wall_s" in run.values]
    if not (timed and bare):
        return ""
    if all(run.calibration for run in timed):
        longest_s = max(run.values["wall_s"] + _queueing_s(run.values.get("cpu_s", 0.0), timed) for run in bare)
    else:
        # Without a calibration, the profiled time may include waiting for a CPU. A bare time is then an upper limit
        # only if it includes such waiting too.
        longest_s = max(math.inf if run.leaves_out_queueing else run.values["wall_s"] for run in bare)
    elapsed_s = median(run.values[PROFILED_TIME] for run in timed)
    return _other_time(elapsed_s, list(map(_own_time_s, bare)), longest_s, "bare")


def other_time_than_in(exact: Profile, elapsed_s: float, runs: Sequence[Run]) -> str:
    """Returns a sentence if the profiled time `elapsed_s` is implausible, and otherwise an empty string.

    This is for `hotspots --label`, which has no bare run to compare with. The profile `exact`, by another profiler, is
    used instead. `runs` are all the runs that were made.
    """
    # The lower limit is the time that `exact` spent waiting, which is the same under any profiler. Computing may take
    # less time than in `exact`, as with imports, or if the other profiler slowed it down.
    waiting_s = min(sum(stack.idle_s + stack.child_s for stack in exact.stacks), exact.elapsed_s)
    whole_s = exact.elapsed_s + exact.compiling_s
    longest_s = whole_s + _queueing_s(whole_s, runs)
    return _other_time(elapsed_s, [waiting_s, exact.elapsed_s, whole_s], longest_s, f"under {exact.profiler.title}")


def _own_time_s(run: Run) -> float:
    """Returns a bare run's wall time without its wait for a CPU, which a profiled time leaves out too."""
    if run.leaves_out_queueing:
        return run.values["wall_s"]
    # `queued_s` is that of the first thread alone, and the work may be in other threads or in child processes.
    queued_s = max(run.queued_s, _queueing_s(run.values.get("cpu_s", 0.0), [run]))
    return max(run.values["wall_s"] - queued_s, 0.0)


def _queueing_s(cpu_s: float, runs: Sequence[Run]) -> float:
    """Returns how long this much work would have waited for a CPU when the machine was busiest during these runs."""
    calibrations = [run.calibration for run in runs if run.calibration and run.calibration.cpu_s]
    return cpu_s * max((calibration.elapsed_s / calibration.cpu_s - 1 for calibration in calibrations), default=0.0)


def _other_time(elapsed_s: float, usual_s: Sequence[float], longest_s: float, how: str) -> str:
    """Returns a sentence if a profiled time is far from the usual ones, and otherwise an empty string.

    That happens, for example, when a profiler's signals cut short a wait in native code. `elapsed_s` and `usual_s`
    leave out the wait for a CPU. A profiler cannot subtract that wait for child processes, so `longest_s` includes it.
    """
    if _SHORTEST * min(usual_s) - _START_S < elapsed_s < _LONGEST * longest_s + _SLACK_S:
        return ""
    return f"It took {elapsed_s:.2f} s, against {median(usual_s):.2f} s {how}."
