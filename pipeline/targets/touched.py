"""Which of a monorepo's projects a branch works on."""

from collections.abc import Mapping

from pipeline.targets.choices import Choices
from variants.git import revisions
from variants.git.base import Base, baseline_of
from variants.git.repository import Repository


def changed_files(repository: Repository, homes: Mapping[str, str], choices: Choices) -> dict[str, int]:
    """Count the files in which each project differs from the baseline.

    `homes` has each project's folder by its name.
    """
    base, offline = Base(choices.base_branch, is_typed=bool(choices.base_branch)), choices.offline
    if choices.pr:
        head = revisions.pull_request(repository, choices.pr, base.remote(repository), offline=offline)
    else:
        head = revisions.resolve(repository, choices.branch_ref or "HEAD", "--branch-ref")
    if choices.baseline_ref:
        start = revisions.resolve(repository, choices.baseline_ref, "--baseline-ref")
    elif choices.no_baseline or choices.baseline_dir:
        # The comparison itself needs no base branch then, so its absence is no error.
        name = base.branch(repository, offline=True)
        start = revisions.Revision(repository.ask("merge-base", head.commit, name) or head.commit, name)
    else:
        start, _ = baseline_of(repository, head.commit, base, choices.pr, offline=offline)
    counts = {}
    for name, home in homes.items():
        committed = repository.git("diff-tree", "-r", "--name-only", "-z", start.commit, head.commit, "--", home)
        files = committed.split("\0")
        if not (choices.pr or choices.branch_ref):
            status = repository.git("status", "--porcelain", "--no-renames", "--untracked-files=all", "-z", "--", home)
            files += [line[3:] for line in status.split("\0")]
        counts[name] = len(set(files) - {""})
    return counts
