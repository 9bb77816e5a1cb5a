"""Finds the branch that the work is really based on, and from that the baseline commit."""

import contextlib
from collections.abc import Sequence
from dataclasses import dataclass

from variants.git import fetching, revisions
from variants.git.repository import GitError, Repository
from variants.git.revisions import OUR_REFS, Revision
from variants.system.errors import UsageError

_USUAL_BRANCH = "develop"
_DEFAULT_BRANCHES = ("main", "master", "trunk")


@dataclass(frozen=True)
class Base:
    """What the user said about the base branch."""

    name: str | None = None
    is_typed: bool = False
    """Whether the name was given on this command line. Only then does it overrule what the repository shows."""

    def remote(self, repository: Repository) -> str:
        if self.name and (remote_and_branch := fetching.remote_branch(repository, self.name)):
            return remote_and_branch[0]
        remotes = repository.remotes()
        return remotes[0] if len(remotes) == 1 else "origin"

    def branch(self, repository: Repository, *, offline: bool) -> str:
        """Returns the name of the base branch.

        That is the one that the user named, or else the remote's develop, or else its default branch. In a repository
        without a remote, it is a local branch.
        """
        if self.name:
            return self.name
        remote = self.remote(repository)
        usual = f"{remote}/{_USUAL_BRANCH}"
        if repository.commit(usual) or (offline and repository.commit(f"{OUR_REFS}/base/{usual}")):
            return usual
        has_remote = repository.remotes() or repository.git("for-each-ref", "--count=1", "refs/remotes")
        if not has_remote and (local := local_default(repository)):
            return local
        if answer := None if offline else fetching.ask_remote(repository, remote, _USUAL_BRANCH):
            default, present = answer
            return usual if present or not default else f"{remote}/{default}"
        known = repository.try_git("symbolic-ref", "--quiet", "--short", f"refs/remotes/{remote}/HEAD")
        fetched = repository.git("for-each-ref", "--format=%(refname:lstrip=3)", f"{OUR_REFS}/base/{remote}").split()
        likely = (f"{remote}/{name}" for name in _DEFAULT_BRANCHES if repository.commit(f"{remote}/{name}"))
        return known or (fetched[0] if len(fetched) == 1 else next(likely, usual))


def local_default(repository: Repository) -> str | None:
    """Returns the base branch of a repository that was never pushed: the one with a usual name, or the only one."""
    names = repository.git("for-each-ref", "--format=%(refname:lstrip=2)", "refs/heads").split()
    usual = [name for name in (_USUAL_BRANCH, *_DEFAULT_BRANCHES) if name in names]
    if usual:
        return usual[0]
    return names[0] if len(names) == 1 else None


def baseline_of(
    repository: Repository, head: str, base: Base, pull_request: int | None, *, offline: bool
) -> tuple[Revision, list[str]]:
    """Returns the commit at which `head` left its base branch, and warnings about that choice."""
    name = base.branch(repository, offline=offline)
    # The trial merge (see `_trial_merge`) is fetched first. Finding the merge-base may deepen a shallow clone, and a
    # fetch after that would cut its history short again.
    if pull_request:
        merge = _trial_merge(repository, pull_request, base.remote(repository), offline)
    else:
        merge = _checked_out_trial_merge(repository, head)
    baseline = revisions.merge_base(repository, head, name, is_pull_request=bool(pull_request), offline=offline)
    if merge:
        return _by_trial_merge(repository, head, merge, baseline, base, name, offline)
    return _by_other_remotes(repository, head, baseline, base, name)


def _trial_merge(repository: Repository, number: int, remote: str, offline: bool) -> str | None:
    """Returns the trial merge, which a host such as GitHub makes of an open pull request and its target branch.

    A pull request that is closed, or has conflicts, has none.
    """
    ref = f"{OUR_REFS}/merge/{number}"
    try:
        if not offline:
            fetching.fetch_ref(repository, remote, f"refs/pull/{number}/merge", ref)
    except GitError as error:
        if fetching.NO_SUCH_REF in error.stderr:
            repository.git("update-ref", "-d", ref)
    return repository.commit(ref)


