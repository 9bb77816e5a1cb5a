"""The .rpd files of rocmProfileData, schemas 2 and 3."""

import re
import sqlite3
from functools import cache, lru_cache
from pathlib import Path

from pipeline.model.traces import CALL, COPY, KERNEL, MARKER, NONE, OTHER
from pipeline.readers import sqlite
from pipeline.readers.traces.builder import TraceBuilder, arguments, copy_arguments, joined, launch_arguments
from pipeline.readers.traces.database import TimedTable, announce, connect, optional, report_unread

_API, _OP, _MONITOR = TimedTable("rocpd_api"), TimedTable("rocpd_op"), TimedTable("rocpd_monitor")
_READ = "metadata string ustring api op api_ops kernelapi copyapi monitor"
_LAUNCH = "stream gridX gridY gridZ workgroupX workgroupY workgroupZ groupSegmentSize privateSegmentSize"
_COPY = "stream size src dst"
_STREAM = re.compile(r"\bstream ?= ?(\w+)")
_COPY_TYPE = re.compile("copy|fill|memcpy|memset", re.IGNORECASE)


def timed_tables(database: sqlite3.Connection, _path: Path) -> list[TimedTable]:
    return [table for table in (_API, _OP, _MONITOR) if sqlite.columns(database, table.name)]


def read(path: Path, builder: TraceBuilder) -> None:
    with connect(path) as database:
        tables = timed_tables(database, path)
        announce(database, builder, tables)
        reader = _RpdReader(database, builder)
        reader.calls()
        reader.operations()
        if _MONITOR in tables:
            reader.monitors()
        report_unread(database, builder, {f"rocpd_{kind}" for kind in _READ.split()})


class _RpdReader:
    def __init__(self, database: sqlite3.Connection, builder: TraceBuilder) -> None:
        self.database, self.builder = database, builder
        self.tables = sqlite.tables(database)
        tags = (
            dict(database.execute("SELECT tag, value FROM rocpd_metadata")) if "rocpd_metadata" in self.tables else {}
        )
        self.strides = {kind: int(tags.get(f"{kind}_stride") or 0) for kind in ("pid", "gpu")}
        self.texts = "rocpd_ustring" if "rocpd_ustring" in self.tables else "rocpd_string"
        self.process, self.gpu = cache(self._process), cache(self._gpu)

    def calls(self) -> None:
        builder = self.builder
        domain = optional(self.database, _API.name, "t", "domain_id")
        columns, joins = self._requests("t")
        query = f"""SELECT t.id, t.pid, t.tid, t.start, t.end, n.string, a.string, d.string {columns}
            FROM {_API.source}
            LEFT JOIN rocpd_string n ON n.id = t.apiName_id LEFT JOIN {self.texts} a ON a.id = t.args_id
            LEFT JOIN rocpd_string d ON d.id = {domain} {joins} WHERE {_API.within(builder)}"""
        for row in self.database.execute(query):
            number, pid, tid, start, end, name, text, category = row[:8]
            process = self.process(pid)
            track = builder.track(process, "thread", f"Thread {tid}")
            if name == "UserMarker":
                builder.add(start, end, MARKER, text or name, category or name, track, "", process, number)
            else:
                details = joined(_request(row[8:])[1], _call_arguments(text))
                builder.add(start, end, CALL, name, category or "API", track, details, process, number)

    def operations(self) -> None:
        builder = self.builder
        columns, joins = self._requests("a")
        # An operation that is linked to several calls is still one operation.
        query = f"""SELECT t.gpuId, t.queueId, t.start, t.end, d.string, o.string, a.id, a.pid, x.string {columns}
            FROM {_OP.source}
            LEFT JOIN rocpd_string d ON d.id = t.description_id LEFT JOIN rocpd_string o ON o.id = t.opType_id
            LEFT JOIN (SELECT op_id, min(api_id) AS api_id FROM rocpd_api_ops GROUP BY op_id) l ON l.op_id = t.id
            LEFT JOIN rocpd_api a ON a.id = l.api_id LEFT JOIN {self.texts} x ON x.id = a.args_id
            {joins} WHERE {_OP.within(builder)}"""
        for row in self.database.execute(query):
            gpu, queue, start, end, description, op_type, call, pid, text = row[:9]
            stream_name, details = _request(row[9:])
            # A graph's launch names its stream only among its arguments.
            if stream_name is None and (named := _STREAM.search(text or "")):
                stream_name = named[1]
            process = NONE if call is None else self.process(pid)
            track = builder.track(self.gpu(gpu), "queue", f"Queue {queue}")
            kind, stream = _kind(op_type or "", bool(description)), builder.stream(process, stream_name)
            builder.add(start, end, kind, description or op_type, op_type or "", track, details, process, call, stream)

    def monitors(self) -> None:
        query = f"""SELECT deviceType, deviceId, monitorType, t.start, t.end, value FROM {_MONITOR.source}
            WHERE {_MONITOR.within(self.builder)}"""
        for device_type, device, name, start, end, value in self.database.execute(query):
            # The monitor numbers devices in its own way, so its GPU 2 need not be the operations' GPU 2.
            node, number = self._node_and_id("gpu", device)
            owner = self.builder.processor(node, f"Monitored {str(device_type).upper()} {number}")
            self.builder.sample(self.builder.counter(owner, str(name)), start, end, value)

    def _requests(self, call: str) -> tuple[str, str]:
        """The SQL columns and joins that fetch the kernel launch or copy that an API call requested.

        `call` is the alias of the table of calls in the query. `_request` reads the columns.
        """
        columns, joins = "", ""
        for table, alias, wanted in (("rocpd_kernelapi", "k", _LAUNCH), ("rocpd_copyapi", "c", _COPY)):
            columns += f", {optional(self.database, table, alias, wanted)}"
            joins += f" LEFT JOIN {table} {alias} ON {alias}.api_ptr_id = {call}.id" if table in self.tables else ""
        return columns, joins

    def _process(self, pid: int) -> int:
        return self.builder.process(*self._node_and_id("pid", pid))

    def _gpu(self, gpu: int) -> int:
        node, number = self._node_and_id("gpu", gpu)
        return self.builder.processor(node, f"GPU {number}")

    def _node_and_id(self, kind: str, number: int) -> tuple[str, int]:
        """Splits a pid or GPU id into the node's name and the id on that node.

        A file that covers several nodes stores each id as node * stride + id.
        """
        stride = self.strides[kind]
        return (f"Node {number // stride}", number % stride) if stride else ("", number)


@lru_cache(4096)
def _request(cells: tuple[object, ...]) -> tuple[object, str]:
    """The stream and the arguments of a launch or a copy."""
    launch, copy = cells[:9], cells[9:]
    return copy[0] if launch[0] is None else launch[0], launch_arguments(launch[1:]) or copy_arguments(*copy[1:])


@cache
def _kind(op_type: str, named: bool) -> int:
    if _COPY_TYPE.search(op_type):
        return COPY
    return KERNEL if named or op_type in ("KernelExecution", "Task") else OTHER


@lru_cache(4096)
def _call_arguments(text: str | None) -> str:
    pairs = [piece.partition("=") for piece in str(text or "").split(" | ")]
    if all(equals for _, equals, _ in pairs):
        return arguments((name.strip(), value.strip()) for name, _, value in pairs)
    return arguments([("arguments", text)])
