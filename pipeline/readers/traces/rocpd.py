"""rocpd databases of rocprofv3 and the ROCm Systems Profiler, schema 3.

The tables are read, never the ready-made views: their inner joins drop every row that has a missing reference.
"""

import json
import sqlite3
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any

from pipeline.model.traces import CALL, COPY, KERNEL, MARKER, NONE, OTHER
from pipeline.readers import sqlite
from pipeline.readers.traces.builder import Builder, arguments, copy_arguments, launch_arguments
from pipeline.readers.traces.database import Timed, connect, optional, report_unread
from variants.errors import UsageError

_SPANS = ("region", "kernel_dispatch", "memory_copy", "memory_allocate")
_LAUNCH = """grid_size_x grid_size_y grid_size_z workgroup_size_x workgroup_size_y workgroup_size_z
    group_segment_size private_segment_size"""
Row = tuple[Any, ...]


def timed_tables(database: sqlite3.Connection, path: Path) -> list[Timed]:
    return [table for suffix in _suffixes(database, path) for table in _timed(database, suffix).values()]


def read(path: Path, builder: Builder) -> None:
    with connect(path) as database:
        for suffix in _suffixes(database, path):
            recording = _Recording(database, suffix, builder)
            if recording.guids and recording.guids <= builder.seen:
                builder.notes.append(f"{path.name} repeats a recording from another file; it is shown once.")
                continue
            builder.seen |= recording.guids
            recording.read()


def _suffixes(database: sqlite3.Connection, path: Path) -> list[str]:
    """One for each set of tables; a merged file has several."""
    names = sqlite.tables(database, views=False)
    if any(name.startswith("rocpd_timestamp") for name in names):
        raise UsageError(
            f"{path} has rocpd schema 4, and only schema 3 is read. "
            "Convert it with 'rocpd convert -f csv' and give the folder of CSV files."
        )
    suffixes = (name.removeprefix("rocpd_event") for name in names if name.startswith("rocpd_event"))
    return sorted(suffix for suffix in suffixes if f"rocpd_string{suffix}" in names)


def _timed(database: sqlite3.Connection, suffix: str) -> dict[str, Timed]:
    tables = {kind: Timed(f"rocpd_{kind}{suffix}") for kind in _SPANS}
    tables["sample"] = Timed(f"rocpd_sample{suffix}", "t.timestamp", "t.timestamp")
    return {kind: table for kind, table in tables.items() if sqlite.columns(database, table.name)}


