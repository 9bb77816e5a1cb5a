"""Finds the lines that hold more memory at the peak than in the baseline, or less.

A memory profiler counts every allocation, so there is no sampling error. But it counts what was asked for, while the
verdict is about the pages that were really used.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from statistics import median

from pipeline.analysis.hotspots.matching import MatchedLines
from pipeline.analysis.hotspots.sums import Rounds, grouped, held, totals
from pipeline.model.hotspots import Changes, Frame, Profile
from pipeline.model.memory import MemoryExplanation, MemoryHotspot
from pipeline.model.runs import Case

_MOST_LINES = 10
_LEAST_MB = 0.25
_LEAST_SHARE = 0.1
"""A line is named only if it changed by at least this share of the change in the peak."""
_LEAST_SHARE_FOUND = 1 / 3
"""No line is named unless all of them together hold this share of the change in the peak."""
# A line cannot have used most of what it asked for if it changed by this many times as much as the peak did. The lower
# limit applies where another line's change is about that of the peak.
_MOST_TIMES_THE_PEAK, _ABOUT_THE_PEAK = 3.0, 1.3
_UNUSED = "this is more than the peak changed, so part of it is never used, or takes the place of other memory"


def explain_memory(
    case: Case,
    variant: tuple[str, Sequence[Profile]],
    baseline: tuple[str, Sequence[Profile]],
    changes: Changes | None,
    peak_change_mb: float,
) -> MemoryExplanation:
    """Each side is given as its name and its profiles. `peak_change_mb` is what the bare runs measured."""
    matched = MatchedLines(changes or Changes(), baseline[1], variant[1])
    before, after = (grouped(side, lambda frame: frame) for side in (matched.moved(baseline[1]), variant[1]))
    hotspots = []
    for key in sorted({*before, *after}):
        if hotspot := _changed_line(key, before[key], after[key], matched, abs(peak_change_mb)):
            hotspots.append(hotspot)

    found_mb = sum(abs(hotspot.change_mb) for hotspot in hotspots if hotspot.change_mb * peak_change_mb > 0)
    if found_mb < _LEAST_SHARE_FOUND * abs(peak_change_mb):
        # Most of the change lies where the profiler does not look, and these lines would be blamed for it.
        hotspots = []

    shares = [hotspot.change_mb / peak_change_mb for hotspot in hotspots]
    has_a_fit = any(1 / _ABOUT_THE_PEAK < share <= _ABOUT_THE_PEAK for share in shares)
    most_mb = abs(peak_change_mb) * (_ABOUT_THE_PEAK if has_a_fit else _MOST_TIMES_THE_PEAK)
    hotspots = [replace(hotspot, caveat=_UNUSED if abs(hotspot.change_mb) > most_mb else "") for hotspot in hotspots]

    def rank(hotspot: MemoryHotspot) -> tuple[bool, bool, float]:
        return hotspot.change_mb * peak_change_mb < 0, bool(hotspot.caveat), -abs(hotspot.change_mb)

    ranked = tuple(sorted(hotspots, key=rank)[:_MOST_LINES])
    return MemoryExplanation(case, variant[0], baseline[0], variant[1][0].profiler, len(variant[1]), ranked)


def _changed_line(
    key: Frame, before: Rounds, after: Rounds, matched: MatchedLines, peak_change_mb: float
) -> MemoryHotspot | None:
    old, new = totals(before, held), totals(after, held)
    change_mb = median(new) - median(old)
    # With threads, the peak may fall at another moment in each round. Every round must then show the change.
    in_every_round_mb = max(min(new) - max(old), min(old) - max(new))
    if in_every_round_mb < max(_LEAST_MB, _LEAST_SHARE * peak_change_mb):
        return None
    shown = matched.shown(key, is_in_variant=any(new))
    hotspot = MemoryHotspot(
        shown.frame,
        median(old),
        median(new),
        shown.source,
        shown.context,
        shown.touched,
        called=_main_allocator(after if change_mb > 0 else before),
    )
    if shown.touched:
        return hotspot
    return replace(hotspot, **matched.origin(key, (before, after), held, change_mb)._asdict())


def _main_allocator(rounds: Rounds) -> str:
    """Returns the library's function through which the line allocated the most, or '' if it did so itself."""
    by_call: dict[str, float] = defaultdict(float)
    for stack in (stack for stacks in rounds for stack in stacks):
        by_call[stack.called] += stack.held_mb
    return max(by_call, key=by_call.__getitem__)
