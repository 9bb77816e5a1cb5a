"""Finds the library functions in which a line spends its time."""

from collections import defaultdict

from pipeline.analysis.hotspots.sums import Rounds
from pipeline.model.hotspots import LibraryCall

_MOST_CALLS = 3
_LEAST_SHARE = 0.15
"""A call is named if it has at least this share of the line's time, or of its change."""
_LEAST_DEEPEST_SHARE = 0.2
"""A function inside the call is named if it has at least this share of the call's time, or of its change."""


def library_calls(before: Rounds, after: Rounds, change_s: float | None) -> tuple[LibraryCall, ...]:
    """Returns the library calls that account for most of the line's change, the largest first.

    If `change_s` is None, returns the calls that account for most of the line's time.
    """
    old, new = _seconds(before), _seconds(after)
    whole = change_s or sum(sum(below.values()) for below in new.values())
    calls = []
    for name in filter(None, sorted({*old, *new})):
        parts = {
            deepest: new[name][deepest] - (old[name][deepest] if change_s else 0.0)
            for deepest in sorted({*old[name], *new[name]})
        }
        if whole and (total := sum(parts.values())) / whole >= _LEAST_SHARE:
            deepest = max(parts, key=lambda part: parts[part] / total)
            stands_out = deepest != name and parts[deepest] / total >= _LEAST_DEEPEST_SHARE
            baseline_s, value_s = (sum(side[name].values()) or None for side in (old, new))
            calls.append((abs(total), LibraryCall(name, baseline_s, value_s, deepest if stands_out else "")))
    return tuple(call for _, call in sorted(calls, key=lambda entry: -entry[0])[:_MOST_CALLS])


def _seconds(rounds: Rounds) -> dict[str, dict[str, float]]:
    """Returns the mean seconds of a round, by the function that was called and then by the one that was running."""
    seconds: dict[str, dict[str, float]] = defaultdict(lambda: defaultdict(float))
    for stack in (stack for stacks in rounds for stack in stacks):
        seconds[stack.called][stack.deepest] += stack.seen_s / len(rounds)
    return seconds
