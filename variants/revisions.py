"""From what the user typed to commits: refs, pull requests and the merge-base."""

import contextlib
import logging
import re
from dataclasses import dataclass

from variants.errors import UsageError, did_you_mean
from variants.repository import GitError, Repository

log = logging.getLogger(__name__)
OUR_REFS = "refs/perf-compare"
_DEEPEN_BY = (50, 500, 5000)
_NO_SUCH_REF = "couldn't find remote ref"


@dataclass(frozen=True)
class Revision:
    commit: str
    origin: str
    """In words, for the report: 'merge-base with origin/develop'."""
    uncommitted: bool = False


def resolve(repository: Repository, ref: str, option: str) -> Revision:
    commit = repository.commit(ref)
    if commit is None:
        fetch = "'git fetch --unshallow': this clone is shallow" if _boundary(repository) else "'git fetch' first"
        raise UsageError(
            f"{option}: this repository has no commit '{ref}'.{did_you_mean(ref, _branches(repository))} "
            f"Check the spelling, or run {fetch}."
        )
    return Revision(commit, ref)


def branch_name(repository: Repository) -> str:
    name = repository.ask("symbolic-ref", "--quiet", "--short", "HEAD") or _checked_out_pr(repository)
    return name or resolve(repository, "HEAD", "HEAD").commit[:9]


def pull_request(repository: Repository, number: int, base: str, *, offline: bool) -> Revision:
    ref = f"{OUR_REFS}/pr/{number}"
    remote = _remote_branch(repository, base)
    name = remote[0] if remote else "origin"
    if not offline:
        log.info("Fetching PR %d from %s", number, name)
        try:
            _fetch_ref(repository, name, f"refs/pull/{number}/head", ref)
        except GitError as error:
            if _NO_SUCH_REF in error.stderr:
                raise UsageError(
                    f"The remote '{name}' has no PR {number} (no refs/pull/{number}/head). Check the number; "
                    "if that remote is a fork, name the main one with --base-branch, as in upstream/develop."
                ) from None
            raise UsageError(
                f"Could not fetch PR {number} from '{name}':\n{error.stderr}\nCheck the network and your access, "
                "or fetch it yourself and name it with --branch-ref."
            ) from None
    return Revision(resolve(repository, ref, "--pr").commit, f"pull/{number}/head")


def merge_base(repository: Repository, head: str, base: str, *, is_pull_request: bool, offline: bool) -> Revision:
    """Where `head` left `base`."""
    # A PR or a CI checkout may sit on commits newer than the local copy of its base, which would count as its own.
    refresh = bool(is_pull_request or _boundary(repository) or _checked_out_pr(repository))
    tip = _base_tip(repository, base, refresh=refresh, offline=offline)
    found = _common_ancestor(repository, head, tip, base, offline)
    if is_pull_request and found == head != tip:
        found = _common_ancestor(repository, head, _before_merge(repository, head, tip), base, offline)
    return Revision(found, f"merge-base with {base}")


def _base_tip(repository: Repository, base: str, *, refresh: bool, offline: bool) -> str:
    local = repository.commit(base)
    if local and not refresh:
        return local
    ours = f"{OUR_REFS}/base/{base}"
    remote = None if offline else _remote_branch(repository, base)
    if remote:
        try:
            _fetch_ref(repository, remote[0], f"refs/heads/{remote[1]}", ours)
            return resolve(repository, ours, "--base-branch").commit
        except GitError as error:
            if local is None and _NO_SUCH_REF not in error.stderr:
                raise UsageError(
                    f"This clone lacks the base branch {base}, and fetching it failed:\n{error.stderr}\n"
                    f"Run 'git fetch {remote[0]} {remote[1]}:refs/remotes/{base}' where you have access "
                    "(on GitHub Actions: fetch-depth: 0), or name the baseline with --baseline-ref."
                ) from None
            if local:
                log.warning("Could not refresh %s; using the local copy of it.", base)
    earlier = repository.commit(ours) if offline else None
    if earlier and not (local and repository.ask("merge-base", earlier, local) == earlier):
        return earlier
    if local:
        return local
    others = list(dict.fromkeys([*(_default_branch(repository, remote[0]) if remote else ()), *_branches(repository)]))
    raise UsageError(
        f"The base branch '{base}' does not exist here. These do: {', '.join(others[:12]) or 'none'}"
        f"{', ...' if len(others) > 12 else ''}. Name one with --base-branch, or a commit with --baseline-ref."
    )


def _common_ancestor(repository: Repository, head: str, tip: str, base: str, offline: bool) -> str:
    steps: list[int | None] = [] if offline else [*_DEEPEN_BY, None]
    while True:
        found = _nearest(repository, head, tip)
        # Behind the boundary, a nearer ancestor than the one found could hide.
        unseen = _boundary_below(repository, head, tip, *([f"^{found}"] if found else []))
        if found and (found in (head, tip) or not unseen):
            return found
        if not unseen:
            raise UsageError(f"The branch and {base} share no history. Name the baseline with --baseline-ref.")
        if not (steps and _deepen(repository, base, _boundary_below(repository, head, tip), steps.pop(0))):
            raise UsageError(
                f"This clone is shallow, and its history stops before the merge-base with {base}. Run 'git fetch "
                "--unshallow' (on GitHub Actions: fetch-depth: 0), or name the baseline with --baseline-ref."
            )


