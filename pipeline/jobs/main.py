"""The main job: prepare, measure, and hand over what is stored."""

import logging
from collections.abc import Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from datetime import datetime, timezone
from pathlib import Path

from pipeline import VERSION, machine, store
from pipeline.jobs import sides as side_steps
from pipeline.jobs.commands import Contender, make_jobs
from pipeline.jobs.request import Request, output_folder
from pipeline.jobs.reuse import History, Reused
from pipeline.jobs.sides import Side
from pipeline.measure import rounds
from pipeline.measure.local import local_executor
from pipeline.measure.work import Executor, Job, Site
from pipeline.model.runs import Experiment, Recording, Variant
from pipeline.secrets import Masker
from pipeline.settings.options import Options
from variants.cache import remove
from variants.errors import UsageError
from variants.revisions import Revision

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Measured:
    recording: Recording
    outdir: Path


def run(request: Request) -> Measured:
    """An interruption while measuring gives the whole rounds so far, in an experiment that is not `finished`."""
    options, workdir = request.options, request.project.workdir
    with workdir.exclusive():
        remove(workdir / "scratch")
        history = History(workdir.store, request.project.target.name)
        experiment, jobs, stored_blobs = _prepare(request, history)
        resumed = history.to_resume(experiment) if options.resume else None
        if resumed:
            folder, experiment = resumed
        else:
            if options.resume:
                log.info("There is no interrupted run to resume; starting from the beginning.")
            experiment, folder = _begin(request, experiment, jobs, history, stored_blobs)
        site = Site(folder, experiment.id, workdir / "scratch", workdir / "pycache", experiment.plan.seed, options.cpus)
        try:
            if jobs[0].commands:
                with open_executor(site, options) as execute:
                    rounds.measure(jobs, experiment.plan, site, execute)
            store.save_experiment(folder, replace(experiment, finished=True))
        except KeyboardInterrupt:
            if not store.load(folder).runs:
                raise
            log.warning("Interrupted. Reporting the rounds so far; the same command with --resume goes on.")
        return Measured(store.load(folder), output_folder(request, [variant.name for variant in experiment.variants]))


def open_executor(site: Site, options: Options) -> AbstractContextManager[Executor]:
    return local_executor(site)


def _prepare(request: Request, history: History) -> tuple[Experiment, list[Job], dict[str, bytes]]:
    options, project = request.options, request.project
    warnings = list(request.warnings)
    sides = request.sides[:1] if options.skip_branch else request.sides
    builds = list(side_steps.build_sides(sides, request.builder, options, warnings).values())
    contenders = [Contender(build, side.env) for build, side in zip(builds, sides, strict=True)]
    variants = [side_steps.describe(one.build, one.env) for one in contenders]
    blobs: dict[str, bytes] = {}
    if options.skip_branch:
        variants += [_as_stored(side, history, blobs, warnings) for side in request.sides[1:]]
    warnings += [build.environment.warning for build in builds if build.environment and build.environment.warning]
    measured = contenders[1:] if options.skip_baseline else contenders
    profiled = request.plan.scalene_iterations > 0
    jobs, tests = make_jobs(project, options, request.tests, measured, builds[0], warnings, profiled=profiled)
    mask = Masker(*(side.env for side in request.sides))
    experiment = Experiment(
        id=store.new_id(),
        started=datetime.now(timezone.utc).isoformat(timespec="seconds"),
        plan=request.plan,
        variants=tuple(variants),
        tests=tuple(tests),
        has_baseline=not options.no_baseline,
        target=project.target.name,
        suite=request.suite,
        host=machine.this_host(),
        executor=options.executor + (f" on CPUs {','.join(map(str, options.cpus))}" if options.cpus else ""),
        command=("perf-compare", *map(mask, options.argv)),
        tool_version=VERSION,
        warnings=tuple(dict.fromkeys(map(mask, warnings))),
    )
    return experiment, jobs, blobs


def _as_stored(side: Side, history: History, blobs: dict[str, bytes], warnings: list[str]) -> Variant:
    variant, recording = history.stored_variant(side.name, "--skip-branch")
    if isinstance(side.source, Revision) and variant.commit and variant.commit != side.source.commit:
        warnings.append(side_steps.moved_on(side, variant.name, variant.commit, "--skip-branch"))
    blobs.update({name: recording.blobs[name] for name in variant.blobs.values() if name in recording.blobs})
    return variant


def _begin(
    request: Request, experiment: Experiment, jobs: Sequence[Job], history: History, blobs: dict[str, bytes]
) -> tuple[Experiment, Path]:
    """A new folder in the store, holding the runs that the --skip flags reuse."""
    options, plan = request.options, experiment.plan
    reused: list[Reused] = []
    for position, variant in enumerate(experiment.variants):
        flag, skipped = (
            ("--skip-branch", options.skip_branch) if position else ("--skip-baseline", options.skip_baseline)
        )
        for job in jobs if skipped or options.replot else ():
            found = history.runs_of(variant, job.case, experiment)
            if isinstance(found, Reused):
                reused.append(found)
            elif skipped:
                raise UsageError(f"{flag} cannot reuse {variant.name}: {found}. Run once without {flag}.")
    folder = request.project.workdir.store / experiment.id
    limits = {"bare": plan.iterations, "scalene": plan.scalene_iterations}
    for one in reused:
        store.save_runs(folder, experiment.id, (r for r in one.runs if r.round <= limits[r.kind]), one.origin.blobs)
    store.copy_blobs(folder, blobs, blobs)
    store.save_experiment(folder, experiment)
    return experiment, folder
