"""The JSON output of rocprofv3."""

import re
from collections import defaultdict
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any

from pipeline.model.traces import CALL, COPY, KERNEL, MARKER, OTHER
from pipeline.readers import streams
from pipeline.readers.traces import files
from pipeline.readers.traces.builder import TraceBuilder, arguments, copy_arguments, launch_arguments
from pipeline.readers.traces.json_stream import JsonStream

ROOT_KEY = "rocprofiler-sdk-tool"
TABLES = ("metadata", "agents", "kernel_symbols", "strings", "counters")
_RECORDS = ("buffer_records", "callback_records")
_START = re.compile(r'"start_timestamp"\s*:\s*([1-9]\d*)\D')
_AGENT_TYPES = {1: "CPU", 2: "GPU"}
Json = dict[str, Any]


def count(path: Path) -> int:
    return files.occurrences(path, b'"start_timestamp"')


def earliest(path: Path) -> int | None:
    firsts: list[int] = []
    tail = ""
    with streams.open_text(path, files.WHAT) as text:
        while chunk := text.read(1 << 22):
            firsts += sorted(map(int, _START.findall(tail + chunk)))[:1]
            tail = chunk[-100:]
    return min(firsts, default=None)


def read(path: Path, builder: TraceBuilder) -> None:
    tables: dict[int, Json] = defaultdict(dict)
    processes: dict[int, _ProcessReader] = {}
    complete = False
    for index, section, item in walk(path):
        if section in TABLES:
            tables[index][section] = item
            continue
        if index not in processes:
            # rocprofv3 writes its tables first, but a tool that sorts the keys does not.
            if not complete and len(tables[index]) < len(TABLES):
                complete = True
                for other, name, table in walk(path):
                    if name in TABLES:
                        tables[other][name] = table
            processes[index] = _ProcessReader(builder, tables[index], (path, index))
        processes[index].add(section, item)
    for process in processes.values():
        process.finish()


def walk(path: Path) -> Iterator[tuple[int, str, Any]]:
    """Yields each table and each record, with the index of its process and the name of the table or section."""
    with streams.open_text(path, files.WHAT) as text:
        stream = JsonStream(text)
        for root in stream.keys():  # noqa: SIM118
            if root != ROOT_KEY:
                stream.skip()
                continue
            for index, _ in enumerate(stream.items() if stream.peek() == "[" else [None]):
                for key in stream.keys():  # noqa: SIM118
                    if key in TABLES:
                        yield index, key, list(stream.values()) if stream.peek() == "[" else stream.value()
                    elif key in _RECORDS:
                        for section in stream.keys():  # noqa: SIM118
                            for record in stream.values():
                                yield index, section, record
                    else:
                        stream.skip()
        if stream.peek():
            raise ValueError("more text follows the end of its JSON")


