"""From the profiles of one case to its hotspots: by line and by function, in seconds, against the baseline."""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace

from pipeline.analysis.hotspots.advice import Evidence, advise, advise_on_wait
from pipeline.analysis.hotspots.awaits import with_awaits
from pipeline.analysis.hotspots.best_profiles import Profiles, best_profiles
from pipeline.analysis.hotspots.call_tree import call_tree
from pipeline.analysis.hotspots.doubts import Circumstances, caveat
from pipeline.analysis.hotspots.library import library_calls
from pipeline.analysis.hotspots.line_changes import Follower
from pipeline.analysis.hotspots.line_noise import SamplingNoise, centre, run_variance, speed_ratio
from pipeline.analysis.hotspots.sums import (
    Rounds,
    Seconds,
    all_stacks,
    function_of,
    grouped,
    on_cpu,
    seen,
    split_of,
    totals,
    waited,
)
from pipeline.analysis.hotspots.suspects import suspect_of
from pipeline.model.hotspots import (
    CONTEXT_LINES,
    Changes,
    Explanation,
    Frame,
    Hotspot,
    Profile,
    SourceLine,
    Split,
    TimeKind,
)
from pipeline.model.runs import Case

_TOP = 10
_MOST_CHANGED = 30
_LEAST_SHARE = 0.005
# A line's kind of time is known only if the profiler that splits the time booked this share of it there too.
_LEAST_SHARE_SPLIT = 0.4
_KINDS: tuple[TimeKind, ...] = ("python", "native", "system")


def explain(
    case: Case,
    variant: tuple[str, Sequence[Profile]],
    baseline: tuple[str, Sequence[Profile]] | None = None,
    changes: Changes | None = None,
    threshold_pct: float = 5.0,
) -> Explanation:
    """Each side is a name and its profiles. The lines come from one profiler; the kinds of time may be another's."""
    old, new = best_profiles(baseline[1] if baseline else (), variant[1])
    sides = _Sides(old, new, changes or Changes(), threshold_pct)
    explanation = Explanation(
        case,
        variant[0],
        elapsed_s=sides.elapsed_s,
        hotspots=sides.lines(seen),
        functions=sides.functions(),
        waits=sides.lines(waited),
        child_s=centre(totals(all_stacks(sides.after), waited)),
        split=split_of(all_stacks(new.kinds)) if new.kinds else None,
        split_by=sides.split_by,
        profiler=sides.profiler,
        unplaced_share=centre([one.unseen_share for one in new.lines]) if sides.profiler.finds_exact_lines else 0.0,
        rounds=len(new.lines),
        tree=call_tree(sides.before, sides.after, sides.noise),
        args=new.lines[0].args,
    )
    if not baseline:
        return explanation
    return replace(
        explanation,
        baseline=baseline[0],
        baseline_elapsed_s=centre([profile.elapsed_s for profile in old.lines]),
        baseline_child_s=centre(totals(all_stacks(sides.before), waited)),
        baseline_split=split_of(all_stacks(old.kinds)) if old.kinds else None,
        baseline_rounds=len(old.lines),
    )


def _merged(rounds: Iterable[Profile]) -> dict[tuple[str, int], str]:
    return {(file, n): text for one in rounds for file, lines in one.source.items() for n, text in lines.items()}


def _looped(rounds: Sequence[Profile]) -> set[tuple[str, int]]:
    return {(file, line) for one in rounds for file, lines in one.looped.items() for line in lines}


def _whole_loops(rounds: Sequence[Profile]) -> set[tuple[str, int]]:
    heads = {place for place, text in _merged(rounds).items() if text.lstrip().startswith(("for ", "while "))}
    return heads | _looped(rounds)


