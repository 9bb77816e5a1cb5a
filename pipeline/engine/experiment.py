"""The engine's entry point. A command calls `measure`, or its two halves, `prepare` and `measure_prepared`."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from datetime import datetime, timezone
from itertools import chain
from pathlib import Path
from typing import NamedTuple

from pydantic import TypeAdapter

from pipeline import VERSION, machine
from pipeline.engine.conditions import Conditions, Provenance
from pipeline.engine.probes import probed
from pipeline.engine.questions import expanded
from pipeline.engine.resume import forget_failures, to_resume
from pipeline.engine.reuse import copy_reused_runs
from pipeline.engine.rounds import lacking
from pipeline.engine.sides import Side
from pipeline.engine.source_changes import source_changes
from pipeline.engine.tasks import make_tasks
from pipeline.measure.executors import describe_executor, end_leftover_jobs, open_executor
from pipeline.measure.work import ExperimentContext, Task, Work
from pipeline.measure.workspace import remove_workspaces
from pipeline.model.changed_code import CHANGES_ROLE, ChangedCode
from pipeline.model.runs import Experiment, Plan, Recording, SideInfo
from pipeline.store import recordings
from pipeline.store.experiments import Store, ingredients_file
from pipeline.targets.selection import nothing_can_run
from pipeline.targets.test import Test
from variants.system.cache import Workdir, digest
from variants.system.errors import UsageError

log = logging.getLogger(__name__)


@contextmanager
def locked_workdir(workdir: Workdir) -> Iterator[None]:
    """Lock the work folder, and clear away what a killed run left in it. Build and measure inside this context."""
    with workdir.exclusive():
        end_leftover_jobs(workdir)
        for session_folder in (workdir / "scratch").glob("*"):
            remove_workspaces(session_folder)
        workdir.forget_bytecode(workdir / "scratch")
        yield


def measure(
    sides: Sequence[Side],
    tests: Sequence[Test],
    plan: Plan,
    store: Store,
    conditions: Conditions,
    provenance: Provenance = Provenance(),  # noqa: B008 (it is frozen)
) -> Recording:
    """Measure the sides on the tests, and return all the runs of the experiment.

    After an interruption, the result holds the rounds that were completed, and its experiment is not `finished`.
    """
    prepared = prepare(sides, tests, plan, store, conditions, provenance)
    stored = len(recordings.load(prepared.context.store).runs) if conditions.resume else 0
    [recording] = measure_prepared([prepared])
    if recording.experiment.finished and 0 < stored == len(recording.runs):
        limit = recording.experiment.plan
        flag = "--max-iterations" if limit.adaptive else "--iterations"
        log.info(
            "There was nothing left to measure. Undecided tests get more runs with %s above %d.", flag, limit.iterations
        )
    refuse_if_unmatched(recording)
    return recording


def refuse_if_unmatched(recording: Recording) -> None:
    """Raise UsageError if nothing was measured because --tests matches no benchmark."""
    if recording.runs and all(run.is_unmatched for run in recording.runs):
        raise UsageError(f"Nothing was measured, since {recording.runs[0].reason}. Correct the name.")


class PreparedExperiment(NamedTuple):
    """An experiment that is saved in the store, and only lacks its rounds."""

    experiment: Experiment
    tasks: Sequence[Task]
    context: ExperimentContext
    conditions: Conditions


def prepare(
    sides: Sequence[Side],
    tests: Sequence[Test],
    plan: Plan,
    store: Store,
    conditions: Conditions,
    provenance: Provenance,
) -> PreparedExperiment:
    """Make the tasks, and save the experiment: either a resumed one, or a new one with the runs that it reuses."""
    tests = expanded(sides, tests, conditions)
    tests = probed(sides, tests, store, conditions, has_baseline=provenance.has_baseline)
    tasks, test_infos, warnings = make_tasks(
        sides, tests, conditions, profiler=plan.profiler_in_use, has_baseline=provenance.has_baseline
    )
    if not tasks:
        raise nothing_can_run(test_infos[0].name, test_infos[0].skipped)
    warnings = [*provenance.warnings, *(text for side in sides for text in side.warnings), *warnings]
    experiment = Experiment(
        id=recordings.new_id(),
        started=datetime.now(timezone.utc).isoformat(timespec="seconds"),
        plan=plan,
        variants=tuple(side.info for side in sides),
        tests=tuple(test_infos),
        has_baseline=provenance.has_baseline,
        target=store.target,
        purpose=store.purpose,
        suite=provenance.suite,
        unaffected=provenance.unaffected,
        host=machine.this_host(),
        executor=describe_executor(conditions.slurm, conditions.cpus),
        command=provenance.command,
        folder=str(Path.cwd()),
        script=machine.started_script(),
        variables_digest=digest(machine.performance_variables()),
        tool_version=VERSION,
        run_settings_digest=digest([*chain(*conditions.instrument_args.values())], [task.timeout_s for task in tasks]),
    )
    if resumed := conditions.resume and to_resume(store, experiment, any_seed=conditions.any_seed):
        folder, experiment = resumed
        log.info("Going on with the run of %s.", experiment.started)
        retry_warnings = forget_failures(folder, tasks)
        experiment = replace(experiment, warnings=tuple(dict.fromkeys([*experiment.warnings, *retry_warnings])))
    else:
        if conditions.resume:
            log.info("There is no stored run to resume, so measuring starts from the beginning.")
        folder = store.folder / experiment.id
        warnings += copy_reused_runs(store, folder, experiment, sides, [task.case for task in tasks])
        for side in sides:
            if side.reuse != "all" and side.ingredients:
                side.ingredients.save(ingredients_file(folder, side.info.name))
        side_infos = _with_blobs(folder, sides, explains=provenance.has_baseline and plan.profiled_rounds > 0)
        experiment = replace(experiment, variants=tuple(side_infos), warnings=tuple(dict.fromkeys(warnings)))
    recordings.save_experiment(folder, experiment)
    workdir = conditions.workdir
    context = ExperimentContext(
        folder, experiment.id, workdir / "scratch", workdir / "pycache", experiment.plan.seed, conditions.cpus
    )
    context = replace(context, retries_failures=conditions.retries_failures, jobs=conditions.jobs)
    return PreparedExperiment(experiment, tasks, context, conditions)


def measure_prepared(batch: Sequence[PreparedExperiment]) -> list[Recording]:
    """Run the rounds that the experiments lack, and return their recordings.

    All the experiments must have the same work folder and executor. It runs them at the same time where it can.
    """
    warnings = {prepared.context: list(prepared.experiment.warnings) for prepared in batch}
    # A task has no commands if the runs of every side are reused, and then there is nothing to schedule.
    schedules = {
        prepared.context: lacking(
            prepared.tasks,
            prepared.experiment.plan,
            prepared.context,
            prepared.conditions,
            warnings[prepared.context].append,
        )
        for prepared in batch
        if prepared.tasks[0].commands
    }

    def finish(prepared: PreparedExperiment) -> None:
        all_warnings = tuple(dict.fromkeys(warnings[prepared.context]))
        finished = replace(prepared.experiment, finished=True, warnings=all_warnings)
        recordings.save_experiment(prepared.context.store, finished)

    def next_work() -> Work:
        """Ask each experiment for its next rounds, which depend on its results. One that has none is finished."""
        work = {}
        for prepared in list(unfinished):
            if rounds := next(schedules.get(prepared.context, iter(())), None):
                work[prepared.context] = rounds
            else:
                finish(prepared)
                unfinished.remove(prepared)
        return work

    unfinished = list(batch)
    try:
        if work := next_work():
            with open_executor(batch[0].conditions.workdir, batch[0].conditions.slurm) as execute:
                while work:
                    execute(work)
                    work = next_work()
    except KeyboardInterrupt:
        # If any round was completed, return it for a partial report. Otherwise the interruption ends the command.
        if not any(recordings.load(prepared.context.store).runs for prepared in batch):
            raise
    return [recordings.load(prepared.context.store) for prepared in batch]


def _with_blobs(folder: Path, sides: Sequence[Side], *, explains: bool) -> Iterator[SideInfo]:
    """Store what a report needs to know about each side's source, and yield each side's info with those blobs."""
    baseline = sides[0].build
    for side in sides:
        recordings.copy_blobs(folder, side.blobs, side.blobs)
        changes = source_changes(baseline, side.build) if explains and baseline and side.build else None
        new_blobs = {"changes": recordings.Blobs(folder).add_json(changes)} if changes else {}
        if side.changed_code:
            new_blobs[CHANGES_ROLE] = recordings.Blobs(folder).add_json(
                TypeAdapter(ChangedCode).dump_json(side.changed_code, exclude_defaults=True)
            )
        yield replace(side.info, blobs={**side.info.blobs, **new_blobs})
