"""The working tree as a commit, made without touching the user's index or stash."""

import logging
import shutil
import tempfile
from collections.abc import Sequence
from pathlib import Path

from variants.git.repository import GitError, Repository
from variants.git.revisions import Revision
from variants.system.errors import UsageError

log = logging.getLogger(__name__)


def working_tree(repository: Repository, paths: Sequence[str], leave_out: Sequence[Path] = ()) -> Revision:
    """HEAD, plus the uncommitted and untracked files below `paths`. The same files give the same commit."""
    head = repository.commit("HEAD")
    if head is None:
        raise UsageError("This repository has no commit yet. Commit the baseline first.")
    pathspecs = [f":(literal){path}" for path in paths if (repository.root / path).exists()]
    pathspecs += [
        f":(exclude,literal){path.relative_to(repository.root)}"
        for path in leave_out
        if repository.root in path.parents and repository.ask("check-ignore", "--quiet", str(path)) is None
    ]
    with tempfile.TemporaryDirectory(prefix="perf-compare-") as folder:
        index = Path(folder, "index")
        env = {"GIT_INDEX_FILE": str(index)}
        if (repository.git_dir / "index").exists():
            # With its timestamp, by which git spots a file that was edited in the second of the last `git add`.
            shutil.copy2(repository.git_dir / "index", index)
        else:
            repository.git("read-tree", head, env=env)
        try:
            listed = repository.git("ls-files", "-v", "-z", "--", *pathspecs, env=env).split("\0")
            if hidden := [row[2:] for row in listed if row.startswith("h ")]:
                repository.git("update-index", "--no-assume-unchanged", "--", *hidden, env=env)
            repository.git("add", "--all", "--sparse", "--", *pathspecs, env=env)
            if not repository.git("diff-index", "--cached", "--name-only", head, "--", *pathspecs, env=env):
                return Revision(head, "HEAD")
            # Partial clones lack the files of other projects.
            tree = repository.git("write-tree", "--missing-ok", env=env)
        except GitError as error:
            raise UsageError(
                f"Cannot take a snapshot of the working tree:\n{error.stderr}\n"
                "Fix that, or measure the last commit with --branch-ref HEAD."
            ) from None
    identity = {"NAME": "perf-compare", "EMAIL": "perf-compare@localhost", "DATE": commit_date(repository, head)}
    env = {f"GIT_{role}_{key}": value for role in ("AUTHOR", "COMMITTER") for key, value in identity.items()}
    commit = repository.git("commit-tree", "--no-gpg-sign", "-p", head, "-m", "Uncommitted changes", tree, env=env)
    return Revision(commit, f"{head[:9]} with uncommitted changes", uncommitted=True)


def edited_submodules(repository: Repository, paths: Sequence[str]) -> list[str]:
    """Submodules with edits of their own, which no snapshot can hold."""
    if not (repository.root / ".gitmodules").exists():
        return []
    status = repository.ask("status", "--porcelain=v2", "-z", "--no-renames", "--", *paths) or ""
    rows = (row.split(" ", 8) for row in status.split("\0") if row.startswith("1 "))
    return [row[8] for row in rows if row[2].startswith("S") and row[2][2:] != ".."]


def commit_date(repository: Repository, commit: str) -> str:
    return repository.git("log", "-1", "--no-show-signature", "--format=%cI", commit)
