"""Fetch from a remote into refs of our own, and no more history than a shallow clone needs."""

import contextlib
import logging
import re

from variants.git.repository import GitError, Repository, git

log = logging.getLogger(__name__)
DEEPEN_BY = (50, 500, 5000)
"""The numbers of commits by which a shallow clone is deepened, in turn."""
NO_SUCH_REF = "couldn't find remote ref"


def fetch_ref(repository: Repository, remote: str, theirs: str, ours: str) -> None:
    """Fetches the remote's ref `theirs` into our ref `ours`, at most once in a command.

    Choosing a monorepo's project and choosing the sides both fetch, and they must see the same commits.
    """
    if ours not in repository.fetched:
        log.info("Fetching %s from %s", theirs.removeprefix("refs/").removeprefix("heads/"), remote)
        _fetch_recent(repository, remote, theirs, ours)
        repository.fetched.add(ours)


def _fetch_recent(repository: Repository, remote: str, theirs: str, ours: str) -> None:
    """Fetches a ref.

    A shallow clone gets only the recent commits, since its owner wanted to avoid the whole history.
    """
    refspec = f"+{theirs}:{ours}"
    if not boundary(repository):
        _fetch(repository, remote, refspec)
        return
    newest = repository.git("ls-remote", remote, theirs).split()
    # The commit is looked up in a list, since asking a partial clone for a commit that it lacks would fetch it, with
    # all its history.
    if newest[1:] == [theirs] and newest[0] in repository.git("rev-list", "--single-worktree", "--all").split():
        repository.git("update-ref", ours, newest[0])
        return
    had = _count(repository)
    _fetch(repository, f"--depth={DEEPEN_BY[0]}", remote, refspec)
    # --depth also cuts off history that the clone already had.
    for count in (*(step for step in DEEPEN_BY if step < had), had):
        if _count(repository) >= had:
            break
        _fetch(repository, f"--deepen={count}", remote, refspec)


def deepen(repository: Repository, base: str, commits: list[str], count: int | None) -> bool:
    """Fetches `count` more generations behind `commits`, or all of them. Returns False if every attempt fails."""
    log.info("Deepening this shallow clone to find the merge-base")
    remote, branch = remote_branch(repository, base) or ("origin", "")
    by_branch = [f"--deepen={count}" if count else "--unshallow", remote, f"refs/heads/{branch}" if branch else "HEAD"]
    # --deepen passes over a commit that no ref of the remote reaches any more, such as an outdated trial merge.
    # Not every server hands out commits by their id, though.
    attempts = [[f"--depth={count + 1}", remote, *commits], by_branch] if count else [by_branch]
    for attempt in attempts:
        with contextlib.suppress(GitError):
            _fetch(repository, *attempt)
            return True
    return False


def boundary(repository: Repository) -> set[str]:
    """Returns the commits whose parents a shallow clone lacks. It is empty if the clone is not shallow."""
    file = repository.common_dir / "shallow"
    return set(file.read_text().split()) if file.exists() else set()


def boundary_below(repository: Repository, *commits: str) -> list[str]:
    """Returns the commits of the shallow boundary that `git rev-list COMMITS` reaches."""
    cut = boundary(repository)
    return sorted(cut.intersection(repository.git("rev-list", *commits, "--").split())) if cut else []


def remote_branch(repository: Repository, base: str) -> tuple[str, str] | None:
    """Splits a name such as 'origin/main' into remote and branch. Returns None if it does not start with a remote."""
    remote, _, branch = base.partition("/")
    return (remote, branch) if branch and remote in repository.remotes() else None


def ask_remote(repository: Repository, remote: str, *branches: str) -> tuple[str | None, list[str]] | None:
    """Returns the remote's default branch, and which of `branches` it has. Returns None if it cannot be reached."""
    listing = repository.try_git("ls-remote", "--symref", remote, "HEAD", *(f"refs/heads/{name}" for name in branches))
    if listing is None:
        return None
    default = re.search(r"^ref: refs/heads/(\S+)\s+HEAD$", listing, re.MULTILINE)
    return default[1] if default else None, re.findall(r"^\w+\s+refs/heads/(\S+)$", listing, re.MULTILINE)


def _count(repository: Repository) -> int:
    return int(repository.try_git("rev-list", "--count", "HEAD", "--branches", "--remotes", "--") or 0)


def _fetch(repository: Repository, *args: str) -> None:
    # The empty --refmap keeps the user's remote-tracking branches where they are.
    quiet = ("fetch", "--quiet", "--no-tags", "--no-write-fetch-head", "--refmap=")
    # Not `Repository.git`, which lets git see the objects of our snapshots. Git would then skip storing a fetched
    # object that a snapshot happens to hold.
    git(repository.root, *quiet, *args, env={"LC_ALL": "C"})
