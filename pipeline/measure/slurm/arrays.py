"""One job array: submitted through submitit, and watched until each of its jobs has ended."""

import json
import os
import shlex
import sys
import time
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from pipeline.measure.progress import Progress
from pipeline.measure.slurm import cluster, node
from pipeline.measure.slurm.cluster import JobState, SlurmError, SlurmSettings
from pipeline.measure.slurm.node import Journal
from pipeline.measure.work import ExperimentContext, Round
from pipeline.model.names import plural
from variants.system.errors import UsageError
from variants.system.process import end_of

_OUR_ROOT = Path(__file__).resolve().parents[3]
_FILES_EVERY_S = 0.25
# The shortest and the longest time between two questions to Slurm's controller.
_QUEUE_EVERY_S = (1.0, 20.0)
_GIVE_UP_WITHOUT_ANSWER_S = 600
# A node that has died never confirms the end of its jobs.
_GIVE_UP_COMPLETING_S = 90
# Slurm's reasons for a job that waits because it asks for more time than is allowed.
_TOO_LONG = ("PartitionTimeLimit", "QOSMaxWallDurationPerJobLimit", "AssocMaxWallDurationPerJobLimit")


@dataclass
class ArrayJob:
    """One job of the array."""

    id: str
    context: ExperimentContext
    rounds: Sequence[Round]
    journal: Journal
    log: Path
    rounds_done: int = 0
    end: str | None = None
    """How the job ended: None while it runs or waits, empty if it ended well, and otherwise what went wrong."""
    completing_since: float | None = None
    timed_out: bool = False
    """Whether Slurm ended the job at its time limit."""
    refusal: str = ""
    """The error, if the job found that a side runs code that is not its own. A retry would find the same."""

    @property
    def log_excerpt(self) -> str:
        if not self.log.exists():
            return "It wrote no log: is the work folder on a file system that the nodes share? See --workdir."
        return f"The end of its log:\n{end_of(self.log, 8)}"


def submit(
    shares: Sequence[tuple[ExperimentContext, Sequence[Round]]], settings: SlurmSettings, folder: Path, first: int
) -> list[ArrayJob]:
    """Submit one job for each share of the rounds.

    All jobs are named after `folder`, and their journals in it are numbered from `first`.
    """
    import submitit

    secrets: list[str] = []
    packed = [node.pack(context, share, secrets) for context, share in shares]
    journals = [Journal(folder / f"{first + place}.journal") for place in range(len(shares))]
    # `exec` replaces the batch shell by the worker, so that the worker receives the signals for the job.
    executor = submitit.SlurmExecutor(folder, python=f"exec {shlex.quote(sys.executable)}")
    executor.update_parameters(
        job_name=folder.name,
        array_parallelism=settings.jobs,
        # Inside a job step, mpirun and srun could start nothing of their own.
        use_srun=False,
        stderr_to_stdout=True,
        wckey=None,
        additional_parameters={
            **cluster.resources(settings),
            # In this folder `python -m` finds our packages without PYTHONPATH, which a measured program would inherit.
            "chdir": _OUR_ROOT,
            "export": "ALL",
            # Slurm must not requeue a job: the coordinator retries, with only the missing rounds. The signal by which
            # submitit warns of the time limit is replaced by SIGURG, which is ignored.
            "no-requeue": True,
            "signal": "B:URG@0",
        },
    )
    (folder / node.HEARTBEAT).write_text("\n")
    try:
        with _environment({**cluster.environment(settings), node.SECRETS_VARIABLE: json.dumps(secrets)}):
            submitted = executor.map_array(node.work, packed, journals)
    except (submitit.core.utils.FailedJobError, submitit.core.utils.FailedSubmissionError) as error:
        raise cluster.refusal(str(error)) from None
    return [
        ArrayJob(job.job_id, *share, journal, job.paths.stdout)
        for job, share, journal in zip(submitted, shares, journals, strict=True)
    ]


@contextmanager
def _environment(variables: Mapping[str, str]) -> Iterator[None]:
    """Replace our environment for a moment.

    submitit has no other way to choose what sbatch, and so the job, inherits.
    """
    before = dict(os.environ)
    try:
        os.environ.clear()
        os.environ.update(variables)
        yield
    finally:
        os.environ.clear()
        os.environ.update(before)


def watch(jobs: Sequence[ArrayJob], folder: Path, progress: Progress) -> None:
    """Wait until every job has ended, while keeping up the heartbeat and the progress display.

    The journals are read often. Slurm's controller serves all users, so it is asked less and less often.
    """
    began = asked = answered = time.monotonic()
    while living := [job for job in jobs if job.end is None]:
        time.sleep(_FILES_EVERY_S)
        (folder / node.HEARTBEAT).write_text("\n")
        now, states = time.monotonic(), None
        if now - asked > min(max(_QUEUE_EVERY_S[0], (now - began) / 10), _QUEUE_EVERY_S[1]):
            asked = now
            try:
                states, answered = cluster.states(folder.name), now
            except SlurmError as error:
                if now - answered > _GIVE_UP_WITHOUT_ANSWER_S:
                    raise UsageError(f"Slurm has stopped answering:\n{error}\nOnce it is back, add --resume.") from None
        # The journals are read after the queue, so that a job that ended well is never taken for one that vanished.
        for job in living:
            _read_journal(job, progress)
        if states is not None:
            _read_states([job for job in living if job.end is None], states, progress)


def _read_journal(job: ArrayJob, progress: Progress) -> None:
    seconds, end = job.journal.read()
    for planned, taken_s in list(zip(job.rounds, seconds, strict=False))[job.rounds_done :]:
        progress.finished(planned, taken_s)
        job.rounds_done += 1
    job.end = end and f"stopped: {end}"
    job.refusal = job.journal.refusal() if end else ""


def _read_states(jobs: Sequence[ArrayJob], states: Mapping[str, JobState], progress: Progress) -> None:
    """Mark the jobs that Slurm says have ended, and show why the others are waiting."""
    waiting: Counter[str] = Counter()
    for job in jobs:
        # Jobs that were cancelled before they started are listed as one, under the array's id.
        state = states.get(job.id) or JobState("CANCELLED" if job.id.partition("_")[0] in states else "GONE")
        if state.name == "COMPLETING":
            job.completing_since = job.completing_since or time.monotonic()
        stuck = job.completing_since and time.monotonic() - job.completing_since > _GIVE_UP_COMPLETING_S
        if state.ended or state.name == "GONE" or stuck:
            job.end = "" if state.name == "COMPLETED" else f"ended as {state.name}"
            job.timed_out = state.name == "TIMEOUT"
        elif state.name == "PENDING":
            if state.reason in _TOO_LONG:
                raise cluster.refusal(f"It would never start ({state.reason}): lower --slurm-time.")
            waiting[state.reason] += 1
    running = sum(job.end is None for job in jobs) - waiting.total()
    progress.at_once = max(running, 1)
    if waiting and not running:
        progress.say(f"{plural(waiting.total(), 'Slurm job')} waiting: {', '.join(waiting)}")
