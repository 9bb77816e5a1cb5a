"""One copy of the benchmark's files, laid over every side so that the sides differ only in the code under test."""

import atexit
import os
import posixpath
import shutil
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from variants.system.cache import digest
from variants.system.errors import UsageError
from variants.system.files import content_digest, has_same_bytes, is_ours, is_third_party, remove

LIMIT_GB = 2
MOST_FILES = 100_000


@dataclass(frozen=True)
class Harness:
    """The benchmark files that every side gets. All paths are relative to the project's folder."""

    paths: tuple[str, ...]
    """The files and folders that are replaced whole."""
    files: Mapping[str, Path]
    """Each file in those paths, with a copy of it that the user's later edits do not reach."""
    key: str
    """A digest of the paths and of all their content."""
    kept: tuple[str, ...] = ()
    """The submodules under `paths` that are empty in the user's checkout. Each side keeps its own version of them."""
    from_branch: tuple[str, ...] = ()
    """The files that come from the measured branch, and not from the user's checkout."""

    def covers(self, path: str) -> bool:
        return is_within(path, self.paths) and not is_within(path, self.kept)

    def differences(self, source: Path) -> list[str]:
        """Return the files that `lay_over` would add, change or remove in the project folder `source`."""
        changed = [name for name, copy in self.files.items() if not _is_same(copy, source / name)]
        return [*changed, *(name for name in self._present(source) if name not in self.files)]

    def lay_over(self, source: Path, top: Path) -> None:
        """Make the harness's paths in the project folder `source` hold exactly the harness's files.

        `top` is a folder of ours that holds `source`. Nothing is written outside it, wherever its links lead.
        """
        for path in self.paths:
            _make_way(Path(os.path.normpath(source / path)), top)
        for name in [name for name in self._present(source) if name not in self.files]:
            remove(source / name)
        for name in self.differences(source):
            place = Path(os.path.normpath(source / name))
            _make_way(place, top)
            remove(place)
            # The copy gets the current date, so that an incremental build notices it.
            shutil.copy(self.files[name], place, follow_symlinks=False)

    def _present(self, source: Path) -> Iterator[str]:
        for path in self.paths:
            yield from (name for name in names_under(source, path) if not is_within(name, self.kept))


def freeze(
    paths: Sequence[str], files: Mapping[str, Path], kept: Sequence[str] = (), from_branch: Sequence[str] = ()
) -> Harness:
    """Return a `Harness` with temporary copies of the files, since the user may edit them while sides are built."""
    if len(files) > MOST_FILES or sum(file.lstat().st_size for file in files.values()) > LIMIT_GB << 30:
        raise UsageError(
            f"Every version needs a copy of {', '.join(paths)}, but the limit for that is {LIMIT_GB} GB and "
            f"{MOST_FILES:,} files. Keep large inputs outside the repository, and name them by their full path."
        )
    folder = temporary_folder()
    copies = {name: folder / str(number) for number, name in enumerate(sorted(files))}
    for name, copy in copies.items():
        shutil.copy(files[name], copy, follow_symlinks=False)
    key = digest(sorted(paths), sorted(kept), [(name, _traits(copy)) for name, copy in copies.items()])
    return Harness(tuple(paths), copies, key, tuple(kept), tuple(from_branch))


def temporary_folder() -> Path:
    """Make a temporary folder that is removed when the command ends."""
    folder = Path(tempfile.mkdtemp(prefix="perf-compare-"))
    atexit.register(remove, folder)
    return folder


def is_within(path: str, others: Sequence[str]) -> bool:
    return any(path == other or path.startswith(f"{other}/") for other in others)


def names_under(folder: Path, path: str) -> Iterator[str]:
    """The files and links at or below `path`, without caches and environments."""
    place = folder / path
    if place.is_symlink() or place.is_file():
        yield path
    elif place.is_dir():
        for child in sorted(place.iterdir()):
            if child.name not in (".git", "__pycache__") and not (is_third_party(child) or is_ours(child)):
                yield from names_under(folder, posixpath.normpath(f"{path}/{child.name}"))


def _traits(file: Path) -> tuple[str, bool]:
    return (os.readlink(file), False) if file.is_symlink() else (content_digest(file), _is_executable(file))


def _is_executable(file: Path) -> bool:
    return bool(file.stat().st_mode & 0o100)


def _is_same(copy: Path, other: Path) -> bool:
    if copy.is_symlink() or other.is_symlink():
        return copy.is_symlink() and other.is_symlink() and os.readlink(copy) == os.readlink(other)
    return has_same_bytes(copy, other) and _is_executable(copy) == _is_executable(other)


def _make_way(place: Path, top: Path) -> None:
    """Make each folder between `top` and `place` a real folder, replacing any link or file of that name."""
    for folder in reversed([parent for parent in place.parents if top in parent.parents]):
        if folder.is_symlink() or not folder.is_dir():
            folder.unlink(missing_ok=True)
            folder.mkdir()
