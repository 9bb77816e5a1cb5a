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
from pipeline.measure.slurm.node import REFUSED
from pipeline.measure.work import Executor, Round, Site, Work
from pipeline.model.names import listing
from pipeline.model.runs import Case
from pipeline.store import recordings
from variants.system.cache import Workdir
from variants.system.errors import UsageError
from variants.system.files import remove

log = logging.getLogger(__name__)
MOST_FRUITLESS_TRIES = 3
# Clusters limit the size of an array, and the jobs that one user may have in the queue.
MOST_JOBS = 100
# NFS may show a node's writes this late.
_VISIBLE_WITHIN_S = 60


@contextmanager
def slurm_executor(workdir: Workdir, settings: SlurmSettings) -> Iterator[Executor]:
    if {"%", "\\"} & set(str(workdir.root)):
        raise UsageError(f"Slurm cannot write logs under {workdir.root}, because of its % or \\. Choose a --workdir.")
    # The folder gives the jobs their name, and stays for as long as any of them may live.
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
        """A try that stores a round is free: a test may well need several time limits."""
        if not self._submitted:
            cluster.check(self._settings)
        self._progress.expect([planned for rounds in work.values() for planned in rounds])
        fruitless: Counter[tuple[Site, Case]] = Counter()
        given_up: list[ArrayJob] = []
        while work:
            jobs = self._run_array(work)
            for refusal in filter(None, ((job.end or "").partition(REFUSED)[2] for job in jobs)):
                raise UsageError(refusal)
            lacking = {site: _lacking(site, [job for job in jobs if job.site == site]) for site in work}
            again: dict[Site, list[Round]] = defaultdict(list)
            for job in jobs:
                cases = {planned.task.case for planned in job.rounds}
                left = [planned for planned in lacking[job.site] if planned.task.case in cases]
                if not left:
                    continue
                job.end = job.end or "ended well, but its rounds are not in the work folder"
                for case in cases:
                    fruitless[job.site, case] = fruitless[job.site, case] + 1 if len(left) == len(job.rounds) else 0
                if max(fruitless[job.site, case] for case in cases) < MOST_FRUITLESS_TRIES:
                    self._progress.tell(f"Slurm job {job.id} {job.end}; retrying {len(left)} round(s).")
                    again[job.site] += left
                else:
                    given_up.append(job)
            work = again
        if given_up:
            raise _giving_up(given_up)

    def _run_array(self, work: Work) -> list[ArrayJob]:
        self.is_waiting = True
        most = max(MOST_JOBS // len(work), 1)
        shares = [(site, share) for site, rounds in work.items() for share in share_out(rounds, most)]
        jobs = arrays.submit(shares, self._settings, self._folder, self._submitted)
        self._submitted += len(jobs)
        self._progress.tell(f"Submitted {len(jobs)} Slurm job(s) as {jobs[0].id.partition('_')[0]}")
        arrays.watch(jobs, self._folder, self._progress)
        self.is_waiting = False
        return jobs


def _lacking(site: Site, jobs: Sequence[ArrayJob]) -> list[Round]:
    rounds = [planned for job in jobs for planned in job.rounds]
    tasks = {planned.task.case: planned.task for planned in rounds}
    wanted = {(one.task.case, one.kind): one.number for one in sorted(rounds, key=lambda one: one.number)}
    finished = {planned.task.case for job in jobs if not job.end for planned in job.rounds}
    deadline = time.monotonic() + _VISIBLE_WITHIN_S
    while True:
        lacking = schedule.remaining(tasks.values(), wanted, recordings.load(site.store).runs, site.seed)
        if finished.isdisjoint(planned.task.case for planned in lacking) or time.monotonic() > deadline:
            return lacking
        time.sleep(1)


def share_out(rounds: Sequence[Round], most_jobs: int = MOST_JOBS) -> list[list[Round]]:
    """All rounds of a case go to one job, where they need one warm-up and meet one kind of hardware."""
    places: dict[Case, int] = {}
    shares = defaultdict(list)
    for planned in rounds:
        shares[places.setdefault(planned.task.case, len(places) % most_jobs)].append(planned)
    return list(shares.values())


def _giving_up(jobs: Sequence[ArrayJob]) -> UsageError:
    cases = dict.fromkeys(str(planned.task.case) for job in jobs for planned in job.rounds)
    last = jobs[-1]
    fix = "Raise --slurm-time, which must cover a warm-up and a round" if "TIMEOUT" in str(last.end) else "Fix that"
    return UsageError(
        f"{MOST_FRUITLESS_TRIES} Slurm jobs in a row finished no round of {listing(list(cases))}. The last, {last.id}, "
        f"{str(last.end).rstrip('.')}. {last.last_words}\n{fix}; --resume then keeps the rounds already stored."
    )
