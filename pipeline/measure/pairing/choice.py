"""Choose a case's *pairing*: whether its sides run in lockstep or sequentially. No other module decides that.

Without evidence for lockstep, a case runs sequentially. An *objection* is a `Choice` that gives a reason against
lockstep.
"""

from collections import Counter
from typing import NamedTuple

from pipeline.measure.pairing import trial
from pipeline.measure.pairing.evidence import Attempt, PairingEvidence, TrialRound
from pipeline.model.pairing import Choice, PairingRequest

# A side's failure is blamed on sharing a CPU only after this many such rounds, all of which it failed.
_FAILURES_THAT_BLAME_SHARING = 3
# A shell reports death by signal n as the exit status 128 + n.
_STATUS_OF_A_SIGNAL_IN_A_SHELL = 128


class Decision(NamedTuple):
    choice: Choice
    overruled: Choice | None = None
    """The objection to lockstep that was ignored, because the user asked for lockstep."""


class TrialFailure(NamedTuple):
    """A round of the trial in which a side failed. The failure is reported as it would be in any other round."""

    attempt: Attempt


def choose(evidence: PairingEvidence) -> Decision | TrialFailure | TrialRound:
    """Return the decision, a side's failure, or the kind of round to add to the evidence before asking again."""
    if settled := settled_in_advance(evidence.request):
        return Decision(settled)
    earlier = evidence.earlier
    if earlier and earlier.pairing == "sequential" and earlier.cause not in ("unset", "sequential_asked_for", "reused"):
        return Decision(earlier)
    if shared := _shared(evidence):
        return Decision(shared)
    if failure := _failure(evidence):
        return failure
    insists = evidence.request.setting == "lockstep"
    objection: Choice | TrialRound | None = _against_the_footprints(evidence)
    if not objection and not (earlier and earlier.is_confirmed):
        objection = trial.objection(evidence)
    if isinstance(objection, str):
        return objection
    if not insists:
        return Decision(objection or Choice("confirmed"))
    if objection and not evidence.shared:
        # The user's choice overrules this objection, but not a side that fails in lockstep. So try one such round.
        return "shared"
    return Decision(Choice("lockstep_asked_for"), objection)


def settled_in_advance(request: PairingRequest) -> Choice | None:
    """Return the choice if the request alone settles it, or None if it takes evidence."""
    if request.runs_alone:
        return Choice("kind_of_test", detail=request.runs_alone)
    if request.has_reused_side:
        return Choice("reused")
    if request.setting in ("auto", "lockstep"):
        return None
    return Choice("unset" if request.setting == "unset" else "sequential_asked_for")


def _shared(evidence: PairingEvidence) -> Choice | None:
    """Object if two sides use the same file, socket or the like outside their own folders.

    In lockstep they would read each other's data or fail, so not even the user can overrule this.
    """
    footprints = [footprint for footprint in evidence.footprints.values() if not footprint.uses_gpu]
    users = Counter(name for footprint in footprints for name in footprint.outside)
    shared = sorted(name for name, count in users.items() if count > 1)
    return Choice("shared", detail=shared[0]) if shared else None


def _against_the_footprints(evidence: PairingEvidence) -> Choice | None:
    """Return the first objection to lockstep that follows from what a side did in its warm-up."""
    footprints = evidence.footprints
    if any(footprint.uses_gpu for footprint in footprints.values()):
        return Choice("gpu")
    if gap := next((footprint.gap for footprint in footprints.values() if footprint.gap), ""):
        return Choice("unobserved", detail=gap)
    if sides := [side for side in footprints if footprints[side].outside]:
        return evidence.objection("outside", sides, min(footprints[sides[0]].outside))
    if sides := [side for side in footprints if footprints[side].syncs]:
        return evidence.objection("disk", sides)
    if sides := [side for side in footprints if footprints[side].chooses_cpus]:
        return evidence.objection("chooses_cpus", sides)
    if sides := [side for side in footprints if footprints[side].reads_about_the_cpu]:
        return evidence.objection("reads_about_the_cpu", sides, footprints[sides[0]].reads_about_the_cpu)
    return None


def _failure(evidence: PairingEvidence) -> Decision | TrialFailure | TrialRound | None:
    """If a side failed in the trial, decide whether the side or the sharing of a CPU is to blame.

    The side is to blame, unless it exits with an error status every time that it shares a CPU. That is how a program
    with a deadline of its own ends when it gets only a part of the CPU. It takes several rounds to be sure of that, so
    this may ask for another.
    """
    kinds: tuple[TrialRound, ...] = ("alone", "shared", "crowded")
    for kind in kinds:
        attempts = evidence.attempts(kind)
        failed = [attempt for attempt in attempts if attempt.stopped]
        if not failed:
            continue
        side = failed[0].stopped[0]
        fails_every_time = all(side in attempt.stopped for attempt in attempts)
        if kind == "alone" or not fails_every_time or not all(map(_has_ended_in_order, failed)):
            return TrialFailure(next((attempt for attempt in failed if not _has_ended_in_order(attempt)), failed[0]))
        if len(attempts) < _FAILURES_THAT_BLAME_SHARING:
            return kind
        return Decision(evidence.objection("fails_together", failed[0].stopped, failed[0].outcomes[side].reason))
    return None


def _has_ended_in_order(attempt: Attempt) -> bool:
    """Return whether each failed side exited with an error status of its own, rather than being killed."""
    outcomes = [attempt.outcomes.get(side) for side in attempt.stopped]
    return all(outcome and 0 < outcome.status <= _STATUS_OF_A_SIGNAL_IN_A_SHELL for outcome in outcomes)
