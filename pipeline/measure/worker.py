"""The worker runs rounds on this host, and stores each as soon as it ends. Every executor uses it.

Start reading at `Worker.run_round`. It warms up the sides that are still cold (`warming`), runs the sides
sequentially or in lockstep (`_run_paired`, which starts the processes through `_attempt`), and stores the runs
(`store`). `dispatch` decides which rounds run at the same time.
"""

import socket
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace
from functools import partial

from pipeline import machine
from pipeline.instruments import table
from pipeline.measure import reading
from pipeline.measure.cores import Seat
from pipeline.measure.fork_servers import ForkServers
from pipeline.measure.host import SharedHost
from pipeline.measure.pairing import ways
from pipeline.measure.pairing.evidence import Attempt, PairingEvidence, Room
from pipeline.measure.pairing.pairer import Pairer
from pipeline.measure.profiled_runs import time_limit_s, within_size_limit
from pipeline.measure.retries import Retries
from pipeline.measure.schedule import first_cpu
from pipeline.measure.warming import Warmer
from pipeline.measure.work import ExperimentContext, Round
from pipeline.measure.workspace import Workspace, remove_workspaces
from pipeline.model.pairing import Choice
from pipeline.model.runs import Case, Kind, Run
from pipeline.store import recordings
from variants.system.cache import digest


@contextmanager
def start_worker(context: ExperimentContext, host: SharedHost) -> Iterator["Worker"]:
    """Start a worker with a new session. When the block ends, its folders are removed."""
    session = recordings.new_id()
    try:
        with closing(Worker(context, session, host)) as worker:
            yield worker
    finally:
        remove_workspaces(context.scratch / session)


