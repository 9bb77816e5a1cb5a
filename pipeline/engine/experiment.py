"""The main command: prepare, measure, and hand over what is stored."""

import logging
from dataclasses import dataclass, replace
from datetime import datetime, timezone
from pathlib import Path

from pipeline import VERSION, machine
from pipeline.commands.main import skipping
from pipeline.commands.main.request import Request, output_folder
from pipeline.commands.shared import sides as side_steps
from pipeline.engine import rounds
from pipeline.engine.reuse import History
from pipeline.engine.tasks import Contender, make_jobs
from pipeline.measure.executors import describe_executor, end_leftover_jobs, open_executor
from pipeline.measure.work import Site, Task
from pipeline.model.runs import Experiment, Recording
from pipeline.reports.hotspots import source_changes
from pipeline.secrets import Masker
from pipeline.store import recordings
from variants.system.cache import digest
from variants.system.files import remove

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Measured:
    recording: Recording
    outdir: Path


def run(request: Request) -> Measured:
    """An interruption while measuring gives the whole rounds so far, in an experiment that is not `finished`."""
    options, workdir = request.options, request.project.workdir
    with workdir.exclusive():
        end_leftover_jobs(workdir)
        remove(workdir / "scratch")
        history = History(workdir.store, request.project.target.name)
        experiment, jobs, stored_blobs = _prepare(request, history)
        resumed = (
            history.to_resume(experiment, request.project.repository, any_seed=options.seed is None)
            if options.resume
            else None
        )
        if resumed:
            folder, experiment = resumed
            log.info("Going on with the run of %s.", experiment.started)
        else:
            if options.resume:
                log.info("No rounds are stored to resume; measuring from the first.")
            folder = workdir.store / experiment.id
            experiment = skipping.with_reused_runs(folder, experiment, options, jobs, history)
            recordings.copy_blobs(folder, stored_blobs, stored_blobs)
            recordings.save_experiment(folder, experiment)
        site = Site(folder, experiment.id, workdir / "scratch", workdir / "pycache", experiment.plan.seed, options.cpus)
        try:
            if jobs[0].commands:
                with open_executor(site, options) as execute:
                    rounds.measure(jobs, experiment.plan, site, execute, request.undecided)
            recordings.save_experiment(folder, replace(experiment, finished=True))
        except KeyboardInterrupt:
            if not recordings.load(folder).runs:
                raise
            log.warning("Interrupted. The finished rounds are kept; the same command with --resume goes on.")
        return Measured(
            recordings.load(folder), output_folder(request, [variant.name for variant in experiment.variants])
        )


def prepare_only(request: Request) -> None:
    workdir = request.project.workdir
    with workdir.exclusive():
        _prepare(request, History(workdir.store, request.project.target.name))


def _prepare(request: Request, history: History) -> tuple[Experiment, list[Task], dict[str, bytes]]:
    options, project = request.options, request.project
    warnings = list(request.warnings)
    sides = request.sides[:1] if options.skip_branch else request.sides
    builds = list(side_steps.build_sides(sides, request.builder, options, warnings).values())
    contenders = [Contender(build, side.env) for build, side in zip(builds, sides, strict=True)]
    variants = [side_steps.describe(one.build, one.env) for one in contenders]
    blobs: dict[str, bytes] = {}
    for position in range(1, len(builds)) if request.plan.scalene_iterations and not options.no_baseline else ():
        if changes := source_changes(builds[0], builds[position]):
            blobs[recordings.blob_digest(changes)] = changes
            variants[position] = replace(variants[position], blobs={"changes": recordings.blob_digest(changes)})
    if options.skip_branch:
        variants += [skipping.as_stored(side, request, history, blobs, warnings) for side in request.sides[1:]]
    warnings += [build.environment.warning for build in builds if build.environment and build.environment.warning]
    measured = contenders[1:] if options.skip_baseline else contenders
    profiled = request.plan.scalene_iterations > 0
    jobs, tests = make_jobs(project, options, request.tests, measured, builds[0], warnings, profiled=profiled)
    mask = Masker(*(side.env for side in request.sides))
    experiment = Experiment(
        id=recordings.new_id(),
        started=datetime.now(timezone.utc).isoformat(timespec="seconds"),
        plan=request.plan,
        variants=tuple(variants),
        tests=tuple(tests),
        has_baseline=not options.no_baseline,
        target=project.target.name,
        suite=request.suite,
        host=machine.this_host(),
        executor=describe_executor(options),
        command=("perf-compare", *map(mask.setting, options.argv)),
        variables_digest=digest(machine.performance_variables()),
        tool_version=VERSION,
        run_settings_digest=digest(options.scalene_args, [job.timeout_s for job in jobs]),
        warnings=tuple(dict.fromkeys(map(mask, warnings))),
    )
    return experiment, jobs, blobs