class _Recording:
    """One set of tables. Row ids are unique only within a guid."""

    def __init__(self, database: sqlite3.Connection, suffix: str, builder: Builder) -> None:
        self.database, self.suffix, self.builder = database, suffix, builder
        self.timed = _timed(database, suffix)
        self.strings = self._lookup("string", "string")
        self.nodes = self._lookup("info_node", "hostname")
        self.processes = self._lookup("info_process", "nid pid command")
        self.threads = self._lookup("info_thread", "tid name")
        self.agents = self._lookup("info_agent", "nid type type_index product_name name")
        self.queues, self.streams = self._lookup("info_queue", "name"), self._lookup("info_stream", "name")
        self.kernels = self._lookup(
            "info_kernel_symbol", "display_name kernel_name arch_vgpr_count accum_vgpr_count sgpr_count"
        )
        self.guids = {guid for guid, _ in self.processes if guid}
        self.process, self.agent, self.thread = cache(self._process), cache(self._agent), cache(self._thread)
        self.queue, self.stream = cache(self._queue), cache(self._stream)

    def read(self) -> None:
        for table in self.timed.values():
            table.announce(self.database, self.builder)
        for key in self.agents:
            self.agent(*key)
        self._regions()
        self._dispatches()
        self._copies()
        self._allocations()
        self._samples()
        report_unread(self.database, self.builder, ["rocpd_graph_launch", "rocpd_hip_event"], self.suffix)

    def _regions(self) -> None:
        for guid, start, end, category, link, details, message, row in self._rows("region", "pid tid name_id"):
            pid, tid, name = row
            kind = MARKER if message or _is_marker(category) else CALL
            name, track = message or self._string(guid, name), self.thread(guid, pid, tid)
            self.builder.add(start, end, kind, name, category, track, details, self.process(guid, pid), link)

    def _dispatches(self) -> None:
        wanted = f"pid agent_id queue_id stream_id kernel_id dispatch_id {_LAUNCH}"
        for guid, start, end, category, link, details, _, row in self._rows("kernel_dispatch", wanted):
            pid, agent, queue, stream, kernel, dispatch = row[:6]
            symbol = self.kernels.get((guid, kernel), (None,) * 5)
            name = symbol[0] or symbol[1] or f"Kernel {kernel}"
            details = _joined(launch_arguments(row[6:] + symbol[2:]), details)
            track, process = self.queue(guid, agent, queue), self.process(guid, pid)
            stream = self.stream(guid, pid, stream)
            self.builder.add(start, end, KERNEL, name, category, track, details, process, link, stream, dispatch)

    def _copies(self) -> None:
        builder = self.builder
        wanted = "pid name_id src_agent_id dst_agent_id stream_id size"
        for guid, start, end, category, link, details, _, row in self._rows("memory_copy", wanted):
            pid, name, source, target, stream, size = row
            to_gpu = self.agents.get((guid, target), (None, None))[1] == "GPU"
            ends = [self.agent(guid, source), self.agent(guid, target)]
            track = builder.track(ends[to_gpu or source is None], "copies", "Copies")
            details = _joined(copy_arguments(size, *(builder.owners[owner].name for owner in ends)), details)
            name, process = self._string(guid, name), self.process(guid, pid)
            builder.add(start, end, COPY, name, category, track, details, process, link, self.stream(guid, pid, stream))

    def _allocations(self) -> None:
        for guid, start, end, category, link, details, _, row in self._rows("memory_allocate", "pid level type size"):
            process = self.process(guid, row[0])
            name = " ".join(word for word in row[1:3] if word)
            track = self.builder.track(process, "memory", "Memory")
            details = _joined(arguments([("bytes", row[3])]), details)
            self.builder.add(start, end, OTHER, name, category, track, details, process, link)

    def _samples(self) -> None:
        """A sample with a counter's value is a point of a chart; one without is an instant."""
        builder = self.builder
        tracks = self._lookup("track", "pid tid name_id")
        counters = self._lookup("info_pmc", "agent_id name units")
        values = self._table("pmc_event")
        join = f"JOIN {values} p ON p.event_id = t.event_id AND p.guid IS t.guid"
        if counters and (timed := self.timed.get("kernel_dispatch")):
            query = f"""SELECT t.guid, t.agent_id, p.pmc_id, t.start, t.end, sum(p.value) FROM {timed.source} {join}
                WHERE {timed.within(builder)} GROUP BY t.guid, t.id, p.pmc_id"""
            for guid, agent, pmc, start, end, value in self.database.execute(query):
                _, name, unit = counters.get((guid, pmc), (None, f"Counter {pmc}", ""))
                builder.sample(builder.counter(self.agent(guid, agent), name, unit or ""), start, end, value)
        if counters and (timed := self.timed.get("sample")):
            query = f"""SELECT t.guid, t.track_id, p.pmc_id, t.timestamp, p.value FROM {timed.source} {join}
                WHERE {timed.within(builder)}"""

            @cache
            def chart(guid: str, track: int, pmc: int) -> int:
                pid, tid, track_name = tracks.get((guid, track), (None,) * 3)
                agent, name, unit = counters.get((guid, pmc), (None, f"Counter {pmc}", ""))
                # The same counter may be sampled on many tracks, and by every process that shares the processor.
                parts = [name, self._string(guid, track_name), tid and f"thread {self._tid(guid, tid)[0]}"]
                process = self.process(guid, pid)
                if agent is not None:
                    parts.append(builder.owners[process].name.lower())
                label = ", ".join(dict.fromkeys(part for part in parts if part))
                return builder.counter(process if agent is None else self.agent(guid, agent), label, unit or "")

            for guid, track, pmc, time, value in self.database.execute(query):
                builder.sample(chart(guid, track, pmc), time, time, value)
        plain = f"t.rowid NOT IN (SELECT t.rowid FROM {self._table('sample')} t {join})" if counters else "1"
        for guid, time, _, category, link, details, message, row in self._rows("sample", "track_id", plain):
            pid, tid, name = tracks.get((guid, row[0]), (None,) * 3)
            name, track = message or self._string(guid, name), self.thread(guid, pid, tid)
            builder.add(time, time, MARKER, name, category, track, details, self.process(guid, pid), link)

    def _rows(self, kind: str, wanted: str, condition: str = "1") -> Iterator[Row]:
        """Each row's guid, start, end, category, stack id, arguments, marker message, and the wanted columns."""
        if not (timed := self.timed.get(kind)):
            return
        condition = f"{timed.within(self.builder)} AND {condition}"
        found, join = "NULL", ""
        if sqlite.columns(self.database, f"rocpd_arg{self.suffix}"):
            found = "a.pairs"
            join = f"""LEFT JOIN (
                SELECT guid, event_id, json_group_object(name, coalesce(CAST(value AS TEXT), '')) AS pairs
                FROM {self._table("arg")} WHERE event_id IN (SELECT event_id FROM {timed.source} WHERE {condition})
                GROUP BY event_id, guid) a ON a.event_id = t.event_id AND a.guid IS t.guid"""
        extras = optional(self.database, f"rocpd_event{self.suffix}", "e", "extdata call_stack").split(", ")
        query = f"""SELECT t.guid, {timed.start}, {timed.end}, e.category_id, e.stack_id, {found},
            {", ".join(f"nullif({extra}, '{{}}')" for extra in extras)},
            {optional(self.database, timed.name, "t", wanted)} FROM {timed.source}
            LEFT JOIN {self._table("event")} e ON e.id = t.event_id AND e.guid IS t.guid {join} WHERE {condition}"""
        for row in self.database.execute(query):
            guid, start, end, category, link, pairs, extra, stack = row[:8]
            details = pairs[1:-1] if pairs else ""
            if stack:
                details = _joined(details, arguments([("call stack", stack)]))
            message = _message(extra) if extra else None
            yield guid, start, end, self._string(guid, category) or kind, link, details, message, row[8:]

    def _table(self, kind: str) -> str:
        return sqlite.quoted(f"rocpd_{kind}{self.suffix}")

    def _lookup(self, kind: str, wanted: str) -> dict[tuple[str, int], Row]:
        name = f"rocpd_{kind}{self.suffix}"
        if not sqlite.columns(self.database, name):
            return {}
        query = f"SELECT guid, id, {optional(self.database, name, 't', wanted)} FROM {self._table(kind)} t"
        return {row[:2]: row[2:] for row in self.database.execute(query)}

    def _string(self, guid: str, number: int) -> str | None:
        found = self.strings.get((guid, number))
        return found[0] if found else None

    def _node(self, guid: str, number: int) -> str:
        return str(self.nodes.get((guid, number), ("",))[0] or "")

    def _tid(self, guid: str, number: int) -> Row:
        return self.threads.get((guid, number), (number, None))

    def _process(self, guid: str, number: int) -> int:
        node, pid, command = self.processes.get((guid, number), (None, number, None))
        return self.builder.process(self._node(guid, node), pid, command or "", guid)

    def _agent(self, guid: str, number: int) -> int:
        if (guid, number) not in self.agents:
            return self.builder.processor("", "Unknown agent" if number is None else f"Agent {number}")
        node, kind, index, product, name = self.agents[guid, number]
        label = f"{kind or 'Agent'} {number if index is None else index}"
        return self.builder.processor(self._node(guid, node), label, product or name or "")

    def _thread(self, guid: str, pid: int, number: int) -> int:
        tid, name = self._tid(guid, number)
        label = "No thread" if tid is None else f"Thread {tid}"
        label += f" ({name})" if name and name != label else ""
        return self.builder.track(self.process(guid, pid), "thread", label)

    def _queue(self, guid: str, agent: int, number: int) -> int:
        name = self.queues.get((guid, number), (None,))[0] or f"Queue {number}"
        return self.builder.track(self.agent(guid, agent), "queue", name)

    def _stream(self, guid: str, pid: int, number: int | None) -> int:
        name = self.streams.get((guid, number or 0), (None,))[0] or f"Stream {number}"
        return NONE if number is None else self.builder.track(self.process(guid, pid), "stream", name)


def _joined(first: str, second: str) -> str:
    return f"{first},{second}" if first and second else first or second


@cache
def _is_marker(category: str) -> bool:
    return "marker" in category.lower() or "roctx" in category.lower()


def _message(extra: str) -> str | None:
    try:
        return str(json.loads(extra)["message"])
    except (ValueError, TypeError, KeyError):
        return None
