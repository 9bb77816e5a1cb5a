"""Resolves what the user typed to commits: refs, pull requests and the merge-base."""

import logging
import re
from dataclasses import dataclass

from variants.git import fetching
from variants.git.repository import GitError, Repository
from variants.system.errors import UsageError, did_you_mean

log = logging.getLogger(__name__)
OUR_REFS = "refs/perf-compare"


@dataclass(frozen=True)
class Revision:
    commit: str
    origin: str
    """Where the commit comes from, in words for the report: 'merge-base with origin/develop'."""
    uncommitted: bool = False


def resolve(repository: Repository, ref: str, option: str) -> Revision:
    commit = repository.commit(ref)
    if commit is None:
        fetch = (
            "'git fetch --unshallow': this clone is shallow" if fetching.boundary(repository) else "'git fetch' first"
        )
        raise UsageError(
            f"{option}: this repository has no commit '{ref}'.{did_you_mean(ref, _branches(repository))} "
            f"Check the spelling, or run {fetch}."
        )
    return Revision(commit, ref)


def branch_name(repository: Repository) -> str:
    name = _checked_out_branch(repository) or checked_out_pr(repository)
    return name or resolve(repository, "HEAD", "HEAD").commit[:9]


def pull_request(repository: Repository, number: int, remote: str, *, offline: bool) -> Revision:
    ref = f"{OUR_REFS}/pr/{number}"
    if not offline:
        try:
            fetching.fetch_ref(repository, remote, f"refs/pull/{number}/head", ref)
        except GitError as error:
            if fetching.NO_SUCH_REF in error.stderr:
                raise UsageError(
                    f"The remote '{remote}' has no PR {number} (no refs/pull/{number}/head). Check the number; "
                    "if that remote is a fork, name the main one with --base-branch, as in upstream/develop."
                ) from None
            raise UsageError(
                f"Could not fetch PR {number} from '{remote}':\n{error.stderr}\nCheck the network and your access, "
                "or fetch it yourself and name it with --branch-ref."
            ) from None
    return Revision(resolve(repository, ref, "--pr").commit, f"pull/{number}/head")


def merge_base(repository: Repository, head: str, base: str, *, is_pull_request: bool, offline: bool) -> Revision:
    """Returns the commit at which `head` left `base`.

    If a pull request has been merged already, `base` is taken as it was just before the merge.
    """
    # A PR or a CI checkout may be based on commits that the local copy of the base branch lacks. Without a fetch, those
    # commits would count as the PR's changes.
    refresh = bool(is_pull_request or fetching.boundary(repository) or checked_out_pr(repository))
    tip = base_tip(repository, base, refresh=refresh, offline=offline)
    ancestor = common_ancestor(repository, head, tip, base, offline)
    if is_pull_request and ancestor == head != tip:
        ancestor = common_ancestor(repository, head, _before_merge(repository, head, tip), base, offline)
    return Revision(ancestor, f"merge-base with {base}")


def base_tip(repository: Repository, base: str, *, refresh: bool, offline: bool) -> str:
    """Returns the newest commit of the base branch. It is fetched if the clone lacks it, or if `refresh` is set."""
    local = repository.commit(base)
    if local and not refresh:
        return local
    ours = f"{OUR_REFS}/base/{base}"
    remote = None if offline else fetching.remote_branch(repository, base)
    if remote:
        try:
            fetching.fetch_ref(repository, remote[0], f"refs/heads/{remote[1]}", ours)
            return resolve(repository, ours, "--base-branch").commit
        except GitError as error:
            if local is None and fetching.NO_SUCH_REF not in error.stderr:
                raise UsageError(
                    f"This clone lacks the base branch {base}, and fetching it failed:\n{error.stderr}\n"
                    f"Run 'git fetch {remote[0]} {remote[1]}:refs/remotes/{base}' where you have access "
                    "(on GitHub Actions: fetch-depth: 0), or name the baseline with --baseline-ref."
                ) from None
            if local:
                log.warning("Could not refresh %s; using the local copy of it.", base)
    earlier = repository.commit(ours) if offline else None
    if earlier and not (local and repository.try_git("merge-base", earlier, local) == earlier):
        return earlier
    if local:
        return local
    default, _ = (remote and fetching.ask_remote(repository, remote[0])) or (None, ())
    others = list(dict.fromkeys([*([f"{remote[0]}/{default}"] if remote and default else ()), *_branches(repository)]))
    raise UsageError(
        f"The base branch '{base}' does not exist here. These do: {', '.join(others[:12]) or 'none'}"
        f"{', ...' if len(others) > 12 else ''}. Name one with --base-branch (or base_branch in perf-compare.toml), "
        "or a commit with --baseline-ref."
    )


