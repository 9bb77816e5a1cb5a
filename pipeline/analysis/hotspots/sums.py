"""Adds up the costs of stacks, round by round."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from statistics import fmean

from pipeline.analysis.hotspots.line_noise import centre
from pipeline.model.hotspots import Frame, Profile, Split, Stack

Rounds = list[list[Stack]]
"""For each round, a selection of its stacks, such as those that end at one line."""
Cost = Callable[[Stack], float]
"""A function that picks one of a stack's costs: `seen`, `waited`, `on_cpu` or `held`."""


def all_stacks(rounds: Sequence[Profile]) -> Rounds:
    return [list(profile.stacks) for profile in rounds]


def seen(stack: Stack) -> float:
    return stack.seen_s


def waited(stack: Stack) -> float:
    return stack.child_s


def on_cpu(stack: Stack) -> float:
    return stack.seen_s - stack.idle_s


def held(stack: Stack) -> float:
    return stack.held_mb


def totals(rounds: Rounds, cost: Cost) -> list[float]:
    return [sum(map(cost, stacks), 0.0) for stacks in rounds]


def split_of(rounds: Rounds) -> Split:
    """Returns the median of each kind of time, scaled so that they add up to the median of the total."""
    kinds: list[Cost] = [lambda stack: stack.python_s, lambda stack: stack.native_s, lambda stack: stack.system_s]
    parts = [centre(totals(rounds, kind)) for kind in kinds]
    parts = parts if any(parts) else [fmean(totals(rounds, kind)) for kind in kinds]
    scale = centre(totals(rounds, seen)) / (sum(parts) or 1)
    return Split(*(part * scale for part in parts))


def grouped(rounds: Sequence[Profile], key: Callable[[Frame], Frame]) -> dict[Frame, Rounds]:
    """Groups each round's stacks by `key` of their innermost frame."""
    groups: dict[Frame, Rounds] = defaultdict(lambda: [[] for _ in rounds])
    for row, profile in enumerate(rounds):
        for stack in profile.stacks:
            groups[key(stack.frames[-1])][row].append(stack)
    return groups


def function_of(frame: Frame) -> Frame:
    """Returns a key that is equal for all the lines of one function."""
    return frame._replace(line=0)