def _nearest(repository: Repository, head: str, tip: str) -> str | None:
    found = (repository.ask("merge-base", "--all", head, tip) or "").split()
    if len(found) > 1 and _checked_out_pr(repository):
        # The PR has been merged since this trial merge was made, so both of its parents are in the base.
        found.sort(key=lambda commit: commit != repository.commit("HEAD^1"))
    return found[0] if found else None


def _before_merge(repository: Repository, head: str, tip: str) -> str:
    """The base branch just before the PR was merged into it."""
    after = set(repository.git("rev-list", "--ancestry-path", f"{head}..{tip}").split())
    merges = [commit for commit in repository.git("rev-list", "--first-parent", tip).split() if commit in after]
    return (merges and repository.commit(f"{merges[-1]}^1")) or head


def _checked_out_pr(repository: Repository) -> str | None:
    """'pr7' where HEAD is detached on a ref of PR 7, as actions/checkout leaves it."""
    if repository.ask("symbolic-ref", "--quiet", "HEAD"):
        return None
    refs = repository.ask("for-each-ref", "--points-at=HEAD", "--format=%(refname)", "refs/remotes/pull", "refs/pull")
    match = re.search(r"/pull/(\d+)/(?:merge|head)$", refs or "", re.MULTILINE)
    return f"pr{match[1]}" if match else None


def _boundary(repository: Repository) -> set[str]:
    """The commits whose parents a shallow clone lacks."""
    file = repository.common_dir / "shallow"
    return set(file.read_text().split()) if file.exists() else set()


def _boundary_below(repository: Repository, *commits: str) -> list[str]:
    boundary = _boundary(repository)
    return sorted(boundary.intersection(repository.git("rev-list", *commits, "--").split())) if boundary else []


def _deepen(repository: Repository, base: str, boundary: list[str], count: int | None) -> bool:
    """Fetch `count` more generations, or all of them. False if the remote gives none."""
    log.info("Deepening this shallow clone to find the merge-base")
    remote, branch = _remote_branch(repository, base) or ("origin", "")
    by_branch = [f"--deepen={count}" if count else "--unshallow", remote, f"refs/heads/{branch}" if branch else "HEAD"]
    # --deepen passes over a commit that no ref of the remote reaches any more, such as an outdated trial merge.
    # Not every server hands out commits by their id, though.
    for attempt in [[f"--depth={count + 1}", remote, *boundary], by_branch] if count else [by_branch]:
        with contextlib.suppress(GitError):
            _fetch(repository, *attempt)
            return True
    return False


def _fetch_ref(repository: Repository, remote: str, theirs: str, ours: str) -> None:
    """Into a shallow clone, fetch only recent commits: the whole history is what its owner wanted to avoid."""
    refspec = f"+{theirs}:{ours}"
    if not _boundary(repository):
        _fetch(repository, remote, refspec)
        return
    newest = repository.git("ls-remote", remote, theirs).split()
    # Looked up in a list: asking a partial clone for a commit that it lacks would fetch it, with all its history.
    if newest[1:] == [theirs] and newest[0] in repository.git("rev-list", "--single-worktree", "--all").split():
        repository.git("update-ref", ours, newest[0])
        return
    had = _count(repository)
    _fetch(repository, f"--depth={_DEEPEN_BY[0]}", remote, refspec)
    # --depth also cuts off history that the clone already had.
    for count in (*(step for step in _DEEPEN_BY if step < had), had):
        if _count(repository) >= had:
            break
        _fetch(repository, f"--deepen={count}", remote, refspec)


def _count(repository: Repository) -> int:
    return int(repository.ask("rev-list", "--count", "HEAD", "--branches", "--remotes", "--") or 0)


def _fetch(repository: Repository, *args: str) -> None:
    # The empty --refmap keeps the user's remote-tracking branches where they are.
    quiet = ("fetch", "--quiet", "--no-tags", "--no-write-fetch-head", "--refmap=")
    repository.git(*quiet, *args, env={"LC_ALL": "C"})


def _default_branch(repository: Repository, remote: str) -> list[str]:
    listing = repository.ask("ls-remote", "--symref", remote, "HEAD") or ""
    return [f"{remote}/{name}" for name in re.findall(r"^ref: refs/heads/(\S+)\s+HEAD$", listing, re.MULTILINE)]


def _remote_branch(repository: Repository, base: str) -> tuple[str, str] | None:
    remote, _, branch = base.partition("/")
    return (remote, branch) if branch and remote in repository.git("remote").split() else None


def _branches(repository: Repository) -> list[str]:
    """Branch names, the likeliest bases first."""
    refs = repository.git("for-each-ref", "--format=%(refname:lstrip=2)", "refs/remotes", "refs/heads").split()
    usual = ("develop", "main", "master", "trunk")
    names = [ref for ref in refs if not ref.endswith("/HEAD")]
    return sorted(names, key=lambda ref: (ref.rpartition("/")[2] not in usual, "/" not in ref))
