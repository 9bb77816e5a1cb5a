"""Seconds of stacks, added up by round."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from statistics import fmean

from pipeline.analysis.hotspots.line_noise import centre
from pipeline.model.hotspots import Frame, Profile, Split, Stack

Rounds = list[list[Stack]]
"""Some of the stacks of each round."""
Seconds = Callable[[Stack], float]


def all_stacks(rounds: Sequence[Profile]) -> Rounds:
    return [list(profile.stacks) for profile in rounds]


def seen(stack: Stack) -> float:
    return stack.seen_s


def waited(stack: Stack) -> float:
    return stack.child_s


def on_cpu(stack: Stack) -> float:
    return stack.seen_s - stack.idle_s


def totals(rounds: Rounds, seconds: Seconds) -> list[float]:
    return [sum(map(seconds, stacks), 0.0) for stacks in rounds]


def split_of(rounds: Rounds) -> Split:
    """The kinds' own medians, scaled so that they add up to the median of their sum."""
    kinds: list[Seconds] = [lambda s: s.python_s, lambda s: s.native_s, lambda s: s.system_s]
    parts = [centre(totals(rounds, kind)) for kind in kinds]
    parts = parts if any(parts) else [fmean(totals(rounds, kind)) for kind in kinds]
    scale = centre(totals(rounds, seen)) / (sum(parts) or 1)
    return Split(*(part * scale for part in parts))


def grouped(rounds: Sequence[Profile], key: Callable[[Frame], Frame]) -> dict[Frame, Rounds]:
    groups: dict[Frame, Rounds] = defaultdict(lambda: [[] for _ in rounds])
    for row, profile in enumerate(rounds):
        for stack in profile.stacks:
            groups[key(stack.frames[-1])][row].append(stack)
    return groups


def function_of(frame: Frame) -> Frame:
    return frame._replace(line=0)
