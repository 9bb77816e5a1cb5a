"""Our worktrees of the user's repository: sparse, updated in place, and made anew when damaged."""

import contextlib
import re
from collections.abc import Sequence
from pathlib import Path

from variants.git.repository import GitError, Repository, git
from variants.system.files import remove

# `git sparse-checkout` would write to the user's configuration; settings on the command line do not.
_SPARSE = ("-c", "core.sparseCheckout=true", "-c", "core.sparseCheckoutCone=false", "-c", "index.sparse=false")


def is_untouched(repository: Repository, tree: Path, commit: str) -> bool:
    """Whether `tree` is still a worktree with the tracked files of `commit`."""
    admin = _admin_folder(repository, tree)
    try:
        return (
            admin is not None
            and _git(admin, tree, "rev-parse", "HEAD") == commit
            and not _git(admin, tree, "status", "--porcelain", "--untracked-files=no", "--ignore-submodules=all")
        )
    except GitError:
        return False


def check_out(repository: Repository, tree: Path, commit: str, paths: Sequence[str], homes: Sequence[str]) -> None:
    """Make `tree` hold `paths` of `commit`, and the plain files of `homes`. Unchanged files keep their times."""
    patterns = _patterns(paths, homes)
    admin = _admin_folder(repository, tree)
    if admin is not None:
        with contextlib.suppress(GitError):
            _fill(admin, tree, commit, patterns)
            return
    discard(repository, tree)
    tree.parent.mkdir(parents=True, exist_ok=True)
    repository.git("-c", "core.sparseCheckout=false", "worktree", "add", "--detach", "--no-checkout", str(tree), commit)
    admin = _admin_folder(repository, tree)
    assert admin is not None
    _fill(admin, tree, commit, patterns)


def discard(repository: Repository, tree: Path) -> None:
    """Remove one of our worktrees in any state, locked or half made, and no other."""
    remove(tree)
    for admin in (repository.common_dir / "worktrees").glob(f"{tree.name}*"):
        if _linked_tree(admin) in (tree.resolve(), None):
            remove(admin)


def owner_of(tree: Path) -> Repository | None:
    """The repository that `tree` is a worktree of, which need not be the current one."""
    admin = _named_admin(tree)
    if admin is None or _linked_tree(admin) != tree.resolve():
        return None
    return Repository(tree, admin, admin.parent.parent)


def _fill(admin: Path, tree: Path, commit: str, patterns: str) -> None:
    (admin / "info").mkdir(exist_ok=True)
    (admin / "info" / "sparse-checkout").write_text(patterns)
    _git(admin, tree, "read-tree", "--reset", "-u", commit)
    _git(admin, tree, "update-ref", "--no-deref", "HEAD", commit)
    _git(admin, tree, "clean", "-ffdxq")


def _patterns(paths: Sequence[str], homes: Sequence[str]) -> str:
    def pattern(path: str) -> str:
        return "" if path == "." else "/" + re.sub(r"([*?\[\\ ])", r"\\\1", path)

    if "." in paths:
        return "/*\n"
    plain_files = [line for home in sorted(map(pattern, homes)) for line in (f"{home}/*", f"!{home}/*/")]
    whole = [line for path in map(pattern, paths) for line in (path, f"{path}/**")]
    return "\n".join(["/.gitmodules", "/.gitattributes", *plain_files, *whole]) + "\n"


def _git(admin: Path, tree: Path, *args: str) -> str:
    # Both folders are named, so that git can never walk up from a damaged tree into the user's checkout.
    return git(tree, f"--git-dir={admin}", f"--work-tree={tree}", *_SPARSE, *args)


def _admin_folder(repository: Repository, tree: Path) -> Path | None:
    owner = owner_of(tree)
    ours = owner and owner.common_dir == repository.common_dir and not (owner.git_dir / "locked").exists()
    return owner.git_dir if owner and ours else None


def _named_admin(tree: Path) -> Path | None:
    try:
        return (tree / (tree / ".git").read_text().removeprefix("gitdir:").strip()).resolve()
    except (OSError, ValueError):
        return None


def _linked_tree(admin: Path) -> Path | None:
    try:
        link = (admin / "gitdir").read_text().strip()
    except OSError:
        return None
    return (admin / link).resolve().parent if link else None
