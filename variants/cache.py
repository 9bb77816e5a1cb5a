"""The work folder, and how things are put into it: check, lock, check again, make, mark last."""

import hashlib
import json
import logging
import os
import re
import shutil
import stat
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from variants.errors import UsageError

log = logging.getLogger(__name__)
MARKER = ".perf-compare-workdir"
OUTPUT_MANIFEST = ".perf-compare-files"


@dataclass(frozen=True)
class Workdir:
    """Everything that is kept between runs. Only these subfolders are ours."""

    root: Path

    DISPOSABLE = ("trees", "builds", "slots", "envs", "tools", "inputs", "pycache", "scratch", "submodules", "jobs")

    @property
    def store(self) -> Path:
        return self.root / "store"

    def __truediv__(self, part: str) -> Path:
        assert part in self.DISPOSABLE, part
        return self.root / part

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
        """Hold the folder for a whole run: two at once would share worktrees and disturb each other's timings."""
        self.create()
        with locked(self.root / ".lock", f"Another perf-compare is using {self.root}; waiting until it ends."):
            yield


def cache_home() -> Path:
    from platformdirs import user_cache_path

    return user_cache_path("perf-compare")


def default_workdir(repository: Path) -> Workdir:
    # Makefiles and #! lines break on a space in {build}.
    name = re.sub(r"[^\w.-]", "_", repository.name, flags=re.ASCII)
    return Workdir(cache_home() / f"{name}-{digest(str(repository))}")


def digest(*parts: object) -> str:
    """A short key of fixed length, so that paths made from it are equally long."""
    text = json.dumps(parts, sort_keys=True, default=str)
    return hashlib.sha256(text.encode()).hexdigest()[:12]


def files_under(folder: Path, *, follow_links: bool = False) -> Iterator[Path]:
    """Regular files in a stable order, without git's and Python's caches, or our own output and work folders."""
    for parent, folders, names in os.walk(folder, followlinks=follow_links):
        inside = (Path(parent, name) for name in folders if name not in (".git", "__pycache__"))
        folders[:] = sorted(path.name for path in inside if not (_is_ours(path) or _loops(path)))
        yield from (path for name in sorted(names) if name != ".git" and (path := Path(parent, name)).is_file())


def _is_ours(folder: Path) -> bool:
    return os.path.exists(folder / MARKER) or os.path.exists(folder / OUTPUT_MANIFEST)


def _loops(path: Path) -> bool:
    """Whether a link leads to a folder that the way here has passed through."""
    return path.is_symlink() and any(above.resolve().is_relative_to(path.resolve()) for above in path.parents)


def content_digest(path: Path, keep: Callable[[Path], bool] = lambda _: True, *, follow_links: bool = False) -> str:
    """A key for the names and bytes of a file or folder."""
    hasher = hashlib.sha256()
    for file in files_under(path, follow_links=follow_links) if path.is_dir() else [path]:
        if keep(file.relative_to(path)):
            hasher.update(os.fsencode(file.relative_to(path)) + b"\0")
            with file.open("rb") as stream:
                while chunk := stream.read(1 << 20):
                    hasher.update(chunk)
    return hasher.hexdigest()[:12]


@contextmanager
def locked(path: Path, waiting: str = "") -> Iterator[None]:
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


def cached(folder: Path, make: Callable[[Path], None]) -> Path:
    """`folder`, filled by `make` unless an earlier call finished doing so."""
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
    return folder


def write_atomically(path: Path, data: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.{os.getpid()}.partial")
    try:
        partial.write_bytes(data)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def copy_writable(source: Path, destination: Path) -> None:
    """A copy that shares nothing with the original: links are followed, and read-only files become writable."""
    if source.is_dir():
        destination.mkdir(parents=True, exist_ok=True)
        for child in source.iterdir():
            if child.exists() and not _loops(child):
                copy_writable(child, destination / child.name)
    elif source.is_file():
        destination.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(source, destination)
        destination.chmod(source.stat().st_mode & 0o777 | stat.S_IWUSR)


def remove(path: Path) -> None:
    """Delete a file, link or folder of ours, read-only subfolders included."""
    if path.is_symlink() or not path.is_dir():
        path.unlink(missing_ok=True)
        return
    shutil.rmtree(path, ignore_errors=True)
    if path.exists():
        path.chmod(stat.S_IRWXU)
        for child in path.iterdir():
            remove(child)
        path.rmdir()
