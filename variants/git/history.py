"""The commits between two revisions, as one line from parent to child, and which of them undo another."""

import re
from collections.abc import Sequence
from pathlib import PurePath
from typing import NamedTuple

from variants.git.repository import Repository
from variants.system.errors import UsageError
from variants.system.files import may_matter

MOST_COMMITS = 100_000
# More might not fit on a command line.
_MOST_PATHSPECS = 500
_LOG = ("log", "--no-show-signature", "--no-notes", "--no-color", "--encoding=UTF-8", "-z")
_FIELDS = "--format=%H%x00%P%x00%s%x00%an%x00%cs%x00%b"
_NAMES = ("--name-only", "--no-renames", "--no-relative", "--ignore-submodules=none")


class Entry(NamedTuple):
    id: str
    parents: tuple[str, ...]
    """On a line, the one before it there comes first."""
    subject: str
    author: str
    date: str
    reverts: tuple[str, ...]


def entry(repository: Repository, commit: str) -> Entry:
    return _entries(repository, "-1", commit)[commit]


def line(repository: Repository, start: str, end: str, paths: Sequence[str]) -> list[Entry]:
    """After `start`, the commits that change code under `paths`, oldest first; and `end`, if there are any.

    At a merge the line takes the first parent that descends from `start`. The merge stands for its other side.
    """
    if repository.ask("merge-base", "--is-ancestor", start, end) is None:
        base = repository.ask("merge-base", start, end)
        fix = f"Their merge-base is {base[:9]}" if base else "If this clone is shallow, run 'git fetch --unshallow'"
        raise UsageError(
            f"The baseline {start[:9]} is not an ancestor of the branch {end[:9]}, so no commits lie between them. "
            f"{fix}; name an ancestor with --baseline-ref."
        )
    found = touching_line(repository, start, end, paths, "Name a later --baseline-ref.")
    if found and found[-1].id != end:
        found.append(_walked(repository, start, end)[0])
    return found


def touching_line(repository: Repository, start: str, end: str, paths: Sequence[str], fix: str) -> list[Entry]:
    """As `line`, without an end that changes nothing. `start` must be an ancestor; `fix` is for too long a range."""
    span = f"{start}..{end}"
    if int(repository.git("rev-list", "--count", f"--max-count={MOST_COMMITS + 1}", span)) > MOST_COMMITS:
        raise UsageError(f"Over {MOST_COMMITS} commits lie between the ends. {fix}")
    touching = _touching(repository, span, paths)
    return [
        one
        for one in reversed(_walked(repository, start, end))
        if one.id in touching or (len(one.parents) > 1 and changed_code(repository, one.parents[0], one.id, paths))
    ]


def _walked(repository: Repository, start: str, end: str) -> list[Entry]:
    """From `end` back to the child of `start`."""
    descendants = _entries(repository, "--ancestry-path", f"{start}..{end}")
    walked, current = [], end
    while current != start:
        one = descendants[current]
        parent = next(parent for parent in one.parents if parent == start or parent in descendants)
        walked.append(one._replace(parents=tuple(dict.fromkeys((parent, *one.parents)))))
        current = parent
    return walked


def fork_point(repository: Repository, start: str, end: str) -> str | None:
    """The newest of `end`'s first parents that `start` contains, if they share one."""
    later = repository.git("rev-list", "--first-parent", f"{start}..{end}").split()
    return next(iter(entry(repository, later[-1]).parents), None) if later else None


def last_touching(
    repository: Repository, end: str, count: int, paths: Sequence[str], landmarks: Sequence[str]
) -> list[str]:
    """The newest commits that change `paths`, newest first, along first parents.

    Where a merge has imported the project with its own history, that history goes on. `landmarks` tell who has it.
    """

    def has_project(commit: str) -> bool:
        return bool(
            repository.git("--literal-pathspecs", "ls-tree", "--name-only", commit, "--", *(landmarks or paths))
        )

    found: list[str] = []
    selection = ("--literal-pathspecs", "rev-list", "--first-parent", f"--max-count={count}")
    for commit in repository.git(*selection, end, "--", *paths).split():
        parents = entry(repository, commit).parents
        if parents and has_project(parents[0]):
            found.append(commit)
        elif bringer := next(filter(has_project, parents[1:]), None):
            return found + last_touching(repository, bringer, count - len(found), paths, landmarks)
        else:
            return found + [commit] * has_project(commit)
    return found


def undoers(repository: Repository, suspect: Entry, later: Sequence[Entry], paths: Sequence[str]) -> list[str]:
    """Of `later`, the commits that say they revert `suspect`, and then those that take back the most of its lines.

    Lines also tell a revert made by hand, one whose message a squash replaced, and one that a merge brings.
    """
    if not later:
        return []
    files = changed_code(repository, suspect.parents[0], suspect.id, paths)
    within = files if 0 < len(files) <= _MOST_PATHSPECS else paths
    span = f"{suspect.id}..{later[-1].id}"
    touching = set(repository.git("--literal-pathspecs", "rev-list", "--full-history", span, "--", *within).split())
    inverse = _edits(repository, suspect.id, suspect.parents[0], within)
    counts = {
        one.id: len(inverse & _edits(repository, one.parents[0], one.id, within)) for one in later if one.id in touching
    }
    declared = [one.id for one in later if suspect.id.startswith(one.reverts)]
    by_lines = sorted(filter(counts.get, counts), key=lambda commit: -counts[commit])
    return list(dict.fromkeys([*declared, *by_lines]))


def _edits(repository: Repository, old: str, new: str, paths: Sequence[str]) -> set[tuple[str, str]]:
    """Each file with each line that it loses or gains, and with the id of its new content, for files without lines."""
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
    """The commits other than merges that change code under `paths`."""
    # No path starts with a slash, so that marks a commit.
    selection = ("--no-merges", "--full-history", "--no-follow", "--format=/%H", *_NAMES, span)
    found, commit = set(), ""
    for word in repository.git("--literal-pathspecs", *_LOG, *selection, "--", *paths).split("\0"):
        if word.startswith("/"):
            commit = word[1:]
        elif word.strip() and may_matter(PurePath(word.lstrip("\n"))):
            found.add(commit)
    return found


def changed_code(repository: Repository, old: str, new: str, paths: Sequence[str]) -> list[str]:
    names = repository.git("--literal-pathspecs", "diff-tree", "-r", "-z", *_NAMES, old, new, "--", *paths)
    return [name for name in names.split("\0") if name and may_matter(PurePath(name))]
