"""The CSV output of rocprofv3: one file for each kind of event, and one set of files for each process."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path

from pipeline.model.traces import CALL, COPY, KERNEL, MARKER, OTHER
from pipeline.readers import streams
from pipeline.readers.sheet import Sheet, find_header, open_sheet
from pipeline.readers.traces import files
from pipeline.readers.traces.builder import TraceBuilder, arguments, copy_arguments, launch_arguments

# Each kind of file, with the columns by which it is recognised. Files are read in this order, since the rows of GPU
# work do not name their process, and get it from the calls that were read before.
_KINDS = {
    "agent": {"node_id", "logical_node_id", "agent_type"},
    "call": {"domain", "function", "start_timestamp", "end_timestamp"},
    "kernel": {"kind", "kernel_name", "start_timestamp", "end_timestamp"},
    "counter": {"counter_name", "counter_value", "kernel_name", "agent_id", "start_timestamp", "end_timestamp"},
    "copy": {"direction", "start_timestamp", "end_timestamp"},
    "memory": {"kind", "operation", "start_timestamp", "end_timestamp"},
}
_FILE_NAME = re.compile(
    r"(.*_)(?:agent_info|counter_collection|kernel|memory_copy|memory_allocation|scratch_memory|regions"
    r"|(?:hip|hsa|marker|rccl|rocdecode|rocjpeg|ompt)(?:_core|_compile|_runtime)?(?:_api)?)(?:_trace)?(?:\.\w+)*"
)
_SIZES = (
    *("grid_size_x", "grid_size_y", "grid_size_z", "workgroup_size_x", "workgroup_size_y", "workgroup_size_z"),
    *("lds_block_size", "scratch_size", "vgpr_count", "accum_vgpr_count", "sgpr_count"),
)
Row = dict[str, str]


def kind_of(start: str) -> str | None:
    """The kind of the file that starts with this text, as a key of `_KINDS`. It is None for any other file."""
    return _kind(find_header(start.splitlines(), _kind).keys)


def prefix_of(path: Path) -> Path | None:
    """The start of the path that all files of one process share. It is None if the file has been renamed."""
    found = _FILE_NAME.fullmatch(path.name)
    return path.absolute().parent / found[1] if found else None


def count(path: Path) -> int:
    return max(files.occurrences(path, b"\n") - 1, 0)


def earliest(path: Path) -> int | None:
    return min(filter(None, (_whole(sheet, row, "start_timestamp") for sheet, row in _rows(path))), default=None)


def read(paths: Sequence[Path], builder: TraceBuilder) -> None:
    sets: dict[Path, dict[Path, str | None]] = defaultdict(dict)
    for path in paths:
        sets[prefix_of(path) or path.absolute().parent / "_"][path] = kind_of(streams.first_text(path))
    several_folders = len({prefix.parent for prefix in sets}) > 1
    for prefix, kinds in sets.items():
        # rocprofv3 names a folder after each host.
        reader = _Reader(builder, prefix, prefix.parent.name if several_folders else "")
        for kind, path in ((kind, path) for kind in _KINDS for path in kinds if kinds[path] == kind):
            add = getattr(reader, kind)
            for sheet, row in _rows(path):
                add(sheet, row)


def _kind(keys: Collection[str]) -> str | None:
    return next((kind for kind, needed in _KINDS.items() if needed.issubset(keys)), None)


def _rows(path: Path) -> Iterator[tuple[Sheet, Row]]:
    with open_sheet(path, _kind, files.WHAT, files.RANGE_LIMIT_MB) as sheet:
        for cells in sheet.rows():
            yield sheet, dict(zip(sheet.keys, map(str.strip, cells), strict=False))


def _whole(sheet: Sheet, row: Row, column: str) -> int | None:
    number = sheet.whole(text) if (text := row.get(column)) else None
    if sheet.rounded:
        raise sheet.error(f"has {column} '{text}', which a spreadsheet has rounded.")
    return number


class _Reader:
    """Reads the files of one process. For each key of `_KINDS`, the method of that name adds one row."""

    def __init__(self, builder: TraceBuilder, prefix: Path, node: str) -> None:
        self.builder, self.prefix, self.node = builder, prefix, node
        self.agent_by_text: dict[str, int] = {}
        self.agents_of_type: dict[str, int] = defaultdict(int)
        self.processes: dict[tuple[str | None, str | None], int] = {}
        self.by_thread: dict[tuple[str | None, str | None], int] = {}
        self.dispatches: set[tuple[int, int | None]] = set()

    def agent(self, _: Sheet, row: Row) -> None:
        kind, number = row["agent_type"], row["logical_node_id"]
        if number in self.agent_by_text:
            return
        owner = self.builder.processor(self.node, f"{kind} {self.agents_of_type[kind]}", row.get("product_name", ""))
        self.agents_of_type[kind] += 1
        self.agent_by_text[number] = self.agent_by_text[f"Agent {number}"] = owner

    def call(self, sheet: Sheet, row: Row) -> None:
        process = self.by_thread[row.get("guid"), row.get("thread_id")] = self._process(row)
        track = self.builder.track(process, "thread", f"Thread {row.get('thread_id', '')}")
        kind = MARKER if "MARKER" in row["domain"].upper() else CALL
        self._add(sheet, row, kind, row["function"], row["domain"], track, "", process)

    def kernel(self, sheet: Sheet, row: Row) -> None:
        self._dispatch(sheet, row, tuple(map(row.get, _SIZES)))

    def counter(self, sheet: Sheet, row: Row) -> None:
        start, end = _whole(sheet, row, "start_timestamp"), _whole(sheet, row, "end_timestamp")
        # A run that only collected counters still says when its kernels ran.
        if (self._process(row), start) not in self.dispatches:
            sizes = (row.get("grid_size"), None, None, row.get("workgroup_size"), None, None)
            self._dispatch(sheet, row, sizes + tuple(map(row.get, _SIZES[6:])))
        track = self.builder.counter(self._agent(row["agent_id"]), row["counter_name"])
        self.builder.sample(track, start, end, sheet.number(row["counter_value"]))

    def copy(self, sheet: Sheet, row: Row) -> None:
        ends = [self._agent(row.get(f"{end}_agent_id", "")) for end in ("source", "destination")]
        track = self.builder.track(ends[not row["direction"].upper().endswith("TO_HOST")], "copies", "Copies")
        details = copy_arguments(row.get("size"), *(self.builder.owners[owner].name for owner in ends))
        self._add(sheet, row, COPY, row["direction"], "MEMORY_COPY", track, details, self._process(row))

    def memory(self, sheet: Sheet, row: Row) -> None:
        process = self._process(row)
        details = arguments([("bytes", row.get("allocation_size")), ("address", row.get("address"))])
        track = self.builder.track(process, "memory", "Memory")
        self._add(sheet, row, OTHER, row["operation"], row["kind"], track, details, process)

    def _dispatch(self, sheet: Sheet, row: Row, sizes: tuple[object, ...]) -> None:
        process = self._process(row)
        self.dispatches.add((process, _whole(sheet, row, "start_timestamp")))
        track = self.builder.track(self._agent(row.get("agent_id", "")), "queue", f"Queue {row.get('queue_id', '')}")
        self._add(sheet, row, KERNEL, row["kernel_name"], "KERNEL_DISPATCH", track, launch_arguments(sizes), process)

    def _add(
        self, sheet: Sheet, row: Row, kind: int, name: str, category: str, track: int, details: str, process: int
    ) -> None:
        start, end = _whole(sheet, row, "start_timestamp"), _whole(sheet, row, "end_timestamp")
        link, dispatch = _whole(sheet, row, "correlation_id"), _whole(sheet, row, "dispatch_id")
        stream = self.builder.stream(process, row.get("stream_id") if kind in (KERNEL, COPY) else None)
        self.builder.add(start, end, kind, name, category, track, details, process, link, stream, dispatch)

    def _agent(self, text: str) -> int:
        if text not in self.agent_by_text:
            name = f"Agent {text}" if text.isdecimal() else text or "Unknown agent"
            self.agent_by_text[text] = self.builder.processor(self.node, name)
        return self.agent_by_text[text]

    def _process(self, row: Row) -> int:
        """The builder's index for the process that a row belongs to.

        A row of GPU work has no process id. It gets the process of its thread, or else the first process in these
        files.
        """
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
