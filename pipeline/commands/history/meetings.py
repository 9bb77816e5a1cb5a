"""Meetings of commits, measured by the engine and turned into readings."""

import logging
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path, PurePath
from typing import NamedTuple

from pipeline.analysis.bisect.rules import has_changed
from pipeline.analysis.history.planning import Meeting
from pipeline.commands.history.workshop import Workshop
from pipeline.commands.shared.commits import code_paths, failure_in, intermittent_in, narrowed_to, tried_twice
from pipeline.commands.shared.request import Request
from pipeline.engine import experiment
from pipeline.engine.conditions import Provenance
from pipeline.engine.experiment import Prepared
from pipeline.engine.sides import ready_side
from pipeline.model.commits import Commit
from pipeline.model.failures import failure_of
from pipeline.model.history import IntermittentFailure, Pair, Reading, Track
from pipeline.model.report import Report, Result
from pipeline.model.runs import Case, Recording, SideInfo
from pipeline.reports.assemble import make_report
from pipeline.store.experiments import Store
from pipeline.targets.benchmark_changes import outside_the_harness
from pipeline.targets.test import Test
from variants.build.builds import Build
from variants.build.locks import NAMES as LOCK_FILES
from variants.build.resolving import PROJECT_FILES
from variants.git import history
from variants.system.cache import digest
from variants.system.errors import SideError, UsageError
from variants.system.files import remove

log = logging.getLogger(__name__)
STEPS = "history-steps"
Publish = Callable[[Report, Recording, Path], Mapping[str, str]]
"""Writes a comparison to a folder, and gives the cause of each changed case in words."""


class _Ready(NamedTuple):
    meeting: Meeting
    prepared: Prepared


