"""Records the working tree as a commit. Its objects go to a folder of ours, so the user's .git gains nothing."""

import os
import shutil
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path

from variants.git.repository import GitError, Repository, alternates, git
from variants.git.revisions import Revision
from variants.system.errors import UsageError

# Turn off Git LFS, which would copy large files into .git, and compression, which costs more time than the disk space
# is worth.
_SETTINGS = ("filter.lfs.process=", "filter.lfs.clean=", "filter.lfs.required=false", "core.looseCompression=0")


def working_tree(
    repository: Repository,
    paths: Sequence[str],
    leave_out: Sequence[Path],
    objects: Path,
    *,
    with_content: bool,
    is_supplied: Callable[[str], bool] = lambda _: False,
) -> tuple[Revision, list[str]]:
    """Returns a commit of HEAD plus the uncommitted and untracked files below `paths`.

    It also returns warnings about edits that the commit cannot hold.

    The same files always give the same commit. It can be checked out only if it is made `with_content`. A path for
    which `is_supplied` is true reaches the sides in another way, and needs no warning.
    """
    head = repository.commit("HEAD")
    if head is None:
        raise UsageError("This repository has no commit yet. Commit the baseline first.")
    pathspecs = [f":(literal){path}" for path in paths if (repository.root / path).exists()]
    pathspecs += [
        f":(exclude,literal){path.relative_to(repository.root)}"
        for path in leave_out
        if repository.root in path.parents
    ]
    objects.mkdir(parents=True, exist_ok=True)
    repository.borrowed.append(objects)
    identity = {"NAME": "perf-compare", "EMAIL": "perf-compare@localhost", "DATE": commit_date(repository, head)}
    with tempfile.TemporaryDirectory(prefix="perf-compare-") as folder:
        index = Path(folder, "index")
        env = {"GIT_INDEX_FILE": str(index), "GIT_OBJECT_DIRECTORY": str(objects)}
        env |= alternates(repository.common_dir / "objects")
        env |= {f"GIT_{role}_{key}": value for role in ("AUTHOR", "COMMITTER") for key, value in identity.items()}

        def run(*args: str, names: Sequence[str] = ()) -> str:
            settings = (word for setting in _SETTINGS for word in ("-c", setting))
            return git(repository.root, *settings, *args, env=env, names=names)

        if (repository.git_dir / "index").exists():
            # The copy keeps the index's timestamp. By that, git spots a file that was edited in the same second as the
            # last `git add`.
            shutil.copy2(repository.git_dir / "index", index)
        else:
            run("read-tree", head)
        try:
            nested = [path for path in _stage(run, repository.root, pathspecs, with_content) if not is_supplied(path)]
            warnings = [f"{path} is a git repository of its own, and its files are not measured." for path in nested]
            warnings += _edited_submodules(repository, paths, is_supplied)
            if not run("diff-index", "--cached", "--name-only", head, "--", *pathspecs):
                return Revision(head, "HEAD"), warnings
            # --missing-ok, because a partial clone of a monorepo may lack the files of the other projects.
            tree = run("write-tree", "--missing-ok")
            commit = run("commit-tree", "--no-gpg-sign", "-p", head, "-m", "Uncommitted changes", tree)
        except GitError as error:
            raise UsageError(
                f"Cannot take a snapshot of the working tree:\n{error.stderr}\n"
                "Fix that, or measure the last commit with --branch-ref HEAD."
            ) from None
    return Revision(commit, f"{head[:9]} with uncommitted changes", uncommitted=True), warnings


def _stage(run: Callable[..., str], root: Path, pathspecs: Sequence[str], with_content: bool) -> list[str]:
    """Stages the changes as `git add` does, but also those in files marked assume-unchanged or skip-worktree.

    Returns the nested repositories, which it leaves out.
    """
    rows = [(row[0], row[2:]) for row in run("ls-files", "-v", "-z", "--", *pathspecs).split("\0") if row]
    # A sparse checkout also sets skip-worktree, on the files that it leaves out. So that mark is cleared only on files
    # that exist.
    overlooked = {
        "--no-assume-unchanged": [name for tag, name in rows if tag.islower()],
        "--no-skip-worktree": [name for tag, name in rows if tag in "Ss" and os.path.lexists(f"{root}/{name}")],
    }
    for flag, names in overlooked.items():
        if names:
            run("update-index", flag, "-z", "--stdin", names=names)
    listing = run("ls-files", "-z", "--modified", "--others", "--exclude-standard", "--", *pathspecs).split("\0")
    # Deleted files come first, since a file may have taken the place of a folder.
    changed = sorted((name for name in listing if name and name[-1] != "/"), key=lambda name: (root / name).is_file())
    if changed:
        content = () if with_content else ("--info-only",)
        run("update-index", "--add", "--remove", "--replace", *content, "-z", "--stdin", names=changed)
    return [name[:-1] for name in listing if name.endswith("/")]


def _edited_submodules(repository: Repository, paths: Sequence[str], is_supplied: Callable[[str], bool]) -> list[str]:
    if not (repository.root / ".gitmodules").exists():
        return []
    status = repository.try_git("status", "--porcelain=v2", "-z", "--no-renames", "--", *paths) or ""
    rows = (row.split(" ", 8) for row in status.split("\0") if row.startswith("1 "))
    edited = [row[8] for row in rows if row[2].startswith("S") and row[2][2:] != ".." and not is_supplied(row[8])]
    return [f"Edits inside the submodule {path} are not measured. Commit them there first." for path in edited]


def forget_before(objects: Path, moment: float) -> None:
    """Removes the git objects that no snapshot has needed since the time `moment`.

    An object's modification time shows its last use, since git renews it whenever it would write the object again.
    """
    for file in [*objects.glob("??/*"), *objects.glob("pack/*.pack")]:
        if file.stat().st_mtime < moment:
            for part in file.parent.glob(f"{file.stem}*"):
                part.unlink()


def commit_date(repository: Repository, commit: str) -> str:
    return repository.git_once("log", "-1", "--no-show-signature", "--format=%cI", commit)
