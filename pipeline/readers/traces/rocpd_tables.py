"""One recording in a rocpd database: its tables, and what its row ids stand for."""

import json
import sqlite3
from collections.abc import Iterator
from functools import cache
from typing import Any

from pipeline.model.traces import NONE
from pipeline.readers import sqlite
from pipeline.readers.traces.builder import TraceBuilder, arguments, joined
from pipeline.readers.traces.database import TimedTable, optional

_SPANS = ("region", "kernel_dispatch", "memory_copy", "memory_allocate")
Row = tuple[Any, ...]


def timed_by_kind(database: sqlite3.Connection, suffix: str) -> dict[str, TimedTable]:
    tables = {kind: TimedTable(f"rocpd_{kind}{suffix}") for kind in _SPANS}
    tables["sample"] = TimedTable(f"rocpd_sample{suffix}", "t.timestamp", "t.timestamp")
    return {kind: table for kind, table in tables.items() if sqlite.columns(database, table.name)}


class Tables:
    """The tables of one recording, with lookups by guid and row id. An id is unique only within its guid."""

    def __init__(self, database: sqlite3.Connection, suffix: str, builder: TraceBuilder) -> None:
        self.database, self.suffix, self.builder = database, suffix, builder
        self.timed = timed_by_kind(database, suffix)
        self.strings = self._lookup("string", "string")
        self.nodes = self._lookup("info_node", "hostname")
        self.processes = self._lookup("info_process", "nid pid command")
        self.threads = self._lookup("info_thread", "tid name")
        self.agents = self._lookup("info_agent", "nid type type_index product_name name")
        self.queues, self.streams = self._lookup("info_queue", "name"), self._lookup("info_stream", "name")
        self.kernels = self._lookup(
            "info_kernel_symbol", "display_name kernel_name code_object_id arch_vgpr_count accum_vgpr_count sgpr_count"
        )
        self.code_objects = self._lookup("info_code_object", "uri")
        self.tracks = self._lookup("track", "pid tid name_id")
        self.counters = self._lookup("info_pmc", "agent_id name units xcc")
        self.guids = {guid for guid, _ in self.processes if guid}
        self.process, self.agent, self.thread = cache(self._process), cache(self._agent), cache(self._thread)
        self.queue, self.stream = cache(self._queue), cache(self._stream)

    def rows(self, kind: str, wanted: str, condition: str = "1") -> Iterator[Row]:
        """Yields the rows of the table `kind`, such as "region", that meet `condition` and are in the builder's range.

        Each is a tuple of the guid, start, end, category, stack id, arguments, marker message, and a tuple of the
        columns that `wanted` names. The stack id serves as the correlation id.
        """
        if not (timed := self.timed.get(kind)):
            return
        condition = f"{timed.within(self.builder)} AND {condition}"
        found, join = "NULL", ""
        if self.has("arg"):
            found = "a.pairs"
            join = f"""LEFT JOIN (
                SELECT guid, event_id, json_group_object(name, coalesce(CAST(value AS TEXT), '')) AS pairs
                FROM {self.table("arg")} WHERE event_id IN (SELECT event_id FROM {timed.source} WHERE {condition})
                GROUP BY event_id, guid) a ON a.event_id = t.event_id AND a.guid IS t.guid"""
        extras = optional(self.database, f"rocpd_event{self.suffix}", "e", "extdata call_stack").split(", ")
        query = f"""SELECT t.guid, {timed.start}, {timed.end}, e.category_id, e.stack_id, {found},
            {", ".join(f"nullif({extra}, '{{}}')" for extra in extras)},
            {optional(self.database, timed.name, "t", wanted)} FROM {timed.source}
            LEFT JOIN {self.table("event")} e ON e.id = t.event_id AND e.guid IS t.guid {join} WHERE {condition}"""
        for row in self.database.execute(query):
            guid, start, end, category, link, pairs, extra, stack = row[:8]
            details = pairs[1:-1] if pairs else ""
            if stack:
                details = joined(details, arguments([("call stack", stack)]))
            message = _message(extra) if extra else None
            yield guid, start, end, self.string(guid, category) or kind, link, details, message, row[8:]

    def has(self, kind: str) -> bool:
        return bool(sqlite.columns(self.database, f"rocpd_{kind}{self.suffix}"))

    def table(self, kind: str) -> str:
        return sqlite.quoted(f"rocpd_{kind}{self.suffix}")

    def _lookup(self, kind: str, wanted: str) -> dict[tuple[str, int], Row]:
        name = f"rocpd_{kind}{self.suffix}"
        if not self.has(kind):
            return {}
        query = f"SELECT guid, id, {optional(self.database, name, 't', wanted)} FROM {self.table(kind)} t"
        return {row[:2]: row[2:] for row in self.database.execute(query)}

    def string(self, guid: str, number: int) -> str | None:
        found = self.strings.get((guid, number))
        return found[0] if found else None

    def _node(self, guid: str, number: int) -> str:
        return str(self.nodes.get((guid, number), ("",))[0] or "")

    def tid(self, guid: str, number: int) -> Row:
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
        tid, name = self.tid(guid, number)
        label = "No thread" if tid is None else f"Thread {tid}"
        label += f" ({name})" if name and name != label else ""
        return self.builder.track(self.process(guid, pid), "thread", label)

    def _queue(self, guid: str, agent: int, number: int) -> int:
        name = self.queues.get((guid, number), (None,))[0] or f"Queue {number}"
        return self.builder.track(self.agent(guid, agent), "queue", name)

    def _stream(self, guid: str, pid: int, number: int | None) -> int:
        name = self.streams.get((guid, number or 0), (None,))[0] or f"Stream {number}"
        return NONE if number is None else self.builder.track(self.process(guid, pid), "stream", name)


def _message(extra: str) -> str | None:
    try:
        return str(json.loads(extra)["message"])
    except (ValueError, TypeError, KeyError):
        return None
