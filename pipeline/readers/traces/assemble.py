"""Turns a builder's rows into a trace: sorted, with GPU work linked to its calls, and with secrets masked."""

import json
import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np

from pipeline.model.kernel_names import canonical
from pipeline.model.traces import CALL, KERNEL, MARKER, NONE, Column, Counter, Events, Indexes, Trace, Track
from pipeline.readers.traces.builder import OUTSIDE, ROW, TraceBuilder, arguments
from variants.system.errors import UsageError
from variants.system.secrets.masking import Masker

# A browser's numbers are exact up to here: 104 days.
_LONGEST_NS = 2**53
# A single run is unlikely to pause for this long, so events this far apart are taken to be of different runs.
_APART_NS = 3600 * 10**9
_SEPARATE = "To compare runs, put the files of each into a folder of its own, and give those folders."
_TRACK_ORDER = ("thread", "memory", "stream", "queue", "copies", "counter")


def assemble(builder: TraceBuilder, format_name: str, file_names: Sequence[str], origin_ns: int | None) -> Trace:
    """Makes the trace. Its times count from `origin_ns`, or from its first event if that is None."""
    table = np.frombuffer(builder.rows, np.int64).reshape(-1, len(ROW))
    raw = dict(zip(ROW, table.T, strict=True))
    times = [table[:, :2], *(np.frombuffer(pairs, np.int64).reshape(-1, 2) for pairs, _ in builder.samples.values())]
    times = [pairs for pairs in times if len(pairs)]
    notes = [f"Left out, {what}: {count:,}." for what, count in builder.left_out.items() if count]
    if not times:
        fix = "Choose another range" if builder.left_out[OUTSIDE] else "Record it with tracing on, as with --sys-trace"
        raise UsageError(" ".join([f"{builder.name} holds no events to show.", *notes, f"{fix}."]))
    first_ns = min(int(pairs[:, 0].min()) for pairs in times)
    origin_ns = first_ns if origin_ns is None else min(origin_ns, first_ns)
    span_ns = max(int(pairs.max()) for pairs in times) - origin_ns
    if span_ns >= _LONGEST_NS:
        raise UsageError(
            f"The timestamps of {builder.name} lie over 104 days apart, so they come from different clocks. "
            f"Select a part with --time-range. {_SEPARATE}"
        )
    tracks, renumbered = _used_tracks(builder, raw)
    names, same_name = _shown_names(builder, raw)
    events = _events(raw, origin_ns, renumbered, same_name)
    counters = [_counter(builder, track, int(renumbered[track]), origin_ns, span_ns) for track in builder.samples]
    if backwards := int((raw["end"] < raw["start"]).sum()):
        notes.append(f"Shown with no duration, events that end before they start: {backwards:,}.")
    ends = events.start_ns + events.duration_ns
    if len(events) and (events.start_ns[1:] - np.maximum.accumulate(ends)[:-1] > _APART_NS).any():
        notes.append(
            f"Parts of this trace lie hours apart, so they probably come from different runs or clocks. {_SEPARATE}"
        )
    elif len(file_names) > 1 and _run_one_after_another(raw):
        notes.append(
            "The processes of this trace use the GPU one after another, so they may be separate runs. "
            f"Its totals cover them all. {_SEPARATE}"
        )
    asked = [time - origin_ns for time in builder.range_ns] if builder.range_ns else [0, span_ns]
    extent = max(asked[0], first_ns - origin_ns), min(asked[1], span_ns)
    window = (max(asked[0], int(events.start_ns[0])), min(asked[1], int(ends.max()))) if len(events) else extent
    return Trace(
        name=builder.name,
        format=format_name,
        files=tuple(file_names),
        origin_ns=origin_ns,
        window_ns=window,
        extent_ns=extent,
        owners=tuple(builder.owners),
        tracks=tuple(tracks),
        events=events,
        counters=tuple(sorted(counters, key=lambda counter: counter.track)),
        names=names,
        arguments=_masked_arguments(list(builder.arguments), builder.mask),
        notes=(*builder.notes, *notes),
    )


def _run_one_after_another(raw: dict[str, Column]) -> bool:
    """Whether several processes launch kernels, and each has ended before the next begins."""
    launchers = set(np.unique(raw["process"][raw["kind"] == KERNEL]).tolist()) - {NONE}
    masks = (raw["process"] == process for process in launchers)
    spans = sorted((raw["start"][rows].min(), raw["end"][rows].max()) for rows in masks)
    return len(spans) > 1 and all(end < start for (_, end), (start, _) in pairwise(spans))


