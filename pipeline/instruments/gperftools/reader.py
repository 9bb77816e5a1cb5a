"""Read the file that gperftools' CPU profiler writes.

It starts with 64-bit words: a header of five, and then records, each with a count, a depth and that many addresses,
innermost first. A record with the single address 0 ends them. A copy of /proc/self/maps follows as text.
"""

import os
import re
from bisect import bisect_right
from collections import Counter
from functools import cache

from pipeline.instruments.compiled.symbols import Address

_HEADER_WORDS = 5
_WORD_BYTES = 8
_MAPPING = re.compile(rb"^([0-9a-f]+)-([0-9a-f]+) ..x. ([0-9a-f]+) \S+ \d+ +(.+)$", re.MULTILINE)


def samples_in(data: bytes) -> Counter[tuple[Address, ...]]:
    """Return the number of samples of each call stack, outermost frame first.

    A file that is cut off gives none, since its addresses mean nothing without the maps at its end. A process that is
    killed, or that replaces itself with another program, leaves such a file.
    """
    words = memoryview(data[: len(data) - len(data) % _WORD_BYTES]).cast("Q")
    stacks: Counter[tuple[int, ...]] = Counter()
    position = _HEADER_WORDS
    while position + 3 <= len(words):
        count, depth = words[position : position + 2]
        stack = tuple(words[position + 2 : position + 2 + depth])
        position += 2 + depth
        if stack == (0,):
            return _placed(stacks, data[position * _WORD_BYTES :])
        stacks[stack] += count
    return Counter()


def _placed(stacks: Counter[tuple[int, ...]], maps: bytes) -> Counter[tuple[Address, ...]]:
    mappings = sorted(
        (int(start, 16), int(end, 16), int(offset, 16), os.fsdecode(path))
        for start, end, offset, path in _MAPPING.findall(maps)
    )
    starts = [mapping[0] for mapping in mappings]

    @cache
    def address(in_memory: int) -> Address:
        following = bisect_right(starts, in_memory)
        start, end, offset, path = mappings[following - 1] if following else (0, 0, 0, "")
        return Address(path, in_memory - start + offset) if in_memory < end else Address("", 0)

    placed: Counter[tuple[Address, ...]] = Counter()
    for stack, count in stacks.items() if mappings else ():
        # A caller's address is where the call returns to, which may be on the next line. One byte less is in the call.
        innermost_first = [address(in_memory - (depth > 0)) for depth, in_memory in enumerate(stack)]
        placed[tuple(reversed(innermost_first))] += count
    return placed
