"""The flags of `view`."""

import re
from argparse import ArgumentTypeError
from dataclasses import dataclass
from decimal import Decimal
from pathlib import Path

from pipeline.commands.shared.values import Parser, path

_FOREVER_NS = 2**62
_UNIT_NS = {"ns": 1, "us": 10**3, "µs": 10**3, "ms": 10**6, "s": 10**9, None: 10**9}
_TIME = re.compile(r"(\d+\.?\d*|\.\d+)\s*(ns|us|µs|ms|s)?")


@dataclass(frozen=True)
class ViewOptions:
    paths: list[Path]
    outdir: Path
    time_range: tuple[int, int] | None


def add_flags(parser: Parser) -> None:
    add = parser.add_argument
    add("paths", nargs="+", type=path, metavar="PATH", help="a workload folder, analysis database or trace")
    add("--outdir", type=path, default="plots-view", metavar="DIR", help="output folder (default: plots-view)")
    add(
        "--time-range",
        type=time_range,
        metavar="START:END",
        help="read only this part of each trace, counted from its first timestamp: 2:2.5 (seconds), 100ms:, :500us",
    )


def time_range(text: str) -> tuple[int, int]:
    """Parses START:END, and returns both in nanoseconds."""
    first, colon, last = (part.strip() for part in text.partition(":"))
    start, end = _TIME.fullmatch(first or "0"), _TIME.fullmatch(last or str(_FOREVER_NS))
    if not (colon and start and end):
        raise ArgumentTypeError(f"'{text}' is not START:END, such as 2:2.5 (seconds), 100ms: or :500us")
    start_ns, end_ns = (min(int(Decimal(time[1]) * _UNIT_NS[time[2]]), _FOREVER_NS) for time in (start, end))
    if start_ns >= end_ns:
        raise ArgumentTypeError(f"'{text}' does not end after it starts; a number without a unit is in seconds")
    return start_ns, end_ns
