"""Where rounds run."""

import logging
from contextlib import AbstractContextManager

from pipeline.commands.shared.options import Options
from pipeline.measure.local import local_executor
from pipeline.measure.slurm import cluster, coordinator
from pipeline.measure.work import Executor, Site
from variants.system.cache import Workdir
from variants.system.errors import UsageError

log = logging.getLogger(__name__)


def check_executor(options: Options) -> None:
    """Refuse, before anything is built, an executor that cannot work here."""
    settings = options.slurm
    if options.executor == "local":
        if settings.partition or settings.gpus or settings.exclusive:
            raise UsageError("The --slurm-* flags need --executor slurm. Add that, or leave them out.")
    elif options.cpus and not settings.exclusive:
        raise UsageError("--cpus needs --slurm-exclusive: on a shared node, Slurm chooses the CPUs. Add it.")
    elif not (options.prepare_only or options.replot):
        cluster.check(settings)


def open_executor(site: Site, options: Options) -> AbstractContextManager[Executor]:
    return coordinator.slurm_executor(site, options.slurm) if options.executor == "slurm" else local_executor(site)


def describe_executor(options: Options) -> str:
    """Stored with the runs, which stand in for new ones only where this is equal."""
    parts = [options.executor]
    if options.executor == "slurm":
        settings = options.slurm
        parts += [f"partition {settings.partition or 'default'}", f"{settings.gpus} GPUs"]
        parts += ["exclusive"] if settings.exclusive else []
    return ", ".join(parts) + (f" on CPUs {','.join(map(str, options.cpus))}" if options.cpus else "")


def end_leftover_jobs(workdir: Workdir) -> None:
    """Cancel what a killed run left in Slurm's queue. The caller holds the work folder."""
    for folder in (workdir / "jobs").glob("perf-compare-*"):
        log.info("Cancelling any Slurm jobs that an earlier run left (%s)", folder.name)
        coordinator.end_jobs(folder)
