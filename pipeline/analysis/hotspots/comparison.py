"""Compares the seconds of two sides' profiles by one profiler: line by line, and function by function.

Shares of the run are never compared, since one line's growth shrinks the shares of all the others.
"""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import cache

from pipeline.analysis.hotspots.advice import HotspotFacts, advise, advise_on_wait
from pipeline.analysis.hotspots.awaits import with_awaits
from pipeline.analysis.hotspots.best_profiles import Profiles, gap_of
from pipeline.analysis.hotspots.doubts import Circumstances, caveat
from pipeline.analysis.hotspots.library import library_calls
from pipeline.analysis.hotspots.line_noise import SamplingNoise, centre, run_variance, speed_ratio
from pipeline.analysis.hotspots.matching import MOST_OF_THE_CHANGE, MatchedLines, source_lines
from pipeline.analysis.hotspots.shifts import Shifts
from pipeline.analysis.hotspots.sums import (
    Cost,
    Rounds,
    all_stacks,
    function_of,
    grouped,
    on_cpu,
    seen,
    split_of,
    totals,
    waited,
)
from pipeline.model.hotspots import Changes, Frame, Hotspot, Profile, Split, TimeKind

_TOP = 10
"""How many unchanged hotspots are listed."""
_MOST_CHANGED = 30
_LEAST_SHARE = 0.005
"""A line with less than this share of the elapsed time, on both sides, is no hotspot."""
# A line's kind of time (Python, native or system) is known only if the profiler that tells these apart found at least
# this share of the line's time on the same line.
_LEAST_SHARE_SPLIT = 0.4
_KINDS: tuple[TimeKind, ...] = ("python", "native", "system")


def _looped(rounds: Sequence[Profile]) -> set[tuple[str, int]]:
    return {(file, line) for profile in rounds for file, lines in profile.looped.items() for line in lines}


def _whole_loops(rounds: Sequence[Profile]) -> set[tuple[str, int]]:
    """Returns the lines of the loops' bodies, and their `for` and `while` lines too."""
    heads = {place for place, text in source_lines(rounds).items() if text.lstrip().startswith(("for ", "while "))}
    return heads | _looped(rounds)


