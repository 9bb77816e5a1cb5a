"""Listing, hashing, copying, writing and removing files, whatever their links and permissions."""

import contextlib
import filecmp
import hashlib
import os
import re
import shutil
import stat
from collections.abc import Callable, Iterator
from functools import cache
from pathlib import Path, PurePath

MARKER = ".perf-compare-workdir"
"""The file that marks a work folder."""
OUTPUT_MANIFEST = ".perf-compare-files"
"""The file that marks an output folder."""
VENDORED = re.compile(r"(^|/)(_?(third|3rd)[_-]?party|_?vendor(ed)?|extern(als?)?|_?deps)/", re.IGNORECASE)
"""Finds, in a path, a folder in which a project keeps copies of other people's projects."""
# The folders that hold third-party packages. CI jobs often keep the hidden ones, such as .cargo, inside the checkout,
# because their CI system caches nothing outside it.
_THIRD_PARTY = (
    "site-packages",
    "dist-packages",
    "node_modules",
    ".cache",
    ".cargo",
    ".rustup",
    ".pyenv",
    ".local",
    ".m2",
)


def files_under(folder: Path, *, follow_links: bool = False) -> Iterator[Path]:
    """Yields regular files in a stable order, without git's and Python's caches, or our output and work folders."""
    for parent, folders, names in os.walk(folder, followlinks=follow_links):
        inside = (Path(parent, name) for name in folders if name not in (".git", "__pycache__"))
        folders[:] = sorted(path.name for path in inside if not (is_ours(path) or _loops(path)))
        yield from (path for name in sorted(names) if name != ".git" and (path := Path(parent, name)).is_file())


def source_files(folder: Path) -> Iterator[str]:
    """Yields a project's files, as paths from `folder`, without the environments and other people's packages in it."""
    for parent, folders, names in os.walk(folder):
        inside = (Path(parent, name) for name in folders if name not in (".git", "__pycache__"))
        folders[:] = sorted(path.name for path in inside if not (is_ours(path) or is_third_party(path)))
        prefix = parent[len(str(folder)) + 1 :]
        yield from (os.path.join(prefix, name) for name in sorted(names) if name != ".git")


def is_third_party(folder: Path) -> bool:
    return folder.name in _THIRD_PARTY or any(os.path.exists(folder / mark) for mark in ("pyvenv.cfg", "conda-meta"))


def resolver() -> Callable[[str], str]:
    """Returns an `os.path.realpath` that caches, for resolving many paths at one time.

    Relative paths are left as they are.
    """
    real_folder = cache(os.path.realpath)

    @cache
    def real(path: str) -> str:
        if not path.startswith("/"):
            return path
        folder, name = os.path.split(path)
        is_plain = name not in ("", ".", "..") and not os.path.islink(path)
        return os.path.join(real_folder(folder), name) if is_plain else os.path.realpath(path)

    return real


def size_of(path: Path) -> int:
    return sum(os.lstat(os.path.join(parent, name)).st_size for parent, _, names in os.walk(path) for name in names)


def has_same_bytes(first: str | Path, second: str | Path) -> bool:
    try:
        return filecmp.cmp(first, second, shallow=False)
    except OSError:
        return False


def start_of(path: str | Path, count: int) -> bytes:
    """Returns the first `count` bytes of a file, or b'' if it is not a regular file or cannot be read."""
    with contextlib.suppress(OSError):
        if os.path.isfile(path):
            with open(path, "rb") as stream:
                return stream.read(count)
    return b""


def is_lfs_pointer(path: str | Path) -> bool:
    return start_of(path, 40).startswith(b"version https://git-lfs.github.com/spec/")


def is_ours(folder: Path) -> bool:
    """Returns whether the folder is a work folder or an output folder of perf-compare."""
    return os.path.exists(folder / MARKER) or os.path.exists(folder / OUTPUT_MANIFEST)


def _loops(path: Path) -> bool:
    """Returns whether the path is a link to a folder that contains it, so that following it would never end."""
    return path.is_symlink() and any(above.resolve().is_relative_to(path.resolve()) for above in path.parents)


def content_digest(path: Path, keep: Callable[[Path], bool] = lambda _: True, *, follow_links: bool = False) -> str:
    """Returns a short hash of a file's bytes, or of the names and bytes of the files in a folder."""
    hasher = hashlib.sha256()
    files = files_under(path, follow_links=follow_links) if path.is_dir() else [path]
    for file in files:
        if keep(file.relative_to(path)):
            hasher.update(os.fsencode(file.relative_to(path)) + b"\0")
            with file.open("rb") as stream:
                while chunk := stream.read(1 << 20):
                    hasher.update(chunk)
    return hasher.hexdigest()[:12]


def write_atomically(path: Path, data: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.{os.getpid()}.partial")
    try:
        partial.write_bytes(data)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def copy_writable(source: Path, destination: Path) -> None:
    """Makes a copy that shares nothing with the original: links are followed, and read-only files become writable."""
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


def may_matter(path: PurePath) -> bool:
    """Returns whether a change to this file could change what is measured.

    Any file of a project may be its data, Markdown included. The exceptions are perf-compare.toml and .gitignore, which
    are read from the user's checkout alone, and never from a side.
    """
    return path.name not in ("perf-compare.toml", ".gitignore")


def is_documentation(path: PurePath) -> bool:
    pictured = path.suffix in (".txt", ".png", ".jpg", ".svg", ".html") and {"doc", "docs"} & set(path.parts[:-1])
    is_named_so = path.name.startswith(("README", "LICENSE", "CHANGELOG", "AUTHORS"))
    return bool(pictured or is_named_so or path.suffix in (".md", ".rst", ".adoc"))
