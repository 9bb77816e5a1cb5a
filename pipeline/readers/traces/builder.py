"""Collects the events and samples that a trace reader finds, and counts everything that is left out, by reason."""

import collections
import json
import math
from array import array
from collections.abc import Hashable, Iterable
from functools import lru_cache
from typing import Any

from pipeline.model.traces import NONE, Owner, Track, TrackKind
from pipeline.readers.clocks import began_at_zero
from pipeline.readers.traces import files
from variants.system.errors import UsageError
from variants.system.secrets.masking import Masker

# The order of one event's numbers in `TraceBuilder.rows`.
ROW = ("start", "end", "kind", "name", "category", "track", "stream", "arguments", "process", "correlation", "dispatch")
LATEST_NS = 2**63 - 1
OUTSIDE = "events and samples outside --time-range"
UNNAMED = "(no name)"
_RESOURCES = ("LDS bytes", "scratch bytes", "VGPRs", "accumulation VGPRs", "SGPRs")
_quote = json.encoder.encode_basestring


def arguments(pairs: Iterable[tuple[str, object]]) -> str:
    """An event's arguments in the form of `Trace.arguments`. Values become text, so 64-bit numbers stay exact."""
    return ",".join([f"{_quote(name)}:{_quote(str(value))}" for name, value in pairs if value not in (None, "")])


def joined(first: str, second: str) -> str:
    """Joins two strings that `arguments` returned into one of the same form."""
    return f"{first},{second}" if first and second else first or second


@lru_cache(1 << 14)
def launch_arguments(sizes: tuple[object, ...]) -> str:
    """The arguments of a kernel launch. `sizes` has the grid's x, y and z, the workgroup's, and then `_RESOURCES`."""
    grid, workgroup = (" × ".join(str(n) for n in part if n not in (None, "")) for part in (sizes[:3], sizes[3:6]))
    return arguments([("grid", grid), ("workgroup", workgroup), *zip(_RESOURCES, sizes[6:], strict=False)])


def copy_arguments(size: object, source: object, destination: object) -> str:
    return arguments([("bytes", size), ("source", source), ("destination", destination)])


class TraceBuilder:
    def __init__(self, name: str, range_ns: tuple[int, int] | None) -> None:
        """Only events within `range_ns` are kept. That range is on the trace's own clock."""
        self.name = name
        self.range_ns = range_ns
        self._from_ns, self._to_ns = range_ns or (0, LATEST_NS)
        self.mask = Masker()
        self.rows = array("q")
        self.owners: list[Owner] = []
        self.tracks: dict[tuple[int, TrackKind, str], int] = {}
        self.names: dict[str, int] = {}
        self.arguments: dict[str, int] = {"": 0}
        # For each counter's track: an array with each sample's start and end, and an array with the values.
        self.samples: dict[int, tuple[array[int], array[float]]] = {}
        self.units: dict[int, str] = {}
        self.left_out: collections.Counter[str] = collections.Counter()
        self.notes: list[str] = []
        # The guids of the recordings that were read already. A merged file often lies beside its parts.
        self.seen: set[str] = set()
        self._owner_by_key: dict[Hashable, int] = {}
        self._count = 0

    def processor(self, node: str, name: str, about: str = "") -> int:
        return self._owner((node, name), Owner("processor", node, name, about))

    def process(self, node: str, pid: object, command: str = "", recording: Hashable = None) -> int:
        """The index of a process in `owners`, to which it is added if it is new.

        `recording` tells apart two processes with the same pid, as in two containers.
        """
        name = "Process" if pid is None else f"Process {pid}"
        return self._owner((node, name, recording), Owner("process", node, name, command))

    def track(self, owner: int, kind: TrackKind, name: str) -> int:
        return self.tracks.setdefault((owner, kind, name), len(self.tracks))

    def stream(self, process: int, number: object) -> int:
        return NONE if number in (None, "") else self.track(process, "stream", f"Stream {number}")

    def counter(self, owner: int, name: str, unit: str = "") -> int:
        track = self.track(owner, "counter", name)
        self.units[track] = unit
        return track

    def add(
        self,
        start_ns: Any,
        end_ns: Any,
        kind: int,
        name: str | None,
        category: str,
        track: int,
        details: str = "",
        process: int = NONE,
        correlation_id: int | None = None,
        stream: int = NONE,
        dispatch_id: int | None = None,
    ) -> None:
        """Adds an event, unless its times are invalid or outside the range.

        `assemble` later links GPU work to the call with the same process and correlation id. An id of 0 means no link.
        """
        if not self._keeps(start_ns, end_ns):
            return
        names, known = self.names, self.arguments
        self.rows.extend(
            (
                start_ns,
                end_ns,
                kind,
                names.setdefault(name or UNNAMED, len(names)),
                names.setdefault(category, len(names)),
                track,
                stream,
                known.setdefault(details, len(known)),
                process,
                correlation_id or NONE,
                NONE if dispatch_id is None else dispatch_id,
            )
        )

    def sample(self, track: int, start_ns: Any, end_ns: Any, value: Any) -> None:
        """Adds a counter's sample.

        Samples with the same track and times come from several copies of a hardware block, and add up. A sample that
        ends where it starts holds until the next.
        """
        try:
            number = float(value)
        except (TypeError, ValueError):
            number = math.nan
        if not math.isfinite(number):
            self.left_out["counter samples whose value is no number"] += 1
        elif self._keeps(start_ns, end_ns):
            if track not in self.samples:
                self.samples[track] = array("q"), array("d")
            times, values = self.samples[track]
            times.extend((start_ns, end_ns))
            values.append(number)

    def track_list(self) -> list[Track]:
        return [Track(owner, kind, self.mask(name)) for owner, kind, name in self.tracks]

    def expect(self, count: int) -> None:
        """Raises UsageError if `count` more events would exceed the limit."""
        if self._count + count > files.MOST_EVENTS:
            where = " in that range" if self.range_ns else ""
            fix = "Narrow --time-range." if self.range_ns else files.SELECT_A_RANGE
            raise UsageError(
                f"{self.name} has over {files.MOST_EVENTS:,} events and samples{where}, the limit for a trace. {fix}"
            )

    def _keeps(self, start_ns: Any, end_ns: Any) -> bool:
        timed = type(start_ns) is int and type(end_ns) is int
        if not (
            timed and 0 <= start_ns <= LATEST_NS and 0 <= end_ns <= LATEST_NS and (start_ns or began_at_zero(end_ns))
        ):
            self.left_out["events and samples without a valid timestamp"] += 1
            return False
        if start_ns > self._to_ns or (start_ns < self._from_ns and end_ns < self._from_ns):
            self.left_out[OUTSIDE] += 1
            return False
        self._count += 1
        if self._count > files.MOST_EVENTS:
            self.expect(0)
        return True

    def _owner(self, key: Hashable, owner: Owner) -> int:
        if key not in self._owner_by_key:
            self._owner_by_key[key] = len(self.owners)
            self.owners.append(Owner(owner.kind, *map(self.mask.setting, (owner.node, owner.name, owner.about))))
        return self._owner_by_key[key]