def common_ancestor(repository: Repository, head: str, tip: str, base: str, offline: bool) -> str:
    """Returns the merge-base of `head` and `tip`. A shallow clone is deepened until that is certain."""
    steps: list[int | None] = [] if offline else [*fetching.DEEPEN_BY, None]
    while True:
        ancestor = _nearest(repository, head, tip)
        # The history that a shallow clone lacks could hold a nearer ancestor than the one found.
        unseen = fetching.boundary_below(repository, head, tip, *([f"^{ancestor}"] if ancestor else []))
        if ancestor and (ancestor in (head, tip) or not unseen):
            return ancestor
        if not unseen:
            raise UsageError(f"The branch and {base} share no history. Name the baseline with --baseline-ref.")
        if not (
            steps and fetching.deepen(repository, base, fetching.boundary_below(repository, head, tip), steps.pop(0))
        ):
            raise UsageError(
                f"This clone is shallow, and its history stops before the merge-base with {base}. Run 'git fetch "
                "--unshallow' (on GitHub Actions: fetch-depth: 0), or name the baseline with --baseline-ref."
            )


def _nearest(repository: Repository, head: str, tip: str) -> str | None:
    ancestors = (repository.try_git("merge-base", "--all", head, tip) or "").split()
    if len(ancestors) > 1 and checked_out_pr(repository):
        # HEAD is the host's trial merge of a PR that has since been merged, so both its parents are in the base branch.
        # Prefer the first parent, which is the base branch without the PR.
        ancestors.sort(key=lambda commit: commit != repository.commit("HEAD^1"))
    return ancestors[0] if ancestors else None


def _before_merge(repository: Repository, head: str, tip: str) -> str:
    """Returns the commit of the base branch just before the PR was merged into it."""
    after = set(repository.git("rev-list", "--ancestry-path", f"{head}..{tip}").split())
    merges = [commit for commit in repository.git("rev-list", "--first-parent", tip).split() if commit in after]
    return (merges and repository.commit(f"{merges[-1]}^1")) or head


def checked_out_pr(repository: Repository) -> str | None:
    """Returns a name such as 'pr7' if HEAD is detached on a ref of a PR, as actions/checkout leaves it."""
    if _checked_out_branch(repository):
        return None
    refs = repository.try_git(
        "for-each-ref", "--points-at=HEAD", "--format=%(refname)", "refs/remotes/pull", "refs/pull"
    )
    match = re.search(r"/pull/(\d+)/(?:merge|head)$", refs or "", re.MULTILINE)
    return f"pr{match[1]}" if match else None


def _checked_out_branch(repository: Repository) -> str | None:
    """Returns the name of the branch that HEAD is on, or None if HEAD is detached."""
    try:
        return repository.git_once("symbolic-ref", "--quiet", "--short", "HEAD")
    except GitError:
        return None


def _branches(repository: Repository) -> list[str]:
    """Returns the names of all branches, the likeliest bases first."""
    refs = repository.git("for-each-ref", "--format=%(refname:lstrip=2)", "refs/remotes", "refs/heads").split()
    usual = ("develop", "main", "master", "trunk")
    names = [ref for ref in refs if not ref.endswith("/HEAD")]
    return sorted(names, key=lambda ref: (ref.rpartition("/")[2] not in usual, "/" not in ref))
