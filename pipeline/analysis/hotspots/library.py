"""The functions of libraries in which a line's time is."""

from collections import defaultdict

from pipeline.analysis.hotspots.sums import Rounds
from pipeline.model.hotspots import LibraryCall

_MOST = 3
_LEAST_SHARE = 0.15
_LEAST_DEEPEST_SHARE = 0.2


def library_calls(before: Rounds, after: Rounds, change_s: float | None) -> tuple[LibraryCall, ...]:
    """Those that carry the line's change, the largest first; without a change, those that carry its time."""
    old, new = _seconds(before), _seconds(after)
    whole = change_s or sum(sum(below.values()) for below in new.values())
    found = []
    for name in filter(None, sorted({*old, *new})):
        parts = {
            deepest: new[name][deepest] - old[name][deepest] * bool(change_s)
            for deepest in sorted({*old[name], *new[name]})
        }
        if whole and (total := sum(parts.values())) / whole >= _LEAST_SHARE:
            deepest = max(parts, key=lambda part: parts[part] / total)
            stands_out = deepest != name and parts[deepest] / total >= _LEAST_DEEPEST_SHARE
            sides = (sum(side[name].values()) or None for side in (old, new))
            found.append((abs(total), LibraryCall(name, next(sides), next(sides), deepest if stands_out else "")))
    return tuple(call for _, call in sorted(found, key=lambda one: -one[0])[:_MOST])


def _seconds(rounds: Rounds) -> dict[str, dict[str, float]]:
    """The mean of the rounds, by the function that was called and the one that was running."""
    seconds: dict[str, dict[str, float]] = defaultdict(lambda: defaultdict(float))
    for stack in (stack for stacks in rounds for stack in stacks):
        seconds[stack.called][stack.deepest] += stack.seen_s / len(rounds)
    return seconds
