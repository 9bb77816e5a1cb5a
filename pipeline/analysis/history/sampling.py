"""Chooses the commits that one run of `history` measures, when there are more commits than its limit allows.

A place is a commit's index in the history, with 0 for the start.
"""

import heapq
from collections.abc import Iterable, Mapping, Sequence
from itertools import pairwise
from typing import NamedTuple

from pipeline.analysis.search import sample
from pipeline.model.commits import CommitPair


class Sample(NamedTuple):
    places: list[int]
    """The places to measure first: the start, the ends of earlier links, and a sample of those that no link spans."""
    in_gaps: list[int]
    """The places of commits that earlier runs skipped, and that this run measures afterwards."""


def choose(places: Mapping[str, int], pairs: Iterable[CommitPair], most: int) -> Sample:
    """Choose up to `most` new commits, and as many in gaps, so that a busy branch does not keep its gaps for ever.

    `pairs` are those that earlier runs have measured.
    """
    spans = [
        (places[pair.before], places[pair.after])
        for pair in pairs
        if pair.purpose == "link" and pair.before in places and pair.after in places
    ]
    covered = {place for low, high in spans for place in range(low + 1, high + 1)} if len(places) - 1 > most else ()
    new = [place for place in range(1, len(places)) if place not in covered]
    chosen = sorted({0, *(place for span in spans for place in span), *sample(new, most)})
    gaps = [(low, high) for low, high in pairwise(chosen) if high in covered]
    return Sample(chosen, _middles(gaps, most))


def _middles(gaps: Sequence[tuple[int, int]], most: int) -> list[int]:
    """Return up to `most` places, found by halving the widest gap again and again.

    The widest gap goes first, since it can hide the longest-lasting slowdown. Of equally wide gaps, the newest does.
    """
    widest_first = [(low - high, -high) for low, high in gaps]
    heapq.heapify(widest_first)
    middles: list[int] = []
    while widest_first and len(middles) < most:
        width, high = (-number for number in heapq.heappop(widest_first))
        if width == 1:
            break
        low, middle = high - width, high - width // 2
        middles.append(middle)
        heapq.heappush(widest_first, (low - middle, -middle))
        heapq.heappush(widest_first, (middle - high, -high))
    return sorted(middles)
