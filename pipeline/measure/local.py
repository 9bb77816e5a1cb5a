"""The executor that runs every round here."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from pipeline.measure.progress import showing_progress
from pipeline.measure.work import Executor, Round, Site
from pipeline.measure.worker import start_worker


@contextmanager
def local_executor(site: Site) -> Iterator[Executor]:
    with start_worker(site) as worker, showing_progress() as progress:

        def execute(rounds: Sequence[Round]) -> None:
            progress.expect(rounds)
            worker.run(rounds, progress.finished)

        yield execute
