"""From the profiles of one case to its hotspots: by line and by function, in seconds, against the baseline."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from statistics import fmean

from pipeline.analysis.hotspots.advice import Evidence, advise, advise_on_wait
from pipeline.analysis.hotspots.call_tree import call_tree
from pipeline.analysis.hotspots.line_changes import Follower
from pipeline.analysis.hotspots.line_noise import SamplingNoise, centre, run_variance, speed_ratio
from pipeline.model.hotspots import (
    CONTEXT_LINES,
    Changes,
    Explanation,
    Frame,
    Hotspot,
    Profile,
    SourceLine,
    Split,
    Stack,
    TimeKind,
)
from pipeline.model.runs import Case

_TOP = 10
_MOST_CHANGED = 30
_LEAST_SHARE = 0.005
_KINDS: tuple[TimeKind, ...] = ("python", "native", "system")
_Rounds = list[list[Stack]]
"""Some of the stacks of each round."""
_Seconds = Callable[[Stack], float]


def explain(
    case: Case,
    variant: tuple[str, Sequence[Profile]],
    baseline: tuple[str, Sequence[Profile]] | None = None,
    changes: Changes | None = None,
    threshold_pct: float = 5.0,
) -> Explanation:
    """Each side is a name and its rounds."""
    name, rounds = variant
    sides = _Sides(baseline[1] if baseline else (), rounds, changes or Changes(), threshold_pct)
    whole = [list(profile.stacks) for profile in rounds]
    explanation = Explanation(
        case,
        name,
        elapsed_s=sides.elapsed_s,
        hotspots=sides.lines(_seen),
        functions=sides.functions(),
        waits=sides.lines(_waited),
        child_s=centre(_totals(whole, _waited)),
        split=_split(whole),
        rounds=len(rounds),
        tree=call_tree(sides.before, rounds, sides.noise),
        args=rounds[0].args,
    )
    if not baseline:
        return explanation
    whole = [list(profile.stacks) for profile in baseline[1]]
    return replace(
        explanation,
        baseline=baseline[0],
        baseline_elapsed_s=centre([profile.elapsed_s for profile in baseline[1]]),
        baseline_child_s=centre(_totals(whole, _waited)),
        baseline_split=_split(whole),
        baseline_rounds=len(whole),
    )


def _seen(stack: Stack) -> float:
    return stack.seen_s


def _waited(stack: Stack) -> float:
    return stack.child_s


def _on_cpu(stack: Stack) -> float:
    return stack.seen_s - stack.idle_s


def _totals(rounds: _Rounds, seconds: _Seconds) -> list[float]:
    return [sum(map(seconds, stacks), 0.0) for stacks in rounds]


def _split(rounds: _Rounds) -> Split:
    """The kinds' own medians, scaled so that they add up to the median of their sum."""
    kinds: list[_Seconds] = [lambda s: s.python_s, lambda s: s.native_s, lambda s: s.system_s]
    parts = [centre(_totals(rounds, kind)) for kind in kinds]
    parts = parts if any(parts) else [fmean(_totals(rounds, kind)) for kind in kinds]
    scale = centre(_totals(rounds, _seen)) / (sum(parts) or 1)
    return Split(*(part * scale for part in parts))


def _grouped(rounds: Sequence[Profile], key: Callable[[Frame], Frame]) -> dict[Frame, _Rounds]:
    groups: dict[Frame, _Rounds] = defaultdict(lambda: [[] for _ in rounds])
    for row, profile in enumerate(rounds):
        for stack in profile.stacks:
            groups[key(stack.frames[-1])][row].append(stack)
    return groups


def _merged(rounds: Iterable[Profile]) -> dict[tuple[str, int], str]:
    return {(file, n): text for one in rounds for file, lines in one.source.items() for n, text in lines.items()}


def _looped(rounds: Sequence[Profile]) -> set[tuple[str, int]]:
    return {(file, line) for one in rounds for file, lines in one.looped.items() for line in lines}


def _whole_loops(rounds: Sequence[Profile]) -> set[tuple[str, int]]:
    heads = {place for place, text in _merged(rounds).items() if text.lstrip().startswith(("for ", "while "))}
    return heads | _looped(rounds)


