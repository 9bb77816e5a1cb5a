"""Choose the executor, which runs the rounds either on this host or on a Slurm cluster."""

import logging
from collections.abc import Sequence
from contextlib import AbstractContextManager

from pipeline.measure.local import local_executor
from pipeline.measure.slurm import coordinator
from pipeline.measure.slurm.cluster import SlurmSettings
from pipeline.measure.work import Executor
from variants.system.cache import Workdir

log = logging.getLogger(__name__)


def open_executor(workdir: Workdir, slurm: SlurmSettings | None) -> AbstractContextManager[Executor]:
    return coordinator.slurm_executor(workdir, slurm) if slurm else local_executor()


def describe_executor(slurm: SlurmSettings | None, cpus: Sequence[int]) -> str:
    """Describe the executor in words. The text is stored, and stored runs are reused only if it is equal."""
    parts = ["slurm", f"partition {slurm.partition or 'default'}", f"{slurm.gpus} GPUs"] if slurm else ["local"]
    if slurm and slurm.exclusive:
        parts.append("exclusive")
    return ", ".join(parts) + (f" on CPUs {','.join(map(str, cpus))}" if cpus else "")


def end_leftover_jobs(workdir: Workdir) -> None:
    """Cancel the jobs that a killed run left in Slurm's queue. The caller must have locked the work folder."""
    for folder in (workdir / "jobs").glob("perf-compare-*"):
        log.info("Cancelling any Slurm jobs that an earlier run left (%s)", folder.name)
        coordinator.end_jobs(folder)
