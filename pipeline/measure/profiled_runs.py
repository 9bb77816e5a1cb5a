"""A run under an instrument: its command line, its limits, and what is stored of it."""

import json
import os
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path

from pipeline.instruments import profiles, stored, table
from pipeline.instruments.protocol import Observation, ProfiledRun
from pipeline.measure.work import Command
from pipeline.model.hotspots import PROFILE_ROLE, SOURCES_ROLE, Split
from pipeline.model.metrics import PROFILED_TIME
from pipeline.model.runs import Run
from pipeline.store.recordings import Blobs

_SIZE_CHECK_INTERVAL_S = 1.0


def profiled_run(name: str, command: Command, result: Path) -> ProfiledRun:
    """Describe a run of the command to the instrument `name`, which is to write its profile to `result`."""
    profiling = command.profiling
    assert profiling
    return ProfiledRun(
        command.profiled_argv or command.argv,
        profiling.program.root,
        profiling.settings[name],
        result,
        bare_s=profiling.bare_s,
        bare_cpu_s=profiling.bare_cpu_s,
        products=profiling.program.products,
        harness_namespace=profiling.harness_namespace,
    )


def argv_under(name: str, command: Command, result: Path) -> tuple[str, ...]:
    """Return the command line that runs `command` under the instrument `name`.

    This also deletes the previous run's profile, so that it cannot be taken for the new one.
    """
    for path in profiles.files_of(result):
        path.unlink()
    return table.instrument(name).argv(profiled_run(name, command, result))


@contextmanager
def within_size_limit(results: Sequence[Path]) -> Iterator[None]:
    """Keep the instruments that write to these results from filling the disk while the block runs.

    A file that takes more than the limit is emptied but keeps its length, so that it is still refused as too large.
    """
    ended = threading.Event()

    def watch() -> None:
        while not ended.wait(_SIZE_CHECK_INTERVAL_S):
            for result in results:
                with suppress(OSError):
                    sizes = {path: path.stat() for path in profiles.files_of(result)}
                    if sum(size.st_blocks * 512 for size in sizes.values()) > profiles.RESULT_LIMIT_BYTES:
                        for path, size in sizes.items():
                            os.truncate(path, 0)
                            os.truncate(path, size.st_size)

    watcher = threading.Thread(target=watch, daemon=True)
    watcher.start()
    try:
        yield
    finally:
        ended.set()
        watcher.join()


def time_limit_s(test_limit_s: float, bare_s: float) -> float:
    """Return the time limit of a profiled run.

    It is based on the bare time, since a profiler may make a program hang.
    """
    return min(3 * test_limit_s, 60 + 10 * bare_s)


def with_observation(run: Run, observation: Observation, blobs: Blobs, *, with_sources: bool) -> Run:
    """Store what the instrument saw, and return the run with references to it.

    The tool's own report is large, so it is kept only for the first round, under the instrument's name.
    """
    profile = observation.profile
    digests = {PROFILE_ROLE: blobs.add_json(stored.dump(profile))}
    if observation.viewable and run.round == 1:
        digests[run.kind] = blobs.add_json(json.dumps(observation.viewable).encode())
    if with_sources:
        digests[SOURCES_ROLE] = blobs.add_json(json.dumps(observation.sources).encode())
    # The times of a single benchmark are for a number of iterations that differs from report to report.
    if not profile.profiler.splits_time or profile.iterations:
        return replace(run, blobs=digests, reason=profile.gap)
    # Without any sample, the split into Python, native and system time is unknown, and is not stored as zero.
    kinds = Split._fields if profile.stacks else ()
    values = {kind: sum(getattr(stack, kind) for stack in profile.stacks) for kind in kinds}
    return replace(run, values={PROFILED_TIME: profile.elapsed_s, **values}, blobs=digests)
