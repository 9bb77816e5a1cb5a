"""Two commits at a time, measured by the engine."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

from pipeline.analysis.bisect.search import Pair
from pipeline.analysis.verdicts.results import compare
from pipeline.analysis.verdicts.stopping import Undecided
from pipeline.commands.bisect.failures import FailureRecord
from pipeline.commands.shared.commits import failure_in, narrowed_to, tried_twice
from pipeline.commands.shared.request import Request, measure
from pipeline.commands.shared.sides import SideSpec
from pipeline.engine.experiment import holding
from pipeline.engine.sides import ready_side
from pipeline.model.failures import failure_of
from pipeline.model.report import Result
from pipeline.model.runs import Case, Recording
from pipeline.store import recordings
from pipeline.store.experiments import Store
from variants.build.builds import Build
from variants.git.revisions import Revision
from variants.system.cache import digest
from variants.system.errors import BuildError, UsageError

log = logging.getLogger(__name__)


class Pairs:
    """All pairs share one builder, and so their packages, and get their input from the baseline."""

    def __init__(self, request: Request, ends: Sequence[Revision]) -> None:
        self._request = request
        self._ends = {end.commit: (end, side) for end, side in zip(ends, request.sides, strict=True)}
        self._began, self._is_resuming = recordings.new_id(), request.options.resume
        with holding(request.project.workdir):
            self._reference = self._build(ends[0].commit)
        self.checks: dict[str, Recording] = {}
        """Each commit that was measured against its parent."""
        self.failures = FailureRecord()

    def run(self, before: str, after: str, undecided: Undecided, *, is_check: bool = False) -> Recording:
        request = self._request
        project, plan = request.project, request.plan
        # Each pair has a purpose of its own, so that it is resumed only as itself and never replotted.
        key = digest(before, after, is_check, [(test.name, test.sizes) for test in request.tests])
        store = Store(project.workdir.store, project.target.name, f"bisect {key}")
        seed = int(digest(plan.seed, key), 16) % 2**31
        plan = replace(plan if is_check else plan.without_profiles(), seed=seed)
        conditions = replace(
            request.conditions,
            reference=self._reference,
            undecided=undecided,
            retries_failures=True,
            resume=self._is_resuming,
        )
        with holding(project.workdir):
            builds, warnings = tried_twice(
                partial(request.builder.finish, [self._build(commit) for commit in (before, after)])
            )
            sides = [ready_side(project, build, {}, builds) for build in builds]
            recording = measure(
                replace(request, plan=plan, warnings=[*request.warnings, *warnings]), sides, store, conditions
            )
        # Once a pair is measured afresh, the later ones are too: stored pairs beyond it are from an older search.
        self._is_resuming &= recording.experiment.id < self._began
        if not recording.experiment.finished:
            raise KeyboardInterrupt
        self.failures.add(recording.runs, _commits_by_side(recording, before, after))
        return recording

    def follow(self, ends: Result, recording: Recording) -> Callable[[Pair], Result | str]:
        """From now on, only the command that gave this cell is run."""
        task = next(run.task_case for run in recording.runs if run.case == ends.case)
        tests = [replace(test, sizes=(task.size,)) for test in self._request.tests if test.name == task.test]
        suites = [
            test
            for test in self._request.tests
            if test.traits.is_listed_first and task.test.startswith(f"{test.name}/")
        ]
        tests = [narrowed_to(suite, [task]) for suite in suites] or [narrowed_to(test, [ends.case]) for test in tests]
        self._request = replace(self._request, tests=tests)
        return partial(self._measure, ends, task)

    def _measure(self, ends: Result, task: Case, pair: Pair) -> Result | str:
        def cells(results: Sequence[Result]) -> list[Result]:
            return [result for result in results if (result.case, result.metric) == (ends.case, ends.metric)]

        def undecided(results: Sequence[Result]) -> list[Result]:
            return [cell for cell in cells(results) if cell.has_change and not pair.is_enough(cell)]

        log.info("%s %s against %s", "Confirming" if pair.is_check else "Measuring", pair.after[:9], pair.before[:9])
        try:
            recording = self.run(pair.before, pair.after, undecided, is_check=pair.is_check)
        except BuildError as error:
            trouble = failure_in(error)
        else:
            # When a suite's command fails, its benchmarks keep the values of their earlier rounds, which may be few.
            has_failed = any(
                run.kind == "bare" and run.status != "ok" and run.case in (ends.case, task) for run in recording.runs
            )
            cell = next(iter(cells(compare(recording))), None)
            if cell and cell.has_change and not has_failed:
                log.info("  %s %s after %d rounds", cell.metric, change_in(cell), cell.runs)
                if pair.is_check:
                    self.checks[pair.after] = recording
                return cell
            trouble = trouble_in(recording) or f"it gave no {ends.metric}"
        log.info("  skipped: %s", trouble)
        return trouble

    def _side(self, commit: str) -> SideSpec:
        args = self._request.options.cmake_args
        revision, side = self._ends.get(commit, (Revision(commit, "bisect"), None))
        # The main command has often just built the ends; its slots are used, but never changed.
        try:
            last = self._request.builder.last(side.slot) if side else None
        except UsageError:
            # It was prepared with another interpreter.
            last = None
        if side and last and (last.revision, last.name) == (revision, side.name) and last.has_args(args):
            return side
        return SideSpec(side.name if side else commit[:9], f"commit {commit}", revision, args)

    def _build(self, commit: str) -> Build:
        side = self._side(commit)
        assert isinstance(side.source, Revision)
        return tried_twice(
            partial(self._request.builder.from_revision, side.slot, side.name, side.source, side.build_args)
        )


def _commits_by_side(recording: Recording, before: str, after: str) -> dict[str, str]:
    return {side.name: commit for side, commit in zip(recording.experiment.variants, (before, after), strict=True)}


def change_in(cell: Result) -> str:
    return f"from 0 to {cell.value:g}" if cell.shown_pct is None else f"{cell.shown_pct:+.1f}%"


def trouble_in(recording: Recording) -> str:
    """The first failure, in one line."""
    run = next((run for run in recording.runs if run.status != "ok" and run.kind == "bare"), None)
    if run is None:
        return ""
    return f"{run.variant}{':' if run.status == 'missing' else ''} {failure_of(run)}"
