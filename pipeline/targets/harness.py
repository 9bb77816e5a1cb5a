"""Gather the files of the harness: the benchmarks that are copied over every side, so that all run the same ones.

They are the user's own files, together with those that a named branch has added or edited.
"""

import os
import posixpath
from collections.abc import Sequence
from pathlib import Path

from pipeline.targets.options import TargetOptions
from pipeline.targets.target import ProjectLocation
from variants.build.harness import Harness, freeze, is_within, names_under, temporary_folder
from variants.git import listing, revisions
from variants.git.base import Base
from variants.git.repository import Repository
from variants.system.errors import UsageError
from variants.system.files import is_lfs_pointer, is_ours


def configured(
    named: Sequence[str],
    file: Path,
    location: ProjectLocation,
    repository: Repository | None,
    options: TargetOptions,
    base: Base,
) -> Harness:
    """Gather the harness from the paths that `harness = [...]` names in the configuration `file`."""
    paths = list(dict.fromkeys(_checked(path, file, location) for path in named))
    files: dict[str, Path] = {}
    for path in paths:
        # A configuration that is kept outside the repository may have its benchmarks beside it.
        is_beside = not os.path.lexists(location.folder / path) and os.path.lexists(file.parent / path)
        files |= users_files(file.parent, path, None) if is_beside else users_files(location.folder, path, repository)
    kept: list[str] = []
    branch_files: dict[str, Path] = {}
    if repository:
        inside = [_from_root(location, path) for path in paths]
        submodules = [_from_project(location, name) for name in listing.submodules(repository, inside)]
        kept = [path for path in submodules if not any(is_within(name, [path]) for name in files)]
        lacking = [path for path in paths if not any(is_within(name, [path]) for name in files)]
        branch_files = _from_branch(paths, lacking, location, repository, options, base)
    # A folder may have taken the place of a file, or the reverse.
    folders = {str(folder) for name in branch_files for folder in Path(name).parents}
    files = {name: copy for name, copy in files.items() if name not in folders and not _is_below(name, branch_files)}
    for path in paths:
        if not any(is_within(name, [path]) for name in (*files, *branch_files)):
            raise UsageError(
                f"{file}: harness names '{path}', but there is no file at {os.path.normpath(location.folder / path)} "
                "or in it. Correct the path; it is relative to this file, and takes no wildcards. Inside a folder, "
                "what git ignores counts only if it is named itself."
            )
    return freeze(paths, files | branch_files, kept, sorted(branch_files))


def users_files(folder: Path, path: str, repository: Repository | None) -> dict[str, Path]:
    """Return the files at or below `path`, by their names relative to `folder`.

    Files that git ignores are left out, unless git ignores the whole of `path`.
    """
    location = Path(os.path.normpath(folder / path))
    real = location.resolve()
    root = repository.root if repository and real.is_relative_to(repository.root) else None
    if not real.is_dir():
        files = {path: real} if real.is_file() else {}
    else:
        visible = listing.visible(repository, str(real.relative_to(root))) if repository and root else []
        if root and visible:
            names = [os.path.relpath(root / name, real) for entry in visible for name in names_under(root, entry)]
        else:
            names = list(names_under(real, "."))
        # Leave out a file that perf-compare's own output goes to, as under nohup. It would change the harness's key
        # with every run.
        logs = {os.path.realpath(name) for name in ("nohup.out", "/dev/stdout", "/dev/stderr")}
        ours = [str(parent) for parent in {up for name in names for up in Path(name).parents} if is_ours(real / parent)]
        files = {
            f"{path}/{name}": _kept_link(real / name, root or folder)
            for name in names
            if "__pycache__" not in Path(name).parts and str(real / name) not in logs and not is_within(name, ours)
        }
    for name, file in files.items():
        if is_lfs_pointer(file):
            raise UsageError(f"{name} is only a Git LFS pointer. Run 'git lfs pull' to get the file itself.")
    return files


def _kept_link(file: Path, top: Path) -> Path:
    """Return a file as it is, and for a symbolic link a new link that works from any side.

    A link to something inside `top` becomes relative, and so leads to each side's own file. Any other becomes absolute.
    """
    if not file.is_symlink():
        return file
    target = Path(os.path.normpath(file.parent / os.readlink(file)))
    link = temporary_folder() / "link"
    link.symlink_to(os.path.relpath(target, file.parent) if target.is_relative_to(top) else target)
    return link


def _checked(path: str, file: Path, location: ProjectLocation) -> str:
    """Refuse a path that cannot be part of a harness, and return it normalised, relative to the project's folder."""
    where = f"{file}: harness names {path!r}"
    if posixpath.isabs(path) or path.startswith("~") or "\0" in path:
        raise UsageError(f"{where}. Make it relative to this file, since it says where each version gets the copy.")
    inside = _from_root(location, path)
    if inside.split("/")[0] == ".." or ".git" in inside.split("/"):
        raise UsageError(f"{where}, which is outside the repository's files. Keep the benchmarks inside it.")
    if inside == "." or is_within(location.home, [inside]):
        raise UsageError(
            f"{where}, which holds the whole project, so every version would run your code. Name only the benchmarks."
        )
    return _from_project(location, inside)


def _from_branch(
    paths: Sequence[str],
    lacking: Sequence[str],
    location: ProjectLocation,
    repository: Repository,
    options: TargetOptions,
    base: Base,
) -> dict[str, Path]:
    """Return the harness files that come from the branch of --pr or --branch-ref.

    Those are the files that the branch added or edited since it forked from the checkout, unless the user has
    uncommitted edits to them. `lacking` lists the paths under which the checkout has no file; for those, all the
    branch's files are taken.
    """
    if options.pr:
        branch = revisions.pull_request(repository, options.pr, base.remote(repository), offline=options.offline).commit
    elif options.branch_ref:
        branch = revisions.resolve(repository, options.branch_ref, "--branch-ref").commit
    else:
        return {}
    inside = [_from_root(location, path) for path in paths]
    # A shallow clone may lack the merge-base. A pull request is then taken to be newer than the checkout.
    fork = repository.try_git("merge-base", "HEAD", branch) or ("HEAD" if options.pr else branch)
    names = set(listing.changed(repository, fork, branch, inside, "AMT"))
    names &= set(listing.changed(repository, "HEAD", branch, inside, "AMT"))
    names -= set(listing.uncommitted(repository, inside))
    if lacking:
        names |= {name for _, _, name in repository.entries(branch, *(_from_root(location, path) for path in lacking))}
    if not names:
        return {}
    folder = temporary_folder()
    listing.export(repository, branch, sorted(names), folder)
    files = {_from_project(location, name): folder / name for name in names}
    return {name: file for name, file in files.items() if file.is_symlink() or file.is_file()}


def _is_below(name: str, files: dict[str, Path]) -> bool:
    return any(str(folder) in files for folder in Path(name).parents)


def _from_root(location: ProjectLocation, path: str) -> str:
    return posixpath.normpath(f"{location.home}/{path}")


def _from_project(location: ProjectLocation, path: str) -> str:
    return posixpath.relpath(f"/{path}", f"/{location.home}")
