"""The work folder, and the caches and locks that keep things in it between runs."""

import hashlib
import json
import logging
import os
import re
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import ParamSpec, TypeVar, cast

from variants.system.errors import UsageError
from variants.system.files import MARKER, remove

log = logging.getLogger(__name__)
_Arguments = ParamSpec("_Arguments")
_Value = TypeVar("_Value")
_cache_clearers: list[Callable[[], None]] = []


@dataclass(frozen=True)
class Workdir:
    """The work folder, which holds everything that is kept between runs.

    The user may keep other things in it: perf-compare owns only `store` and the DISPOSABLE subfolders.
    """

    root: Path

    DISPOSABLE = (
        *("trees", "builds", "slots", "envs", "tools", "inputs", "pycache", "scratch", "submodules", "jobs"),
        *("snapshots", "uv-cache"),
    )

    @property
    def store(self) -> Path:
        return self.root / "store"

    def __truediv__(self, part: str) -> Path:
        assert part in self.DISPOSABLE, part
        return self.root / part

    def forget_bytecode(self, folder: Path) -> None:
        """Remove the cached bytecode of the Python modules in `folder`."""
        remove(self / "pycache" / folder.relative_to(folder.anchor))

    def create(self) -> None:
        if (self.root / MARKER).exists():
            return
        try:
            self.root.mkdir(parents=True, exist_ok=True)
            taken = [name for name in (*self.DISPOSABLE, "store") if (self.root / name).exists()]
            if taken:
                raise UsageError(
                    f"{self.root} already holds a '{taken[0]}' that perf-compare did not make. "
                    "Give --workdir a new or empty folder."
                )
            if not any(self.root.iterdir()):
                (self.root / ".gitignore").write_text("*\n")
            (self.root / MARKER).touch()
        except OSError as error:
            raise UsageError(
                f"Cannot use {self.root} as the work folder: {error.strerror}. Choose another with --workdir."
            ) from None

    @contextmanager
    def exclusive(self) -> Iterator[None]:
        """Lock the work folder. Two commands at once would share worktrees and disturb each other's timings."""
        self.create()
        with locked(self.root / ".lock", f"Another perf-compare is using {self.root}; waiting until it ends."):
            yield


def resettable_cache(function: Callable[_Arguments, _Value]) -> Callable[_Arguments, _Value]:
    """Like `functools.cache`, for a result that holds until a worktree changes commit or the work folder is tidied.

    `reset_caches` clears all such caches.
    """
    cached_function = cache(function)
    _cache_clearers.append(cached_function.cache_clear)
    return cast(Callable[_Arguments, _Value], cached_function)


def reset_caches() -> None:
    for clear in _cache_clearers:
        clear()


def cache_home() -> Path:
    from platformdirs import user_cache_path

    return user_cache_path("perf-compare")


def default_workdir(repository: Path) -> Workdir:
    # Makefiles and #! lines break on a space in {build}.
    name = re.sub(r"[^\w.-]", "_", repository.name, flags=re.ASCII)
    return Workdir(cache_home() / f"{name}-{digest(str(repository))}")


def digest(*parts: object) -> str:
    """Returns a short hash of the parts. Its length is fixed, so that paths made from it are equally long."""
    text = json.dumps(parts, sort_keys=True, default=str)
    return hashlib.sha256(text.encode()).hexdigest()[:12]


@contextmanager
def locked(path: Path, waiting: str = "") -> Iterator[None]:
    """Holds a file lock. If another process has the lock, this logs the message `waiting`, and waits."""
    from filelock import FileLock, Timeout

    lock = FileLock(path)
    try:
        lock.acquire(timeout=0)
    except Timeout:
        if waiting:
            log.warning(waiting)
        lock.acquire(poll_interval=0.5)
    try:
        yield
    finally:
        lock.release()


def user_lock(name: str) -> Path:
    """Returns the path of a lock file in the temporary folder, for something whose own folder must stay clean."""
    return Path(tempfile.gettempdir(), f"perf-compare-{os.getuid()}-{name}.lock")


def cached(folder: Path, make: Callable[[Path], None]) -> Path:
    """Returns `folder`, after having `make` fill it unless an earlier call finished doing so.

    The file NAME.done beside the folder marks it as complete, and is written last. Its date is that of the last use.
    """
    done = folder.with_name(folder.name + ".done")
    if not (done.exists() and folder.is_dir()):
        folder.parent.mkdir(parents=True, exist_ok=True)
        with locked(folder.with_name(folder.name + ".lock")):
            if not (done.exists() and folder.is_dir()):
                done.unlink(missing_ok=True)
                remove(folder)
                folder.mkdir()
                make(folder)
                done.touch()
    done.touch()
    return folder


def forget(folder: Path) -> None:
    """Remove a folder that `cached` made, and the .done, .lock and .log files beside it."""
    for path in (*(folder.with_name(folder.name + suffix) for suffix in (".done", ".lock", ".log")), folder):
        remove(path)
