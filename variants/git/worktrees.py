"""Our worktrees of the user's repository: sparse, updated in place, and made anew when damaged."""

import contextlib
import re
import shlex
import shutil
from collections.abc import Sequence
from pathlib import Path

from variants.git.repository import GitError, Repository, git
from variants.git.revisions import Revision
from variants.system.errors import BuildError
from variants.system.files import remove

# `git sparse-checkout` would write to the user's configuration; settings on the command line do not.
_SPARSE = ("-c", "core.sparseCheckout=true", "-c", "core.sparseCheckoutCone=false", "-c", "index.sparse=false")
_FILTER = re.compile(r"filter\..*\.(smudge|clean|process)")


def is_linked(repository: Repository, tree: Path) -> bool:
    """Returns whether `tree` is a worktree of this repository, and is not locked."""
    return _admin_folder(repository, tree) is not None


def filters(repository: Repository) -> list[str]:
    """Returns the user's settings for filters such as git-crypt, changed to find their keys from our worktrees."""
    rows = (row.partition("\n") for row in repository.git_once("config", "-z", "--list").split("\0"))
    git_dir = shlex.quote(str(repository.git_dir))
    return [
        f"{key}=export GIT_DIR={git_dir}; {command}" for key, _, command in rows if command and _FILTER.fullmatch(key)
    ]


def check_out(
    repository: Repository, tree: Path, revision: Revision, paths: Sequence[str], homes: Sequence[str]
) -> None:
    """Makes `tree` hold the revision's `paths`, the files directly in the folders `homes`, and nothing else.

    Unchanged files keep their times. Uncommitted work is uncommitted in `tree` too, so that the user's git needs none
    of our snapshots' objects.
    """
    head, patterns = revision.commit, _patterns(paths, homes)
    if revision.uncommitted:
        head = repository.git("rev-parse", "--verify", f"{revision.commit}^")
    if is_linked(repository, tree):
        with contextlib.suppress(GitError):
            _fill(repository, tree, revision.commit, head, patterns)
            return
    discard(repository, tree)
    tree.parent.mkdir(parents=True, exist_ok=True)
    repository.git("-c", "core.sparseCheckout=false", "worktree", "add", "--detach", "--no-checkout", str(tree), head)
    try:
        _fill(repository, tree, revision.commit, head, patterns)
    except GitError as error:
        raise BuildError(
            f"Cannot check out {revision.commit[:9]}:\n{error.stderr}\n"
            "Fix that, or check both versions out yourself and name them with --baseline-dir and --branch-dir."
        ) from None


def discard(repository: Repository, tree: Path) -> None:
    """Remove one of our worktrees, even if it is locked or half made. Unlike `git worktree prune`, spare the rest."""
    remove(tree)
    for admin in (repository.common_dir / "worktrees").glob(f"{tree.name}*"):
        if _linked_tree(admin) in (tree.resolve(), None):
            remove(admin)


def all_of(repository: Repository) -> list[Path]:
    """Returns the folders of all the repository's worktrees, ours included."""
    linked = filter(None, map(_linked_tree, (repository.common_dir / "worktrees").glob("*")))
    main = [repository.common_dir.parent] if repository.common_dir.name == ".git" else []
    return list(dict.fromkeys([repository.root, *main, *linked]))


def owner_of(tree: Path) -> Repository | None:
    """Returns the repository that `tree` is a worktree of, which need not be the current one."""
    admin = _named_admin(tree)
    if admin is None or _linked_tree(admin) != tree.resolve():
        return None
    return Repository(tree, admin, admin.parent.parent)


def _fill(repository: Repository, tree: Path, commit: str, head: str, patterns: str) -> None:
    """Gives the worktree the files of `commit`, and sets its HEAD and its index to `head`."""
    admin = _admin_folder(repository, tree)
    assert admin is not None
    (admin / "info").mkdir(exist_ok=True)
    (admin / "info" / "sparse-checkout").write_text(patterns)
    # The user's `git gc` and `git fsck` read this worktree's index, so it must never name a snapshot's objects.
    index = admin / "index-in-progress"
    index.unlink(missing_ok=True)
    with contextlib.suppress(FileNotFoundError):
        shutil.copy2(admin / "index", index)
    settings = [word for setting in filters(repository) for word in ("-c", setting)]

    def run(*args: str) -> None:
        # The git folder and the work tree are both named, so that git can never walk up from a damaged tree into the
        # user's checkout.
        where = (f"--git-dir={admin}", f"--work-tree={tree}")
        git(tree, *where, *_SPARSE, *settings, *args, env={**repository.borrowing, "GIT_INDEX_FILE": str(index)})

    run("read-tree", "--reset", "-u", commit)
    run("clean", "-ffdxq")
    if head != commit:
        run("read-tree", "--reset", head)
    index.replace(admin / "index")
    run("update-ref", "--no-deref", "HEAD", head)


def _patterns(paths: Sequence[str], homes: Sequence[str]) -> str:
    """Returns the text of the sparse-checkout file."""

    def pattern(path: str) -> str:
        return "" if path == "." else "/" + re.sub(r"([*?\[\\ ])", r"\\\1", path)

    if "." in paths:
        return "/*\n"
    plain_files = [line for home in sorted(map(pattern, homes)) for line in (f"{home}/*", f"!{home}/*/")]
    whole = [line for path in map(pattern, paths) for line in (path, f"{path}/**")]
    return "\n".join(["/.gitmodules", "/.gitattributes", *plain_files, *whole]) + "\n"


def _admin_folder(repository: Repository, tree: Path) -> Path | None:
    """Returns git's folder for the worktree, .git/worktrees/NAME, if that is in this repository and not locked."""
    owner = owner_of(tree)
    ours = owner and owner.common_dir == repository.common_dir and not (owner.git_dir / "locked").exists()
    return owner.git_dir if owner and ours else None


def _named_admin(tree: Path) -> Path | None:
    """Returns the folder that the worktree's .git file points to."""
    try:
        return (tree / (tree / ".git").read_text().removeprefix("gitdir:").strip()).resolve()
    except (OSError, ValueError):
        return None


def _linked_tree(admin: Path) -> Path | None:
    """Returns the worktree that one of the folders in .git/worktrees points back to."""
    try:
        link = (admin / "gitdir").read_text().strip()
    except OSError:
        return None
    return (admin / link).resolve().parent if link else None
