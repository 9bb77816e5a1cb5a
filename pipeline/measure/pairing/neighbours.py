"""Which rounds of a case may run while other cases run on other cores. Those other cases are its *neighbours*.

Both sides of a round in lockstep meet the same neighbours. But neighbours share the last cache and the memory bus, and
one that floods them could hide a change in how a program uses the cache. So a case's first round alone always has the
whole machine, and the trial holds the rounds with neighbours against it.
"""

from operator import attrgetter

from pipeline.measure.pairing import timings
from pipeline.measure.pairing.evidence import PairingEvidence, typical
from pipeline.model.pairing import Choice

# The objections to lockstep that neighbours can cause. The trial is then repeated without them.
_MAY_BE_DUE_TO_NEIGHBOURS = ("slowed", "contradicted", "unconfirmed")


def is_independent(evidence: PairingEvidence) -> bool:
    """Whether the warm-ups showed that the case shares nothing with any other case."""
    return all(footprint.is_independent for footprint in evidence.footprints.values())


def may_run_alone_beside_them(evidence: PairingEvidence) -> bool:
    """Whether the trial's further rounds alone may have neighbours.

    They may once the rounds with the whole machine agree with those in lockstep, which had neighbours.
    """
    return bool(evidence.shared) and timings.is_likely_right(evidence, evidence.undisturbed)


def may_have_caused(objection: Choice) -> bool:
    return objection.cause in _MAY_BE_DUE_TO_NEIGHBOURS


def memory_mb(evidence: PairingEvidence) -> float:
    """Return what all sides take together, as far as it is known."""
    if evidence.alone:
        return sum(typical(evidence.alone, attrgetter("peak_rss_mb")).values())
    return sum(footprint.peak_mb for footprint in evidence.footprints.values())
