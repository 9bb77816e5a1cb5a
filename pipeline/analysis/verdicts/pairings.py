"""How each case was paired, and where lockstep would have helped."""

from collections.abc import Iterator, Sequence

from pipeline.analysis.verdicts import stopping
from pipeline.model.names import listing
from pipeline.model.pairing import SHORTEST_S
from pipeline.model.report import CasePairing, Result
from pipeline.model.runs import Case, Recording, Run

# More CPU time than wall time is parallel work, but for the moment that idle thread pools spin.
_MOST_CPUS = 1.25


def pairings(recording: Recording) -> list[CasePairing]:
    last: dict[Case, Run] = {}
    shared: dict[Case, int] = {}
    # Reused runs say how they were paired when they were made, which the new ones beside them overrule.
    labelled = (run for run in recording.runs if run.pairing_reason)
    for run in sorted(labelled, key=lambda run: (_is_beside_reused_runs(run), run.round)):
        last[run.task_case] = run
        if run.pairing == "lockstep":
            shared[run.task_case] = run.round
    found = []
    for case, run in last.items():
        has_changed = case in shared and run.pairing == "sequential" and not _is_beside_reused_runs(run)
        changed = f"after round {shared[case]}, " if has_changed else ""
        cause = run.pairing_choice.cause if run.pairing_choice else None
        found.append(CasePairing(case, run.pairing, changed + run.pairing_reason, case in shared, cause))
    return found


def _is_beside_reused_runs(run: Run) -> bool:
    return bool(run.pairing_choice and run.pairing_choice.cause == "reused")


def suggestion(paired: Sequence[CasePairing], results: Sequence[Result]) -> Iterator[str]:
    """For undecided times of a configuration that does not say, unless their runs rule lockstep out."""
    cells = {(result.case, result.variant, result.metric): result for result in results}
    unfit = set()
    for (case, variant, metric), wall in cells.items():
        cpu = cells.get((case, variant, "cpu_s"))
        if metric == "wall_s" and cpu:
            sides = ((wall.baseline or 0, cpu.baseline or 0), (wall.value or 0, cpu.value or 0))
            if any(wall_s < SHORTEST_S or cpu_s > _MOST_CPUS * wall_s for wall_s, cpu_s in sides):
                unfit.add(case)
    undecided = {result.case for result in stopping.undecided(results) if result.definition.unit == "s"} - unfit
    if cases := [str(one.case) for one in paired if one.cause == "unset" and one.case in undecided]:
        yield (
            f"Lockstep would probably settle {listing(cases)} in a few rounds. To use it wherever that is shown to be "
            'safe, add --pairing auto, or pairing = "auto" under [target].'
        )
