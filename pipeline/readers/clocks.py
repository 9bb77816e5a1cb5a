"""Tells a real timestamp of zero from the zero that profilers write for a time which they could not read."""

YOUNGEST_CLOCK_NS = 60 * 10**9
"""The smallest timestamp that a profiler is assumed to write. Its clock counts from when the machine booted."""


def began_at_zero(end_ns: float) -> bool:
    """Whether an event with a start of zero and this end really began at zero.

    That is so where someone has shifted the times to begin at zero. Otherwise the start is missing, and the end is a
    reading of the clock and not a duration.
    """
    return 0 < end_ns <= YOUNGEST_CLOCK_NS
