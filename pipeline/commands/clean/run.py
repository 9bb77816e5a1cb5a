"""`clean`: remove what we made, and nothing else."""

from pathlib import Path

from pipeline.commands.clean.flags import CleanOptions
from pipeline.measure.executors import end_leftover_jobs
from pipeline.targets.project import workdir_of
from variants.git import worktrees
from variants.git.repository import Repository
from variants.git.revisions import OUR_REFS
from variants.system.cache import Workdir
from variants.system.files import MARKER, remove, size_of


def clean_up(options: CleanOptions) -> str:
    """Empty the work folder, and say how much was removed. Stored runs go only with --runs."""
    runs, dry_run = options.runs, options.dry_run
    start = (options.repo or Path.cwd()).resolve()
    repository = Repository.find(start)
    workdir = workdir_of(options.workdir, start, repository)
    if not (workdir.root / MARKER).exists():
        return f"Nothing to remove: perf-compare has no work folder at {workdir.root}."
    with workdir.exclusive():
        parts = [*(workdir / part for part in Workdir.DISPOSABLE), *([workdir.store] if runs else [])]
        sizes = {part: size_of(part) for part in parts if part.exists()}
        if not dry_run:
            end_leftover_jobs(workdir)
            for tree in (workdir / "trees").glob("*"):
                if owner := worktrees.owner_of(tree) or repository:
                    worktrees.discard(owner, tree)
            for ref in repository.git("for-each-ref", "--format=%(refname)", OUR_REFS).split() if repository else ():
                assert repository
                repository.git("update-ref", "-d", ref)
            for part in sizes:
                remove(part)
    lines = [f"{'Would remove' if dry_run else 'Removed'} {sum(sizes.values()) / 1e6:.1f} MB from {workdir.root}"]
    lines += [f"  {part.name}: {size / 1e6:.1f} MB" for part, size in sizes.items() if size]
    if workdir.store.exists() and not runs:
        lines.append(f"Stored runs ({size_of(workdir.store) / 1e6:.1f} MB) are kept; --runs removes them too.")
    return "\n".join(lines)