class Worker:
    """Runs rounds on one host without a break. That is one *session*, and only runs of the same session are paired.

    The caller of any method must hold the lock of the host's cores.
    """

    def __init__(self, context: ExperimentContext, session: str, host: SharedHost) -> None:
        self._context, self._session, self._host = context, session, host
        self._cpus, self._cores = host.cpus, host.cores
        self._fork_servers = ForkServers(host, lambda side, number: self._new_space(side, "fork server", number))
        self._log = recordings.RunLog(context.store, context.experiment_id, session)
        self._reader = reading.Reader(recordings.Blobs(context.store))
        self._retries = Retries(enabled=context.retries_failures)
        self._spaces: dict[tuple[str, int | Case], Workspace] = {}
        self.warmer = Warmer(self, context, host.cores, self._retries)
        self._pairers: dict[Case, Pairer] = {}
        self._begun: set[Case] = set()
        """The cases whose trial has had its first rounds, and has not gone on yet."""
        self._in_lockstep: set[Case] = set()
        """The cases of which this worker has run a round in lockstep."""
        self._stopped: set[tuple[Case, Kind, str]] = set()
        """The case, kind of run and side of each command that failed or is missing, and so is not run again."""

    def close(self) -> None:
        self._fork_servers.close()

    def is_new(self, planned: Round) -> bool:
        """Whether the trial of the round's case has yet to begin."""
        return planned.task.case not in self._pairers

    def begin_trial(self, planned: Round) -> None:
        """Do what needs the whole machine before a case may have neighbours: its warm-up, and a round alone."""
        self.warmer.all_sides(planned)
        planned = replace(planned, order=self.able_sides(planned))
        if len(planned.order) > 1:
            self._pairers[planned.task.case] = self._new_pairer(planned, has_company=True)
            self._pairers[planned.task.case].begin(planned)
            self._begun.add(planned.task.case)

    def needs_mb(self, planned: Round) -> float | None:
        """Return the memory that a round takes beside other cases, or None if it needs the whole machine."""
        pairer = self._pairers.get(planned.task.case)
        if pairer is None or planned.kind == "bare":
            return pairer.needs_mb if pairer else None
        runs_inside = planned.kind in table.NAMES and table.instrument(planned.kind).profiler.runs_inside
        return pairer.needs_mb if runs_inside and pairer.decision else None

    def run_round(self, planned: Round) -> None:
        """Run a round, and store it."""
        case = planned.task.case
        self.warmer.all_sides(planned)
        # One pass usually runs all sides. But a side that fails in the trial of lockstep ends that trial, and the
        # other sides then still need their runs of this round.
        sides_left = self.able_sides(planned)
        while sides_left:
            run_round = partial(self._run_paired, self._with_time_limit(replace(planned, order=sides_left)))
            runs = self._retries.persist(run_round, list)
            self.store([self.warmer.with_findings(run, case) for run in runs])
            for run in runs:
                # A standalone profile has no bare run, so its failure is taken for that of the program itself.
                if run.status in ("failed", "timeout") and planned.task.commands[run.variant].is_standalone:
                    self._stopped.add((run.case, "bare", run.variant))
            sides_done = {run.variant for run in runs}
            sides_left = tuple(side for side in sides_left if side not in sides_done)

    def able_sides(self, planned: Round) -> tuple[str, ...]:
        """Return the sides of a round that have not failed on its case, either bare or under its instrument."""
        case, kinds = planned.task.case, ("bare", planned.kind)
        return tuple(side for side in planned.order if self._stopped.isdisjoint((case, kind, side) for kind in kinds))

    def _with_time_limit(self, planned: Round) -> Round:
        """Give a profiled round a time limit that is based on how long the case's slowest warm-up took."""
        task, warm_up_s = planned.task, self.warmer.longest_s(planned)
        if not (warm_up_s and any(command.is_under_an_instrument(planned.kind) for command in task.commands.values())):
            return planned
        return replace(planned, task=replace(task, timeout_s=time_limit_s(task.timeout_s, warm_up_s)))

    def _run_paired(self, planned: Round) -> list[Run]:
        """Run a round sequentially or in lockstep, whichever suits its case, and return its runs."""
        case = planned.task.case
        if planned.kind != "bare":
            return self._attempt(planned, ways.sequential, self.needs_mb(planned)).runs
        cannot_share = len(planned.order) == 1 or planned.task.pairing.has_reused_side
        if cannot_share and (planned.follows_own_time or case in self._in_lockstep):
            # These runs will be compared with runs from lockstep, so their times must leave out the wait for a CPU too.
            runs = [replace(run, is_own_time=True) for run in self._attempt(planned, ways.alone_in_own_time).runs]
            if planned.task.pairing.has_reused_side:
                choice = Choice("reused")
                return [replace(run, pairing_reason=choice.reason, pairing_choice=choice) for run in runs]
            return runs
        if len(planned.order) == 1:
            return self._attempt(planned, ways.sequential).runs
        if case not in self._begun and (case not in self._pairers or self._pairers[case].decision is None):
            self._pairers[case] = self._new_pairer(planned, has_company=False)
        self._begun.discard(case)
        runs = self._pairers[case].runs_of(planned)
        if any(run.pairing == "lockstep" for run in runs):
            self._in_lockstep.add(case)
        return runs

    def _new_pairer(self, planned: Round, *, has_company: bool) -> Pairer:
        """Make a case's pairer, with what is known before its trial of lockstep."""
        task = planned.task
        sides = [side for side in task.commands if side in planned.order]
        footprints = {side: self.warmer.footprint(task.case, side) for side in sides}
        room = Room(len(self._cpus), machine.free_memory_mb(), machine.cpu_limit())
        evidence = PairingEvidence(task.pairing, room, footprints, planned.earlier_choice)
        return Pairer(evidence, self._attempt, self._cpus, self._context.seed, has_company=has_company)

    def _attempt(self, planned: Round, run_round: ways.RunRound, needs_mb: float | None = None) -> Attempt:
        """Run each side of the round once with `run_round`, and read the results. The runs are not stored yet.

        With `needs_mb`, the round takes one core and that much memory. Without it, it waits for the whole machine.
        """
        with self._cores.seat(needs_mb) as seat:
            return self.attempt_at(seat, planned, run_round)

    def attempt_at(self, seat: Seat, planned: Round, run_round: ways.RunRound) -> Attempt:
        task, runs, ready, supervisors = planned.task, [], [], partial(self._host.supervisor, seat)
        for space in (self.space(planned, side, seat) for side in planned.order):
            command = task.commands[space.side]
            run = Run(*task.case, space.side, planned.number, self._session, planned.kind, host=socket.gethostname())
            if command.missing:
                runs.append(replace(run, status="missing", reason=command.missing))
            elif failure := space.set_up(planned, supervisors(0)):
                runs.append(reading.failed(run, command, space, failure, "its untimed set-up "))
            else:
                ready.append((run, space))
        cpu = first_cpu(self._cpus, self._context.seed, planned.number) if seat.cpu is None else seat.cpu
        launches = [replace(space.launch(planned), first_cpu=cpu) for _, space in ready]
        profiles = [space.profile for _, space in ready]
        sides = tuple(space.side for _, space in ready)
        with ExitStack() as stack:
            may_fork = bool(ready) and self._may_fork(planned)
            servers = stack.enter_context(self._fork_servers.lent(replace(planned, order=sides))) if may_fork else {}
            stack.enter_context(self._cores.unlocked())
            if planned.kind != "bare":
                stack.enter_context(within_size_limit(profiles))
            outcomes = (
                run_round(launches, lambda place: servers.get(sides[place]) or supervisors(place)) if ready else []
            )
        calibration = self._host.calibrator.recent(cpu) if planned.number else None
        for (run, space), outcome in zip(ready, outcomes, strict=True):
            run = replace(run, started_at=round(outcome.started_at, 3))
            first, *others = self._reader.runs_of(run, task, space, outcome)
            if outcome.stdout_cut:
                first = self._reader.with_long_output(first, planned, space, supervisors(0))
            runs += [replace(first, calibration=calibration), *others]
        return Attempt(runs, {space.side: outcome for (_, space), outcome in zip(ready, outcomes, strict=True)})

    def _may_fork(self, planned: Round) -> bool:
        """Whether a round may be forked from interpreters that other cases use too."""
        footprints = (self.warmer.footprint(planned.task.case, side) for side in planned.order)
        is_timed = planned.kind == "bare" and planned.number > 0
        is_wanted = planned.task.pairing.setting in ("auto", "lockstep")
        return is_timed and is_wanted and all(footprint.is_independent for footprint in footprints)

    def store(self, runs: list[Run]) -> None:
        """Append the runs to the store as one round, and remember the commands that must not run again."""
        if runs:
            self._log.add_round([self._retries.marked(run) for run in runs])
            self._stopped.update((run.case, run.kind, run.variant) for run in runs if run.stops_task)

    def space(self, planned: Round, side: str, seat: Seat) -> Workspace:
        """Return a side's folders at a seat. What a set-up wrote may name its folder, so such a case has its own."""
        key = (side, planned.task.case if planned.task.commands[side].setup else seat.number)
        if key not in self._spaces:
            self._spaces[key] = self._new_space(*key)
        return self._spaces[key]

    def _new_space(self, side: str, *purpose: object) -> Workspace:
        # The folder is named by a digest, so that the paths of all sides are equally long.
        return Workspace(side, self._context, self._context.scratch / self._session / digest(side, *purpose))
