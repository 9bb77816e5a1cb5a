"""Copies the user's input files once, at the start, so that every run of every side gets the same content."""

import os
from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path

from pipeline.measure.work import SCRATCH, RunInput
from pipeline.model.names import listing
from variants.system.cache import Workdir, cached, digest, resettable_cache
from variants.system.errors import UsageError
from variants.system.files import content_digest, copy_writable, files_under, is_lfs_pointer

LIMIT_GB = 20


@resettable_cache
def cached_copy(path: Path, workdir: Workdir) -> Path:
    """Copy a file or folder into the work folder, and return the copy. Its path depends only on its content."""
    size = sum(file.stat().st_size for file in (files_under(path, follow_links=True) if path.is_dir() else [path]))
    if size > LIMIT_GB << 30:
        raise UsageError(f"{path} has over {LIMIT_GB} GB, and every run needs a fresh copy. Use a smaller input.")
    if is_lfs_pointer(path):
        raise UsageError(f"{path} is only a Git LFS pointer. Run 'git lfs pull' to get the file itself.")
    key = content_digest(path, follow_links=True) + _other_traits(path)
    return cached(workdir / "inputs" / key, lambda folder: copy_writable(path, folder / "content")) / "content"


def _other_traits(path: Path) -> str:
    """Return a suffix for the key that covers what the content's digest leaves out. For most inputs it is empty.

    That is which files are executable, empty folders, and the content of .git and __pycache__.
    """
    traits: list[object] = []
    for place in (path, *sorted(path.rglob("*"))):
        name = str(place.relative_to(path))
        if place.is_dir():
            if place.name in (".git", "__pycache__") or not any(place.iterdir()):
                traits.append((name, content_digest(place)))
        elif os.access(place, os.X_OK):
            traits.append(name)
    return f"-{digest(traits)}" if traits else ""


@cache
def pointers_in(copy: Path) -> list[str]:
    """Warnings about the files of an input that Git LFS has not fetched."""
    names = [str(file.relative_to(copy)) for file in files_under(copy) if is_lfs_pointer(file)]
    warning = f"Only Git LFS pointers stand for {listing(names)} in a workload. Run 'git lfs pull' to get the files."
    return [warning] if names else []


def named_in(
    args: Sequence[str], workdir: Workdir, written_to: Callable[[int], bool] = lambda _: False
) -> tuple[list[str], tuple[RunInput, ...]]:
    """Adapt arguments that were typed in the current folder to a run's fresh folder. Return them and their inputs.

    A file or folder with a relative path is copied into the fresh folder, under the same name unless that would lead
    out of it. An absolute path is used where it is, unless `written_to` says that the program writes to the argument at
    that position.
    """
    words, inputs = list(args), {}
    for position, word in enumerate(args):
        flag, equals, value = word.partition("=") if word.startswith("-") else ("", "", word)
        if not value or not os.path.exists(value):
            continue
        path, name = Path(value).resolve(), os.path.normpath(value)
        in_place = (os.path.isabs(name) or Path.cwd().is_relative_to(path)) and not written_to(position)
        if in_place:
            words[position] = f"{flag}{equals}{value if os.path.isabs(name) else path}"
            if path.is_file():
                # The run does not use this link. It is there so that stored runs must match the file's content.
                inputs[f"input-{position}"] = RunInput(path, f"input-{position}", link=True)
            continue
        if os.path.isabs(name) or name.split(os.sep)[0] in (".", ".."):
            name = f"input-{position}/{path.name}"
            words[position] = f"{flag}{equals}{SCRATCH}/{name}"
        is_program = path.is_file() and os.access(path, os.X_OK) and _starts_like_a_program(path)
        inputs[name] = RunInput(path if is_program else cached_copy(path, workdir), name, link=is_program)
    outermost = [item for item in inputs.values() if not any(str(up) in inputs for up in Path(item.name).parents)]
    return words, tuple(outermost)


def _starts_like_a_program(path: Path) -> bool:
    with path.open("rb") as stream:
        return stream.read(4).startswith((b"\x7fELF", b"#!"))
