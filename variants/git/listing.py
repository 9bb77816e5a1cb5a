"""Which files the user's checkout and its commits hold. All paths are from the repository's root."""

import os
import tempfile
from collections.abc import Sequence
from pathlib import Path

from variants.git.repository import Repository, git


def tracked(repository: Repository, *paths: str) -> list[str]:
    return _names(repository, "ls-files", "-z", "--", *paths)


def visible(repository: Repository, *paths: str) -> list[str]:
    """Those that are tracked, or at least not ignored. A submodule or nested repository is one name."""
    names = _names(repository, "ls-files", "-z", "--cached", "--others", "--exclude-standard", "--", *paths)
    return list(dict.fromkeys(name.rstrip("/") for name in names))


def submodules(repository: Repository, paths: Sequence[str]) -> list[str]:
    rows = _names(repository, "ls-files", "-z", "--stage", "--", *paths)
    return [row.partition("\t")[2] for row in rows if row.startswith("160000 ")]


def uncommitted(repository: Repository, paths: Sequence[str]) -> list[str]:
    rows = _names(repository, "status", "--porcelain", "--no-renames", "--untracked-files=all", "-z", "--", *paths)
    return [row[3:] for row in rows]


def changed(repository: Repository, old: str, new: str, paths: Sequence[str], kinds: str = "ADMT") -> list[str]:
    """`kinds` holds git's letters for added, deleted, modified, and of another type."""
    options = ("-r", "-z", "--name-only", "--no-renames", f"--diff-filter={kinds}")
    return _names(repository, "diff-tree", *options, old, new, "--", *paths)


def changed_with_renames(repository: Repository, old: str, new: str, paths: Sequence[str]) -> list[tuple[str, str]]:
    """The old and the new name of each file that differs. An added or deleted one has an empty name."""
    fields = iter(_names(repository, "diff-tree", "-r", "-z", "--name-status", "-M", old, new, "--", *paths))
    pairs = []
    for status in fields:
        name = next(fields)
        pairs.append((name * (status != "A"), next(fields) if status.startswith("R") else name * (status != "D")))
    return pairs


def export(repository: Repository, commit: str, names: Sequence[str], folder: Path) -> None:
    """Write these files of a commit below `folder`, without touching the user's index."""
    with tempfile.TemporaryDirectory(prefix="perf-compare-") as scratch, tempfile.TemporaryFile() as stdin:
        env = {"GIT_INDEX_FILE": f"{scratch}/index"}
        stdin.writelines(os.fsencode(name) + b"\0" for name in names)
        stdin.seek(0)
        whole = ("-c", "core.sparseCheckout=false", "-c", "index.sparse=false")
        git(repository.root, *whole, "read-tree", commit, env=env)
        git(repository.root, *whole, "checkout-index", f"--prefix={folder}/", "-z", "--stdin", env=env, stdin=stdin)


def _names(repository: Repository, *args: str) -> list[str]:
    return [name for name in repository.git("--literal-pathspecs", *args).split("\0") if name]
