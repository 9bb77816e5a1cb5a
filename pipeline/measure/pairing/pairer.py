"""Run the bare rounds of one case: first the trial that `choice.choose` asks for, and then the chosen way."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

from pipeline.measure.pairing import neighbours, timings, trial, ways
from pipeline.measure.pairing.choice import Decision, TrialFailure, choose
from pipeline.measure.pairing.evidence import Attempt, PairingEvidence, TrialRound
from pipeline.measure.schedule import turn_order
from pipeline.measure.work import Round
from pipeline.model.pairing import Choice, Pairing
from pipeline.model.runs import Run

RunAttempt = Callable[[Round, ways.RunRound, float | None], Attempt]
"""Runs a round in one way. The last argument is the memory that it needs beside other cases, or None to be alone."""


class Pairer:
    """Runs the bare rounds of one case.

    The rounds of the trial are not wasted: those that ran in the chosen way become the case's first rounds.
    """

    def __init__(
        self, evidence: PairingEvidence, run_attempt: RunAttempt, cpus: Sequence[int], seed: int, *, has_company: bool
    ) -> None:
        """`cpus` are the CPUs that a side may use when it runs alone. `has_company` says if other cases could run."""
        self._evidence, self._run_attempt, self._seed = evidence, run_attempt, seed
        asks_for_cpus = any(footprint.asks_for_cpus for footprint in evidence.footprints.values())
        self._apparent_cpus = cpus if asks_for_cpus and len(cpus) > 1 else ()
        self._has_run = self._has_waited = False
        """Whether the case has had a round, and whether a side waited in any. One that never does is not sampled."""
        self._ready: dict[Pairing, dict[int, Attempt]] = {"sequential": {}, "lockstep": {}}
        """The rounds of the trial that can serve as real rounds, by the way in which they ran and by their number."""
        # A case that an earlier worker confirmed gets no new trial, so it has neighbours only if that trial had them.
        was_tried_alone = bool(evidence.earlier and evidence.earlier.cause == "confirmed")
        self._has_neighbours = has_company and neighbours.is_independent(evidence) and not was_tried_alone
        self.decision: Decision | None = None

    @property
    def needs_mb(self) -> float | None:
        """The memory that a round takes beside other cases. It is None if the case needs the whole machine."""
        return neighbours.memory_mb(self._evidence) if self._has_neighbours else None

    def begin(self, planned: Round) -> None:
        """Run the trial's first rounds, which need the whole machine."""
        while (step := choose(self._evidence)) == "alone":
            self._try(planned, "alone")
        if isinstance(step, Decision):
            self._decide(step)

    def runs_of(self, planned: Round) -> list[Run]:
        """Return the runs of a round, after running the trial if the pairing is not decided yet.

        If a side fails in the trial, only its failed runs are returned, and the pairing stays undecided.
        """
        while self.decision is None:
            step = choose(self._evidence)
            if isinstance(step, TrialFailure):
                stopped = step.attempt.stopped
                return [replace(run, round=planned.number) for run in step.attempt.runs if run.variant in stopped]
            if isinstance(step, Decision):
                self._decide(step)
            else:
                self._try(planned, step)
        pairing = self.decision.choice.pairing
        attempt = self._ready[pairing].pop(planned.number, None)
        if attempt is None:
            way = self._lockstep() if pairing == "lockstep" else ways.sequential
            attempt = self._run(planned, way, self.needs_mb)
        return [self._labelled(run, self.decision) for run in attempt.runs if run.variant in planned.order]

    def _lockstep(self, kind: TrialRound | None = None) -> ways.RunRound:
        """Return the way to run a round in lockstep, after the trial or as one of its kinds."""
        return partial(
            ways.lockstep,
            apparent_cpus=self._apparent_cpus,
            crowd=trial.busy_loops(self._evidence) if kind == "crowded" else 0,
            expects_waiting=self._has_waited or not self._has_run,
            measures_contention=kind == "shared",
        )

    def _run(self, planned: Round, way: ways.RunRound, needs_mb: float | None) -> Attempt:
        attempt = self._run_attempt(planned, way, needs_mb)
        self._has_run = True
        self._has_waited |= not all(outcome.never_waited for outcome in attempt.outcomes.values())
        return attempt

    def _decide(self, decision: Decision) -> None:
        """Accept the decision, or else start the trial again without neighbours, if they may be what it objects to."""
        objection = decision.overruled or (decision.choice if decision.choice.pairing == "sequential" else None)
        had_neighbours, self._has_neighbours = self._has_neighbours, self._has_neighbours and not objection
        if had_neighbours and objection and neighbours.may_have_caused(objection):
            self._evidence = replace(self._evidence, alone=self._evidence.undisturbed, shared=[], crowded=[])
            self._ready["lockstep"].clear()
        elif self._has_neighbours and decision.choice.cause == "confirmed":
            self.decision = Decision(Choice("confirmed_with_neighbours"))
        else:
            self.decision = decision

    def _try(self, first: Round, kind: TrialRound) -> None:
        """Run one round of the trial, and add it to the evidence. `first` is the first round that the case lacks."""
        evidence, needs_mb = self._evidence, self.needs_mb
        ready = self._ready["sequential" if kind == "alone" else "lockstep"]
        number = first.number + len(ready)
        if kind == "alone" and needs_mb is not None and neighbours.may_run_alone_beside_them(evidence):
            # This round cannot serve as a sequential one, since those have the whole machine.
            ready, number = {}, first.number + len(evidence.alone)
        elif kind == "alone":
            needs_mb = None
        order = turn_order(sorted(first.order), self._seed, first.task.case, "bare", number)
        way = ways.watched_alone if kind == "alone" else self._lockstep(kind)
        attempt = self._run(replace(first, number=number, order=order), way, needs_mb)
        ready[number] = attempt._replace(had_neighbours=needs_mb is not None)
        evidence.attempts(kind).append(ready[number])

    def _labelled(self, run: Run, decision: Decision) -> Run:
        """Record in the run how it was paired, and why."""
        choice, evidence = decision.choice, self._evidence
        run = replace(run, pairing=choice.pairing, pairing_reason=choice.reason, pairing_choice=choice)
        if choice.pairing == "lockstep" and evidence.alone and evidence.shared:
            run = replace(run, growth=timings.growth(evidence, run.variant))
        if decision.overruled:
            warning = (
                f"{run.task_case} ran in lockstep as asked, but may be measured wrongly: {decision.overruled.reason}."
            )
            run = replace(run, notes=(*run.notes, warning))
        return run