def _used_tracks(builder: TraceBuilder, raw: dict[str, Column]) -> tuple[list[Track], Indexes]:
    """The tracks that hold anything, in display order, and an array that maps the builder's track indexes to new ones.

    The array has an extra element at its end, so that the index NONE gives NONE.
    """
    tracks = builder.track_list()
    used = {*np.unique(raw["track"]).tolist(), *np.unique(raw["stream"]).tolist(), *builder.samples} - {NONE}

    def place(index: int) -> tuple[object, ...]:
        track = tracks[index]
        owner = builder.owners[track.owner]
        by_owner = owner.node, owner.kind == "processor", _natural(owner.name), track.owner
        return *by_owner, _TRACK_ORDER.index(track.kind), _natural(track.name)

    order = sorted(used, key=place)
    renumbered = np.full(len(tracks) + 1, NONE, np.int32)
    renumbered[order] = np.arange(len(order))
    return [tracks[index] for index in order], renumbered


def _natural(name: str) -> str:
    """A sort key that puts 'GPU 2' before 'GPU 10'."""
    return re.sub(r"\d+", lambda number: number[0].zfill(20), name)


def _events(raw: dict[str, Column], origin_ns: int, renumbered: Indexes, same_name: Indexes) -> Events:
    duration = np.maximum(raw["end"] - raw["start"], 0)
    order = np.lexsort((-duration, raw["start"]))
    events = Events(
        start_ns=raw["start"][order] - origin_ns,
        duration_ns=duration[order],
        kind=raw["kind"][order].astype(np.int32),
        name=same_name[raw["name"][order]],
        category=same_name[raw["category"][order]],
        track=renumbered[raw["track"][order]],
        stream=renumbered[raw["stream"][order]],
        arguments=raw["arguments"][order].astype(np.int32),
        call=np.full(len(order), NONE, np.int32),
        correlation_id=raw["correlation"][order],
        dispatch_id=raw["dispatch"][order],
    )
    return replace(events, call=_calls(events, raw["process"][order]))


def _calls(events: Events, process: Column) -> Indexes:
    """For each piece of GPU work, the index of the call with the same process and correlation id, or NONE."""
    key = process * len(events) + np.unique(events.correlation_id, return_inverse=True)[1]
    known, on_cpu = events.correlation_id != NONE, np.isin(events.kind, (CALL, MARKER))
    callers, work = np.flatnonzero(known & on_cpu), np.flatnonzero(known & ~on_cpu)
    links = events.call.copy()
    if len(callers):
        # Where several share an id, a call wins over a marker, and the outer call over those inside it.
        callers = callers[np.lexsort((events.kind[callers], key[callers]))]
        found = callers[np.minimum(np.searchsorted(key[callers], key[work]), len(callers) - 1)]
        right = (key[found] == key[work]) & (abs(events.start_ns[work] - events.start_ns[found]) < _APART_NS)
        links[work[right]] = found[right]
    return links


def _counter(builder: TraceBuilder, old_track: int, track: int, origin_ns: int, span_ns: int) -> Counter:
    """One counter's samples, sorted by time.

    Samples with the same start and end are added up. A sample without a duration lasts until the next one starts.
    """
    pairs, values = builder.samples[old_track]
    times = np.frombuffer(pairs, np.int64).reshape(-1, 2) - origin_ns
    order = np.lexsort((times[:, 1], times[:, 0]))
    firsts = np.flatnonzero(np.diff(times[order], axis=0, prepend=-1).any(axis=1))
    start, end = times[order[firsts]].T
    duration, until_next = end - start, np.diff(start, append=span_ns)
    sums = np.add.reduceat(np.frombuffer(values, np.float64)[order], firsts)
    return Counter(track, builder.units[old_track], start, np.where(duration > 0, duration, until_next), sums)


def _shown_names(builder: TraceBuilder, raw: dict[str, Column]) -> tuple[list[str], Indexes]:
    """The names to show, and an array that maps each index in `builder.names` to an index in those names.

    Names are merged if they differ only in a masked secret, or in the `.kd` that ends a kernel's name.
    """
    kernels = set(np.unique(raw["name"][raw["kind"] == KERNEL]).tolist())
    names: dict[str, int] = {}
    numbers = [
        names.setdefault(builder.mask(canonical(name) if number in kernels else name), len(names))
        for name, number in builder.names.items()
    ]
    return list(names), np.array(numbers, np.int32)


def _masked_arguments(texts: list[str], mask: Masker) -> list[str]:
    # Few texts hold a secret, so a thousand are checked at once, and are only masked one by one if any does.
    for first in range(0, len(texts), 1000):
        together = "\n".join(texts[first : first + 1000])
        if mask(together) != together:
            for index, text in enumerate(texts[first : first + 1000], first):
                pairs = json.loads(f"{{{text}}}", object_pairs_hook=list)
                texts[index] = arguments((mask(name), mask(str(value))) for name, value in pairs)
    return texts
