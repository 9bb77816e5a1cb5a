"""Writes a trace in Chrome's Trace Event Format, for Perfetto and similar viewers.

Each of the trace's owners (a process, CPU or GPU) becomes a process, and each of its tracks a thread. GPU work is
written only on its queue, and not again on its stream, so that counts and sums are right. Times are microseconds since
the trace's origin, with three decimals. A double holds those exactly to the nanosecond, unlike absolute times.
"""

import json
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from pipeline.model.traces import KINDS, NONE, Indexes, Trace

_BATCH = 20_000
_MOST_LANES_TRIED = 16
_DECIMALS = [f".{ns:03}" for ns in range(1000)]


def write(trace: Trace, path: Path) -> None:
    other = {"source": trace.name, "origin_ns": str(trace.origin_ns), "notes": " ".join(trace.notes)}
    threads, names = _threads(trace)
    with path.open("w", encoding="utf-8", errors="replace") as file:
        file.write(f'{{"displayTimeUnit":"ns","otherData":{json.dumps(other)},"traceEvents":[\n')
        file.write(",\n".join(_metadata(trace, names)))
        file.writelines(_slices(trace, threads))
        file.writelines(_counters(trace))
        file.write("\n]}\n")


def _threads(trace: Trace) -> tuple[Indexes, dict[tuple[int, int], int]]:
    """Returns the thread id of each event, and the thread id of each track and lane.

    The slices of a thread must nest, or viewers drop or misplace them. So an event that overlaps another without
    nesting goes to a further *lane* of its track, which is written as a thread of its own.
    """
    events = trace.events
    threads = np.zeros(len(events), np.int32)
    numbers: dict[tuple[int, int], int] = {}
    open_ends: list[list[list[int]]] = [[] for _ in trace.tracks]
    for first in range(0, len(events), _BATCH):
        part = slice(first, first + _BATCH)
        columns = events.track[part], events.start_ns[part], events.start_ns[part] + events.duration_ns[part]
        batch_threads = []
        for index, (track, start, end) in enumerate(zip(*(column.tolist() for column in columns), strict=True)):
            lane = _lane(open_ends[track], start, end, index)
            # Thread ids start after the process ids, so that no thread is taken for a process's main thread.
            batch_threads.append(numbers.setdefault((track, lane), len(trace.owners) + len(numbers) + 1))
        threads[part] = batch_threads
    return threads, numbers


def _lane(lanes: list[list[int]], start: int, end: int, turn: int) -> int:
    """Puts an event into a lane in which it nests, or else into a new one, and returns the lane's number.

    `lanes` holds, for each lane, the ends of the events that are still open. `turn` varies which lanes are tried.
    """
    # Trying every lane would be quadratic where thousands of ranges overlap.
    count = len(lanes)
    tried = range(count) if count <= _MOST_LANES_TRIED else [(turn + n) % count for n in range(_MOST_LANES_TRIED)]
    for lane in tried:
        ends = lanes[lane]
        while ends and ends[-1] <= start:
            ends.pop()
        if not ends or end <= ends[-1]:
            ends.append(end)
            return lane
    lanes.append([end])
    return count


def _metadata(trace: Trace, threads: dict[tuple[int, int], int]) -> Iterator[str]:
    def entry(what: str, owner: int, thread: int, **args: object) -> str:
        return json.dumps({"ph": "M", "name": what, "pid": owner + 1, "tid": thread, "args": args})

    for owner in dict.fromkeys(track.owner for track in trace.tracks):
        yield entry("process_name", owner, 0, name=trace.owner_name(owner))
    for place, ((index, lane), thread) in enumerate(sorted(threads.items())):
        track = trace.tracks[index]
        yield entry("thread_name", track.owner, thread, name=f"{track.name}, overlap {lane}" if lane else track.name)
        yield entry("thread_sort_index", track.owner, thread, sort_index=place)


def _slices(trace: Trace, threads: Indexes) -> Iterator[str]:
    events = trace.events
    names = [json.dumps(name) for name in trace.names]
    pids = [track.owner + 1 for track in trace.tracks]
    streams = [f',"stream":{json.dumps(track.name)}' for track in trace.tracks] + [""]
    # A flow is the arrow from a call to the GPU work that it launched. Both ends carry the call's index.
    flows = events.call.copy()
    callers = np.unique(flows[flows != NONE])
    flows[callers] = callers
    columns = (
        *(events.start_ns, events.duration_ns, events.kind, events.name, events.category, events.track, events.stream),
        *(events.arguments, events.correlation_id, events.dispatch_id, events.call, flows, threads),
    )
    for first in range(0, len(events), _BATCH):
        lines = []
        for row in zip(*(column[first : first + _BATCH].tolist() for column in columns), strict=True):
            start, length, kind, name, category, track, stream, arguments, correlation, dispatch, call, flow, tid = row
            args = f'"kind":"{KINDS[kind]}"{streams[stream]}'
            if correlation != NONE:
                args += f',"correlation_id":{correlation}'
            if dispatch != NONE:
                args += f',"dispatch_id":{dispatch}'
            if arguments:
                args += f',"arguments":{{{trace.arguments[arguments]}}}'
            link = ""
            if flow != NONE:
                direction = "out" if call == NONE else "in"
                link = f',"bind_id":"{flow + 1:#x}","flow_{direction}":true'
            lines.append(
                f',\n{{"ph":"X","name":{names[name]},"cat":{names[category]},"pid":{pids[track]},"tid":{tid},'
                f'"ts":{_microseconds(start)},"dur":{_microseconds(length)}{link},"args":{{{args}}}}}'
            )
        yield "".join(lines)


def _counters(trace: Trace) -> Iterator[str]:
    for counter in trace.counters:
        track = trace.tracks[counter.track]
        name = json.dumps(f"{track.name} ({counter.unit})" if counter.unit else track.name)
        for start, value in zip(counter.start_ns.tolist(), counter.values.tolist(), strict=True):
            yield (
                f',\n{{"ph":"C","name":{name},"pid":{track.owner + 1},'
                f'"ts":{_microseconds(start)},"args":{{"value":{value!r}}}}}'
            )


def _microseconds(ns: int) -> str:
    return f"{ns // 1000}{_DECIMALS[ns % 1000]}"
