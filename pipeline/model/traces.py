"""A trace, whichever tool recorded it. Events are columns, because there may be millions."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray

Column = NDArray[np.int64]
Indexes = NDArray[np.int32]
TrackKind = Literal["thread", "stream", "memory", "queue", "copies", "counter"]

KINDS = ("call", "marker", "kernel", "copy", "other")
CALL, MARKER, KERNEL, COPY, OTHER = range(len(KINDS))
NONE = -1


@dataclass(frozen=True)
class Owner:
    """A processor or a process, under which tracks are grouped."""

    kind: Literal["processor", "process"]
    node: str
    name: str
    about: str = ""


@dataclass(frozen=True)
class Track:
    """One row of a timeline, such as a thread or a GPU queue. `owner` is an index into `Trace.owners`."""

    owner: int
    kind: TrackKind
    name: str


@dataclass(frozen=True, eq=False)
class Events:
    """All events of a trace, as one array for each field.

    Events are sorted by start; of two with the same start, the longer comes first. Times are relative to
    `Trace.origin_ns`. NONE marks a value that is not known.
    """

    start_ns: Column
    duration_ns: Column
    kind: Indexes
    name: Indexes
    category: Indexes
    track: Indexes
    # The track of the event's stream. GPU work is shown twice: on its queue's track, and on this one.
    stream: Indexes
    arguments: Indexes
    # The event that launched this one.
    call: Indexes
    correlation_id: Column
    dispatch_id: Column

    def __len__(self) -> int:
        return len(self.start_ns)


@dataclass(frozen=True, eq=False)
class Counter:
    """The samples of one counter, sorted by start. Each value holds for its duration."""

    track: int
    unit: str
    start_ns: Column
    duration_ns: Column
    values: NDArray[np.float64]


@dataclass(frozen=True, eq=False)
class Trace:
    name: str
    format: str
    files: tuple[str, ...]
    # The first timestamp in the trace's files, even if only a later time range was read.
    origin_ns: int
    # From the first event to the last, cut to the range that was asked for.
    window_ns: tuple[int, int]
    # Like `window_ns`, but it covers the counters' samples too.
    extent_ns: tuple[int, int]
    owners: tuple[Owner, ...]
    tracks: tuple[Track, ...]
    events: Events
    counters: tuple[Counter, ...]
    # The strings for which `Events.name` and `Events.category` hold indexes.
    names: list[str]
    # The texts for which `Events.arguments` holds indexes. Each is the members of a JSON object, without its braces.
    arguments: list[str]
    # Warnings about what was left out of the trace, or looks wrong in it.
    notes: tuple[str, ...]

    @property
    def length_ns(self) -> int:
        """The time that the trace covers, with its counters' samples, as the timeline shows it."""
        return self.extent_ns[1] - self.extent_ns[0]

    def owner_name(self, index: int) -> str:
        owner = self.owners[index]
        several = len({other.node for other in self.owners}) > 1
        return f"{owner.node} {owner.name}".strip() if several else owner.name


@dataclass(frozen=True)
class Total:
    """How many events had one name, and how long they took together."""

    count: int
    time_ns: int


@dataclass(frozen=True)
class Change:
    """The totals of one kernel, call, copy or marker in two traces."""

    kind: str
    name: str
    before: Total
    after: Total

    @property
    def change_ns(self) -> int:
        return self.after.time_ns - self.before.time_ns

    @property
    def change_pct(self) -> float | None:
        return 100 * self.change_ns / self.before.time_ns if self.before.time_ns else None


@dataclass(frozen=True)
class Comparison:
    """A later trace compared with the first one. `changes` has the largest change in time first."""

    trace: int
    changes: tuple[Change, ...]
    notes: tuple[str, ...]


@dataclass(frozen=True)
class Summary:
    counts: dict[str, int]
    # The totals by kernel name, the kernel with the most time first.
    kernels: dict[str, Total]
    # How long each processor that did any work was busy, by its index in `Trace.owners`.
    busy_ns: dict[int, int]
    # From the start of the first kernel or copy to the end of the last, on any processor. Busy percentages are relative
    # to this span, as in the profilers' `busy` view, so that start-up and shutdown do not count as idle.
    work_ns: tuple[int, int]


@dataclass(frozen=True)
class TraceViews:
    traces: tuple[Trace, ...]
    summaries: tuple[Summary, ...]
    comparisons: tuple[Comparison, ...]
