"""A run under an instrument: its command line, its time limit, and what is stored of it."""

import json
from dataclasses import replace
from pathlib import Path

from pipeline.instruments import stored, table
from pipeline.instruments.protocol import Observation, ProfiledRun
from pipeline.measure.work import Command
from pipeline.model.hotspots import PROFILE_ROLE, SOURCES_ROLE, Split
from pipeline.model.metrics import PROFILED_TIME
from pipeline.model.runs import Run
from pipeline.store.recordings import Blobs


def profiled_run(name: str, command: Command, result: Path) -> ProfiledRun:
    """Describe a run of the command to the instrument `name`, which is to write its profile to `result`."""
    profiling = command.profiling
    assert profiling
    argv = command.profiled_argv or command.argv
    return ProfiledRun(argv, profiling.root, profiling.settings[name], result, profiling.bare_s)


def argv_under(name: str, command: Command, result: Path) -> tuple[str, ...]:
    """Return the command line that runs `command` under the instrument `name`.

    This also deletes the previous run's profile, so that it cannot be taken for the new one.
    """
    for path in result.parent.glob(f"{result.name}*"):
        path.unlink()
    return table.instrument(name).argv(profiled_run(name, command, result))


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
    if not profile.profiler.splits_time:
        return replace(run, blobs=digests)
    # Without any sample, the split into Python, native and system time is unknown, and is not stored as zero.
    kinds = Split._fields if profile.stacks else ()
    values = {kind: sum(getattr(stack, kind) for stack in profile.stacks) for kind in kinds}
    return replace(run, values={PROFILED_TIME: profile.elapsed_s, **values}, blobs=digests)
