"""Matches the lines of two sides' profiles, and says where a line is and where its change came from.

The comparisons of time and of memory both build on this.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from pipeline.analysis.hotspots.line_changes import Follower
from pipeline.analysis.hotspots.sums import Cost, Rounds
from pipeline.analysis.hotspots.suspects import suspect_of
from pipeline.model.hotspots import CONTEXT_LINES, Changes, Frame, Profile, SourceLine, Suspect

# A caller passed a change on if more than this share of the change came through it.
MOST_OF_THE_CHANGE = 0.6


class ShownLine(NamedTuple):
    """A line as a report shows it."""

    frame: Frame
    source: str
    context: tuple[SourceLine, ...]
    touched: bool
    was: Frame | None
    """The line's place in the baseline, if it has moved since."""


class Origin(NamedTuple):
    """Where the change in an unedited line came from. The fields are those of `Hotspot`."""

    suspect: Suspect | None = None
    through: Frame | None = None
    through_touched: bool = False


def source_lines(rounds: Iterable[Profile]) -> dict[tuple[str, int], str]:
    """Returns the text of the source lines that any of the profiles holds, by file and line number."""
    return {
        (file, line): text
        for profile in rounds
        for file, lines in profile.source.items()
        for line, text in lines.items()
    }


class MatchedLines:
    """A parameter named `key` is a line's place in the variant. A line that is gone has its old number, negated."""

    def __init__(self, changes: Changes, baseline: Sequence[Profile], variant: Sequence[Profile]) -> None:
        self._follower = Follower(changes, baseline, variant)
        self._old_source, self._source = source_lines(baseline), source_lines(variant)
        self.edits = changes.edits
        self.was = {place: frame for frame, place in self._follower.places.items()}
        """The baseline's frame for each key that it has."""

    def moved(self, baseline: Iterable[Profile]) -> list[Profile]:
        """Returns the baseline's profiles, with each frame at the place of its line in the variant."""
        return [profile.moved(self._follower.places.__getitem__) for profile in baseline]

    def is_touched(self, key: Frame) -> bool:
        return self._follower.is_touched(key)

    def shown(self, key: Frame, *, is_in_variant: bool) -> ShownLine:
        """Returns the line with its text. One that the variant's profiles lack is shown as the baseline had it."""
        was = self.was.get(key)
        is_old = was is not None and (key.line < 0 or not is_in_variant)
        frame, source = (was, self._old_source) if was and is_old else (key, self._source)
        context = [
            SourceLine(line, source[frame.file, line], not is_old and self.is_touched(key._replace(line=line)))
            for line in range(frame.line - CONTEXT_LINES, frame.line + CONTEXT_LINES + 1)
            if (frame.file, line) in source
        ]
        text = source.get((frame.file, frame.line), "").strip()
        return ShownLine(frame, text, tuple(context), self.is_touched(key), was if was != frame else None)

    def origin(self, key: Frame, sides: Sequence[Rounds], cost: Cost, change: float) -> Origin:
        """Returns the edit that is suspected of changing an unedited line, and the caller that passed the change on.

        That caller is the nearest edited one that carries most of the change. If none is edited, it is the nearest one
        that carries most of the change and is not the line's only caller. `sides` has the line's stacks in the baseline
        and in the variant.
        """
        flows: dict[Frame, list[float]] = defaultdict(lambda: [0.0, 0.0])
        distance: dict[Frame, int] = {}
        for column, rounds in enumerate(sides):
            for stack in (stack for stacks in rounds for stack in stacks):
                for steps, caller in enumerate(dict.fromkeys(reversed(stack.frames))):
                    flows[caller][column] += cost(stack) / len(rounds)
                    distance[caller] = min(steps, distance.get(caller, steps))
        whole = sum(flows.pop(key))
        carriers = [caller for caller, (old, new) in flows.items() if (new - old) / change > MOST_OF_THE_CHANGE]
        carriers.sort(key=distance.__getitem__)
        suspect = suspect_of(key, carriers, self._source, self.edits)
        touched = [caller for caller in carriers if self.is_touched(caller)]
        candidates = touched or [caller for caller in carriers if sum(flows[caller]) < 0.9 * whole]
        if not candidates:
            return Origin(suspect)
        nearest = candidates[0]
        return Origin(suspect, self.was[nearest] if nearest.line < 0 else nearest, bool(touched))
