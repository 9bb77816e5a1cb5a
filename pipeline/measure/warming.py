"""Give each side its warm-up for a case, in the cheapest way that is safe, and keep what the warm-up found.

A warm-up is first tried together with those of the suite's other benchmarks (`together`), and then beside other
warm-ups (`beside_others`). If neither leaves the side warm, it gets the whole machine (`all_sides`). `warm_up` has the
run itself.
"""

import json
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Protocol

from pipeline.measure.cores import Cores, Seat
from pipeline.measure.pairing.choice import settled_in_advance
from pipeline.measure.pairing.evidence import Attempt
from pipeline.measure.pairing.footprint import Footprint
from pipeline.measure.pairing.ways import RunRound
from pipeline.measure.reach.line_log import log_file
from pipeline.measure.retries import Retries
from pipeline.measure.warm_up import FenceCrossedError, WarmUp, warm_up
from pipeline.measure.work import ExperimentContext, Round
from pipeline.measure.workspace import Workspace
from pipeline.model.changed_code import REACH_ROLE
from pipeline.model.runs import Case, Run
from pipeline.store.experiments import ingredients_file
from pipeline.store.recordings import Blobs
from variants.build.own_code import WrongCodeError
from variants.system.fork_server import rehearsal
from variants.system.rehearsal import FIRST_RUN_FAILED


class Runner(Protocol):
    """The part of a worker that runs and stores rounds."""

    def able_sides(self, planned: Round) -> tuple[str, ...]: ...

    def space(self, planned: Round, side: str, seat: Seat) -> Workspace: ...

    def attempt_at(self, seat: Seat, planned: Round, run_round: RunRound) -> Attempt: ...

    def store(self, runs: list[Run]) -> None: ...


class _RehearsalFailedError(Exception):
    """The cases could not be warmed up together."""


