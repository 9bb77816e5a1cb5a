"""Reports how the sides of each case took turns, and suggests lockstep where it would have helped."""

from collections.abc import Iterator, Sequence

from pipeline.analysis.verdicts import stopping
from pipeline.model.names import listing
from pipeline.model.pairing import SHORTEST_S
from pipeline.model.report import CasePairing, Result
from pipeline.model.runs import Case, Recording, Run

# A program with more CPU time than this many times its wall time works in parallel. The allowance above 1 is for idle
# thread pools, which spin for a moment.
_MOST_CPUS = 1.25


def pairings(recording: Recording) -> list[CasePairing]:
    """Returns how each case was paired in its last round, and why."""
    last_run: dict[Case, Run] = {}
    last_lockstep_round: dict[Case, int] = {}
    # A reused run records how it was paired back when it was made. The new runs of the same case are sorted last, so
    # that their pairing is the one reported.
    labelled = (run for run in recording.runs if run.pairing_reason)
    for run in sorted(labelled, key=lambda run: (_is_beside_reused_runs(run), run.round)):
        last_run[run.task_case] = run
        if run.pairing == "lockstep":
            last_lockstep_round[run.task_case] = run.round
    case_pairings = []
    for case, run in last_run.items():
        has_changed = case in last_lockstep_round and run.pairing == "sequential" and not _is_beside_reused_runs(run)
        changed = f"after round {last_lockstep_round[case]}, " if has_changed else ""
        cause = run.pairing_choice.cause if run.pairing_choice else None
        case_pairings.append(
            CasePairing(case, run.pairing, changed + run.pairing_reason, case in last_lockstep_round, cause)
        )
    return case_pairings


def _is_beside_reused_runs(run: Run) -> bool:
    return bool(run.pairing_choice and run.pairing_choice.cause == "reused")


def suggestion(paired: Sequence[CasePairing], results: Sequence[Result]) -> Iterator[str]:
    """Suggests lockstep for cases whose times are undecided, or longer runs where they were too short for it."""
    undecided = _with_undecided_times(results)
    if cases := [str(pairing.case) for pairing in paired if pairing.cause == "too_short" and pairing.case in undecided]:
        yield (
            f"Give {listing(cases)} more work, which usually settles a test sooner than more iterations do. "
            f"A run of under {SHORTEST_S * 1000:.0f} ms is too short for the versions to share a CPU and its noise."
        )
    if cases := list(map(str, gaining_from_lockstep(paired, results))):
        yield (
            f"Running the versions at once on one CPU (lockstep) cancels most noise, and would probably settle "
            f"{listing(cases)} in a few iterations. "
            'To do that wherever it is safe, add --pairing auto, or pairing = "auto" under [target].'
        )


def gaining_from_lockstep(paired: Sequence[CasePairing], results: Sequence[Result]) -> list[Case]:
    """Returns the cases whose times are undecided, and whose configuration does not set the pairing.

    A case is left out if its runs are too short for lockstep, or use several CPUs.
    """
    cells = {(result.case, result.variant, result.metric): result for result in results}
    unfit = set()
    for (case, variant, metric), wall in cells.items():
        cpu = cells.get((case, variant, "cpu_s"))
        if metric == "wall_s" and cpu:
            sides = ((wall.baseline or 0, cpu.baseline or 0), (wall.value or 0, cpu.value or 0))
            if any(wall_s < SHORTEST_S or cpu_s > _MOST_CPUS * wall_s for wall_s, cpu_s in sides):
                unfit.add(case)
    undecided = _with_undecided_times(results) - unfit
    return [pairing.case for pairing in paired if pairing.cause == "unset" and pairing.case in undecided]


def _with_undecided_times(results: Sequence[Result]) -> set[Case]:
    return {result.case for result in stopping.undecided(results) if result.definition.unit == "s"}
