"""Measure an experiment to its end: a fixed number of rounds, or until every test is decided."""

from collections.abc import Sequence

from pipeline.analysis.verdicts import stopping
from pipeline.analysis.verdicts.results import compare
from pipeline.measure import schedule
from pipeline.measure.work import Executor, Site, Task
from pipeline.model.runs import Case, Kind, Plan
from pipeline.store import recordings


def run_lacking(tasks: Sequence[Task], plan: Plan, site: Site, execute: Executor, rule: stopping.Undecided) -> None:
    """Run whatever the store lacks, so that a first run, a resumed one and a replot are all the same."""

    def run_up_to(wanted: dict[tuple[Case, Kind], int]) -> bool:
        rounds = schedule.remaining(tasks, wanted, recording.runs, site.seed)
        if rounds:
            execute(rounds)
        return bool(rounds)

    cases = [task.case for task in tasks]
    recording = recordings.load(site.store)
    if not plan.adaptive:
        counts: dict[Kind, int] = {"bare": plan.iterations, "scalene": plan.scalene_iterations}
        run_up_to({(case, kind): count for case in cases for kind, count in counts.items()})
        return
    while True:
        results = compare(recording)
        measured = [run for run in recording.runs if run.variant in tasks[0].commands]
        wanted = stopping.next_rounds(cases, measured, results, plan, rule)
        if not run_up_to({(case, "bare"): count for case, count in wanted.items()}):
            break
        recording = recordings.load(site.store)
    changed = stopping.worth_explaining(recording.runs, results) if recording.experiment.has_baseline else set(cases)
    run_up_to({(case, "scalene"): plan.scalene_iterations for case in changed})
