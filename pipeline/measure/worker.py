"""Run rounds on this host and store each at once. Every executor uses this."""

import os
import socket
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import cache, partial

from pipeline import machine, secrets
from pipeline.measure import reading, trial
from pipeline.measure.pairing import RunRound, Supervisors, lockstep, sequential
from pipeline.measure.profilers import profiling
from pipeline.measure.schedule import stops_task
from pipeline.measure.warm_up import WarmUp, clash, warm_up
from pipeline.measure.work import Round, Site
from pipeline.measure.workspace import Workspace
from pipeline.model.pairing import Choice
from pipeline.model.runs import Case, Kind, Run
from pipeline.store import recordings
from pipeline.store.experiments import ingredients_file
from variants.system.cache import digest
from variants.system.files import remove
from variants.system.process import Supervisor


@contextmanager
def start_worker(site: Site, supervisor: type[Supervisor] = Supervisor) -> Iterator["Worker"]:
    sitting = recordings.new_id()
    with ExitStack() as stack:
        stack.callback(remove, site.scratch / sitting)
        yield Worker(site, sitting, cache(lambda _: stack.enter_context(supervisor())))


class Worker:
    """One sitting: only runs of the same worker are ever paired."""

    def __init__(self, site: Site, sitting: str, supervisors: Supervisors) -> None:
        self._site, self._sitting, self._supervisors = site, sitting, supervisors
        self._log = recordings.RunLog(site.store, site.experiment_id, sitting)
        self._reader = reading.Reader(recordings.Blobs(site.store))
        self._spaces: dict[str, Workspace] = {}
        self._warm_ups: dict[tuple[Case, str], WarmUp] = {}
        self._chosen: dict[Case, Choice] = {}
        self._stopped: set[tuple[Case, Kind, str]] = set()

    def run(self, rounds: Sequence[Round], after_each: Callable[[Round], None] = lambda _: None) -> None:
        for planned in rounds:
            for side in self._able(planned):
                self._warm_up(planned, side)
            runs = self._paired(self._limited(replace(planned, order=self._able(planned))))
            self._store([self._with_findings(run, planned.task.case) for run in runs])
            for run in (run for run in runs if run.status in ("failed", "timeout")):
                # With no bare run, this one is what shows that the program itself fails.
                if planned.task.commands[run.variant].is_standalone:
                    self._stopped.add((run.case, "bare", run.variant))
            after_each(planned)

    def _able(self, planned: Round) -> tuple[str, ...]:
        """The sides of a round that have not failed."""
        case, kinds = planned.task.case, ("bare", planned.kind)
        return tuple(side for side in planned.order if self._stopped.isdisjoint((case, kind, side) for kind in kinds))

    def _limited(self, planned: Round) -> Round:
        task = planned.task
        warm_ups = [done for side in planned.order if (done := self._warm_ups.get((task.case, side)))]
        if planned.kind == "bare" or not warm_ups:
            return planned
        limit_s = profiling.time_limit_s(task.timeout_s, max(done.wall_s for done in warm_ups))
        return replace(planned, task=replace(task, timeout_s=limit_s))

    def _warm_up(self, planned: Round, side: str) -> None:
        """One untimed run writes the bytecode and fills the caches. Only a failure is kept."""
        command = planned.task.commands[side]
        secrets.remember(command.env)
        if command.is_standalone or not planned.task.warms_up:
            return
        if (case := planned.task.case, side) not in self._warm_ups:
            attempt = partial(self._round, replace(planned, kind="bare", number=0, order=(side,)))
            began = time.monotonic()
            done = warm_up(attempt, command, case, ingredients_file(self._site.store, side, case))
            self._warm_ups[case, side] = done._replace(wall_s=time.monotonic() - began)
            self._store([run for run in done.runs if stops_task(run) or run.status in ("failed", "timeout")])

    def _with_findings(self, run: Run, case: Case) -> Run:
        found = self._warm_ups.get((case, run.variant))
        if found is None:
            return run
        others = (other for (of, side), other in self._warm_ups.items() if of == case and side != run.variant)
        clashes = [warning for other in others for warning in clash(found, other)]
        notes = (*run.notes, *found.notes, *clashes)
        return replace(run, code_checked=found.code_checked and not clashes, notes=notes, doubts=found.doubts)

    def _paired(self, planned: Round) -> list[Run]:
        """The runs of a round, paired as was chosen for its case. The first round may be the trial that chooses."""
        case, attempt = planned.task.case, partial(self._round, planned)
        if planned.kind != "bare" or len(planned.order) < 2:
            return attempt(sequential).runs
        choice, warning = self._chosen.get(case) or planned.choice, ""
        if choice is None:
            room = trial.Room(len(self._site.cpus or os.sched_getaffinity(0)), machine.free_memory_mb())
            choice, done, warning = trial.decide(attempt, room, insist=planned.task.insists_on_lockstep)
        else:
            done = attempt(lockstep if choice.pairing == "lockstep" else sequential)
            if choice.pairing == "lockstep" and done.has_failed:
                choice, done, warning = trial.after_failure(done, attempt(sequential))
        notes = [f"{case} {warning}"] if warning else []
        self._chosen[case] = choice
        return [
            replace(run, pairing=choice.pairing, pairing_reason=choice.reason, notes=(*run.notes, *notes))
            for run in done.runs
        ]

    def _round(self, planned: Round, run_round: RunRound) -> trial.Attempt:
        task, runs, ready = planned.task, [], []
        for space in map(self._space, planned.order):
            command = task.commands[space.side]
            run = Run(*task.case, space.side, planned.number, self._sitting, planned.kind, host=socket.gethostname())
            if command.missing:
                runs.append(replace(run, status="missing", reason=command.missing))
            elif failure := space.set_up(planned):
                runs.append(reading.failed(run, command, space, failure, "its untimed set-up "))
            else:
                ready.append((run, space))
        outcomes = run_round([space.launch(planned) for _, space in ready], self._supervisors)
        for (run, space), outcome in zip(ready, outcomes, strict=True):
            runs += self._reader.runs_of(replace(run, started_at=round(outcome.started_at, 3)), task, space, outcome)
        return trial.Attempt(runs, {space.side: outcome for (_, space), outcome in zip(ready, outcomes, strict=True)})

    def _store(self, runs: list[Run]) -> None:
        if runs:
            self._log.add_round(runs)
            self._stopped.update((run.case, run.kind, run.variant) for run in runs if stops_task(run))

    def _space(self, side: str) -> Workspace:
        if side not in self._spaces:
            # A digest, so that all sides have paths of one length.
            folder = self._site.scratch / self._sitting / digest(side)
            self._spaces[side] = Workspace(side, self._site, folder, self._supervisors(0))
        return self._spaces[side]