class _ProcessReader:
    def __init__(self, builder: TraceBuilder, tables: Json, recording: object) -> None:
        self.builder = builder
        metadata, strings = tables.get("metadata", {}), tables.get("strings", {})
        self.node = str(metadata.get("node", {}).get("hostname", ""))
        command = " ".join(map(str, metadata.get("command", [])))
        self.process = builder.process(self.node, metadata.get("pid"), command, recording)
        self.kernels = {symbol["kernel_id"]: symbol for symbol in tables.get("kernel_symbols", [])}
        self.kinds = strings.get("buffer_records", [])
        self.messages = {entry["key"]: entry["value"] for entry in strings.get("marker_api", [])}
        self.counters = {_handle(counter["id"]): counter["name"] for counter in tables.get("counters", [])}
        self.agents: dict[object, int] = {}
        seen: dict[str, int] = defaultdict(int)
        for agent in tables.get("agents", []):
            kind = _AGENT_TYPES.get(agent.get("type"), "Agent")
            name = f"{kind} {agent.get('gpu_index', seen[kind]) if kind == 'GPU' else seen[kind]}"
            seen[kind] += 1
            self.agents[_handle(agent["id"])] = builder.processor(self.node, name, agent.get("product_name") or "")
        self.category_and_name = cache(self._category_and_name)
        self.traced: set[int] = set()
        self.counted: dict[int, Json] = {}

    def add(self, section: str, record: Json) -> None:
        if section == "kernel_dispatch":
            if self.counters:
                self.traced.add(record["dispatch_info"].get("dispatch_id"))
            self._dispatch(record)
        elif section == "counter_collection":
            self._counters(record)
        elif "start_timestamp" in record:
            self._span(section, record)
        else:
            self.builder.left_out[f"records of {section}"] += 1

    def finish(self) -> None:
        """Adds the dispatches that appear only in counter records, as in a run that did not trace its kernels."""
        for dispatch, record in self.counted.items():
            if dispatch not in self.traced:
                self._dispatch(record)

    def _dispatch(self, record: Json) -> None:
        builder, info = self.builder, record["dispatch_info"]
        symbol = self.kernels.get(info.get("kernel_id"), {})
        name = symbol.get("formatted_kernel_name") or symbol.get("kernel_name") or f"Kernel {info.get('kernel_id')}"
        grid, group = info.get("grid_size", {}), info.get("workgroup_size", {})
        sizes = (
            *(grid.get("x"), grid.get("y"), grid.get("z"), group.get("x"), group.get("y"), group.get("z")),
            *(info.get("group_segment_size"), info.get("private_segment_size")),
            *(symbol.get("arch_vgpr_count"), symbol.get("accum_vgpr_count"), symbol.get("sgpr_count")),
        )
        builder.add(
            record.get("start_timestamp"),
            record.get("end_timestamp"),
            KERNEL,
            name,
            "KERNEL_DISPATCH",
            builder.track(self._agent(info.get("agent_id")), "queue", f"Queue {_handle(info.get('queue_id'))}"),
            launch_arguments(sizes),
            self.process,
            record.get("correlation_id", {}).get("internal"),
            builder.stream(self.process, _handle(record.get("stream_id"))),
            info.get("dispatch_id"),
        )

    def _counters(self, record: Json) -> None:
        data = record["dispatch_data"]
        info = data["dispatch_info"]
        self.counted[info.get("dispatch_id")] = {**data, "stream_id": record.get("stream_id")}
        sums: dict[object, float] = defaultdict(float)
        for instance in record.get("records", []):
            sums[_handle(instance["counter_id"])] += instance["value"]
        for counter, value in sums.items():
            name = self.counters.get(counter, f"Counter {counter}")
            track = self.builder.counter(self._agent(info.get("agent_id")), name)
            self.builder.sample(track, data.get("start_timestamp"), data.get("end_timestamp"), value)

    def _span(self, section: str, record: Json) -> None:
        builder, process = self.builder, self.process
        category, name = self.category_and_name(section, record.get("kind"), record.get("operation"))
        link = record.get("correlation_id", {}).get("internal")
        stream = None
        if section == "memory_copy":
            ends = [self._agent(record.get("src_agent_id")), self._agent(record.get("dst_agent_id"))]
            source, destination = (builder.owners[owner].name for owner in ends)
            kind, track = COPY, builder.track(ends[not destination.startswith("CPU")], "copies", "Copies")
            details = copy_arguments(record.get("bytes"), source, destination)
            stream = _handle(record.get("stream_id"))
        elif section in ("memory_allocation", "scratch_memory"):
            kind, track = OTHER, builder.track(process, "memory", "Memory")
            details = arguments([("bytes", record.get("allocation_size")), ("address", record.get("address"))])
        else:
            kind = MARKER if section == "marker_api" else CALL if section.endswith("_api") else OTHER
            name = self.messages.get(link, name) if kind == MARKER else name
            track = builder.track(process, "thread", f"Thread {record.get('thread_id')}")
            details = arguments([(entry["name"], entry["value"]) for entry in record.get("args", ())])
        start, end = record["start_timestamp"], record.get("end_timestamp")
        builder.add(start, end, kind, name, category, track, details, process, link, builder.stream(process, stream))

    def _category_and_name(self, section: str, kind: int, operation: int) -> tuple[str, str]:
        """Looks a record's kind and operation up in the trace's own table of names."""
        try:
            return self.kinds[kind]["kind"], self.kinds[kind]["operations"][operation]
        except (LookupError, TypeError):
            return section.upper(), f"{section} {operation}"

    def _agent(self, reference: object) -> int:
        handle = _handle(reference)
        return self.agents[handle] if handle in self.agents else self.builder.processor(self.node, f"Agent {handle}")


def _handle(reference: object) -> object:
    return reference.get("handle") if isinstance(reference, dict) else reference
