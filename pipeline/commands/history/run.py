"""`history`: measure the commits of a range that have no stored results yet, and report where the speed changed."""

import logging
import math
import os
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

from pipeline.analysis.commit_groups import CommitGroup
from pipeline.analysis.history.conclusions import conclude
from pipeline.analysis.shares import has_changed
from pipeline.commands.history import commit_range, comparisons
from pipeline.commands.history.planned_run import PlannedRun
from pipeline.commands.shared.request import Request, make_builder
from pipeline.engine.commit_builder import CommitBuilder
from pipeline.engine.commit_measurer import CommitMeasurer
from pipeline.engine.commit_worktrees import RotatingWorktrees
from pipeline.engine.conditions import Provenance
from pipeline.engine.experiment import locked_workdir
from pipeline.engine.tidying import tidy
from pipeline.measure.cores import cores_for
from pipeline.model.history import History
from pipeline.store import outdir
from variants.system.errors import UsageError
from variants.system.secrets.masking import Masker

log = logging.getLogger(__name__)
# Each group needs worktrees of its own, and an interruption loses the groups that are under way.
_MOST_GROUPS_ON_ONE_HOST = 8
_DOING = {
    "link": "Measuring",
    "check": "Confirming",
    "code": "Trying with equal packages",
    "anchor": "Measuring against the start",
    "drift": "Measuring the drift",
}


def follow(run: PlannedRun, publish: comparisons.Publish) -> History:
    """Measure what the planned run lacks, and return the history.

    After an interruption, the result is the history so far, which is not `finished`.
    """
    project, commits = run.request.project, run.range.commits
    assert project.repository
    outdir.create(run.folder)
    warnings, finished = dict.fromkeys(run.warnings), True
    try:
        with locked_workdir(project.workdir):
            measurer = _measurer(run)
            for batch in _batches(run):
                for warning in _measure_and_store(batch, measurer, run, publish):
                    warnings[warning] = None
            tidy(project.workdir, project.repository)
    except KeyboardInterrupt:
        finished = False
    states = run.planner.states()
    history = conclude(commits, states, run.range.releases, run.ledger.announced)
    if finished and history.broken and not any(state.compared for state in states):
        last = history.broken[-1]
        raise UsageError(
            "No commit of the range can be measured against another. "
            f"The last that fails, {last.commit.short}: {last.reason}\n"
            "Fix that, or name another range; the main command shows the whole error."
        )
    mask = Masker()
    return replace(
        history,
        title=mask(f"{project.target.name}, {run.branch}"),
        releases=commit_range.placed_releases(project.repository, run.range),
        links=commit_range.links(project),
        imported=commit_range.off_the_first_parents(project.repository, [commit.id for commit in commits], run.end),
        comparisons=comparisons.pruned(run.folder, history),
        warnings=tuple(map(mask.setting, warnings)),
        finished=finished,
    )


def _measurer(run: PlannedRun) -> CommitMeasurer:
    request = run.request
    project, options = request.project, request.options

    def provenance_of(group: CommitGroup) -> Provenance:
        """Return the provenance for a group's report, with the main command that would compare the same two commits."""
        ends = ("--baseline-ref", group.commits[0], "--branch-ref", group.commits[-1])
        return Provenance(request.suite, ("perf-compare", *ends, *options.argv))

    commits = [*run.range.commits, *run.range.releases.values()]
    worktrees = RotatingWorktrees(project, partial(make_builder, project, options), commits)
    return CommitMeasurer(
        project,
        CommitBuilder(worktrees, options.cmake_args),
        # An older commit may well lack a test.
        {test.name: replace(test, required=False) for test in request.tests},
        request.plan,
        # A history continues from the results in its ledger, so the engine resumes no stored rounds.
        replace(request.conditions, resume=False),
        provenance_of,
        keeps_runs=False,
    )


def _groups_at_once(request: Request) -> int:
    """Return how many groups it takes to keep the cluster busy, or the cores of this host if the tests can share it."""
    options, tests = request.options, request.tests
    if options.slurm:
        return options.slurm.jobs
    if any(
        test.pairing not in ("auto", "lockstep") or test.handling.runs_alone or test.handling.has_benchmarks
        for test in tests
    ):
        return 1
    cores = cores_for(options.jobs, request.conditions.cpus or sorted(os.sched_getaffinity(0)))
    return min(math.ceil(len(cores) / sum(len(test.sizes) for test in tests)), _MOST_GROUPS_ON_ONE_HOST)


def _batches(run: PlannedRun) -> Iterator[Sequence[CommitGroup]]:
    """The groups to measure, as many at a time as the executor takes. Measure a batch before asking for the next."""
    at_once = _groups_at_once(run.request)
    while groups := run.planner.next_groups(run.group_size):
        for first in range(0, len(groups), at_once):
            batch = groups[first : first + at_once]
            for number, group in enumerate(batch, first + 1):
                doing = "Measuring again what was undecided" if group.is_repeat else _DOING[group.purpose]
                log.info(
                    "%s (%d of %d): %s", doing, number, len(groups), " ".join(commit[:9] for commit in group.commits)
                )
            yield batch


def _measure_and_store(
    batch: Sequence[CommitGroup], measurer: CommitMeasurer, run: PlannedRun, publish: comparisons.Publish
) -> Iterator[str]:
    """Measure a batch, add each result to the ledger and the planner as soon as it is known, and yield warnings."""
    failures: dict[str, str] = {}
    for results, recording, _ in measurer.measure(batch):
        checked = [cell for result in results if result.pair.purpose == "check" for cell in result.cells]
        if recording and any(map(has_changed, checked)):
            results = comparisons.explained(results, recording, run.request.project, run.folder, publish)
        for result in results:
            run.planner.add(run.ledger.add(result))
            failures |= result.failures
        if recording:
            yield from (note for measured in recording.runs for note in measured.notes)
    for commit, reason in failures.items():
        log.info("  %s: %s", commit[:9], reason)
