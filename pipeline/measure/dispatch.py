"""Run the rounds of one or more workers on this host, as many at the same time as is safe."""

import math
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from functools import partial
from typing import NamedTuple

from pipeline.measure.host import SharedHost
from pipeline.measure.pairing.choice import settled_in_advance
from pipeline.measure.threads import Step, run_in_threads
from pipeline.measure.work import Round
from pipeline.measure.worker import Worker
from pipeline.model.runs import Case

# One benchmark that needs a warm-up of its own costs the others of its group theirs too, so the groups are small.
_MOST_WARMED_UP_TOGETHER = 16


class _Job(NamedTuple):
    worker: Worker
    planned: Round

    @property
    def case(self) -> tuple[Worker, Case]:
        return self.worker, self.planned.task.case


def run_rounds(
    host: SharedHost,
    work: Mapping[Worker, Sequence[Round]],
    after_each: Callable[[Round], None] = lambda _: None,
    on_preparing: Callable[[int, int], None] = lambda *_: None,
) -> None:
    """Run and store the rounds, each case's in their order, and call `after_each` with each one that is done.

    If cases are to run at the same time, all are prepared first. `on_preparing` is told how many are, out of all.
    """

    def run(job: _Job) -> None:
        job.worker.run_round(job.planned)
        after_each(job.planned)

    jobs = [_Job(worker, planned) for worker, rounds in work.items() for planned in rounds]
    with host.cores.lock:
        _prepare(host, jobs, on_preparing)
        beside_others = {job.case for job in jobs if job.worker.needs_mb(job.planned) is not None}
        if len(beside_others) < 2:
            for job in jobs:
                run(job)
            return
        # The rounds that need the whole machine go together, since each change of kind leaves cores idle. Long
        # rounds go first, so that none is left to run by itself at the end.
        jobs.sort(
            key=lambda job: (job.planned.number, job.case in beside_others, -job.worker.warmer.longest_s(job.planned))
        )
        run_in_threads([Step(job.case, partial(run, job)) for job in jobs], host.cores, host.abort_programs)


def _prepare(host: SharedHost, jobs: Sequence[_Job], on_preparing: Callable[[int, int], None]) -> None:
    """Warm up each new case that may run in lockstep, and give it the round alone that needs the whole machine.

    With one core, only the joint warm-ups gain from coming first.
    """
    first_jobs: dict[tuple[Worker, Case], _Job] = {}
    for job in jobs:
        if (
            job.planned.kind == "bare"
            and len(job.planned.order) > 1
            and not settled_in_advance(job.planned.task.pairing)
        ):
            first_jobs.setdefault(job.case, job)
    new = [job for job in first_jobs.values() if job.worker.is_new(job.planned)]
    if new and host.cores.count > 1:
        on_preparing(0, len(new))
    run_in_threads(list(_joint_warm_ups(new, host.cores.count)), host.cores, host.abort_programs)
    if host.cores.count == 1:
        return
    warm_ups = [
        Step((job.case, side), partial(job.worker.warmer.beside_others, job.planned, side))
        for job in new
        for side in job.planned.order
    ]
    run_in_threads(warm_ups, host.cores, host.abort_programs)
    for done, job in enumerate(new if len(first_jobs) > 1 else (), 1):
        job.worker.begin_trial(job.planned)
        on_preparing(done, len(new))


def _joint_warm_ups(jobs: Sequence[_Job], cores: int) -> Iterator[Step]:
    """Divide the cases whose side has the same fork server into groups, enough for every core to have one."""
    suites: dict[tuple[Worker, str, Hashable], list[Round]] = defaultdict(list)
    for worker, planned in jobs:
        for side, command in ((side, planned.task.commands[side]) for side in planned.order):
            if command.fork_server:
                suites[worker, side, command.server_key].append(planned)
    for (worker, side, key), rounds in suites.items():
        groups = max(math.ceil(len(rounds) / _MOST_WARMED_UP_TOGETHER), math.ceil(cores / len(suites)))
        for first in range(groups):
            yield Step((worker, side, key, first), partial(worker.warmer.together, rounds[first::groups], side))
