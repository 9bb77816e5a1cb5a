"""Which profiled runs can be trusted, which cases call for py-spy, and whose profiles give the lines."""

import math
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import replace
from statistics import median
from typing import NamedTuple

from pipeline.analysis.verdicts.results import compare
from pipeline.model.failures import last_words
from pipeline.model.hotspots import Profile, Sampler
from pipeline.model.runs import Case, Kind, Recording, Run

NAMES = {"scalene": "Scalene", "py-spy": "py-spy"}
# Too few rounds leave even a large change undecided, and its reader wants to know the cause all the same.
_LARGE_PCT = 25
# The start of the interpreter is in a bare run's time, and so are the standard modules that Scalene has imported.
_START_S = 0.15
_SHORTEST, _LONGEST, _SLACK_S = 0.6, 4.0, 1.0


class Fault(NamedTuple):
    """Why a profiler's runs of a case are not used, on any side."""

    case: Case
    profiler: Kind
    variant: str
    text: str
    """Whole sentences."""
    disturbed: bool


def faults(recording: Recording) -> list[Fault]:
    runs: dict[tuple[Case, str], dict[Kind, list[Run]]] = defaultdict(lambda: defaultdict(list))
    for run in recording.runs:
        runs[run.task_case, run.variant][run.kind].append(run)
    found: dict[tuple[Case, Kind], Fault] = {}
    # Such a program decides itself for how long it runs.
    unjudged = {test.name for test in recording.experiment.tests if test.unjudged}
    for (case, variant), by_kind in runs.items():
        bare = [run for run in by_kind.get("bare", ()) if run.status == "ok"]
        if case.test in unjudged:
            bare = [replace(run, values={}) for run in bare]
        for kind in (kind for kind in by_kind if kind != "bare"):
            lost = next((run.reason for run in by_kind[kind] if run.status == "missing"), "")
            if text := _disturbance(by_kind[kind], bare) or lost:
                found.setdefault((case, kind), Fault(case, kind, variant, text, disturbed=text != lost))
    return list(found.values())


def _disturbance(profiled: Sequence[Run], bare: Sequence[Run]) -> str:
    for run in (run for run in profiled if run.status in ("failed", "timeout")):
        how = "It timed out." if run.status == "timeout" else f"It {run.reason.partition('. ')[0].rstrip('.')}."
        return f"{how} {last_words(run.stderr)}".strip()
    # One bare run cannot show that the output is the same each time.
    usual = {run.blobs.get("output") for run in bare}
    if len(bare) > 1 and len(usual) == 1 and None not in usual:
        outputs = [run.blobs["output"] for run in profiled if "output" in run.blobs]
        if not usual.issuperset(outputs):
            return "Its output was not that of the bare runs."
    timed = [run for run in profiled if "scalene_s" in run.values]
    bare = [run for run in bare if "wall_s" in run.values]
    if not (timed and bare):
        return ""
    if all(run.calibration for run in timed):
        longest_s = max(run.values["wall_s"] + _queueing_s(run.values.get("cpu_s", 0.0), timed) for run in bare)
    else:
        # Earlier releases left the wait for a CPU in Scalene's time, so it needs bare times that hold it too.
        longest_s = max(math.inf if run.leaves_out_queueing else run.values["wall_s"] for run in bare)
    elapsed_s = median(run.values["scalene_s"] for run in timed)
    return _other_time(elapsed_s, list(map(_own_time_s, bare)), longest_s, "bare")


def other_time_than_under_py_spy(elapsed_s: float, spied: Profile, runs: Sequence[Run]) -> str:
    """The same check for `hotspots --label`, which has no bare run. `runs` are those of both profilers."""
    # Work takes less time under Scalene if it is an import, or if py-spy slowed it. Waiting takes as long.
    waiting_s = min(sum(stack.idle_s + stack.child_s for stack in spied.stacks), spied.elapsed_s)
    whole_s = spied.elapsed_s + spied.compiling_s
    longest_s = whole_s + _queueing_s(whole_s, runs)
    return _other_time(elapsed_s, [waiting_s, spied.elapsed_s, whole_s], longest_s, "under py-spy")


