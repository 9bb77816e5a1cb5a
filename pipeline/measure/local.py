"""The executor that runs every round here."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from pipeline.measure.dispatch import run_rounds
from pipeline.measure.host import SharedHost, open_host
from pipeline.measure.progress import showing_progress
from pipeline.measure.work import Executor, ExperimentContext, Work
from pipeline.measure.worker import Worker, start_worker


@contextmanager
def local_executor() -> Iterator[Executor]:
    # The host is closed first, so that no program still runs when the workers remove their folders.
    with ExitStack() as worker_stack, ExitStack() as host_stack, showing_progress() as progress:
        host: SharedHost | None = None
        # Each experiment keeps one worker for all its batches of rounds, so each case is warmed up only once.
        workers: dict[ExperimentContext, Worker] = {}

        def execute(work: Work) -> None:
            nonlocal host
            host = host or host_stack.enter_context(open_host(next(iter(work))))
            for context, rounds in work.items():
                progress.expect(rounds)
                if context not in workers:
                    workers[context] = worker_stack.enter_context(start_worker(context, host))
            by_worker = {workers[context]: rounds for context, rounds in work.items()}
            run_rounds(host, by_worker, progress.finished, progress.preparing)

        yield execute
