"""Recognises time that only moved between neighbouring lines of compiled code.

When the compiler inlines a function differently, or orders the instructions differently, the same work is sampled on
other lines. Without debug information, it even moves to another function. Such a change is no cause.
"""

from collections import defaultdict
from collections.abc import Callable, Sequence

from pipeline.analysis.hotspots.line_noise import SamplingNoise
from pipeline.analysis.hotspots.sums import Rounds, function_of, grouped, totals
from pipeline.model.hotspots import Frame, Profile, Stack

# A change is a shift if the neighbours make up for more than this share of it.
_MADE_UP_FOR = 0.75


class Shifts:
    """The baseline's frames must have been moved to the variant's places already."""

    def __init__(
        self, sides: Sequence[Sequence[Profile]], noise: SamplingNoise, is_touched: Callable[[Frame], bool]
    ) -> None:
        self._noise, self._is_touched = noise, is_touched
        self._by_function = [grouped(side, function_of) for side in sides]
        self._relatives: dict[Frame, set[Frame]] = defaultdict(set)
        """For each function, those that it calls and those that call it."""
        for frames in {stack.frames for side in sides for profile in side for stack in profile.stacks}:
            function, *callers = dict.fromkeys(map(function_of, reversed(frames)))
            for caller in callers[:1]:
                self._relatives[function].add(caller)
                self._relatives[caller].add(function)

    def is_shift(self, key: Frame, change_s: float) -> bool:
        """Returns whether unedited lines nearby lost what this line or function gained, or the reverse."""
        family = {function_of(key), *self._relatives[function_of(key)]}

        def of_a_neighbour(stack: Stack) -> float:
            line = stack.frames[-1]
            return 0.0 if key in (line, function_of(line)) or self._is_touched(line) else stack.seen_s

        def by_round(side: dict[Frame, Rounds]) -> list[float]:
            return list(map(sum, zip(*(totals(side[function], of_a_neighbour) for function in family), strict=True)))

        neighbours = self._noise.judge(*map(by_round, self._by_function))
        return neighbours.status != "same" and -neighbours.change_s / change_s > _MADE_UP_FOR
