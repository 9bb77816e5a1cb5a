"""Work out which commits a run of `history` covers.

They normally start at A of the user's range A..B. They start where the history in the output folder starts if the user
gives no A, or if that stored history begins earlier and *joins* the range, that is, reaches A or a later commit. With
neither an A nor a stored history, they start --max-commits back.

A *line* is a starting commit followed by the later commits that touch the project, oldest first.
"""

import re
from collections.abc import Collection, Sequence
from typing import NamedTuple

from pipeline.commands.history.options import HistoryOptions
from pipeline.commands.shared.commits import as_commits, code_paths
from pipeline.model.commits import Commit
from pipeline.model.history import Links, Release
from pipeline.model.names import plural
from pipeline.targets.project import Project
from variants.git import fetching, history, revisions
from variants.git.repository import Repository
from variants.system.errors import UsageError

_UNSHALLOW = "Run 'git fetch --unshallow' (on GitHub Actions: fetch-depth: 0)."
_HOSTED = re.compile(r"(?:\w+://)?(?:[^@/]*@)?(?P<host>[\w.-]+)(?::\d+)?[:/](?P<path>[\w./-]+?)(?:\.git)?/?")


class CommitRange(NamedTuple):
    commits: list[Commit]
    """The starting commit, and every later commit that touches the project, oldest first."""
    releases: dict[str, Commit]
    """The revisions with which the last commit is compared directly, by the names that the user gave them."""
    warnings: list[str]
    earlier: list[Commit]
    """The commits of the stored history that this run leaves out, because the range does not join them."""


def end_of(project: Project, options: HistoryOptions) -> tuple[str, str]:
    """Return the id and the name of the range's last commit: B of A..B, or else the tip of the base branch."""
    assert project.repository
    if options.end:
        return revisions.resolve(project.repository, options.end, "The range").commit, options.end
    name = project.base.branch(project.repository, offline=False)
    return revisions.base_tip(project.repository, name, refresh=False, offline=False), name


def range_of(project: Project, options: HistoryOptions, end: str, stored: Collection[str]) -> CommitRange:
    """Return the commits to cover, up to `end`. `stored` are the ids of the commits in the stored history."""
    repository = project.repository
    assert repository
    named = {name: revisions.resolve(repository, name, "--release").commit for name in options.releases}
    ancestors = repository.git("rev-list", "--topo-order", end).split() if stored else []
    known = [commit for commit in ancestors if commit in stored]
    lost = _lost(repository, end, set(stored).difference(known))
    if lost and fetching.boundary_below(repository, end):
        raise UsageError(f"This clone is shallow, and lacks commits of the stored history. {_UNSHALLOW}")
    commits = _line(project, known[-1], end) if known else []
    lost += len(off_the_first_parents(repository, set(known).difference(commit.id for commit in commits), end))
    left_out = f"Left out: {plural(lost, 'stored commit')} no longer on this branch's line, as after a rewrite."
    earlier: list[Commit] = []
    if options.start:
        start = revisions.resolve(repository, options.start, "The range").commit
        fork = history.fork_point(repository, start, end) or start
        asked = _line(project, fork, end)
        before = _leading_up(commits, asked, stored)
        if not before:
            earlier, commits = _stored_before(commits, asked, stored), asked
        if fork != start:
            named.setdefault(options.start, start)
        elif before:
            named.setdefault(options.start, before.id)
    elif not known:
        commits = _line(project, _recent_start(project, end, options.max_commits), end)
    entries = as_commits(history.entry(repository, commit) for commit in named.values())
    return CommitRange(commits, dict(zip(named, entries, strict=True)), [left_out] if lost else [], earlier)


def _lost(repository: Repository, end: str, others: Collection[str]) -> int:
    """Return how many stored commits have left the branch, as after a rebase.

    `others` are the stored commits that are not ancestors of `end`. Those that descend from `end` are not lost.
    """
    later = repository.git("rev-list", "--ancestry-path", "--all", f"^{end}").split() if others else ()
    return len(set(others).difference(later))


