"""The executor that spreads tests over a Slurm job array, and runs again what its jobs leave undone."""

import logging
import time
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from pipeline.measure import schedule
from pipeline.measure.progress import Progress, showing_progress
from pipeline.measure.slurm import arrays, cluster
from pipeline.measure.slurm.arrays import ArrayJob
from pipeline.measure.slurm.cluster import SlurmError, SlurmSettings
from pipeline.measure.work import Executor, ExperimentContext, Round, Work
from pipeline.model.names import listing, plural
from pipeline.model.runs import Case
from pipeline.store import recordings
from variants.system.cache import Workdir
from variants.system.errors import UsageError
from variants.system.files import remove

log = logging.getLogger(__name__)
# A case is given up after this many jobs in a row that stored no round.
MOST_FRUITLESS_TRIES = 3
# Clusters limit the size of an array, and the jobs that one user may have in the queue.
MOST_JOBS = 100
# NFS may show a node's writes this late.
_VISIBLE_WITHIN_S = 60


@contextmanager
def slurm_executor(workdir: Workdir, settings: SlurmSettings) -> Iterator[Executor]:
    if {"%", "\\"} & set(str(workdir.root)):
        raise UsageError(f"Slurm cannot write logs under {workdir.root}, because of its % or \\. Choose a --workdir.")
    # The jobs are named after this folder. It exists for as long as any of them may be running.
    folder = workdir / "jobs" / f"perf-compare-{recordings.new_id()}"
    folder.mkdir(mode=0o700, parents=True)
    with cluster.cancelled_if_we_die(folder.name), showing_progress() as progress:
        coordinator = _Coordinator(settings, folder, progress)
        try:
            yield coordinator.execute
        finally:
            if coordinator.is_waiting:
                progress.tell("Cancelling the Slurm jobs")
                end_jobs(folder)
            else:
                remove(folder)


def end_jobs(folder: Path) -> None:
    """Cancel the jobs that are named after this folder, and remove the folder."""
    try:
        cluster.cancel(folder.name)
    except SlurmError as error:
        log.warning("Could not cancel the Slurm jobs (%s). Try: scancel --name %s", error, folder.name)
    # A job that finds no heartbeat stops by itself.
    remove(folder)


class _Coordinator:
    def __init__(self, settings: SlurmSettings, folder: Path, progress: Progress) -> None:
        self._settings, self._folder, self._progress = settings, folder, progress
        self._submitted = 0
        self.is_waiting = False

    def execute(self, work: Work) -> None:
        """Run the rounds in job arrays, and resubmit those that are left until all are stored.

        Only a job that stored nothing counts against the limit on tries, because a long test may need several jobs that
        each run into the time limit.
        """
        if not self._submitted:
            cluster.check(self._settings)
        self._progress.expect([planned for rounds in work.values() for planned in rounds])
        fruitless: Counter[tuple[ExperimentContext, Case]] = Counter()
        given_up: list[ArrayJob] = []
        while work:
            jobs = self._run_array(work)
            for job in jobs:
                if job.refusal:
                    raise UsageError(job.refusal)
            lacking = {context: _lacking(context, [job for job in jobs if job.context == context]) for context in work}
            again: dict[ExperimentContext, list[Round]] = defaultdict(list)
            for job in jobs:
                cases = {planned.task.case for planned in job.rounds}
                left = [planned for planned in lacking[job.context] if planned.task.case in cases]
                if not left:
                    continue
                job.end = job.end or "ended well, but its rounds are not in the work folder"
                for case in cases:
                    fruitless[job.context, case] = (
                        fruitless[job.context, case] + 1 if len(left) == len(job.rounds) else 0
                    )
                if max(fruitless[job.context, case] for case in cases) < MOST_FRUITLESS_TRIES:
                    self._progress.tell(f"Slurm job {job.id} {job.end}; retrying {plural(len(left), 'round')}.")
                    again[job.context] += left
                else:
                    given_up.append(job)
            work = again
        if given_up:
            raise _giving_up(given_up)

    def _run_array(self, work: Work) -> list[ArrayJob]:
        self.is_waiting = True
        jobs_per_experiment = max(MOST_JOBS // len(work), 1)
        shares = [
            (context, share) for context, rounds in work.items() for share in share_out(rounds, jobs_per_experiment)
        ]
        jobs = arrays.submit(shares, self._settings, self._folder, self._submitted)
        self._submitted += len(jobs)
        self._progress.tell(f"Submitted {plural(len(jobs), 'Slurm job')} as {jobs[0].id.partition('_')[0]}")
        arrays.watch(jobs, self._folder, self._progress)
        self.is_waiting = False
        return jobs


def _lacking(context: ExperimentContext, jobs: Sequence[ArrayJob]) -> list[Round]:
    """Return those of the jobs' rounds that are not in the store.

    If a job ended well and its rounds are not there, wait a while: the file system may only be slow to show them.
    """
    rounds = [planned for job in jobs for planned in job.rounds]
    tasks = {planned.task.case: planned.task for planned in rounds}
    wanted = {
        (planned.task.case, planned.kind): planned.number
        for planned in sorted(rounds, key=lambda planned: planned.number)
    }
    finished = {planned.task.case for job in jobs if not job.end for planned in job.rounds}
    deadline = time.monotonic() + _VISIBLE_WITHIN_S
    while True:
        lacking = schedule.remaining(tasks.values(), wanted, recordings.load(context.store).runs, context.seed)
        if finished.isdisjoint(planned.task.case for planned in lacking) or time.monotonic() > deadline:
            return lacking
        time.sleep(1)


def share_out(rounds: Sequence[Round], most_jobs: int = MOST_JOBS) -> list[list[Round]]:
    """Split the rounds among jobs. All rounds of a case go to one job, so they need one warm-up and get the same
    hardware.
    """
    job_of_case: dict[Case, int] = {}
    shares = defaultdict(list)
    for planned in rounds:
        shares[job_of_case.setdefault(planned.task.case, len(job_of_case) % most_jobs)].append(planned)
    return list(shares.values())


def _giving_up(jobs: Sequence[ArrayJob]) -> UsageError:
    cases = dict.fromkeys(str(planned.task.case) for job in jobs for planned in job.rounds)
    last = jobs[-1]
    fix = "Raise --slurm-time, which must cover a warm-up and a round" if last.timed_out else "Fix that"
    return UsageError(
        f"{MOST_FRUITLESS_TRIES} Slurm jobs in a row finished no round of {listing(list(cases))}. The last, {last.id}, "
        f"{str(last.end).rstrip('.')}. {last.log_excerpt}\n{fix}; --resume then keeps the rounds already stored."
    )
