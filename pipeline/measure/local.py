"""The executor that runs every round here."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache

from pipeline.measure.progress import showing_progress
from pipeline.measure.work import Executor, Work
from pipeline.measure.worker import start_worker


@contextmanager
def local_executor() -> Iterator[Executor]:
    with ExitStack() as stack, showing_progress() as progress:
        # Each experiment keeps one worker for all its batches of rounds, so each case is warmed up only once.
        worker_at = cache(lambda context: stack.enter_context(start_worker(context)))

        def execute(work: Work) -> None:
            for context, rounds in work.items():
                progress.expect(rounds)
                worker_at(context).run(rounds, progress.finished, progress.preparing)

        yield execute
