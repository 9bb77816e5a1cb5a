"""From what the user typed to commits: refs, pull requests and the merge-base."""

import logging
from dataclasses import dataclass

from variants.errors import UsageError, did_you_mean
from variants.repository import GitError, Repository

log = logging.getLogger(__name__)
OUR_REFS = "refs/perf-compare"
_DEEPEN_BY = (50, 500, 5000)


@dataclass(frozen=True)
class Revision:
    commit: str
    origin: str
    """In words, for the report: 'merge-base with origin/develop'."""
    uncommitted: bool = False


def resolve(repository: Repository, ref: str, option: str) -> Revision:
    commit = repository.commit(ref)
    if commit is None:
        raise UsageError(
            f"{option}: this repository has no commit '{ref}'.{did_you_mean(ref, _branches(repository))} "
            "Check the spelling, or run 'git fetch' first."
        )
    return Revision(commit, ref)


def branch_name(repository: Repository) -> str:
    name = repository.ask("symbolic-ref", "--quiet", "--short", "HEAD")
    return name or resolve(repository, "HEAD", "HEAD").commit[:9]


def pull_request(repository: Repository, number: int, base: str, *, offline: bool) -> Revision:
    ref = f"{OUR_REFS}/pr/{number}"
    remote = _remote_branch(repository, base)
    name = remote[0] if remote else "origin"
    if not offline:
        log.info("Fetching PR %d from %s", number, name)
        try:
            _fetch(repository, name, f"+refs/pull/{number}/head:{ref}")
        except GitError as error:
            if "couldn't find remote ref" in error.stderr:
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
    remote = None if offline else _remote_branch(repository, base)
    tip = repository.commit(base)
    fetched = f"{OUR_REFS}/base/{base}"
    # A PR may sit on commits newer than the local copy of its base, and those would count as the PR's own.
    if remote and (is_pull_request or tip is None):
        try:
            _fetch(repository, remote[0], f"+refs/heads/{remote[1]}:{fetched}", *_depth(repository, tip))
            tip = repository.commit(fetched)
        except GitError:
            if tip is not None:
                log.warning("Could not refresh %s; using the local copy of it.", base)
    elif offline and (is_pull_request or tip is None):
        tip = repository.commit(fetched) or tip
    if tip is None:
        others = _branches(repository)
        raise UsageError(
            f"The base branch '{base}' does not exist here. These do: {', '.join(others[:12]) or 'none'}"
            f"{', ...' if len(others) > 12 else ''}. Name one with --base-branch, or a commit with --baseline-ref."
        )
    found = _common_ancestor(repository, head, tip, base, remote)
    if is_pull_request and found == head != tip:
        found = _before_merge(repository, head, tip)
    return Revision(found, f"merge-base with {base}")


def _common_ancestor(repository: Repository, head: str, tip: str, base: str, remote: tuple[str, str] | None) -> str:
    steps = [*(f"--deepen={count}" for count in _DEEPEN_BY), "--unshallow"]
    while True:
        found = repository.ask("merge-base", head, tip)
        if not _is_shallow(repository):
            if found:
                return found
            raise UsageError(f"The branch and {base} share no history. Name the baseline with --baseline-ref.")
        if found and not _history_is_cut(repository, found, head, tip):
            return found
        if remote is None or not steps:
            break
        log.info("Deepening this shallow clone to find the merge-base")
        try:
            _fetch(repository, remote[0], f"refs/heads/{remote[1]}", steps.pop(0))
        except GitError:
            break
    raise UsageError(
        f"This clone is shallow, and its history stops before the merge-base with {base}. "
        "Run 'git fetch --unshallow' (on GitHub Actions: fetch-depth: 0), or name the baseline with --baseline-ref."
    )


def _history_is_cut(repository: Repository, found: str, head: str, tip: str) -> bool:
    """Whether a nearer ancestor than `found` could hide behind the shallow boundary."""
    boundary = set((repository.common_dir / "shallow").read_text().split())
    return bool(boundary.intersection(repository.git("rev-list", head, tip, f"^{found}").split()))


def _before_merge(repository: Repository, head: str, tip: str) -> str:
    """The merge-base of a PR that has since been merged, as it was just before the merge."""
    after = set(repository.git("rev-list", "--ancestry-path", f"{head}..{tip}").split())
    merges = [commit for commit in repository.git("rev-list", "--first-parent", tip).split() if commit in after]
    return (merges and repository.ask("merge-base", head, f"{merges[-1]}^1")) or head


def _depth(repository: Repository, tip: str | None) -> list[str]:
    return [f"--depth={_DEEPEN_BY[0]}"] if tip is None and _is_shallow(repository) else []


def _is_shallow(repository: Repository) -> bool:
    return (repository.common_dir / "shallow").exists()


def _fetch(repository: Repository, remote: str, refspec: str, *options: str) -> None:
    # The empty --refmap keeps the user's remote-tracking branches where they are.
    repository.git("fetch", "--quiet", "--no-tags", "--no-write-fetch-head", "--refmap=", *options, remote, refspec)


def _remote_branch(repository: Repository, base: str) -> tuple[str, str] | None:
    remote, _, branch = base.partition("/")
    return (remote, branch) if branch and remote in repository.git("remote").split() else None


def _branches(repository: Repository) -> list[str]:
    """Branch names, the likeliest bases first."""
    refs = repository.git("for-each-ref", "--format=%(refname:lstrip=2)", "refs/remotes", "refs/heads").split()
    usual = ("develop", "main", "master", "trunk")
    names = [ref for ref in refs if not ref.endswith("/HEAD")]
    return sorted(names, key=lambda ref: (ref.rpartition("/")[2] not in usual, "/" not in ref))
