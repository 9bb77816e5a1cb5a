"""Which of a monorepo's projects a branch works on."""

from collections.abc import Mapping

from pipeline.commands.shared.options import DEFAULT_BASE, Options
from variants.git import revisions
from variants.git.repository import Repository


def changed_files(repository: Repository, homes: Mapping[str, str], options: Options) -> dict[str, int]:
    """For each project, by the name of its folder in `homes`, how many files differ from the baseline."""
    base, offline = options.base_branch or DEFAULT_BASE, options.skip_build or options.skip_branch
    if options.pr:
        head = revisions.pull_request(repository, options.pr, base, offline=offline)
    else:
        head = revisions.resolve(repository, options.branch_ref or "HEAD", "--branch-ref")
    if options.baseline_ref:
        start = revisions.resolve(repository, options.baseline_ref, "--baseline-ref")
    elif options.no_baseline or options.baseline_dir:
        # The job itself needs no base branch then, so its absence is no error.
        start = revisions.Revision(repository.ask("merge-base", head.commit, base) or head.commit, base)
    else:
        start = revisions.merge_base(repository, head.commit, base, is_pull_request=bool(options.pr), offline=offline)
    counts = {}
    for name, home in homes.items():
        committed = repository.git("diff-tree", "-r", "--name-only", "-z", start.commit, head.commit, "--", home)
        files = committed.split("\0")
        if not (options.pr or options.branch_ref):
            status = repository.git("status", "--porcelain", "--no-renames", "--untracked-files=all", "-z", "--", home)
            files += [line[3:] for line in status.split("\0")]
        counts[name] = len(set(files) - {""})
    return counts
