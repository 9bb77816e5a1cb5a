"""rocpd databases of rocprofv3 and the ROCm Systems Profiler, schema 3.

The tables are read, never the ready-made views: their inner joins drop every row that has a missing reference.
"""

import sqlite3
from functools import cache
from pathlib import Path

from pipeline.model.traces import CALL, COPY, KERNEL, MARKER, OTHER
from pipeline.readers import sqlite
from pipeline.readers.traces import rocpd_counters
from pipeline.readers.traces.builder import TraceBuilder, arguments, copy_arguments, joined, launch_arguments
from pipeline.readers.traces.database import TimedTable, announce, connect, report_unread
from pipeline.readers.traces.rocpd_tables import Row, Tables, timed_by_kind
from variants.system.errors import UsageError

# The tables that count as read. `metadata` is among them, since it only holds the schema's version and ids.
_READ = """metadata string track event arg region sample pmc_event kernel_dispatch memory_copy memory_allocate
    info_node info_process info_thread info_agent info_queue info_stream info_pmc info_code_object info_kernel_symbol"""
_LAUNCH = """grid_size_x grid_size_y grid_size_z workgroup_size_x workgroup_size_y workgroup_size_z
    group_segment_size private_segment_size"""


def timed_tables(database: sqlite3.Connection, path: Path) -> list[TimedTable]:
    return [table for suffix in _suffixes(database, path) for table in timed_by_kind(database, suffix).values()]


def read(path: Path, builder: TraceBuilder) -> None:
    with connect(path) as database:
        suffixes = _suffixes(database, path)
        covered = {f"rocpd_{kind}{suffix}" for kind in _READ.split() for suffix in suffixes}
        for suffix in suffixes:
            recording = Tables(database, suffix, builder)
            if recording.guids and recording.guids <= builder.seen:
                builder.notes.append(f"{path.name} repeats a recording from another file; it is shown once.")
                covered |= {table for table in sqlite.tables(database) if table.endswith(suffix)}
                continue
            builder.seen |= recording.guids
            announce(database, builder, recording.timed.values())
            for key in recording.agents:
                recording.agent(*key)
            for part in (_regions, _dispatches, _copies, _allocations, _instants, rocpd_counters.read):
                part(recording)
        report_unread(database, builder, covered, suffixes)


def _suffixes(database: sqlite3.Connection, path: Path) -> list[str]:
    """The suffixes of the tables' names. Each recording has its own, and a merged file holds several recordings."""
    names = sqlite.tables(database, views=False)
    if any(name.startswith("rocpd_timestamp") for name in names):
        raise UsageError(
            f"{path} has rocpd schema 4, and only schema 3 is read. "
            "Record it with rocprofv3's --output-format json or csv."
        )
    suffixes = (name.removeprefix("rocpd_event") for name in names if name.startswith("rocpd_event"))
    return sorted(suffix for suffix in suffixes if f"rocpd_string{suffix}" in names)


def _regions(recording: Tables) -> None:
    for guid, start, end, category, link, details, message, row in recording.rows("region", "pid tid name_id"):
        pid, tid, name = row
        kind = MARKER if message or _is_marker(category) else CALL
        name, track = message or recording.string(guid, name), recording.thread(guid, pid, tid)
        recording.builder.add(start, end, kind, name, category, track, details, recording.process(guid, pid), link)


def _dispatches(recording: Tables) -> None:
    wanted = f"pid agent_id queue_id stream_id kernel_id dispatch_id {_LAUNCH}"

    @cache
    def described(guid: str, kernel: int, sizes: Row) -> tuple[str, str]:
        """A kernel's name, and the arguments of its launch."""
        shown, mangled, code, *registers = recording.kernels.get((guid, kernel), (None,) * 6)
        origin = arguments([("code object", recording.code_objects.get((guid, code), ("",))[0])])
        return shown or mangled or f"Kernel {kernel}", joined(launch_arguments((*sizes, *registers)), origin)

    for guid, start, end, category, link, details, _, row in recording.rows("kernel_dispatch", wanted):
        pid, agent, queue, stream, kernel, dispatch = row[:6]
        name, launch = described(guid, kernel, row[6:])
        details = joined(launch, details)
        track, process = recording.queue(guid, agent, queue), recording.process(guid, pid)
        stream = recording.stream(guid, pid, stream)
        recording.builder.add(start, end, KERNEL, name, category, track, details, process, link, stream, dispatch)


def _copies(recording: Tables) -> None:
    builder = recording.builder
    wanted = "pid name_id src_agent_id dst_agent_id stream_id size"
    for guid, start, end, category, link, details, _, row in recording.rows("memory_copy", wanted):
        pid, name, source, target, stream, size = row
        to_gpu = recording.agents.get((guid, target), (None, None))[1] == "GPU"
        ends = [recording.agent(guid, source), recording.agent(guid, target)]
        track = builder.track(ends[to_gpu or source is None], "copies", "Copies")
        details = joined(copy_arguments(size, *(builder.owners[owner].name for owner in ends)), details)
        name, process = recording.string(guid, name), recording.process(guid, pid)
        builder.add(
            start, end, COPY, name, category, track, details, process, link, recording.stream(guid, pid, stream)
        )


def _allocations(recording: Tables) -> None:
    for guid, start, end, category, link, details, _, row in recording.rows("memory_allocate", "pid level type size"):
        process = recording.process(guid, row[0])
        name = " ".join(word for word in row[1:3] if word)
        track = recording.builder.track(process, "memory", "Memory")
        details = joined(arguments([("bytes", row[3])]), details)
        recording.builder.add(start, end, OTHER, name, category, track, details, process, link)


def _instants(recording: Tables) -> None:
    """Adds the samples that have no counter's value, as markers without a duration."""
    plain = rocpd_counters.without_value(recording)
    for guid, time, _, category, link, details, message, row in recording.rows("sample", "track_id", plain):
        pid, tid, name = recording.tracks.get((guid, row[0]), (None,) * 3)
        name, track = message or recording.string(guid, name), recording.thread(guid, pid, tid)
        recording.builder.add(time, time, MARKER, name, category, track, details, recording.process(guid, pid), link)


@cache
def _is_marker(category: str) -> bool:
    return "marker" in category.lower() or "roctx" in category.lower()
