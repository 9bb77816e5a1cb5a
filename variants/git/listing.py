"""Lists the files of the user's checkout and of its commits. All paths are from the repository's root."""

import tempfile
from collections.abc import Sequence
from pathlib import Path

from variants.git.repository import Repository, git


def tracked(repository: Repository, *paths: str) -> list[str]:
    return _names(repository, "ls-files", "-z", "--", *paths)


def visible(repository: Repository, *paths: str) -> list[str]:
    """Returns the tracked files, and the untracked ones that git does not ignore.

    A submodule or a nested repository is listed as one name, without its files.
    """
    names = _names(repository, "ls-files", "-z", "--cached", "--others", "--exclude-standard", "--", *paths)
    return list(dict.fromkeys(name.rstrip("/") for name in names))


def submodules(repository: Repository, paths: Sequence[str]) -> list[str]:
    rows = _names(repository, "ls-files", "-z", "--stage", "--", *paths)
    return [row.partition("\t")[2] for row in rows if row.startswith("160000 ")]


def uncommitted(repository: Repository, paths: Sequence[str]) -> list[str]:
    rows = _names(repository, "status", "--porcelain", "--no-renames", "--untracked-files=all", "-z", "--", *paths)
    return [row[3:] for row in rows]


def changed(repository: Repository, old: str, new: str, paths: Sequence[str], kinds: str = "ADMT") -> list[str]:
    """Returns the files that differ between two commits. `kinds` has the letters for git's --diff-filter."""
    options = ("-r", "-z", "--name-only", "--no-renames", f"--diff-filter={kinds}")
    return _names(repository, "diff-tree", *options, old, new, "--", *paths)


def changed_with_renames(repository: Repository, old: str, new: str, paths: Sequence[str]) -> list[tuple[str, str]]:
    """Returns the old and the new name of each file that differs.

    The old name is empty for an added file, and the new name for a deleted one.
    """
    fields = iter(_names(repository, "diff-tree", "-r", "-z", "--name-status", "-M", old, new, "--", *paths))
    pairs = []
    for status in fields:
        name = next(fields)
        if status.startswith("R"):
            pairs.append((name, next(fields)))
        else:
            pairs.append(("" if status == "A" else name, "" if status == "D" else name))
    return pairs


def export(repository: Repository, commit: str, names: Sequence[str], folder: Path) -> None:
    """Write these files of a commit below `folder`, without touching the user's index."""
    with tempfile.TemporaryDirectory(prefix="perf-compare-") as scratch:
        env = {"GIT_INDEX_FILE": f"{scratch}/index"}
        whole = ("-c", "core.sparseCheckout=false", "-c", "index.sparse=false")
        git(repository.root, *whole, "read-tree", commit, env=env)
        git(repository.root, *whole, "checkout-index", f"--prefix={folder}/", "-z", "--stdin", env=env, names=names)


def _names(repository: Repository, *args: str) -> list[str]:
    return [name for name in repository.git("--literal-pathspecs", *args).split("\0") if name]
