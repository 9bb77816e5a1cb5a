"""Keep the work folder from growing: what this command used stays, and of the rest only the most recent."""

import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from pipeline.store import recordings
from variants.build.slots import Slot
from variants.git import snapshot
from variants.git.repository import Repository
from variants.system.cache import Workdir, forget
from variants.system.files import remove, size_of

# File dates come from a coarser clock than `time.time`, so a file that was just written may seem this much older.
_COARSE_S = 0.1
_STARTED = time.time() - _COARSE_S
# How many slots, environments and so on are kept, besides those that this command uses.
_SLOTS = 6
_ENVIRONMENTS = 4
_TOOLS = 64
_SUBMODULES = 16
_EXPERIMENTS = 200
# Unused copies of inputs may take this many bytes, even if the copies in use take fewer.
_SPARE_INPUT_BYTES = 16 << 20


@contextmanager
def tidying(workdir: Workdir, repository: Repository | None) -> Iterator[None]:
    """Tidy the work folder when the block ends.

    After an error nothing is removed, since the next try will need the same builds and environments.
    """
    yield
    tidy(workdir, repository)


def tidy(workdir: Workdir, repository: Repository | None, since: float | None = None) -> None:
    """Remove the least recently used things from the work folder, which the caller must have locked.

    Whatever was used after the time `since` stays. By default that is the start of this command; a long command passes
    a later time, so that it can be tidied while it runs.
    """
    since = _STARTED if since is None else since - _COARSE_S
    snapshot.forget_before(workdir / "snapshots", _STARTED)
    names = {path.name.partition(".")[0] for part in ("trees", "builds") for path in (workdir / part).glob("*")}
    slots = sorted((Slot(workdir, name) for name in names), key=lambda slot: -slot.last_used)
    unused = [slot for slot in slots if slot.last_used < since]
    for slot in unused[_SLOTS:]:
        slot.discard(repository)
    environments = _unused(workdir / "envs", since)
    if environments[_ENVIRONMENTS:]:
        # Keep the environments of the builds that stay, because --skip-build needs them.
        builds = (record.build for slot in slots if (record := slot.built.load()))
        needed = {build.environment.origin for build in builds if build.environment}
        _forget(workdir, (folder for folder in environments[_ENVIRONMENTS:] if folder not in needed))
    _forget(
        workdir, [*_unused(workdir / "tools", since)[_TOOLS:], *_unused(workdir / "submodules", since)[_SUBMODULES:]]
    )
    _forget(workdir, _spare_inputs(workdir / "inputs", since))
    for folder in recordings.newest_first(workdir.store)[_EXPERIMENTS:]:
        remove(folder)


def _last_used(folder: Path) -> float:
    """Return when a cached folder was last asked for, which `cached` records as the date of its .done file."""
    done = folder.with_name(f"{folder.name}.done")
    return done.stat().st_mtime if done.exists() else 0.0


def _unused(part: Path, since: float) -> list[Path]:
    """The cached folders that this command did not ask for, the most recently used first."""
    folders = (path for path in part.glob("*") if path.is_dir() and _last_used(path) < since)
    return sorted(folders, key=_last_used, reverse=True)


def _spare_inputs(part: Path, since: float) -> Iterator[Path]:
    """Yield the unused copies of inputs to remove. The newest stay, up to the total size of the copies in use."""
    unused = _unused(part, since)
    if unused:
        sizes = {folder: size_of(folder) for folder in unused}
        room = max(size_of(part) - sum(sizes.values()), _SPARE_INPUT_BYTES)
        for folder in unused:
            room -= sizes[folder]
            if room < 0:
                yield folder


def _forget(workdir: Workdir, folders: Iterable[Path]) -> None:
    for folder in folders:
        forget(folder)
        workdir.forget_bytecode(folder)