class Warmer:
    def __init__(self, runner: Runner, context: ExperimentContext, cores: Cores, retries: Retries) -> None:
        self._runner, self._context, self._cores, self._retries = runner, context, cores, retries
        self._blobs = Blobs(context.store)
        self._done: dict[tuple[Case, str], WarmUp] = {}
        self._reach_blobs: dict[tuple[Case, str], str] = {}
        """By case and side, the digest of the stored record of which changed code the warm-up reached."""
        self._failed_in_rehearsal: dict[tuple[Case, str], Run] = {}

    def footprint(self, case: Case, side: str) -> Footprint:
        return self._done.get((case, side), WarmUp([])).footprint

    def longest_s(self, planned: Round) -> float:
        """Return how long the warm-up of the round's slowest side took, or zero if there was none."""
        return max(self._done.get((planned.task.case, side), WarmUp([])).wall_s for side in planned.order)

    def with_findings(self, run: Run, case: Case) -> Run:
        """Copy into the run what its side's warm-up found out, since the warm-up itself is not stored."""
        findings = self._done.get((case, run.variant))
        if findings is None:
            return run
        if run.kind == "bare" and (blob := self._reach_blobs.get((case, run.variant))):
            run = replace(run, blobs={**run.blobs, REACH_ROLE: blob})
        notes = (*run.notes, *findings.notes)
        return replace(run, code_checked=findings.code_checked, notes=notes, waits_for=findings.footprint.waits_for)

    def together(self, rounds: Sequence[Round], side: str) -> None:
        """Try to warm up a side for several cases that have the same fork server, in forks of one interpreter.

        What the tracer sees then counts for all of them. So if it sees anything that matters, they all stay cold.
        So do cases with inputs, since one run could change those for the next.
        """
        cold = [planned for planned in rounds if self._is_cold(planned, side)]
        if len(cold) < 2 or cold[0].task.commands[side].inputs:
            return
        with self._cores.seat(0.0) as seat, suppress(FenceCrossedError, WrongCodeError, _RehearsalFailedError):
            joint = self._rehearse(seat, cold, side)
            footprint = joint.footprint
            if joint.notes or not footprint.is_independent or footprint.chooses_cpus or footprint.reads_about_the_cpu:
                return
            for place, planned in enumerate(cold):
                own = replace(footprint, runs_no_change=footprint.runs_no_change or place in joint.unchanged_parts)
                self._keep(planned, side, joint._replace(footprint=own))

    def beside_others(self, planned: Round, side: str) -> None:
        """Try to warm up a side while other warm-ups run. If it needs the whole machine for that, it stays cold."""
        if self._is_cold(planned, side) and not planned.task.commands[side].setup:
            with self._cores.seat(0.0) as seat, suppress(FenceCrossedError, WrongCodeError):
                # Wrong code is found again when the side is warmed up alone, and then always in the same order.
                self._keep(planned, side, self._run_at(seat, planned, side))

    def all_sides(self, planned: Round) -> None:
        """Warm up each side of the round that is still cold for the case."""
        task, able_sides = planned.task, partial(self._runner.able_sides, planned)
        cold = [side for side in able_sides() if self._is_cold(planned, side)]
        for side in cold:
            self._keep(planned, side, self._run(planned, side))
        for side in cold[:-1]:
            # A later side may have compiled its code to the same path, outside the sides' folders, as this side did.
            # Then this side is warmed up again. Unless it recompiles, it now runs the other side's code, which raises
            # WrongCodeError.
            later = (self._done[task.case, other].compiled_outside for other in cold[cold.index(side) + 1 :])
            if any(paths & self._done[task.case, side].compiled_outside for paths in later):
                self._run(planned, side)
        if planned.kind == "bare" and len(able_sides()) > 1 and not settled_in_advance(task.pairing):
            # Writing outside its own folders counts against lockstep. But a first run may only be filling a cache,
            # such as that of a plotting library's fonts, so the footprint is taken from a second warm-up.
            for side in cold:
                first = self._done[task.case, side]
                if first.footprint.outside and not first.footprint.uses_gpu and side in able_sides():
                    footprint = self._run(planned, side).footprint.without_generated_names(first.footprint)
                    footprint = replace(
                        footprint, runs_no_change=footprint.runs_no_change and first.footprint.runs_no_change
                    )
                    self._done[task.case, side] = first._replace(footprint=footprint)

    def _is_cold(self, planned: Round, side: str) -> bool:
        task = planned.task
        return task.warms_up and not task.commands[side].is_standalone and (task.case, side) not in self._done

    def _keep(self, planned: Round, side: str, first: WarmUp) -> None:
        """Keep a case's first warm-up, and store what later runs and the report need of it."""
        case = planned.task.case
        self._done[case, side] = first._replace(ingredients=None)
        if first.ingredients:
            first.ingredients.save(ingredients_file(self._context.store, side, case))
        if first.reach is not None:
            self._reach_blobs[case, side] = self._blobs.add_json(json.dumps(first.reach).encode())

    def _run(self, planned: Round, side: str) -> WarmUp:
        with self._cores.seat(None) as seat:
            return self._run_at(seat, planned, side)

    def _run_at(self, seat: Seat, planned: Round, side: str) -> WarmUp:
        """Run a side once, untimed, to write its bytecode and fill the caches. The run is stored only if it fails."""

        def once() -> WarmUp:
            result = self._observed(seat, planned, side, partial(self._attempt, seat, planned, side))
            # This is a second try if the side failed in a rehearsal. Only the logging of lines excuses that failure.
            failure = self._failed_in_rehearsal.pop((planned.task.case, side), None)
            has_passed = all(run.status == "ok" for run in result.runs)
            return result._replace(runs=[failure]) if failure and has_passed and not result.has_lost_lines else result

        result = self._retries.persist(once, lambda outcome: outcome.runs)
        self._runner.store([run for run in result.runs if run.stops_task or run.status in ("failed", "timeout")])
        return result

    def _rehearse(self, seat: Seat, rounds: Sequence[Round], side: str) -> WarmUp:
        """Run one joint warm-up, which is called a *rehearsal*. If a case fails in it, remember that."""
        task, command = rounds[0].task, rounds[0].task.commands[side]
        space, argvs = self._runner.space(rounds[0], side, seat), [each.task.commands[side].argv for each in rounds]
        argv = rehearsal(command.fork_server, argvs, log_file(space.folder), space.scratch, space.tmp)
        commands = {**task.commands, side: replace(command, argv=argv, collect=None)}
        # With the shortest of the limits, a run that hangs takes no longer than its own.
        timeout_s = min(planned.task.timeout_s for planned in rounds)
        joint = replace(rounds[0], task=replace(task, commands=commands, timeout_s=timeout_s))

        def attempt(way: RunRound) -> Attempt:
            done = self._attempt(seat, joint, side, way)
            place = done.outcomes[side].status - FIRST_RUN_FAILED
            if 0 <= place < len(rounds):
                case = rounds[place].task.case
                failure = replace(done.runs[0], test=case.test, size=case.size, reason="failed in its warm-up.")
                self._failed_in_rehearsal[case, side] = failure
            if done.stopped:
                raise _RehearsalFailedError
            return done

        return self._observed(seat, joint, side, attempt)

    def _attempt(self, seat: Seat, planned: Round, side: str, way: RunRound) -> Attempt:
        return self._runner.attempt_at(seat, replace(planned, kind="bare", number=0, order=(side,)), way)

    def _observed(self, seat: Seat, planned: Round, side: str, attempt: Callable[[RunRound], Attempt]) -> WarmUp:
        fenced_mb, began = None if seat.cpu is None else self._cores.share_mb, time.monotonic()
        space = self._runner.space(planned, side, seat)
        result = warm_up(attempt, planned.task, side, (space.folder, space.tmp, self._context.pycache), fenced_mb)
        return result._replace(wall_s=time.monotonic() - began)