def _leading_up(whole: Sequence[Commit], asked: Sequence[Commit], stored: Collection[str]) -> Commit | None:
    """Return the commit at which the user's range joins the stored history, or None if it does not join it.

    `whole` is the line that starts at the oldest stored commit, `asked` is the line of the user's range, and `stored`
    has the ids of the stored commits. Two things must hold. First, `asked` must be the tail of `whole`, except that its
    starting commit may differ. Second, at least one commit in that tail must be stored. The result is the tail's first
    commit.
    """
    place = len(whole) - len(asked)
    if place < 0 or [commit.id for commit in whole[place + 1 :]] != [commit.id for commit in asked[1:]]:
        return None
    return whole[place] if any(commit.id in stored for commit in whole[place:]) else None


def _stored_before(whole: Sequence[Commit], asked: Sequence[Commit], stored: Collection[str]) -> list[Commit]:
    """Return the part of the stored history that the user's range leaves out.

    That is `whole` up to the last stored commit that lies at or before the start of `asked`.
    """
    left_out = set(stored).difference(commit.id for commit in asked[1:])
    return list(whole[: max((place + 1 for place, commit in enumerate(whole) if commit.id in left_out), default=0)])


def _line(project: Project, start: str, end: str) -> list[Commit]:
    """Return the commit `start`, and the later commits up to `end` that touch the project."""
    repository = project.repository
    assert repository
    if not repository.is_ancestor(start, end):
        base = repository.try_git("merge-base", start, end)
        if base == end:
            fix = "Put the older one first."
        elif base:
            fix = f"Start at their merge-base, {base[:9]}; --release gives the drift since any commit."
        else:
            fix = _UNSHALLOW if fetching.boundary(repository) else "They share no history; name another start."
        raise UsageError(f"{start[:9]} is not an ancestor of {end[:9]}, so no commits lie between them. {fix}")
    later = history.touching_line(repository, start, end, code_paths(project), "Name a later start of the range.")
    return as_commits([history.entry(repository, start), *later])


def _recent_start(project: Project, end: str, count: int) -> str:
    """Return the default start: the commit after which `count` commits touch the project.

    If the project has fewer commits, return the first one that has it.
    """
    repository, recipe = project.repository, project.target.recipe
    assert repository
    found = history.last_touching(repository, end, count + 1, code_paths(project), recipe.within(recipe.landmarks))
    if found and found[-1] in fetching.boundary(repository) and len(found) <= count:
        commits = plural(len(found), "commit")
        raise UsageError(f"This clone is shallow, and has only {commits} of the project. {_UNSHALLOW}")
    if not found:
        raise UsageError(
            f"No commit up to {end[:9]} has {project.target.name}. Name another branch with --base-branch."
        )
    return found[-1]


def off_the_first_parents(repository: Repository, commits: Collection[str], end: str) -> frozenset[str]:
    """Return those of the commits that are not on the chain of first parents that leads to `end`."""
    return frozenset(commits).difference(repository.git("rev-list", "--first-parent", end).split() if commits else ())


def placed_releases(repository: Repository, covered: CommitRange) -> tuple[Release, ...]:
    """Return each release with its place among the commits.

    A release is often not one of them, since it may change only a version number, or lie on a side branch.
    """
    first = covered.commits[0].id

    def place_of(release: Commit) -> int | None:
        if not repository.is_ancestor(first, release.id):
            return None
        contained = {first, *repository.git("rev-list", f"{first}..{release.id}").split()}
        return max(place for place, commit in enumerate(covered.commits) if commit.id in contained)

    return tuple(Release(name, place_of(release)) for name, release in covered.releases.items())


def links(project: Project) -> Links:
    """Return the URL templates for commits and pull requests on GitHub or GitLab, without the remote's login."""
    assert project.repository
    url = project.repository.try_git("remote", "get-url", project.base.remote(project.repository))
    found = _HOSTED.fullmatch(url or "")
    kind = found and re.search(r"(?:^|\.)(github|gitlab)\.", found["host"])
    if not (found and kind):
        return Links()
    home = f"https://{found['host'].removeprefix('ssh.')}/{found['path']}"
    if kind[1] == "gitlab":
        # On GitLab, #12 in a commit's subject names an issue, so there is no template for pull requests.
        return Links(f"{home}/-/commit/{{}}")
    return Links(f"{home}/commit/{{}}", f"{home}/pull/{{}}")