class _Sides:
    """Both sides' stacks, with the baseline's moved to the variant's places."""

    def __init__(self, baseline: Profiles, variant: Profiles, changes: Changes, threshold_pct: float) -> None:
        all_old, all_new = ([*side.kinds, *side.lines] for side in (baseline, variant))
        old, new = (with_awaits(side.lines, side.kinds) for side in (baseline, variant))
        self._follower, self._edits = Follower(changes, all_old, all_new), changes.edits
        places = self._follower.places
        self._was = {place: frame for frame, place in places.items()}
        self._old_source, self._source = _merged(all_old), _merged(all_new)
        self._looped = _looped(new)
        self.before, self.after = [one.moved(places.__getitem__) for one in old], new
        self.profiler, self.split_by = new[0].profiler, variant.kinds[0].profiler if variant.kinds else None
        inexact = (profile.profiler for profile in (*new, *old) if not profile.profiler.finds_exact_lines)
        self._inexact = next(inexact, None)
        """The profiler of either side's lines that may book a line's time on another, if there is one."""
        self._unseen_share = bool(self._inexact) * max(
            centre([one.unseen_share for one in side]) for side in (old or new, new)
        )
        self._in_background = {s.frames[-1] for one in new for s in one.stacks if s.is_await or s.is_elsewhere}
        self._loops = [_whole_loops(side) for side in (old, new)]
        self._functions = [grouped(side, function_of) for side in (self.before, new)]
        self.elapsed_s = centre([profile.elapsed_s for profile in new])
        self._lines = (grouped(self.before, lambda frame: frame), grouped(new, lambda frame: frame))
        kinds = ([one.moved(places.__getitem__) for one in baseline.kinds], variant.kinds)
        self._kinds = [{**grouped(side, function_of), **grouped(side, lambda frame: frame)} for side in kinds]
        interval_s = max(profile.interval_s for profile in (*old, *new))
        common = [key for key in self._lines[0] if key in self._lines[1] and not self._follower.is_touched(key)]
        witnesses = [(totals(self._lines[0][key], on_cpu), totals(self._lines[1][key], on_cpu)) for key in common]
        longest_s = max(self.elapsed_s, centre([profile.elapsed_s for profile in old or new]))
        variance = run_variance(*([profile.elapsed_s for profile in side] for side in (old, new)))
        self.noise = SamplingNoise(interval_s, longest_s, threshold_pct, speed_ratio(witnesses, interval_s), variance)

    def lines(self, seconds: Seconds) -> tuple[Hotspot, ...]:
        return tuple(self._explained(key, hotspot, seconds) for key, hotspot in self._ranked(*self._lines, seconds))

    def functions(self) -> tuple[Hotspot, ...]:
        before, after = self._functions
        found = []
        for key, hotspot in self._ranked(before, after, seen):
            cost: dict[Frame, float] = defaultdict(float)
            for stack in (stack for stacks in (after if hotspot.value_s else before)[key] for stack in stacks):
                cost[stack.frames[-1]] += stack.seen_s
            sampled = [stack.frames[-1] for stacks in (*before[key], *after[key]) for stack in stacks]
            placed = self._placed(max(cost, key=cost.__getitem__), hotspot)
            placed = replace(placed, context=(), touched=any(map(self._follower.is_touched, set(sampled))))
            how = Circumstances(self._inexact, None, False, "", False, self._unseen_share)
            found.append(replace(placed, caveat=caveat(placed, how, self._edits)))
        return tuple(found)

    def _ranked(
        self, before: dict[Frame, Rounds], after: dict[Frame, Rounds], seconds: Seconds
    ) -> list[tuple[Frame, Hotspot]]:
        least_s = max(_LEAST_SHARE * self.noise.elapsed_s, self.noise.interval_s)
        found = []
        for key in sorted({*before, *after}):
            times = [totals(side[key], seconds) for side in (before, after)]
            if any(max(side, default=0) >= least_s and centre(side) >= least_s for side in times):
                found.append((key, self._measured(key, before[key], after[key], seconds)))
        changed = sorted((item for item in found if item[1].changed), key=lambda item: -abs(item[1].change_s or 0))
        others = [item for item in found if not item[1].changed and item[1].value_s]
        return changed[:_MOST_CHANGED] + sorted(others, key=lambda item: -(item[1].value_s or 0))[:_TOP]

    def _measured(self, key: Frame, before: Rounds, after: Rounds, seconds: Seconds) -> Hotspot:
        old, new = totals(before, seconds), totals(after, seconds)
        baseline_s, value_s = (centre(side) or None if side else None for side in (old, new))
        old_split, split = (
            None if total is None else split_of(kinds.get(key, [[]])) if seconds is seen else Split(0.0, 0.0, total)
            for total, kinds in zip((baseline_s, value_s), self._kinds, strict=True)
        )
        judged = self.noise.judge(old, new) if old else None
        if judged and judged.status != "same" and self._only_shifted(key, [*before, *after], judged.change_s):
            judged = judged._replace(status="same")
        weights, whole_s = list(split or old_split or ()), value_s or baseline_s or 0.0
        if judged and judged.status != "same" and split and old_split:
            sign, whole_s = math.copysign(1, judged.change_s), abs(judged.change_s)
            weights = [(b - a) * sign for a, b in zip(old_split, split, strict=True)]
        idle_s = [
            centre(totals(side or [[]], lambda s: s.idle_s)) if seconds is seen else 0.0 for side in (before, after)
        ]
        is_known = self.profiler.splits_time or sum(weights) >= _LEAST_SHARE_SPLIT * whole_s
        # Beside a busy thread, a sampler inside the process takes a sleep for work.
        is_known &= not (
            not self._inexact
            and max(idle_s) > 0.75 * max(value_s or 0, baseline_s or 0) > 0
            and max(weights) > weights[2]
        )
        if not is_known or any(stack.is_await for stacks in (*before, *after) for stack in stacks):
            waited_s = abs(idle_s[1] - idle_s[0]) if judged and judged.status != "same" else max(idle_s)
            is_known, weights = False, [whole_s - waited_s, 0.0, waited_s]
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
        """Python takes signals at few points of a loop, so its time can pass from line to line at no real change."""
        own_s = sum(totals(rounds, lambda s: (-s.seen_s if s.inside else s.seen_s) - s.child_s))
        if not self._inexact or not self._in_loop(key) or own_s <= 0:
            return False
        before, after = (
            centre(totals(side[key._replace(line=0)], lambda s: s.seen_s * self._in_loop(s.frames[-1])))
            for side in self._functions
        )
        return (after - before) / change_s < 0.5

    def _in_loop(self, key: Frame) -> bool:
        was = self._was.get(key)
        return (key.file, key.line) in self._loops[1] or (was is not None and (was.file, was.line) in self._loops[0])

    def _placed(self, key: Frame, hotspot: Hotspot) -> Hotspot:
        """A line that the variant never ran is shown as the baseline had it."""
        was = self._was.get(key)
        is_old = was is not None and (key.line < 0 or hotspot.value_s is None)
        frame, source = (was, self._old_source) if was and is_old else (key, self._source)
        touched = self._follower.is_touched(key)
        context = [
            SourceLine(
                line, source[frame.file, line], not is_old and self._follower.is_touched(key._replace(line=line))
            )
            for line in range(frame.line - CONTEXT_LINES, frame.line + CONTEXT_LINES + 1)
            if (frame.file, line) in source
        ]
        return replace(
            hotspot,
            **frame._asdict(),
            source=source.get((frame.file, frame.line), "").strip(),
            context=tuple(context),
            touched=touched,
            was=was if was != frame else None,
        )

    def _explained(self, key: Frame, hotspot: Hotspot, seconds: Seconds) -> Hotspot:
        hotspot = self._placed(key, hotspot)
        if hotspot.changed and not hotspot.touched:
            hotspot = self._with_origin(key, hotspot, seconds)
        before, after = (side[key] for side in self._lines)
        own = [stack for stacks in (after if hotspot.value_s else before) for stack in stacks]
        largest = max(own, key=seconds)
        is_idle = seconds is waited or sum(stack.idle_s for stack in own) > sum(map(seen, own)) / 2
        await_seen_by = self.split_by if largest.is_await else None
        how = Circumstances(
            self._inexact, await_seen_by, is_idle, largest.inside, self._in_loop(key), self._unseen_share
        )
        how = how._replace(has_rivals=key in self._in_background and len(self._in_background) > 1)
        hotspot = replace(hotspot, caveat=caveat(hotspot, how, self._edits))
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
            s.seen_s for s in stacks if any((frame.file, frame.line) in self._looped for frame in s.frames[-2:])
        )
        return replace(hotspot, advice=advise(Evidence(hotspot, looped > total / 2, inside if any(inside) else {})))

    def _with_origin(self, key: Frame, hotspot: Hotspot, seconds: Seconds) -> Hotspot:
        """With the nearest caller that carries most of the change and is touched or one of several, and the suspect."""
        flows: dict[Frame, list[float]] = defaultdict(lambda: [0.0, 0.0])
        distance: dict[Frame, int] = {}
        for column, side in enumerate(self._lines):
            for stack in (stack for stacks in side[key] for stack in stacks):
                for steps, caller in enumerate(dict.fromkeys(reversed(stack.frames))):
                    flows[caller][column] += seconds(stack) / len(side[key])
                    distance[caller] = min(steps, distance.get(caller, steps))
        whole, change_s = sum(flows.pop(key)), hotspot.change_s or math.inf
        carriers = [caller for caller, (old, new) in flows.items() if (new - old) / change_s > 0.6]
        carriers.sort(key=distance.__getitem__)
        hotspot = replace(hotspot, suspect=suspect_of(key, carriers, self._source, self._edits))
        touched = [caller for caller in carriers if self._follower.is_touched(caller)]
        for caller in touched or [caller for caller in carriers if sum(flows[caller]) < 0.9 * whole]:
            return replace(
                hotspot, through=self._was[caller] if caller.line < 0 else caller, through_touched=bool(touched)
            )
        return hotspot
