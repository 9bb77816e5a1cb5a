"""Chooses the commits to measure in a chain: first an even sample, then commits between two neighbours that differ.

`bisect` and `history` both search this way. A place is a commit's index in the chain.
"""

from collections.abc import Collection, Sequence
from itertools import pairwise

MOST_SKIPPED = 20


def sample(places: Sequence[int], most: int) -> list[int]:
    """Up to `most` of the places, evenly spread and always with the last."""
    if len(places) <= most:
        return list(places)
    return [places[number * len(places) // most - 1] for number in range(1, most + 1)]


def next_place(low: int, high: int, skipped: Collection[int]) -> int | None:
    """Return the place to try next between `low` and `high`, or None if there is none.

    It is the middle of an untried gap. `skipped` has the places of broken commits. These tend to be consecutive, so the
    wider of the two outermost gaps is tried first, to find where the breakage ends. The gaps between broken commits
    come last, and only while fewer than MOST_SKIPPED commits are skipped.
    """
    tried = [low, *sorted(place for place in skipped if low < place < high), high]
    gaps = [(end - start, start) for start, end in pairwise(tried)]
    for choice in ([gaps[0], gaps[-1]], gaps if len(tried) - 2 < MOST_SKIPPED else []):
        width, start = max(choice, default=(0, 0))
        if width > 1:
            return start + width // 2
    return None
