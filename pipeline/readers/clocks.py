"""Profilers write zero for a time that they could not read."""

YOUNGEST_CLOCK_NS = 60 * 10**9
"""Their clocks count from the machine's start, which lies at least this far back."""


def began_at_zero(end_ns: float) -> bool:
    """Whether a start of zero is real, as in times that someone has shifted. If not, the end is no duration."""
    return 0 < end_ns <= YOUNGEST_CLOCK_NS
