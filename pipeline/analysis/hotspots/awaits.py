"""An event loop's idle time, moved from the line that started the loop to the lines whose tasks were waiting."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from pipeline.model.hotspots import Frame, Profile, Stack

_STARTS_LOOP = re.compile(r"\b(?:asyncio|uvloop|runner)\.run\(|\.run_until_complete\(|\.run_forever\(")
_WAITS_FOR_TASKS = re.compile(r"\b(?:gather|as_completed|TaskGroup)\(|asyncio\.wait\(|await \w*(?:task|future)\w*\s*$")


def with_awaits(rounds: Sequence[Profile], inside: Sequence[Profile]) -> list[Profile]:
    """Seen from outside, a suspended task is on no stack. Only the profiles from `inside` know where it is."""
    shares: dict[tuple[Frame, ...], float] = defaultdict(float)
    for one in inside:
        own = [stack for stack in one.awaits if not _WAITS_FOR_TASKS.search(_text(one, stack))]
        for stack in own or one.awaits:
            shares[stack.frames] += stack.system_s
    # Tasks wait at the same time, so each line gets all the time in which one waited there.
    by_line: dict[Frame, float] = defaultdict(float)
    for frames, share in shares.items():
        by_line[frames[-1]] += share
    shares = {frames: share / max(by_line[frames[-1]], len(inside)) for frames, share in shares.items()}
    return [_moved(one, shares) if shares else one for one in rounds]


def _text(profile: Profile, stack: Stack) -> str:
    last = stack.frames[-1]
    return profile.source.get(last.file, {}).get(last.line, "")


def _moved(profile: Profile, shares: dict[tuple[Frame, ...], float]) -> Profile:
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
