"""Read the samples that `perf script --fields period,ip,dso` prints."""

import re
from collections import Counter, defaultdict
from functools import cache

from pipeline.instruments.compiled.symbols import Address

_FRAME = re.compile(r"\s*([0-9a-f]+) \((.*)\)\s*")


def samples_in(text: str) -> dict[tuple[Address, ...], float]:
    """Return the seconds spent in each call stack, whose frames are ordered outermost first.

    In perf's text, a sample is one line with its nanoseconds, followed by one line per frame in the opposite order.
    Each frame is an offset in a binary. For every frame but the innermost, perf has already adjusted the return address
    to point into the call instruction. A damaged text raises ValueError.
    """
    address = cache(_address)
    seconds: dict[tuple[Address, ...], float] = defaultdict(float)
    for sample, count in Counter(text.split("\n\n")).items():
        if sample.strip():
            period, *frames = sample.strip("\n").split("\n")
            seconds[tuple(map(address, reversed(frames)))] += count * int(period) / 1e9
    return seconds


def _address(line: str) -> Address:
    if not (frame := _FRAME.fullmatch(line)):
        raise ValueError(f"'{line}' is no frame")
    return Address(frame[2], int(frame[1], 16))