def _checked_out_trial_merge(repository: Repository, head: str) -> str | None:
    """Returns HEAD if it is a pull request's trial merge, as in a CI job, and is `head` or an ancestor of `head`."""
    if not revisions.checked_out_pr(repository) or not repository.is_ancestor("HEAD", head):
        return None
    refs = repository.git("for-each-ref", "--points-at=HEAD", "--format=%(refname)", "refs/remotes/pull", "refs/pull")
    return repository.commit("HEAD") if any(ref.endswith("/merge") for ref in refs.split()) else None


def _by_trial_merge(
    repository: Repository, head: str, merge: str, baseline: Revision, base: Base, name: str, offline: bool
) -> tuple[Revision, list[str]]:
    """Corrects the baseline if the trial merge shows that the pull request targets another branch than `name`.

    If the user typed the base branch, the baseline stays, and a warning is returned instead.
    """
    target, merged = (repository.commit(f"{merge}^{parent}") for parent in (1, 2))
    true_base = None
    if target and merged:
        with contextlib.suppress(UsageError):
            true_base = revisions.common_ancestor(repository, head, target, name, offline)
    if true_base in (None, baseline.commit, head):
        return baseline, []
    assert target and true_base
    is_current = merged == head or repository.is_ancestor(merge, head)
    if not is_current and repository.is_ancestor(true_base, baseline.commit):
        # The pull request has been rebased since that merge was made.
        return baseline, []
    remotes = f"refs/remotes/{base.remote(repository)}"
    holders = repository.git("for-each-ref", f"--points-at={target}", "--format=%(refname:lstrip=2)", remotes).split()
    target_name = next(
        (holder for holder in holders if not holder.endswith("/HEAD")), "the pull request's target branch"
    )
    if base.is_typed:
        return baseline, [
            f"The baseline is where the branch left {name}, as asked, but it left {target_name} at {true_base[:9]}. "
            "The report may hold changes that are not the branch's; leave out --base-branch to avoid that."
        ]
    return Revision(true_base, f"merge-base with {target_name}"), []


def _by_other_remotes(
    repository: Repository, head: str, baseline: Revision, base: Base, name: str
) -> tuple[Revision, list[str]]:
    """Corrects the baseline, or warns, if another remote's branch has a nearer merge-base with `head`.

    A fork's copy of the base branch, or a local one, is often behind the one that the branch was cut from.
    """
    remote, branch = fetching.remote_branch(repository, name) or ("", name)
    # Only the `trusted` remotes may move the baseline. Any other may be a colleague's or a server's, and already hold
    # the commits that are to be measured.
    trusted: tuple[str, ...] = ()
    if not base.is_typed:
        trusted = ("upstream",) if remote else ("upstream", "origin")
    warnings = []
    for other, tip in _rivals(repository, remote, branch, trusted, is_named=bool(base.name)):
        nearer = repository.try_git("merge-base", head, tip)
        if not nearer or nearer == baseline.commit or not repository.is_ancestor(baseline.commit, nearer):
            continue
        if other in trusted and (nearer != head or tip == f"{other}/{branch}"):
            warnings.append(f"{name} is behind {tip}, which the branch is based on, so the baseline comes from that.")
            baseline, name = Revision(nearer, f"merge-base with {tip}"), tip
        elif nearer != head:
            count = repository.git("rev-list", "--count", f"{baseline.commit}..{nearer}")
            warnings.append(
                f"{tip} already has {count} of the commits that count as the branch's. "
                f"If they are not its own, pass --base-branch {tip}."
            )
    return baseline, warnings


def _rivals(
    repository: Repository, remote: str, branch: str, trusted: Sequence[str], *, is_named: bool
) -> list[tuple[str, str]]:
    """Returns the other remote branches that may be the base, each as its remote and its full name.

    If the user named no base branch, a branch with any of the usual names may be it.
    """
    present = repository.git("for-each-ref", "--format=%(refname:lstrip=2)", "refs/remotes").split()
    names = dict.fromkeys([branch, *([] if is_named else [_USUAL_BRANCH, *_DEFAULT_BRANCHES, "HEAD"])])
    remotes = sorted(repository.remotes(), key=lambda other: other not in trusted)
    candidates = [
        (other, f"{other}/{name}") for other in remotes for name in names if (other, name) != (remote, branch)
    ]
    # If several candidates point at the same commit, keep the first. That drops a remote's HEAD, unless the remote's
    # default branch has an unusual name.
    by_commit = {repository.commit(tip): (other, tip) for other, tip in reversed(candidates) if tip in present}
    return list(by_commit.values())[::-1]
