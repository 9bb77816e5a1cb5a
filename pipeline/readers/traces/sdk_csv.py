"""The CSV output of rocprofv3: one file for each kind of event, and one set of files for each process."""

import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from pipeline.model.traces import CALL, COPY, KERNEL, MARKER, OTHER
from pipeline.readers.traces import files
from pipeline.readers.traces.builder import Builder, arguments, copy_arguments, launch_arguments
from pipeline.readers.traces.csv_table import KINDS, Row, Table

_FILE_NAME = re.compile(
    r"(.*_|)(?:agent_info|counter_collection|kernel|memory_copy|memory_allocation|scratch_memory|regions"
    r"|(?:hip|hsa|marker|rccl|rocdecode|rocjpeg|ompt)(?:_core|_compile|_runtime)?(?:_api)?)(?:_trace)?\.csv(?:\.gz)?"
)
_SIZES = (
    *("grid_size_x", "grid_size_y", "grid_size_z", "workgroup_size_x", "workgroup_size_y", "workgroup_size_z"),
    *("lds_block_size", "scratch_size", "vgpr_count", "accum_vgpr_count", "sgpr_count"),
)


def prefix_of(path: Path) -> Path | None:
    """What the files of one process share, where the name is still rocprofv3's."""
    found = _FILE_NAME.fullmatch(path.name)
    return path.absolute().parent / (found[1] or "_") if found else None


def count(path: Path) -> int:
    return max(files.occurrences(path, b"\n") - 1, 0)


def earliest(path: Path) -> int | None:
    table = Table(path)
    return min(filter(None, (table.whole(row, "start_timestamp") for row in table)), default=None)


def read(paths: Sequence[Path], builder: Builder) -> None:
    sets: dict[Path, list[Table]] = defaultdict(list)
    for path in paths:
        sets[prefix_of(path) or path.absolute().parent / "_"].append(Table(path))
    several_folders = len({prefix.parent for prefix in sets}) > 1
    for prefix, tables in sets.items():
        # rocprofv3 names a folder after each host.
        reader = _Reader(builder, prefix, prefix.parent.name if several_folders else "")
        for kind in KINDS:
            for table in tables:
                if table.header and table.header.kind == kind:
                    getattr(reader, kind)(table)


class _Reader:
    """Has a method for each of `KINDS`."""

    def __init__(self, builder: Builder, prefix: Path, node: str) -> None:
        self.builder, self.prefix, self.node = builder, prefix, node
        self.agent_by_text: dict[str, int] = {}
        self.processes: dict[tuple[str | None, str | None], int] = {}
        self.by_thread: dict[tuple[str | None, str | None], int] = {}
        self.dispatches: set[tuple[int, int | None]] = set()

    def agents(self, table: Table) -> None:
        seen: dict[str, int] = defaultdict(int)
        for row in table:
            kind = row["agent_type"]
            name = f"{kind} {seen[kind]}"
            seen[kind] += 1
            owner = self.builder.processor(self.node, name, row.get("product_name", ""))
            self.agent_by_text[row["logical_node_id"]] = self.agent_by_text[f"Agent {row['logical_node_id']}"] = owner

    def calls(self, table: Table) -> None:
        for row in table:
            process = self.by_thread[row.get("guid"), row.get("thread_id")] = self._process(row)
            track = self.builder.track(process, "thread", f"Thread {row.get('thread_id', '')}")
            kind = MARKER if "MARKER" in row["domain"].upper() else CALL
            self._add(table, row, kind, row["function"], row["domain"], track, "", process)

    def kernels(self, table: Table) -> None:
        for row in table:
            self._dispatch(table, row, tuple(map(row.get, _SIZES)))

    def counters(self, table: Table) -> None:
        for row in table:
            # A run that only collected counters still says when its kernels ran.
            if (self._process(row), table.whole(row, "start_timestamp")) not in self.dispatches:
                sizes = (row.get("grid_size"), None, None, row.get("workgroup_size"), None, None)
                self._dispatch(table, row, sizes + tuple(map(row.get, _SIZES[6:])))
            track = self.builder.counter(self._agent(row["agent_id"]), row["counter_name"])
            times = table.whole(row, "start_timestamp"), table.whole(row, "end_timestamp")
            self.builder.sample(track, *times, table.number(row, "counter_value"))

    def copies(self, table: Table) -> None:
        for row in table:
            ends = [self._agent(row.get(f"{end}_agent_id", "")) for end in ("source", "destination")]
            track = self.builder.track(ends[not row["direction"].upper().endswith("TO_HOST")], "copies", "Copies")
            details = copy_arguments(row.get("size"), *(self.builder.owners[owner].name for owner in ends))
            self._add(table, row, COPY, row["direction"], "MEMORY_COPY", track, details, self._process(row))

    def memory(self, table: Table) -> None:
        for row in table:
            process = self._process(row)
            details = arguments([("bytes", row.get("allocation_size")), ("address", row.get("address"))])
            track = self.builder.track(process, "memory", "Memory")
            self._add(table, row, OTHER, row["operation"], row["kind"], track, details, process)

    def _dispatch(self, table: Table, row: Row, sizes: tuple[object, ...]) -> None:
        process = self._process(row)
        self.dispatches.add((process, table.whole(row, "start_timestamp")))
        track = self.builder.track(self._agent(row.get("agent_id", "")), "queue", f"Queue {row.get('queue_id', '')}")
        self._add(table, row, KERNEL, row["kernel_name"], "KERNEL_DISPATCH", track, launch_arguments(sizes), process)

    def _add(
        self, table: Table, row: Row, kind: int, name: str, category: str, track: int, details: str, process: int
    ) -> None:
        start, end = table.whole(row, "start_timestamp"), table.whole(row, "end_timestamp")
        link, dispatch = table.whole(row, "correlation_id"), table.whole(row, "dispatch_id")
        stream = self.builder.stream(process, row.get("stream_id") if kind in (KERNEL, COPY) else None)
        self.builder.add(start, end, kind, name, category, track, details, process, link, stream, dispatch)

    def _agent(self, text: str) -> int:
        if text not in self.agent_by_text:
            name = f"Agent {text}" if text.isdecimal() else text or "Unknown agent"
            self.agent_by_text[text] = self.builder.processor(self.node, name)
        return self.agent_by_text[text]

    def _process(self, row: Row) -> int:
        """Rows of GPU work name no process: it is their thread's, or the first one of their set of files."""
        guid, pid = row.get("guid"), row.get("process_id")
        if pid is None and (guid, row.get("thread_id")) in self.by_thread:
            return self.by_thread[guid, row.get("thread_id")]
        if (guid, pid) not in self.processes:
            label = pid or self.prefix.name.rstrip("_") or None
            process = self.processes.get((guid, None)) if pid and not self.by_thread else None
            if process is None:
                process = self.builder.process(self.node, label, recording=(self.prefix, guid))
            self.processes[guid, pid] = process
            self.processes.setdefault((guid, None), process)
        return self.processes[guid, pid]
