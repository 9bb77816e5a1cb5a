"""Where to measure on a line of commits: a sample of it first, and then between two neighbours that differ.

`bisect` and `history` both search this way. A place is a commit's number on the line.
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
    """The middle of the widest untried gap between two places.

    Broken commits come in runs, so the gaps outside the skipped ones go first: they find where the run ends.
    """
    tried = [low, *sorted(place for place in skipped if low < place < high), high]
    gaps = [(end - start, start) for start, end in pairwise(tried)]
    for choice in ([gaps[0], gaps[-1]], gaps if len(tried) - 2 < MOST_SKIPPED else []):
        width, start = max(choice, default=(0, 0))
        if width > 1:
            return start + width // 2
    return None
