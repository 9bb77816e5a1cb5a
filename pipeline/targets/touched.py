"""Which of a monorepo's projects a branch works on."""

from collections.abc import Mapping

from pipeline.targets.options import TargetOptions
from variants.git import revisions
from variants.git.base import Base, baseline_of
from variants.git.repository import Repository


def changed_files(repository: Repository, homes: Mapping[str, str], options: TargetOptions) -> dict[str, int]:
    """Count the files in which each project differs from the baseline.

    `homes` has each project's folder by its name.
    """
    base, offline = Base(options.base_branch, is_typed=bool(options.base_branch)), options.offline
    if options.pr:
        head = revisions.pull_request(repository, options.pr, base.remote(repository), offline=offline)
    else:
        head = revisions.resolve(repository, options.branch_ref or "HEAD", "--branch-ref")
    if options.baseline_ref:
        start = revisions.resolve(repository, options.baseline_ref, "--baseline-ref")
    elif options.no_baseline or options.baseline_dir:
        # The comparison itself needs no base branch then, so its absence is no error.
        name = base.branch(repository, offline=True)
        start = revisions.Revision(repository.try_git("merge-base", head.commit, name) or head.commit, name)
    else:
        start, _ = baseline_of(repository, head.commit, base, options.pr, offline=offline)
    counts = {}
    for name, home in homes.items():
        committed = repository.git("diff-tree", "-r", "--name-only", "-z", start.commit, head.commit, "--", home)
        files = committed.split("\0")
        if not (options.pr or options.branch_ref):
            status = repository.git("status", "--porcelain", "--no-renames", "--untracked-files=all", "-z", "--", home)
            files += [line[3:] for line in status.split("\0")]
        counts[name] = len(set(files) - {""})
    return counts
