"""Moves an event loop's idle time from the line that started the loop to the lines at which tasks were waiting."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from pipeline.model.hotspots import Frame, Profile, Stack

_STARTS_LOOP = re.compile(r"\b(?:asyncio|uvloop|runner)\.run\(|\.run_until_complete\(|\.run_forever\(")
_WAITS_FOR_TASKS = re.compile(r"\b(?:gather|as_completed|TaskGroup)\(|asyncio\.wait\(|await \w*(?:task|future)\w*\s*$")


def with_awaits(rounds: Sequence[Profile], inside: Sequence[Profile]) -> list[Profile]:
    """Returns the profiles of `rounds`, with the event loop's idle time attributed to the `await` lines.

    A profiler outside the process sees a suspended task on no stack. So the places where tasks wait are taken from
    `inside`, the profiles by a profiler that runs inside the process.
    """
    shares: dict[tuple[Frame, ...], float] = defaultdict(float)
    for profile in inside:
        # A line that only waits for other tasks, as gather() does, counts only if no other await was seen.
        direct_waits = [stack for stack in profile.awaits if not _WAITS_FOR_TASKS.search(_text(profile, stack))]
        for stack in direct_waits or profile.awaits:
            shares[stack.frames] += stack.system_s
    # Several tasks can wait at once, so each line gets all the idle time during which any task waited there. The lines'
    # shares may therefore add up to more than 1.
    by_line: dict[Frame, float] = defaultdict(float)
    for frames, share in shares.items():
        by_line[frames[-1]] += share
    shares = {frames: share / max(by_line[frames[-1]], len(inside)) for frames, share in shares.items()}
    return [_moved(profile, shares) if shares else profile for profile in rounds]


def _text(profile: Profile, stack: Stack) -> str:
    last = stack.frames[-1]
    return profile.source.get(last.file, {}).get(last.line, "")


def _moved(profile: Profile, shares: dict[tuple[Frame, ...], float]) -> Profile:
    """Returns the profile with the loop's idle time given to the awaiting stacks, to each by its share."""
    stacks = []
    for stack in profile.stacks:
        is_loop = stack.deepest.startswith("selectors.") and stack.called.startswith("asyncio.")
        idle_s = stack.idle_s + stack.child_s
        if not (idle_s and (is_loop or _STARTS_LOOP.search(_text(profile, stack)))):
            stacks.append(stack)
            continue
        stacks.append(replace(stack, system_s=stack.system_s - stack.idle_s, idle_s=0.0, child_s=0.0))
        for frames, share in shares.items():
            stacks.append(Stack((*stack.frames, *frames), 0.0, 0.0, idle_s * share, 0.0, idle_s * share, is_await=True))
    return replace(profile, stacks=tuple(stacks))
