"""Lists the commits between two revisions as one line from parent to child, and finds commits that undo another."""

import re
from collections.abc import Sequence
from pathlib import PurePath
from typing import NamedTuple

from variants.git.repository import Repository
from variants.system.errors import UsageError
from variants.system.files import may_matter

MOST_COMMITS = 100_000
# More paths than this might not fit on a command line.
_MOST_PATHSPECS = 500
_LOG = ("log", "--no-show-signature", "--no-notes", "--no-color", "--encoding=UTF-8", "-z")
_FIELDS = "--format=%H%x00%P%x00%s%x00%an%x00%cs%x00%b"
_NAMES = ("--name-only", "--no-renames", "--no-relative", "--ignore-submodules=none")


class Entry(NamedTuple):
    """One commit, as `git log` describes it."""

    id: str
    parents: tuple[str, ...]
    """The commit's parents. In the result of `line`, the parent that is on the line comes first."""
    subject: str
    author: str
    date: str
    reverts: tuple[str, ...]
    """The ids, possibly abbreviated, of the commits that its message says it reverts."""


def entry(repository: Repository, commit: str) -> Entry:
    return _entries(repository, "-1", commit)[commit]


def line(repository: Repository, start: str, end: str, paths: Sequence[str]) -> list[Entry]:
    """Returns the commits after `start` that change code under `paths`, oldest first.

    If there are any, `end` is the last of them, whatever it changes.

    At a merge, the line follows the first parent that descends from `start`. The merge commit then stands for all the
    commits that its other parents bring in.
    """
    if not repository.is_ancestor(start, end):
        base = repository.try_git("merge-base", start, end)
        fix = f"Their merge-base is {base[:9]}" if base else "If this clone is shallow, run 'git fetch --unshallow'"
        raise UsageError(
            f"The baseline {start[:9]} is not an ancestor of the branch {end[:9]}, so no commits lie between them. "
            f"{fix}; name an ancestor with --baseline-ref."
        )
    commits = touching_line(repository, start, end, paths, "Name a later --baseline-ref.")
    if commits and commits[-1].id != end:
        commits.append(_walked(repository, start, end)[0])
    return commits


def touching_line(repository: Repository, start: str, end: str, paths: Sequence[str], fix: str) -> list[Entry]:
    """Like `line`, but `end` is included only if it changes code too.

    `start` must be an ancestor of `end`. `fix` is the advice in the error for a range that is too long.
    """
    span = f"{start}..{end}"
    if int(repository.git("rev-list", "--count", f"--max-count={MOST_COMMITS + 1}", span)) > MOST_COMMITS:
        raise UsageError(f"Over {MOST_COMMITS} commits lie between the ends. {fix}")
    touching = _touching(repository, span, paths)
    return [
        commit
        for commit in reversed(_walked(repository, start, end))
        if commit.id in touching
        or (len(commit.parents) > 1 and changed_code(repository, commit.parents[0], commit.id, paths))
    ]


def _walked(repository: Repository, start: str, end: str) -> list[Entry]:
    """Returns every commit of the line, from `end` back to the child of `start`."""
    descendants = _entries(repository, "--ancestry-path", f"{start}..{end}")
    walked, current = [], end
    while current != start:
        commit = descendants[current]
        parent = next(parent for parent in commit.parents if parent == start or parent in descendants)
        walked.append(commit._replace(parents=tuple(dict.fromkeys((parent, *commit.parents)))))
        current = parent
    return walked


def fork_point(repository: Repository, start: str, end: str) -> str | None:
    """Returns the newest commit along the first parents of `end` that is in the history of `start`, if any."""
    later = repository.git("rev-list", "--first-parent", f"{start}..{end}").split()
    return next(iter(entry(repository, later[-1]).parents), None) if later else None


