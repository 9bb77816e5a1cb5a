"""Fill a worktree's submodules without `git submodule update --init`, which would write to the user's configuration."""

import logging
from collections.abc import Sequence
from pathlib import Path

from variants.git.repository import GitError, Repository, git
from variants.system.cache import cached, digest
from variants.system.errors import BuildError

log = logging.getLogger(__name__)
_GITLINK = "160000"


def fill(repository: Repository, commit: str, tree: Path, paths: Sequence[str], cache: Path) -> None:
    """Put the files of every submodule at or below `paths` into `tree`, nested ones included, and no others."""
    if not paths or not (tree / ".gitmodules").exists():
        return
    for mode, wanted, path in repository.entries(commit, *paths):
        if mode != _GITLINK:
            continue
        name, url = _definition(repository, tree, path)
        source = _local_copy(repository, name, path, wanted) or _download(url, path, wanted, cache)
        _export(source, wanted, tree / path, cache / f"{digest(str(tree / path))}.index")
        fill(source, wanted, tree / path, ["."], cache)


def _export(source: Repository, commit: str, folder: Path, index: Path) -> None:
    """Checks out the commit into `folder`. The index is kept between runs, so that unchanged files keep their times."""
    folder.mkdir(parents=True, exist_ok=True)
    index.parent.mkdir(parents=True, exist_ok=True)
    # A lock here can only be left from a killed run, since runs on one work folder take turns.
    index.with_suffix(".index.lock").unlink(missing_ok=True)
    where = (f"--git-dir={source.git_dir}", f"--work-tree={folder}", "-c", "core.sparseCheckout=false")
    for command in (("read-tree", "--reset", "-u", commit), ("clean", "-ffdxq")):
        git(folder, *where, *command, env={"GIT_INDEX_FILE": str(index)})


def _definition(repository: Repository, tree: Path, path: str) -> tuple[str, str]:
    """Returns a submodule's name and URL. A URL in the user's git configuration overrules that in .gitmodules."""
    modules = ("config", "--file", str(tree / ".gitmodules"))
    for row in (repository.try_git(*modules, "-z", "--get-regexp", r"^submodule\..*\.path$") or "").split("\0"):
        key, _, value = row.partition("\n")
        if value == path:
            name = key.removeprefix("submodule.").removesuffix(".path")
            setting = f"submodule.{name}.url"
            url = repository.try_git("config", setting) or repository.try_git(*modules, setting) or ""
            if url.startswith(("./", "../")):
                url = _relative_to(repository.try_git("remote", "get-url", "origin") or str(repository.root), url)
            return name, url
    return path, ""


def _relative_to(base: str, url: str) -> str:
    base = base.rstrip("/")
    while url.startswith(("./", "../")):
        step, _, url = url.partition("/")
        if step == "..":
            base = base.rpartition("/")[0]
    return f"{base}/{url}"


def _local_copy(repository: Repository, name: str, path: str, commit: str) -> Repository | None:
    """Returns the user's own clone of the submodule if it has the commit, since using that needs no network."""
    candidates = [repository.root / path, *(folder / "modules" / name for folder in _git_dirs(repository))]
    for folder in candidates:
        if (folder / ".git").exists() or (folder / "objects").is_dir():
            try:
                git_dir = Path(git(folder, "rev-parse", "--absolute-git-dir"))
            except GitError:
                continue
            clone = Repository(folder, git_dir, git_dir)
            if clone.commit(commit):
                return clone
    return None


def _git_dirs(repository: Repository) -> list[Path]:
    return list(dict.fromkeys([repository.git_dir, repository.common_dir]))


def _download(url: str, path: str, commit: str, cache: Path) -> Repository:
    def fetch(folder: Path) -> None:
        log.info("Fetching the submodule %s", path)
        git(folder, "init", "--quiet", "--bare")
        git(folder, "remote", "add", "--", "origin", url)
        try:
            git(folder, "fetch", "--quiet", "--depth=1", "origin", commit)
        except GitError:
            # Not every server hands out a commit by its id.
            git(folder, "fetch", "--quiet", "origin")
        git(folder, "update-ref", "refs/heads/wanted", commit)

    try:
        folder = cached(cache / commit, fetch)
    except GitError as error:
        raise BuildError(
            f"Cannot fetch commit {commit[:9]} of the submodule {path}:\n{error.stderr}\n"
            f"Run 'git submodule update --init {path}' in your checkout where the network allows; that copy is used."
        ) from None
    return Repository(folder, folder, folder)