def _own_time_s(run: Run) -> float:
    """A bare run's wall time without its wait for a CPU, as Scalene's time is."""
    if run.leaves_out_queueing:
        return run.values["wall_s"]
    # `queued_s` is that of the first thread alone, and the work may be in other threads or in child processes.
    queued_s = max(run.queued_s, _queueing_s(run.values.get("cpu_s", 0.0), [run]))
    return max(run.values["wall_s"] - queued_s, 0.0)


def _queueing_s(cpu_s: float, runs: Sequence[Run]) -> float:
    """For how long this much work would have waited for a CPU when the machine was busiest during these runs."""
    calibrations = [run.calibration for run in runs if run.calibration and run.calibration.cpu_s]
    return cpu_s * max((taken.elapsed_s / taken.cpu_s - 1 for taken in calibrations), default=0.0)


def _other_time(elapsed_s: float, usual_s: Sequence[float], longest_s: float, how: str) -> str:
    """A sentence if the time under Scalene is far from the usual ones, as when its signals cut native waits short.

    `elapsed_s` and `usual_s` leave out the wait for a CPU. Scalene cannot take out that of child processes, so
    `longest_s` allows for it.
    """
    if _SHORTEST * min(usual_s) - _START_S < elapsed_s < _LONGEST * longest_s + _SLACK_S:
        return ""
    return f"It took {elapsed_s:.2f} s, against {median(usual_s):.2f} s {how}."


def unwatched(recording: Recording) -> set[Case]:
    """The cases of which py-spy gave no profile."""
    return {fault.case for fault in faults(recording) if fault.profiler == "py-spy" and not fault.disturbed}


def for_py_spy(recording: Recording, measured: Collection[str]) -> set[Case]:
    """The cases whose time changed, and those that Scalene did not profile. `measured` names the sides that can run."""
    changed = {
        result.case
        for result in compare(recording)
        if result.gates
        and result.definition.unit not in ("MB", "bytes")
        and (
            result.verdict in ("better", "worse")
            # The CPU time of a program that mostly waits is a few milliseconds, and often far apart by chance.
            or (
                result.verdict == "inconclusive"
                and not result.definition.part_of
                and abs(result.shown_pct or 0) > _LARGE_PCT
            )
        )
    }
    cases = {run.task_case for run in recording.runs if run.case in changed}
    cases |= {fault.case for fault in faults(recording) if fault.profiler == "scalene"}
    # Lines are compared only between profiles of one profiler, and a side whose runs are reused cannot get more.
    reused = {side.name for side in recording.experiment.variants}.difference(measured)
    watched = {(run.task_case, run.variant) for run in recording.runs if run.kind == "py-spy"}
    return {case for case in cases if all((case, side) in watched for side in reused)}


class Profiles(NamedTuple):
    """One side's rounds."""

    lines: Sequence[Profile]
    kinds: Sequence[Profile]
    """Scalene's, which may be the same ones."""


def chosen(old: Sequence[Profile], new: Sequence[Profile]) -> tuple[Profiles, Profiles]:
    """The best profiler that both sides have; or else each side's own best."""

    def of(side: Sequence[Profile], *wanted: Sampler) -> list[Profile]:
        return next((found for name in wanted if (found := [one for one in side if one.profiler == name])), [])

    order: tuple[Sampler, ...] = ("py-spy", "recorder", "scalene")
    shared = [name for name in order if of(new, name) and (of(old, name) or not old)]
    has_kinds = all(of(side, "scalene", "recorder") for side in (old, new) if side)
    # Scalene takes no sample while all threads wait for a lock, and that is not a time of zero.
    has_kinds &= any(one.stacks for one in of(new, "scalene", "recorder")) or shared[:1] != ["py-spy"]
    before, after = (
        Profiles(of(side, *shared, *order), of(side, "scalene", "recorder") if has_kinds else []) for side in (old, new)
    )
    return before, after
