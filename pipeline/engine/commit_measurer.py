"""The one way in which `bisect` and `history` measure commits.

The caller says which groups of commits it wants compared. The measurer builds them, runs an experiment for each group,
and gives a result for every pair. A commit that does not build or run costs only the pairs that it is in.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

from pipeline.analysis import intermittent
from pipeline.analysis.commit_groups import CommitGroup
from pipeline.engine import experiment
from pipeline.engine.commit_builder import BuiltGroup, CommitBuilder, in_one_line, tried_twice
from pipeline.engine.conditions import Conditions, Provenance
from pipeline.engine.resume import CannotResumeError
from pipeline.engine.sides import ready_side
from pipeline.model.commits import IntermittentFailure, PairResult, TaskSeries
from pipeline.model.failures import failure_of
from pipeline.model.report import Result
from pipeline.model.runs import Case, Plan, Recording, SideInfo
from pipeline.store.experiments import Store
from pipeline.targets.project import Project
from pipeline.targets.test import Test
from variants.system.cache import digest
from variants.system.errors import SideError, UsageError
from variants.system.files import remove


class MeasuredPair(NamedTuple):
    """The results of one pair of commits in a group, or the error that kept the pair from running."""

    results: Sequence[PairResult]
    """One result for each task series of the group."""
    recording: Recording | None = None
    """The runs of the whole group. It is None if the pair never got as far as running."""
    error: UsageError | None = None
    """Why the pair never got as far as running."""


class _PreparedGroup(NamedTuple):
    group: CommitGroup
    names: Mapping[str, str]
    """The name of each commit's side."""
    prepared: experiment.PreparedExperiment