def last_touching(
    repository: Repository, end: str, count: int, paths: Sequence[str], landmarks: Sequence[str]
) -> list[str]:
    """Returns the newest `count` commits that change `paths`, newest first, along first parents.

    Where a merge imported the project with its own history, the search goes on in that history. A commit is taken to
    hold the project if it has any of the paths in `landmarks`.
    """

    def has_project(commit: str) -> bool:
        return bool(
            repository.git("--literal-pathspecs", "ls-tree", "--name-only", commit, "--", *(landmarks or paths))
        )

    commits: list[str] = []
    selection = ("--literal-pathspecs", "rev-list", "--first-parent", f"--max-count={count}")
    for commit in repository.git(*selection, end, "--", *paths).split():
        parents = entry(repository, commit).parents
        if parents and has_project(parents[0]):
            commits.append(commit)
        elif imported := next(filter(has_project, parents[1:]), None):
            return commits + last_touching(repository, imported, count - len(commits), paths, landmarks)
        else:
            return [*commits, commit] if has_project(commit) else commits
    return commits


def possible_reverts(repository: Repository, suspect: Entry, later: Sequence[Entry], paths: Sequence[str]) -> list[str]:
    """Returns the commits in `later` that may undo `suspect`.

    Those whose message says so come first, and then those that take back the most of its lines. Comparing lines also
    finds a revert that was made by hand, squashed under another message, or brought in by a merge.
    """
    if not later:
        return []
    files = changed_code(repository, suspect.parents[0], suspect.id, paths)
    within = files if 0 < len(files) <= _MOST_PATHSPECS else paths
    span = f"{suspect.id}..{later[-1].id}"
    touching = set(repository.git("--literal-pathspecs", "rev-list", "--full-history", span, "--", *within).split())
    inverse = _edits(repository, suspect.id, suspect.parents[0], within)
    counts = {
        commit.id: len(inverse & _edits(repository, commit.parents[0], commit.id, within))
        for commit in later
        if commit.id in touching
    }
    declared = [commit.id for commit in later if suspect.id.startswith(commit.reverts)]
    by_lines = sorted(filter(counts.get, counts), key=lambda commit: -counts[commit])
    return list(dict.fromkeys([*declared, *by_lines]))


def _edits(repository: Repository, old: str, new: str, paths: Sequence[str]) -> set[tuple[str, str]]:
    """Returns the diff as a set of pairs: a file, and a line that it loses or gains.

    Each file is also paired with the id of its new content, so that files without lines count too.
    """
    options = ("-r", "-p", "--unified=0", "--full-index", "--no-renames", "--ignore-submodules=none")
    edits, file = set(), ""
    for row in repository.git("--literal-pathspecs", "diff-tree", *options, old, new, "--", *paths).split("\n"):
        if row.startswith("diff --git "):
            file = row
        elif row.startswith("index "):
            edits.add((file, row.split()[1].partition("..")[2]))
        elif re.match(r"(?!--- |\+\+\+ )[-+]\W*\w", row):
            edits.add((file, row))
    return edits


def _entries(repository: Repository, *selection: str) -> dict[str, Entry]:
    fields = iter(repository.git(*_LOG, _FIELDS, *selection, "--").split("\0"))
    return {
        commit: Entry(commit, tuple(parents.split()), subject, author, date, _reverted(body))
        for commit, parents, subject, author, date, body in zip(*[fields] * 6, strict=False)
    }


def _reverted(body: str) -> tuple[str, ...]:
    return tuple(re.findall(r"reverts commit\s+([0-9a-f]{7,64})", body))


def _touching(repository: Repository, span: str, paths: Sequence[str]) -> set[str]:
    """Returns the commits, other than merges, that change code under `paths`."""
    # Each commit's id is printed after a slash. No path starts with one, so ids and paths can be told apart.
    selection = ("--no-merges", "--full-history", "--no-follow", "--format=/%H", *_NAMES, span)
    touching, commit = set(), ""
    for word in repository.git("--literal-pathspecs", *_LOG, *selection, "--", *paths).split("\0"):
        if word.startswith("/"):
            commit = word[1:]
        elif word.strip() and may_matter(PurePath(word.lstrip("\n"))):
            touching.add(commit)
    return touching


def changed_code(repository: Repository, old: str, new: str, paths: Sequence[str]) -> list[str]:
    names = repository.git("--literal-pathspecs", "diff-tree", "-r", "-z", *_NAMES, old, new, "--", *paths)
    return [name for name in names.split("\0") if name and may_matter(PurePath(name))]