class _Sides:
    """Both sides' stacks, with the baseline's moved to the variant's places."""

    def __init__(self, old: Sequence[Profile], new: Sequence[Profile], changes: Changes, threshold_pct: float) -> None:
        self._follower = Follower(changes, old, new)
        places = self._follower.places
        self._was = {place: frame for frame, place in places.items()}
        self._old_source, self._source = _merged(old), _merged(new)
        self._looped = _looped(new)
        self.before = [
            replace(one, stacks=tuple(replace(s, frames=tuple(map(places.__getitem__, s.frames))) for s in one.stacks))
            for one in old
        ]
        self._loops = [_whole_loops(side) for side in (old, new)]
        self._functions = [_grouped(side, lambda frame: frame._replace(line=0)) for side in (self.before, new)]
        self.elapsed_s = centre([profile.elapsed_s for profile in new])
        self._lines = (_grouped(self.before, lambda frame: frame), _grouped(new, lambda frame: frame))
        interval_s = max(profile.interval_s for profile in (*old, *new))
        common = [key for key in self._lines[0] if key in self._lines[1] and not self._follower.is_touched(key)]
        witnesses = [(_totals(self._lines[0][key], _on_cpu), _totals(self._lines[1][key], _on_cpu)) for key in common]
        longest_s = max(self.elapsed_s, centre([profile.elapsed_s for profile in old or new]))
        variance = run_variance(*([profile.elapsed_s for profile in side] for side in (old, new)))
        self.noise = SamplingNoise(interval_s, longest_s, threshold_pct, speed_ratio(witnesses, interval_s), variance)

    def lines(self, seconds: _Seconds) -> tuple[Hotspot, ...]:
        return tuple(self._explained(key, hotspot, seconds) for key, hotspot in self._ranked(*self._lines, seconds))

    def functions(self) -> tuple[Hotspot, ...]:
        before, after = self._functions
        found = []
        for key, hotspot in self._ranked(before, after, _seen):
            cost: dict[Frame, float] = defaultdict(float)
            for stack in (stack for stacks in (after if hotspot.value_s else before)[key] for stack in stacks):
                cost[stack.frames[-1]] += stack.seen_s
            sampled = [stack.frames[-1] for stacks in (*before[key], *after[key]) for stack in stacks]
            placed = self._placed(max(cost, key=cost.__getitem__), hotspot)
            found.append(replace(placed, context=(), touched=any(map(self._follower.is_touched, set(sampled)))))
        return tuple(found)

    def _ranked(
        self, before: dict[Frame, _Rounds], after: dict[Frame, _Rounds], seconds: _Seconds
    ) -> list[tuple[Frame, Hotspot]]:
        least_s = max(_LEAST_SHARE * self.noise.elapsed_s, self.noise.interval_s)
        found = []
        for key in sorted({*before, *after}):
            totals = [_totals(side[key], seconds) for side in (before, after)]
            if any(max(side, default=0) >= least_s and centre(side) >= least_s for side in totals):
                found.append((key, self._measured(key, before[key], after[key], seconds)))
        changed = sorted((item for item in found if item[1].changed), key=lambda item: -abs(item[1].change_s or 0))
        others = [item for item in found if not item[1].changed and item[1].value_s]
        return changed[:_MOST_CHANGED] + sorted(others, key=lambda item: -(item[1].value_s or 0))[:_TOP]

    def _measured(self, key: Frame, before: _Rounds, after: _Rounds, seconds: _Seconds) -> Hotspot:
        old, new = _totals(before, seconds), _totals(after, seconds)
        baseline_s, value_s = (centre(side) or None if side else None for side in (old, new))
        old_split, split = (
            None if total is None else _split(rounds) if seconds is _seen else Split(0.0, 0.0, total)
            for total, rounds in ((baseline_s, before), (value_s, after))
        )
        judged = self.noise.judge(old, new) if old else None
        if judged and judged.status != "same" and self._only_shifted(key, [*before, *after], judged.change_s):
            judged = judged._replace(status="same")
        weights = list(split or old_split or ())
        if judged and judged.status != "same" and split and old_split:
            weights = [(b - a) * judged.change_s for a, b in zip(old_split, split, strict=True)]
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
            idle_s=centre(_totals(after, lambda stack: stack.idle_s)) if seconds is _seen else 0.0,
        )

    def _only_shifted(self, key: Frame, rounds: _Rounds, change_s: float) -> bool:
        """Python takes signals at few points of a loop, so its time can pass from line to line at no real change."""
        own_s = sum(_totals(rounds, lambda s: (-s.seen_s if s.inside else s.seen_s) - s.child_s))
        if not self._in_loop(key) or own_s <= 0:
            return False
        before, after = (
            centre(_totals(side[key._replace(line=0)], lambda s: s.seen_s * self._in_loop(s.frames[-1])))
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

    def _explained(self, key: Frame, hotspot: Hotspot, seconds: _Seconds) -> Hotspot:
        hotspot = self._placed(key, hotspot)
        if hotspot.changed and not hotspot.touched and (caller := self._through(key, hotspot.change_s or 0, seconds)):
            shown = self._was[caller] if caller.line < 0 else caller
            hotspot = replace(hotspot, through=shown, through_touched=self._follower.is_touched(caller))
        if seconds is _waited:
            return replace(hotspot, advice=advise_on_wait(hotspot))
        stacks = [stack for stacks in self._lines[1][key] for stack in stacks]
        total = sum(map(_seen, stacks)) or 1.0
        inside: dict[str, float] = defaultdict(float)
        for stack in stacks:
            inside[stack.inside] += stack.seen_s / total
        looped = sum(
            s.seen_s for s in stacks if any((frame.file, frame.line) in self._looped for frame in s.frames[-2:])
        )
        return replace(hotspot, advice=advise(Evidence(hotspot, looped > total / 2, inside if any(inside) else {})))

    def _through(self, key: Frame, change_s: float, seconds: _Seconds) -> Frame | None:
        """The nearest caller that carries most of the change, and is either touched or one of several."""
        flows: dict[Frame, list[float]] = defaultdict(lambda: [0.0, 0.0])
        distance: dict[Frame, int] = {}
        for column, side in enumerate(self._lines):
            for stack in (stack for stacks in side[key] for stack in stacks):
                for steps, caller in enumerate(dict.fromkeys(reversed(stack.frames))):
                    flows[caller][column] += seconds(stack) / len(side[key])
                    distance[caller] = min(steps, distance.get(caller, steps))
        whole = sum(flows.pop(key))
        carriers = [caller for caller, (old, new) in flows.items() if (new - old) / change_s > 0.6]
        touched = [caller for caller in carriers if self._follower.is_touched(caller)]
        partial = [caller for caller in carriers if sum(flows[caller]) < 0.9 * whole]
        return min(touched or partial, key=distance.__getitem__, default=None)