class ProfileComparison:
    """Compares the two sides' profiles, after moving each baseline frame to the place of its line in the variant.

    A parameter named `key` is such a place. An attribute that holds a pair has the baseline's item first.
    """

    def __init__(self, baseline: Profiles, variant: Profiles, changes: Changes, threshold_pct: float) -> None:
        all_old, all_new = ([*side.kinds, *side.lines] for side in (baseline, variant))
        old, new = (with_awaits(side.lines, side.kinds) for side in (baseline, variant))
        self._matched = MatchedLines(changes, all_old, all_new)
        self._looped = _looped(new)
        self.before, self.after = self._matched.moved(old), new
        self.profiler, self.split_by = new[0].profiler, variant.kinds[0].profiler if variant.kinds else None
        self.gap = gap_of(old, new, self.profiler)
        inexact = (profile.profiler for profile in (*new, *old) if not profile.profiler.finds_exact_lines)
        self._inexact = next(inexact, None)
        """The first profiler, on either side, that may attribute time to the wrong line. None if all are exact."""
        self._unseen_share = 0.0
        if self._inexact:
            self._unseen_share = max(centre([profile.unseen_share for profile in side]) for side in (old or new, new))
        self._in_background = {
            stack.frames[-1] for profile in new for stack in profile.stacks if stack.is_await or stack.is_elsewhere
        }
        self._loops = [_whole_loops(side) for side in (old, new)]
        self._functions = [grouped(side, function_of) for side in (self.before, new)]
        self.elapsed_s = centre([profile.elapsed_s for profile in new])
        self._lines = (grouped(self.before, lambda frame: frame), grouped(new, lambda frame: frame))
        kinds = (self._matched.moved(baseline.kinds), variant.kinds)
        self._kinds = [{**grouped(side, function_of), **grouped(side, lambda frame: frame)} for side in kinds]
        interval_s = max(profile.interval_s for profile in (*old, *new))
        # The lines that both sides ran, and that the variant did not edit, show how the machine's speed differed.
        common = [key for key in self._lines[0] if key in self._lines[1] and not self._matched.is_touched(key)]
        unedited_times = [(totals(self._lines[0][key], on_cpu), totals(self._lines[1][key], on_cpu)) for key in common]
        longest_s = max(self.elapsed_s, centre([profile.elapsed_s for profile in old or new]))
        variance = run_variance(*([profile.elapsed_s for profile in side] for side in (old, new)))
        self.noise = SamplingNoise(
            interval_s, longest_s, threshold_pct, speed_ratio(unedited_times, interval_s), variance
        )
        is_compiled = self.profiler.code == "compiled"
        self._shifts = Shifts((self.before, new), self.noise, self._matched.is_touched) if is_compiled and old else None

    def lines(self, seconds: Cost) -> tuple[Hotspot, ...]:
        """Returns the hotspots by line.

        `seconds` picks the time that counts: `seen`, or `waited` for child processes.
        """
        return tuple(self._explained(key, hotspot, seconds) for key, hotspot in self._ranked(*self._lines, seconds))

    def functions(self) -> tuple[Hotspot, ...]:
        """Returns the hotspots by function, each placed at the line that changed most, or else that costs most."""
        before, after = self._functions
        hotspots = []
        for key, hotspot in self._ranked(before, after, seen):
            cost: dict[Frame, float] = defaultdict(float)
            # For a function that changed, the side that takes less time is subtracted.
            signs = (0, 1) if hotspot.value_s else (1, 0)
            if hotspot.changed:
                signs = (-1, 1) if (hotspot.change_s or 0) > 0 else (1, -1)
            for sign, rounds in zip(signs, (before[key], after[key]), strict=True):
                for stack in (stack for stacks in rounds for stack in stacks if sign):
                    cost[stack.frames[-1]] += sign * stack.seen_s / len(rounds)
            sampled = [stack.frames[-1] for stacks in (*before[key], *after[key]) for stack in stacks]
            placed = self._placed(max(cost, key=cost.__getitem__), hotspot)
            placed = replace(placed, context=(), touched=any(map(self._matched.is_touched, set(sampled))))
            how = Circumstances(self._inexact, None, False, "", False, self._unseen_share, has_gap=bool(self.gap))
            hotspots.append(replace(placed, caveat=caveat(placed, how, self._matched.edits)))
        return tuple(hotspots)

    def edited_call(self) -> Hotspot | None:
        """Returns the innermost edited line through which most of the whole change came, with all that it calls.

        Where a change is spread over many small lines, this is the one to look at.
        """
        if not self.before:
            return None
        whole_s = centre(totals(all_stacks(self.after), seen)) - centre(totals(all_stacks(self.before), seen))
        depth: dict[Frame, int] = {}
        before, after = (self._below_edited_lines(side, depth) for side in (self.before, self.after))
        for key in sorted(depth, key=lambda key: (-depth[key], key)):
            judged = self.noise.judge(totals(before[key], seen), totals(after[key], seen))
            if whole_s and judged.status != "same" and judged.change_s / whole_s > MOST_OF_THE_CHANGE:
                call = self._placed(key, self._measured(key, before[key], after[key], seen))
                how = Circumstances(self._inexact, None, False, "", False, self._unseen_share, has_gap=bool(self.gap))
                return replace(call, caveat=caveat(call, how, self._matched.edits))
        return None

    def _below_edited_lines(self, side: Sequence[Profile], depth: dict[Frame, int]) -> dict[Frame, Rounds]:
        """Groups the stacks by each edited line in them, and notes in `depth` how deep that line can lie."""
        groups: dict[Frame, Rounds] = defaultdict(lambda: [[] for _ in side])
        is_touched = cache(self._matched.is_touched)
        for row, profile in enumerate(side):
            for stack in profile.stacks:
                for position, frame in enumerate(dict.fromkeys(stack.frames)):
                    if is_touched(frame):
                        groups[frame][row].append(stack)
                        depth[frame] = max(position, depth.get(frame, 0))
        return groups

    def _ranked(
        self, before: dict[Frame, Rounds], after: dict[Frame, Rounds], seconds: Cost
    ) -> list[tuple[Frame, Hotspot]]:
        """Returns the hotspots that changed, the largest change first, and then the most expensive of the others."""
        least_s = max(_LEAST_SHARE * self.noise.elapsed_s, self.noise.interval_s)
        hotspots = []
        for key in sorted({*before, *after}):
            times = [totals(side[key], seconds) for side in (before, after)]
            if any(max(side, default=0) >= least_s and centre(side) >= least_s for side in times):
                hotspots.append((key, self._measured(key, before[key], after[key], seconds)))
        changed = sorted((item for item in hotspots if item[1].changed), key=lambda item: -abs(item[1].change_s or 0))
        others = [item for item in hotspots if not item[1].changed and item[1].value_s]
        return changed[:_MOST_CHANGED] + sorted(others, key=lambda item: -(item[1].value_s or 0))[:_TOP]

    def _measured(self, key: Frame, before: Rounds, after: Rounds, seconds: Cost) -> Hotspot:
        """Returns a hotspot with its times, its status and its kind of time. `_placed` adds the source."""
        old, new = totals(before, seconds), totals(after, seconds)
        baseline_s = (centre(old) or None) if old else None
        value_s = (centre(new) or None) if new else None

        def split_on(total_s: float | None, kinds: dict[Frame, Rounds]) -> Split | None:
            if total_s is None:
                return None
            return split_of(kinds.get(key, [[]])) if seconds is seen else Split(0.0, 0.0, total_s)

        old_split, split = split_on(baseline_s, self._kinds[0]), split_on(value_s, self._kinds[1])
        judged = self.noise.judge(old, new) if old else None
        if judged and judged.status != "same" and self._only_shifted(key, [*before, *after], judged.change_s):
            judged = judged._replace(status="same")
        # The line's kind is the one with the most time or, if the line changed, the one that changed most.
        weights, whole_s = list(split or old_split or ()), value_s or baseline_s or 0.0
        if judged and judged.status != "same" and split and old_split:
            sign, whole_s = math.copysign(1, judged.change_s), abs(judged.change_s)
            weights = [(b - a) * sign for a, b in zip(old_split, split, strict=True)]
        idle_s = [
            centre(totals(side or [[]], lambda stack: stack.idle_s)) if seconds is seen else 0.0
            for side in (before, after)
        ]
        is_known = self.profiler.splits_time or sum(weights) >= _LEAST_SHARE_SPLIT * whole_s
        # While another thread is busy, a sampler inside the process mistakes a sleep for work. So its split is not
        # trusted if it calls a line work that the exact profiler found mostly idle.
        is_known &= not (
            not self._inexact
            and max(idle_s) > 0.75 * max(value_s or 0, baseline_s or 0) > 0
            and max(weights) > weights[2]
        )
        if not is_known or any(stack.is_await for stacks in (*before, *after) for stack in stacks):
            waited_s = abs(idle_s[1] - idle_s[0]) if judged and judged.status != "same" else max(idle_s)
            is_known, weights = False, [whole_s - waited_s, 0.0, waited_s]
        if self.profiler.code == "compiled":
            is_known, weights, old_split, split = True, [0.0, whole_s, 0.0], None, None
        return Hotspot(
            *key,
            baseline_s=baseline_s,
            value_s=value_s,
            status=judged.status if judged else None,
            kind=_KINDS[weights.index(max(weights))],
            change_s=judged.change_s if judged else None,
            interval_s=judged.interval_s if judged else None,
            baseline_range_s=(min(old), max(old)) if baseline_s else None,
            range_s=(min(new), max(new)) if value_s else None,
            share_pct=min(100 * value_s / max(self.elapsed_s, 1e-9), 100.0) if value_s else None,
            baseline_split=old_split,
            split=split,
            kind_is_known=is_known,
            profiler=self.profiler,
            idle_s=idle_s[1],
        )

    def _only_shifted(self, key: Frame, rounds: Rounds, change_s: float) -> bool:
        """Returns whether the line's change is only time that moved between lines. `Shifts` decides for compiled code.

        Python handles signals at only a few points of a loop, so after an edit an inexact profiler can attribute the
        same work to another line. That is assumed if the function's loops together changed by under half as much as
        this line.
        """
        if self._shifts:
            return self._shifts.is_shift(key, change_s)
        own_s = sum(totals(rounds, lambda stack: (-stack.seen_s if stack.inside else stack.seen_s) - stack.child_s))
        if not self._inexact or not self._in_loop(key) or own_s <= 0:
            return False
        before, after = (
            centre(totals(side[key._replace(line=0)], lambda stack: stack.seen_s * self._in_loop(stack.frames[-1])))
            for side in self._functions
        )
        return (after - before) / change_s < 0.5

    def _in_loop(self, key: Frame) -> bool:
        was = self._matched.was.get(key)
        return (key.file, key.line) in self._loops[1] or (was is not None and (was.file, was.line) in self._loops[0])

    def _placed(self, key: Frame, hotspot: Hotspot) -> Hotspot:
        """Adds the hotspot's place and source text."""
        frame, source, context, touched, was = self._matched.shown(key, is_in_variant=hotspot.value_s is not None)
        return replace(hotspot, **frame._asdict(), source=source, context=context, touched=touched, was=was)

    def _explained(self, key: Frame, hotspot: Hotspot, seconds: Cost) -> Hotspot:
        """Completes a line's hotspot with its source, likely cause, caveat, library calls and advice."""
        hotspot = self._placed(key, hotspot)
        before, after = (side[key] for side in self._lines)
        if hotspot.changed and not hotspot.touched:
            origin = self._matched.origin(key, (before, after), seconds, hotspot.change_s or math.inf)
            hotspot = replace(hotspot, **origin._asdict())
        line_stacks = [stack for stacks in (after if hotspot.value_s else before) for stack in stacks]
        largest = max(line_stacks, key=seconds)
        is_idle = seconds is waited or sum(stack.idle_s for stack in line_stacks) > sum(map(seen, line_stacks)) / 2
        await_seen_by = self.split_by if largest.is_await else None
        how = Circumstances(
            self._inexact, await_seen_by, is_idle, largest.inside, self._in_loop(key), self._unseen_share
        )
        how = how._replace(
            has_rivals=key in self._in_background and len(self._in_background) > 1, has_gap=bool(self.gap)
        )
        hotspot = replace(hotspot, caveat=caveat(hotspot, how, self._matched.edits))
        if await_seen_by:
            hotspot = replace(hotspot, profiler=await_seen_by)
        if seconds is waited:
            return replace(hotspot, advice=advise_on_wait(hotspot))
        hotspot = replace(hotspot, library=library_calls(before, after, hotspot.change_s if hotspot.changed else None))
        stacks = [stack for stacks in after for stack in stacks]
        total = sum(map(seen, stacks)) or 1.0
        inside: dict[str, float] = defaultdict(float)
        for stack in stacks:
            inside[stack.inside] += stack.seen_s / total
        looped = sum(
            stack.seen_s
            for stack in stacks
            if any((frame.file, frame.line) in self._looped for frame in stack.frames[-2:])
        )
        return replace(hotspot, advice=advise(HotspotFacts(hotspot, looped > total / 2, inside if any(inside) else {})))
