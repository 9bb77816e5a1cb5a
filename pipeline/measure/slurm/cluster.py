"""Wrappers for Slurm's commands. They ask only the controller, because many clusters keep no accounting records."""

import os
import shutil
import subprocess
import sys
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from importlib.util import find_spec
from typing import NamedTuple

from variants.system.errors import UsageError
from variants.system.process import inherited_env

_ANSWER_WITHIN_S = 120
_GONE_WITHIN_S = 60
_ENDED = frozenset(
    {"BOOT_FAIL", "CANCELLED", "COMPLETED", "DEADLINE", "FAILED", "NODE_FAIL", "OUT_OF_MEMORY", "PREEMPTED", "TIMEOUT"}
)
# Environment variables override a batch script's options. These would override settings that our jobs need.
_OVERRULING = (
    *("SBATCH_ARRAY_INX", "SBATCH_ERROR", "SBATCH_EXPORT", "SBATCH_GET_USER_ENV", "SBATCH_JOB_NAME", "SBATCH_OUTPUT"),
    *("SBATCH_REQUEUE", "SBATCH_SIGNAL", "SBATCH_TIMELIMIT", "SBATCH_WAIT", "PYTHONSAFEPATH"),
)
# These variables say how to reach the cluster, so they are always passed on.
_REACHING_THE_CLUSTER = ("SLURM_CONF", "SLURM_CONF_SERVER", "SLURM_CLUSTERS", "SLURM_JWT")


class SlurmSettings(NamedTuple):
    partition: str | None
    gpus: int
    time_min: int
    exclusive: bool
    jobs: int
    """The most jobs that may run at once."""


class SlurmError(UsageError):
    """One of Slurm's commands failed. The message is what that command printed."""


class JobState(NamedTuple):
    """A job's state as squeue prints it, such as PENDING, and Slurm's reason for it."""

    name: str
    reason: str = ""

    @property
    def ended(self) -> bool:
        return self.name in _ENDED


def resources(settings: SlurmSettings) -> dict[str, str | int | bool]:
    """What each job asks for, as sbatch's long options."""
    wanted: dict[str, str | int | bool | None] = {
        "partition": settings.partition,
        "time": settings.time_min,
        "nodes": 1,
        # mpirun starts no more ranks than the job has Slurm tasks, so ask for one task per GPU.
        "ntasks-per-node": settings.gpus,
        "gpus-per-node": settings.gpus,
        "exclusive": settings.exclusive,
    }
    return {name: value for name, value in wanted.items() if value}


def environment(settings: SlurmSettings | None = None) -> dict[str, str]:
    """Return the environment for Slurm's commands.

    It is this process's environment, without the variables that would filter a listing, overrule a flag, or describe a
    job that we ourselves run in.
    """
    typed = [f"SBATCH_{name.upper().replace('-', '_')}" for name in resources(settings)] if settings else []
    prefixes = ("SQUEUE_", "SCANCEL_", "SUBMITIT_", *(["SLURM_"] if "SLURM_JOB_ID" in os.environ else []))
    return {
        name: value
        for name, value in inherited_env().items()
        if name in _REACHING_THE_CLUSTER or not (name.startswith(prefixes) or name in (*_OVERRULING, *typed))
    }


def check(settings: SlurmSettings) -> None:
    """Raise `UsageError` unless Slurm and submitit are installed, and Slurm would accept a job with these settings."""
    for program in ("sbatch", "squeue", "scancel", "srun"):
        if shutil.which(program) is None:
            raise UsageError(
                f"--executor slurm: {program} is not on PATH. Use a cluster's login node, or leave the flag out."
            )
    if find_spec("submitit") is None:
        raise UsageError(
            "--executor slurm needs submitit. Install perf-compare with its 'slurm' extra, "
            f"or add it with: {sys.executable} -m uv pip install --python {sys.executable} submitit"
        )
    flags = [f"--{name}" if value is True else f"--{name}={value}" for name, value in resources(settings).items()]
    try:
        _run("sbatch", "--test-only", *flags, "--wrap=true", env=environment(settings))
    except SlurmError as error:
        raise refusal(str(error)) from None


def refusal(message: str) -> UsageError:
    """Make the error for a job that Slurm refuses, with a list of the cluster's partitions."""
    try:
        listing = _run("sinfo", "--noheader", "--format=%P (%a, time limit %l, resources %G)").replace("(null)", "none")
        fix = f"Check the --slurm-* flags. The partitions are: {'; '.join(dict.fromkeys(listing.splitlines()))}."
    except SlurmError:
        fix = "No cluster answers here; 'sinfo' must work in this shell."
    return UsageError(f"Slurm refuses the job:\n{message.strip()}\n{fix}")


def states(name: str) -> dict[str, JobState]:
    """Return the state of each of our jobs with this name, by job id.

    Slurm forgets a job some minutes after its end.
    """
    listing = _run("squeue", *_ours(name), "--noheader", "--array", "--all", "--states=all", "--format=%i|%T|%r")
    rows = (line.strip().split("|", 2) for line in listing.splitlines() if line.count("|") >= 2)
    return {job: JobState(state, reason) for job, state, reason in rows}


def cancel(name: str) -> None:
    """Cancel our jobs with this name, and wait until they are gone and so write no more."""
    _run("scancel", *_ours(name))
    deadline = time.monotonic() + _GONE_WITHIN_S
    while not all(state.ended for state in states(name).values()):
        if time.monotonic() > deadline:
            raise SlurmError(f"they are still there after {_GONE_WITHIN_S} s")
        time.sleep(0.5)


@contextmanager
def cancelled_if_we_die(name: str) -> Iterator[None]:
    """Have the jobs cancelled if this process dies inside the block, even by SIGKILL.

    A watchdog shell waits for a line from us. If its input ends without one, it runs scancel.
    """
    watchdog = subprocess.Popen(
        ["sh", "-c", 'read -r _ || exec scancel "$@"', "sh", *_ours(name)],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        env=environment(),
        start_new_session=True,
    )
    try:
        yield
    except BaseException:
        # A second Ctrl-C may have cut our own cancelling short.
        assert watchdog.stdin
        watchdog.stdin.close()
        raise
    watchdog.communicate(b"\n")


def _ours(name: str) -> tuple[str, str]:
    return f"--name={name}", f"--user={os.getuid()}"


def _run(*argv: str, env: Mapping[str, str] | None = None) -> str:
    try:
        done = subprocess.run(
            argv,
            env=env or environment(),
            stdin=subprocess.DEVNULL,
            capture_output=True,
            errors="replace",
            timeout=_ANSWER_WITHIN_S,
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        raise SlurmError(f"{argv[0]}: {error}") from None
    if done.returncode:
        raise SlurmError(done.stderr.strip() or f"{argv[0]} exited with status {done.returncode}")
    return done.stdout
