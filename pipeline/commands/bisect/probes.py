"""Measure the pairs of commits that a bisection asks about, through the engine's `CommitMeasurer`.

The *ends* are the first and the last commit of the search: the baseline and the branch.
"""

import logging
from collections.abc import Sequence
from dataclasses import replace

from pipeline.analysis import intermittent
from pipeline.analysis.bisect.search import Probe, Unmeasurable
from pipeline.analysis.commit_groups import CommitGroup
from pipeline.analysis.verdicts.stopping import Undecided
from pipeline.commands.shared.request import INTERRUPTED, Request, errors_in_terms_of_flags
from pipeline.commands.shared.sides import SideSpec
from pipeline.engine.commit_builder import CommitBuilder, in_one_line
from pipeline.engine.commit_measurer import CommitMeasurer, MeasuredPair
from pipeline.engine.commit_worktrees import Checkout, KeptWorktrees
from pipeline.engine.experiment import locked_workdir, refuse_if_unmatched
from pipeline.model.commits import PairResult, TaskSeries
from pipeline.model.failures import failure_of
from pipeline.model.names import plural
from pipeline.model.report import Result
from pipeline.model.runs import Recording
from pipeline.store import recordings
from variants.git.revisions import Revision
from variants.system.errors import UsageError

log = logging.getLogger(__name__)


class Prober:
    """Measures two commits at a time. Every commit runs on the baseline's input files."""

    def __init__(self, request: Request) -> None:
        self._request, self._began = request, recordings.new_id()
        ends = [_checkout_of_end(side, request) for side in request.sides]
        worktrees = KeptWorktrees(request.builder, {end.revision.commit: end for end in ends})
        builder = CommitBuilder(worktrees, request.options.cmake_args)
        with locked_workdir(request.project.workdir):
            conditions = replace(request.conditions, reference=builder.build(ends[0].revision.commit))
        tests = {test.name: test for test in request.tests}
        self._measurer = CommitMeasurer(
            request.project, builder, tests, request.plan, conditions, lambda _: request.provenance, keeps_runs=True
        )
        self._results: list[PairResult] = []
        self.checks: dict[str, Recording] = {}
        """For each suspected commit that was measured again to confirm its change, the runs of that comparison."""

    def measure_ends(self, start: str, end: str, undecided: Undecided) -> tuple[list[Result], Recording]:
        """Compare the first commit with the last, at every size, and return all cells with the runs.

        If either does not build, its error is raised.
        """
        series = tuple(TaskSeries(test.name, size) for test in self._request.tests for size in test.sizes)
        results, recording, error = self._measure(CommitGroup("link", series, ((start, end),), undecided))
        if recording is None:
            assert error
            raise error
        refuse_if_unmatched(recording)
        return [cell for result in results for cell in result.cells], recording

    def measure(self, followed: Result, probe: Probe) -> Result | Unmeasurable:
        """Measure the probe's two commits, and return their cell for the case and metric of `followed`.

        Only the command that gives this cell is run. If it fails or gives no value, return `Unmeasurable` with the
        reason.
        """

        def undecided(cells: Sequence[Result]) -> list[Result]:
            return [cell for cell in cells if cell.has_change and not probe.is_enough(cell)]

        log.info("%s %s against %s", "Confirming" if probe.is_check else "Measuring", probe.after[:9], probe.before[:9])
        series = next(result.pair.series for result in self._results if followed.case in result.by_case)
        pair, wanted = (probe.before, probe.after), frozenset({(followed.case, followed.metric)})
        group = CommitGroup("check" if probe.is_check else "link", (series,), (pair,), undecided, wanted)
        (result,), recording, error = self._measure(group)
        if recording and result.has_change and not _has_stopped(recording):
            (cell,) = result.cells
            log.info("  %s %s after %s", cell.metric, change_in(cell), plural(cell.runs, "round"))
            if probe.is_check:
                self.checks[probe.after] = recording
            return cell
        reason = in_one_line(error) if error else (recording and first_failure(recording))
        skipped = Unmeasurable(reason or f"it gave no {followed.metric}")
        log.info("  skipped: %s", skipped.reason)
        return skipped

    def intermittent(self) -> dict[str, str]:
        """For each commit that has both worked and failed during the search, why it last failed."""
        return {failure.commit: failure.reason for failure in intermittent.across_experiments(self._results)}

    def _measure(self, group: CommitGroup) -> MeasuredPair:
        measurer = self._measurer
        try:
            with locked_workdir(self._request.project.workdir), errors_in_terms_of_flags(self._request):
                results: list[PairResult] = []
                # The measurer yields the pair more than once only if it had to split the group by task series.
                for measured in measurer.measure([group]):
                    results += measured.results
                    if measured.error:
                        break
        except KeyboardInterrupt:
            log.warning(INTERRUPTED)
            raise
        # Once a pair is measured afresh, the later ones are too: stored pairs beyond it are from an older search.
        if measured.recording and measured.recording.experiment.id >= self._began:
            measurer.conditions = replace(measurer.conditions, resume=False)
        self._results += results
        return measured._replace(results=results)


def _checkout_of_end(side: SideSpec, request: Request) -> Checkout:
    """Return the slot and the name under which the first or the last commit is built.

    The main command has often just built that commit. Its slot is used if the build matches, so it is never changed.
    """
    revision = side.source
    assert isinstance(revision, Revision)
    try:
        last = request.builder.last(side.slot)
    except UsageError:
        # It was prepared with another interpreter.
        last = None
    fits = last and (last.revision, last.name) == (revision, side.name) and last.has_args(request.options.cmake_args)
    return Checkout(side.slot if fits else KeptWorktrees.slot_of(revision.commit), side.name, revision)


def _has_stopped(recording: Recording) -> bool:
    """Return whether a command failed in a bare run.

    A suite's benchmarks then still have values from the earlier rounds, but possibly too few to rely on.
    """
    return any(run.kind == "bare" and run.stops_task for run in recording.runs)


def change_in(cell: Result) -> str:
    return f"from 0 to {cell.value:g}" if cell.shown_pct is None else f"{cell.shown_pct:+.1f}%"


def first_failure(recording: Recording) -> str:
    """The first run that failed, in one line with its side's name. It is empty if none did."""
    run = next((run for run in recording.runs if run.status != "ok" and run.kind == "bare"), None)
    if run is None:
        return ""
    return f"{run.variant}{':' if run.status == 'missing' else ''} {failure_of(run)}"