class Meetings:
    def __init__(
        self, request: Request, tracks: Mapping[Track, Test], commits: Sequence[Commit], folder: Path, publish: Publish
    ) -> None:
        self._request, self._tracks, self._folder, self._publish = request, tracks, folder, publish
        self._commits = {commit.id: commit for commit in commits}
        self._workshop = Workshop(request)
        self.warnings: dict[str, None] = {}

    def hold(self, batch: Sequence[Meeting]) -> Iterator[Reading]:
        """Every pair gets a reading for each of its tracks, whatever went wrong with it."""
        names = {self._name(meeting, commit) for meeting in batch for commit in meeting.commits}
        self._workshop.begin(self._commits[batch[0].commits[0]], names)
        outcomes = [one for meeting in batch for one in self._prepare(meeting)]
        yield from (one for one in outcomes if isinstance(one, Reading))
        ready = [one for one in outcomes if isinstance(one, _Ready)]
        recordings = experiment.carry_out([one.prepared for one in ready])
        for (meeting, prepared), recording in zip(ready, recordings, strict=True):
            if recording.experiment.finished:
                for pair in meeting.pairs:
                    yield from self._readings(meeting, recording, *pair)
            remove(prepared.site.store)
        if not all(recording.experiment.finished for recording in recordings):
            raise KeyboardInterrupt

    def _name(self, meeting: Meeting, commit: str) -> str:
        has_other_packages = meeting.purpose == "code" and commit == meeting.commits[1]
        return f"{commit[:12]}-code" if has_other_packages else commit[:12]

    def _prepare(self, meeting: Meeting) -> Iterator[_Ready | Reading]:
        builds: dict[str, Build] = {}
        for commit in meeting.commits:
            packages_of = next(iter(builds.values()), None) if meeting.purpose == "code" else None
            if build := self._workshop.build(self._commits[commit], self._name(meeting, commit), packages_of):
                builds[commit] = build
        builds, warnings = self._installed(builds)
        failures = self._workshop.failures
        unbuilt = {one: failures.get(one, "it does not build") for one in meeting.commits if one not in builds}
        yield from _unrun(meeting, unbuilt)
        meeting = meeting.without(unbuilt)
        if meeting.pairs:
            yield from self._experiments(meeting, [builds[commit] for commit in meeting.commits], warnings)

    def _installed(self, builds: dict[str, Build]) -> tuple[dict[str, Build], list[str]]:
        """Without those whose own package cannot be installed."""
        finish = self._workshop.builder.finish
        try:
            finished, warnings = tried_twice(partial(finish, [*builds.values()]), UsageError) if builds else ([], [])
        except UsageError as error:
            if len(builds) == 1:
                self._workshop.failures.update(dict.fromkeys(builds, failure_in(error)))
                return {}, []
            fit = {commit: build for commit, build in builds.items() if self._installed({commit: build})[0]}
            if len(fit) == len(builds):
                raise
            return self._installed(fit)
        return dict(zip(builds, finished, strict=True)), warnings

    def _experiments(
        self, meeting: Meeting, builds: Sequence[Build], warnings: Sequence[str]
    ) -> Iterator[_Ready | Reading]:
        request = self._request
        project, plan = request.project, request.plan
        plan = plan if meeting.purpose == "check" else plan.without_profiles()
        seed = int(digest(plan.seed, meeting.purpose, meeting.pairs), 16) % 2**31
        ends = ("--baseline-ref", meeting.commits[0], "--branch-ref", meeting.commits[-1])
        command = ("perf-compare", *ends, *request.options.argv)
        conditions = replace(
            request.conditions,
            judge=partial(self._results, meeting),
            undecided=meeting.wanting_rounds,
            retries_failures=True,
            resume=False,
        )
        try:
            prepare = partial(
                experiment.prepare,
                [ready_side(project, build, {}, builds) for build in builds],
                self._tests(meeting),
                replace(plan, seed=seed, rate_share=meeting.rate_share),
                Store(project.workdir.store, project.target.name, "history"),
                conditions,
                Provenance(request.suite, command, warnings=tuple(warnings)),
            )
            prepared = tried_twice(prepare, SideError)
        except UsageError as error:
            yield from self._in_spite_of(error, meeting, builds, warnings)
        else:
            yield _Ready(meeting, prepared)

    def _in_spite_of(
        self, error: UsageError, meeting: Meeting, builds: Sequence[Build], warnings: Sequence[str]
    ) -> Iterator[_Ready | Reading]:
        """A test that one commit cannot even list must not take the other tests or commits with it."""
        if len(meeting.tracks) > 1:
            for track in meeting.tracks:
                yield from self._experiments(replace(meeting, tracks=(track,)), builds, warnings)
            return
        side = error.side if isinstance(error, SideError) else None
        named = [commit for commit in meeting.commits if self._name(meeting, commit) == side]
        troubles = dict.fromkeys(named or meeting.commits, failure_in(error))
        yield from _unrun(meeting, troubles)
        rest = meeting.without(troubles)
        if rest.pairs:
            by_commit = dict(zip(meeting.commits, builds, strict=True))
            yield from self._experiments(rest, [by_commit[commit] for commit in rest.commits], warnings)

    def _tests(self, meeting: Meeting) -> list[Test]:
        tests: dict[str, Test] = {}
        for track in meeting.tracks:
            sizes = tests[track.test].sizes if track.test in tests else ()
            tests[track.test] = replace(self._tracks[track], sizes=(*sizes, track.size))
        cases = sorted({case for case, _ in meeting.cells}, key=str)
        own = {name: [case for case in cases if f"{case.test}/".startswith(f"{name}/")] for name in tests}
        return [narrowed_to(test, own[name]) if own[name] else test for name, test in tests.items()]

    def _results(self, meeting: Meeting, recording: Recording) -> list[Result]:
        names = partial(self._name, meeting)
        return [one for pair in meeting.pairs for one in meeting.cells_of(recording, *map(names, pair))]

    def _readings(self, meeting: Meeting, recording: Recording, before: str, after: str) -> Iterator[Reading]:
        stored = recording.experiment
        commits = {self._name(meeting, commit): commit for commit in (before, after)}
        results = meeting.cells_of(recording, *commits)
        old, new = (next(side for side in stored.variants if side.name == name) for name in commits)
        common = Reading(
            Pair(meeting.tracks[0], meeting.purpose, before, after), experiment=stored.id, is_repeat=meeting.is_repeat
        )
        common = replace(common, host=stored.host.cpu if stored.host else "", packages=_other_packages(old, new))
        if meeting.purpose == "check" and any(map(has_changed, results)):
            common = self._explained(common, recording)
        self.warnings.update(dict.fromkeys(note for run in recording.runs for note in run.notes))
        tasks = {run.case: run.task_case for run in recording.runs}
        skipped = {test.name: test.skipped for test in stored.tests if test.skipped}
        for track in meeting.tracks:
            runs = [run for run in recording.runs if run.variant in commits and self._is_of(track, run.task_case)]
            failed = [run for run in reversed(runs) if run.status != "ok" and run.kind == "bare"]
            troubles = {commits[run.variant]: failure_of(run) for run in failed}
            own = tuple(one for one in results if self._is_of(track, tasks.get(one.case, one.case)))
            if not own:
                troubles = dict.fromkeys((before, after), skipped.get(track.test, "it gave no value")) | troubles
            has_run = {
                before: any(one.baseline is not None for one in own),
                after: any(one.value is not None for one in own),
            }
            troubles = {commit: reason for commit, reason in troubles.items() if not has_run[commit]}
            intermittent = tuple(
                IntermittentFailure(commits[side], *case, reason)
                for (side, case), reason in intermittent_in(runs).items()
            )
            pair = common.pair._replace(track=track)
            yield replace(common, pair=pair, results=own, troubles=troubles, intermittent=intermittent)

    def _is_of(self, track: Track, task: Case) -> bool:
        is_inside = self._tracks[track].traits.is_listed_first and task.test.startswith(f"{track.test}/")
        return bool(is_inside) or task == (track.test, track.size)

    def _explained(self, reading: Reading, recording: Recording) -> Reading:
        report, project = make_report(recording), self._request.project
        assert project.repository
        _, _, before, after = reading.pair
        comparison = f"{STEPS}/{after[:9]}-{recording.experiment.id}"
        files = history.changed_code(project.repository, before, after, code_paths(project))
        lists = {*LOCK_FILES, PurePath(project.target.recipe.requirements or "").name}.difference(PROJECT_FILES)
        return replace(
            reading,
            comparison=comparison,
            causes=self._publish(report, recording, self._folder / comparison),
            other_output=tuple(str(check.case) for check in report.outputs if check.status == "differs"),
            caveats=tuple(outside_the_harness("This commit", files, project.target.recipe)),
            only_packages=all(PurePath(name).name in lists for name in files),
        )


def _unrun(meeting: Meeting, troubles: Mapping[str, str]) -> Iterator[Reading]:
    """The readings of the pairs that these commits are in."""
    for pair in meeting.pairs:
        if own := {commit: troubles[commit] for commit in pair if commit in troubles}:
            for track in meeting.tracks:
                yield Reading(Pair(track, meeting.purpose, *pair), troubles=own, is_repeat=meeting.is_repeat)


def _other_packages(old: SideInfo, new: SideInfo) -> tuple[str, ...]:
    before, after = ({"Python": side.python, **side.packages} for side in (old, new))
    return tuple(
        f"{name} {before.get(name, 'none')} → {after.get(name, 'none')}"
        for name in sorted({*before, *after}.difference(old.installed, new.installed))
        if before.get(name) != after.get(name)
    )