@dataclass
class CommitMeasurer:
    project: Project
    builder: CommitBuilder
    tests: Mapping[str, Test]
    """The tests by name. A group's task series say which of them are run, and at which sizes."""
    plan: Plan
    conditions: Conditions
    provenance_of: Callable[[CommitGroup], Provenance]
    keeps_runs: bool
    """Whether the runs stay in the work folder, for --resume. If not, they are deleted once the pairs are yielded."""

    def measure(self, batch: Sequence[CommitGroup]) -> Iterator[MeasuredPair]:
        """Build and measure the groups, and yield each pair's results. The caller must have locked the work folder.

        The groups run at the same time where they can. After an interruption, this still yields the pairs of the
        finished groups, and then raises KeyboardInterrupt.
        """
        self.builder.worktrees.make_room(batch)
        ready: list[_PreparedGroup] = []
        for group in batch:
            built = self.builder.build_group(group)
            yield from self._prepare_without(built.errors, group, built, ready)
        recordings = experiment.measure_prepared([prepared for _, _, prepared in ready])
        for (group, names, prepared), recording in zip(ready, recordings, strict=True):
            for pair in group.pairs if recording.experiment.finished else ():
                sides = {names[commit]: commit for commit in pair}
                yield MeasuredPair(list(self._results(group, recording, sides)), recording)
            if not self.keeps_runs:
                remove(prepared.context.store)
        if not all(recording.experiment.finished for recording in recordings):
            raise KeyboardInterrupt

    def _prepare_without(
        self, errors: Mapping[str, UsageError], group: CommitGroup, built: BuiltGroup, ready: list[_PreparedGroup]
    ) -> Iterator[MeasuredPair]:
        """Yield a failure for each pair that has a commit in `errors`, and add the rest of the group to `ready`.

        If preparing the rest fails too, the group is split until the task series or the commit at fault is found.
        """
        for pair in group.pairs:
            if failed := [commit for commit in pair if commit in errors]:
                failures = {commit: in_one_line(errors[commit]) for commit in failed}
                results = [replace(group.empty_result(series, *pair), failures=failures) for series in group.series]
                yield MeasuredPair(results, error=errors[failed[0]])
        group = group.without(errors)
        if not group.pairs:
            return
        try:
            ready.append(tried_twice(partial(self._prepared, group, built), SideError))
        except CannotResumeError:
            raise
        except UsageError as error:
            # A test that one commit cannot even list must not take the other tests or commits with it.
            if len(group.series) > 1:
                for series in group.series:
                    yield from self._prepare_without({}, replace(group, series=(series,)), built, ready)
            else:
                side = error.side if isinstance(error, SideError) else None
                at_fault = [commit for commit in group.commits if built.builds[commit].name == side] or group.commits
                yield from self._prepare_without(dict.fromkeys(at_fault, error), group, built, ready)

    def _prepared(self, group: CommitGroup, built: BuiltGroup) -> _PreparedGroup:
        builds = [built.builds[commit] for commit in group.commits]
        names = {commit: built.builds[commit].name for commit in group.commits}

        def judge(recording: Recording) -> list[Result]:
            pairs = [(names[before], names[after]) for before, after in group.pairs]
            return [cell for pair in pairs for cell in group.cells_of(recording, *pair)]

        # Each group gets its own `Store.purpose`, so that only the same group can resume it, and no replot finds it.
        key = digest(group.purpose, group.pairs, group.series, sorted(map(str, group.cells)))
        plan = self.plan if group.purpose == "check" else self.plan.without_profiles()
        provenance = self.provenance_of(group)
        prepared = experiment.prepare(
            [ready_side(self.project, build, {}, builds) for build in builds],
            self._tests_of(group),
            replace(plan, seed=int(digest(plan.seed, key), 16) % 2**31, rate_share=group.rate_share),
            Store(self.project.workdir.store, self.project.target.name, f"commits {key}"),
            replace(self.conditions, judge=judge, undecided=group.undecided, retries_failures=True),
            replace(provenance, warnings=(*provenance.warnings, *built.warnings)),
        )
        return _PreparedGroup(group, names, prepared)

    def _tests_of(self, group: CommitGroup) -> list[Test]:
        """The group's tests, with only the sizes and the benchmarks that it asks about."""
        cases = sorted({case for case, _ in group.cells}, key=str)
        tests = []
        for name in dict.fromkeys(series.test for series in group.series):
            test = replace(self.tests[name], sizes=tuple(series.size for series in group.series if series.test == name))
            own = [case for case in cases if f"{case.test}/".startswith(f"{name}/")]
            tests.append(_narrowed_to(test, own) if own else test)
        return tests

    def _results(self, group: CommitGroup, recording: Recording, sides: Mapping[str, str]) -> Iterator[PairResult]:
        """Yield one pair's result for each task series.

        `sides` maps two side names to their commits, the earlier first.
        """
        stored, (before, after) = recording.experiment, sides.values()
        all_cells = group.cells_of(recording, *sides)
        infos = {side.name: side for side in stored.variants}
        tasks = {run.case: run.task_case for run in recording.runs}
        skipped = {test.name: test.skipped for test in stored.tests if test.skipped}
        for series in group.series:
            runs = [run for run in recording.runs if run.variant in sides and self._is_of(series, run.task_case)]
            cells = tuple(cell for cell in all_cells if self._is_of(series, tasks.get(cell.case, cell.case)))
            failed = [run for run in reversed(runs) if run.status != "ok" and run.kind == "bare"]
            reasons = {} if cells else dict.fromkeys((before, after), skipped.get(series.test, "it gave no value"))
            reasons |= {sides[run.variant]: failure_of(run) for run in failed}
            has_value = {
                before: any(cell.baseline is not None for cell in cells),
                after: any(cell.value is not None for cell in cells),
            }
            yield replace(
                group.empty_result(series, before, after),
                cells=cells,
                failures={commit: reason for commit, reason in reasons.items() if not has_value[commit]},
                intermittent=tuple(
                    IntermittentFailure(sides[side], *case, reason)
                    for (side, case), reason in intermittent.within_experiment(runs).items()
                ),
                experiment=stored.id,
                host=stored.host.cpu if stored.host else "",
                packages=_other_packages(*(infos[name] for name in sides)),
            )

    def _is_of(self, series: TaskSeries, task: Case) -> bool:
        """Return whether a task belongs to a task series.

        A suite whose benchmarks are listed before the rounds, as asv's are, is one series with a task for each
        benchmark.
        """
        is_inside = self.tests[series.test].handling.is_listed_first and task.test.startswith(f"{series.test}/")
        return bool(is_inside) or task == series.case


def _narrowed_to(test: Test, cases: Sequence[Case]) -> Test:
    """Return the test with only the benchmarks in `cases`, if it can be narrowed down.

    The other benchmarks would only take time and widen the intervals.
    """
    if not (test.handling.can_be_narrowed and all(case.test.startswith(f"{test.name}/") for case in cases)):
        return test
    has_sizes = test.sizes != (None,)
    own = [str(Case(case.test.removeprefix(f"{test.name}/"), None if has_sizes else case.size)) for case in cases]
    return test.narrowed(own)


def _other_packages(old: SideInfo, new: SideInfo) -> tuple[str, ...]:
    """The packages whose versions differ, apart from those that are built from the project's own source."""
    before, after = ({"Python": side.python, **side.packages} for side in (old, new))
    return tuple(
        f"{name} {before.get(name, 'none')} → {after.get(name, 'none')}"
        for name in sorted({*before, *after}.difference(old.installed, new.installed))
        if before.get(name) != after.get(name)
    )
