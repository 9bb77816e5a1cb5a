"""One made-up GPU run, written in each trace format. The schemas hold only what the documentation names."""

import csv
import gzip
import json
import random
import sqlite3
from contextlib import closing
from typing import NamedTuple

from pipeline.commands.view import traces
from pipeline.model.traces import KINDS

# Odd, and far past the whole numbers that a double holds.
ORIGIN = 1_700_000_000_123_456_789
PID, HOST, PRODUCT = 4242, "node7", "AMD Instinct MI300X"
TO_DEVICE = "MEMORY_COPY_HOST_TO_DEVICE"
MS = 1_000_000


class Event(NamedTuple):
    """Times count from ORIGIN. `place` is a thread's id or a queue's. A sample's value is its `link`."""

    kind: str
    name: str
    start: int
    end: int
    place: int = 1
    link: int = 0
    argument: str = ""


def small_run(gemm_ms=20, extra=()):
    """100 ms. The GPU is busy from 12 to 20 and from 30 to 55 (with gemm as it is), and from 70 to 90."""
    return [
        Event("marker", "step", 0, 100 * MS, PID, 1),
        Event("call", "hipMemcpy", 10 * MS, 21 * MS, PID, 2, "0xfeed"),
        Event("copy", TO_DEVICE, 12 * MS, 20 * MS, 1, 2),
        Event("call", "hipLaunchKernel", 25 * MS, 28 * MS, PID, 3, "0xbeef"),
        Event("kernel", "gemm<float, 4>(a, b)", 30 * MS, (30 + gemm_ms) * MS, 1, 3),
        Event("call", "hipLaunchKernel", 35 * MS + 1, 38 * MS, PID + 1, 4),
        Event("kernel", "réduire", 45 * MS, 55 * MS, 2, 4),
        Event("call", "hipLaunchKernel", 60 * MS, 63 * MS, PID, 5),
        Event("kernel", "gemm<float, 4>(a, b)", 70 * MS, 90 * MS, 1, 5),
        *extra,
    ]


def samples():
    return [Event("sample", "power", at * MS, (at + 25) * MS, link=watts) for at, watts in _POWER]


_POWER = ((0, 100), (25, 300), (50, 500), (75, 200))


def large_run(count):
    """Launches from four threads onto eight queues, with uneven times, long names, and arguments that never repeat."""
    rng = random.Random(1)
    names = [
        f"void at::native::elementwise_kernel<{n}, {'at::native::Functor<float>, ' * 5}int>(int)" for n in range(300)
    ]
    events, now = [], 0
    for link in range(1, count // 2 + 1):
        now += rng.randrange(2_000, 30_000)
        start, address = now + rng.randrange(5_000, 50_000), hex(rng.getrandbits(47))
        call, kind, name = ("hipLaunchKernel", "kernel", rng.choice(names)) if link % 10 else _COPYING
        events.append(Event("call", call, now, now + rng.randrange(1_000, 8_000), PID + link % 4, link, address))
        events.append(Event(kind, name, start, start + rng.randrange(2_000, 90_000), 1 + link % 8, link))
    return events


_COPYING = ("hipMemcpyAsync", "copy", TO_DEVICE)


def load(*paths, time_range=None):
    return traces.load(paths, time_range)


def read(*paths, time_range=None):
    (trace,) = load(*paths, time_range=time_range).traces
    return trace


def listed(trace):
    """(kind, name, start, end) of each event of a trace, in order."""
    events = trace.events
    columns = events.kind, events.name, events.start_ns, events.start_ns + events.duration_ns
    return [(KINDS[k], trace.names[n], a, b) for k, n, a, b in zip(*(c.tolist() for c in columns), strict=True)]


def gzipped(path):
    packed = path.with_name(f"{path.name}.gz")
    packed.write_bytes(gzip.compress(path.read_bytes()))
    return packed


def sql(path, script):
    with closing(sqlite3.connect(path)) as database:
        database.executescript(script)
    return path


_ROCPD = {
    "string": "string",
    "info_node": "hostname",
    "info_process": "nid pid command",
    "info_thread": "nid pid tid name",
    "info_agent": "nid type type_index name product_name",
    "info_queue": "name",
    "info_stream": "name",
    "info_kernel_symbol": "kernel_name display_name arch_vgpr_count",
    "info_pmc": "agent_id name units",
    "event": "category_id stack_id call_stack extdata",
    "arg": "event_id position name value",
    "region": "pid tid start end name_id event_id",
    "kernel_dispatch": "pid agent_id kernel_id dispatch_id queue_id stream_id start end event_id "
    "grid_size_x grid_size_y grid_size_z workgroup_size_x workgroup_size_y workgroup_size_z",
    "memory_copy": "pid start end name_id src_agent_id dst_agent_id size stream_id event_id",
    "memory_allocate": "pid type level start end size event_id",
    "track": "pid tid name_id",
    "sample": "track_id timestamp event_id",
    "pmc_event": "event_id pmc_id value",
}
_TEXT = {"guid", "string", "hostname", "command", "name", "type", "level", "units", "call_stack", "extdata"}


def _create(database, table, columns, primary="id"):
    def typed(name):
        kind = "TEXT" if name in _TEXT or name.endswith("_name") else "" if name in ("value", "stream") else "INTEGER"
        return f'"{name}" {kind}{" PRIMARY KEY" if name == primary else ""}'

    database.execute(f"CREATE TABLE IF NOT EXISTS {table} ({', '.join(map(typed, columns.split()))})")


def _numbering():
    numbers = {}
    return numbers, lambda key: numbers.setdefault(key, len(numbers) + 1)


def write_rocpd(path, events, guid="0a-1b", pid=PID, suffix=None):
    """Writing again to the same path makes a merged file; with the same `suffix`, one that shares its tables."""
    primary = "id" if suffix is None else None
    suffix = f"_{guid.replace('-', '_')}" if suffix is None else suffix
    (strings, string), (threads, thread), (kernels, kernel) = _numbering(), _numbering(), _numbering()
    rows = {table: [] for table in _ROCPD}
    for number, (kind, name, start, end, place, link, argument) in enumerate(events, 1):
        times = ORIGIN + start, ORIGIN + end
        category = {"call": "HIP_RUNTIME_API", "marker": "MARKER_CORE_RANGE_API"}.get(kind, kind.upper())
        extra = json.dumps({"message": name}) if kind == "marker" else "{}"
        rows["event"].append((string(category), 0 if kind == "sample" else link, "{}", extra))
        if argument:
            rows["arg"] += [(number, 0, "address", argument), (number, 1, "sharedMemBytes", "0")]
        if kind == "kernel":
            rows["kernel_dispatch"].append((1, 2, kernel(name), link, place, 1, *times, number, 1024, 1, 1, 64, 1, 1))
        elif kind == "copy":
            rows["memory_copy"].append((1, *times, string(name), 1, 2, 4096, 1, number))
        elif kind == "sample":
            rows["sample"].append((1, times[0], number))
            rows["pmc_event"].append((number, 1, link))
        else:
            rows["region"].append((1, thread(place), *times, string(name if kind == "call" else "roctxRange"), number))
    rows |= {
        "track": [(1, None, string("power"))],
        "info_pmc": [(2, "power", "W")],
        "info_node": [(HOST,)],
        "info_process": [(1, pid, "./app --size 4")],
        "info_thread": [(1, 1, tid, None) for tid in threads],
        "info_agent": [(1, "CPU", 0, "EPYC", "EPYC"), (1, "GPU", 0, "gfx942", PRODUCT)],
        "info_queue": [(f"Queue {number}",) for number in range(1, 9)],
        "info_stream": [("Stream 1",)],
        "info_kernel_symbol": [(f"_Z{number}", name, 32) for name, number in kernels.items()],
    }
    rows["string"] = [(text,) for text in strings]
    with closing(sqlite3.connect(path)) as database, database:
        for table, columns in _ROCPD.items():
            name = f"rocpd_{table}{suffix}"
            _create(database, name, f"id guid {columns}", primary)
            numbered = ((number, guid, *row) for number, row in enumerate(rows[table], 1))
            database.executemany(f"INSERT INTO {name} VALUES (?, ?{', ?' * len(columns.split())})", numbered)
            if suffix:
                database.execute(f"CREATE VIEW IF NOT EXISTS rocpd_{table} AS SELECT * FROM {name}")
    return path


def write_rpd(path, events, schema=2):
    strings, string = _numbering()
    texts, text = _numbering() if schema == 3 else (strings, string)
    tables = {
        "api": ("id pid tid start end apiName_id args_id", []),
        "op": ("id gpuId queueId start end description_id opType_id", []),
        "api_ops": ("id api_id op_id", []),
        "kernelapi": ("api_ptr_id stream gridX gridY gridZ workgroupX workgroupY workgroupZ", []),
        "copyapi": ("api_ptr_id stream size", []),
        "monitor": ("id deviceType deviceId monitorType start end value", []),
        "metadata": ("id tag value", [(1, "schema_version", str(schema))]),
    }
    for number, (kind, name, start, end, place, link, argument) in enumerate(events, 1):
        times = ORIGIN + start, ORIGIN + end
        if kind in ("call", "marker"):
            words = (name, argument and f"address={argument} | sharedMemBytes=0") if kind == "call" else (_MARK, name)
            tables["api"][1].append((link, PID, place, *times, string(words[0]), text(words[1])))
        elif kind == "sample":
            tables["monitor"][1].append((number, "gpu", 0, name, *times, str(link)))
        else:
            words = (name, "KernelExecution") if kind == "kernel" else ("", name)
            tables["op"][1].append((number, 0, place, *times, *map(string, words)))
            tables["api_ops"][1].append((number, link, number))
            tables[f"{kind}api"][1].append((link, 1, 1024, 1, 1, 64, 1, 1) if kind == "kernel" else (link, 1, 4096))
    tables["string"] = ("id string", [(number, word) for word, number in strings.items()])
    if schema == 3:
        tables["ustring"] = ("id string", [(number, word) for word, number in texts.items()])
    with closing(sqlite3.connect(path)) as database, database:
        for table, (columns, rows) in tables.items():
            _create(database, f"rocpd_{table}", columns, columns.split()[0])
            database.executemany(f"REPLACE INTO rocpd_{table} VALUES ({', '.join('?' * len(columns.split()))})", rows)
    return path


_MARK = "UserMarker"


def json_document(events):
    (calls, call), (kernels, kernel) = _numbering(), _numbering()
    records = {"kernel_dispatch": [], "hip_api": [], "marker_api": [], "memory_copy": []}
    cpu, gpu, one = {"handle": 70}, {"handle": 71}, {"handle": 1}
    sizes = {"grid_size": {"x": 1024, "y": 1, "z": 1}, "workgroup_size": {"x": 64, "y": 1, "z": 1}}
    for kind, name, start, end, place, link, argument in events:
        record = {"correlation_id": {"internal": link, "external": 0}, "thread_id": place}
        record |= {"start_timestamp": ORIGIN + start, "end_timestamp": ORIGIN + end}
        if kind == "kernel":
            info = {"agent_id": gpu, "queue_id": {"handle": place}, "kernel_id": kernel(name), "dispatch_id": link}
            records["kernel_dispatch"].append(record | {"dispatch_info": info | sizes, "stream_id": one})
        elif kind == "copy":
            ends = {"src_agent_id": cpu, "dst_agent_id": gpu, "bytes": 4096, "stream_id": one}
            records["memory_copy"].append(record | ends | {"kind": 1, "operation": 0})
        elif kind == "call":
            pairs = [("address", argument), ("sharedMemBytes", "0")] if argument else []
            args = [{"type": "void*", "name": key, "value": value} for key, value in pairs]
            records["hip_api"].append(record | {"kind": 0, "operation": call(name) - 1, "args": args})
        elif kind == "marker":
            records["marker_api"].append(record | {"kind": 2, "operation": 0})
    kinds = {"HIP_RUNTIME_API": list(calls), "MEMORY_COPY": [TO_DEVICE], "MARKER_CORE_RANGE_API": ["roctxRange"]}
    process = {
        "metadata": {"node": {"hostname": HOST}, "pid": PID, "command": ["./app", "--size", "4"]},
        "agents": [{"id": cpu, "type": 1}, {"id": gpu, "type": 2, "gpu_index": 0, "product_name": PRODUCT}],
        "counters": [],
        "strings": {
            "buffer_records": [{"kind": kind, "operations": names} for kind, names in kinds.items()],
            "marker_api": [{"key": event.link, "value": event.name} for event in events if event.kind == "marker"],
        },
        "kernel_symbols": [{"kernel_id": number, "formatted_kernel_name": name} for name, number in kernels.items()],
        "callback_records": {"counter_collection": []},
        "buffer_records": records,
    }
    return {"rocprofiler-sdk-tool": [process]}


def write_json(path, events):
    path.write_text(json.dumps(json_document(events)))
    return path


def write_csv(folder, events, prefix=PID):
    api = "Domain Function Process_Id Thread_Id"
    sizes = " ".join(f"{what}_Size_{axis}" for what in ("Workgroup", "Grid") for axis in "XYZ")
    files = {
        "call": ("hip_api", api, lambda e: ("HIP_RUNTIME_API", e.name, prefix, e.place)),
        "marker": ("marker_api", api, lambda e: ("MARKER_CORE_API", e.name, prefix, e.place)),
        "kernel": (
            "kernel",
            f"Kind Agent_Id Queue_Id Stream_Id Thread_Id Dispatch_Id Kernel_Name {sizes}",
            lambda e: ("KERNEL_DISPATCH", "Agent 1", e.place, 1, PID, e.link, e.name, 64, 1, 1, 1024, 1, 1),
        ),
        "copy": (
            "memory_copy",
            "Kind Direction Stream_Id Source_Agent_Id Destination_Agent_Id",
            lambda e: ("MEMORY_COPY", e.name, 1, "Agent 0", "Agent 1"),
        ),
    }
    folder.mkdir(parents=True, exist_ok=True)
    agents = f"Node_Id,Logical_Node_Id,Agent_Type,Product_Name\n0,0,CPU,EPYC\n1,1,GPU,{PRODUCT}\n"
    (folder / f"{prefix}_agent_info.csv").write_text(agents)
    for kind, (name, columns, cells) in files.items():
        with (folder / f"{prefix}_{name}_trace.csv").open("w", encoding="utf-8", newline="") as file:
            writer = csv.writer(file, quoting=csv.QUOTE_NONNUMERIC, lineterminator="\n")
            writer.writerow([*columns.split(), "Correlation_Id", "Start_Timestamp", "End_Timestamp"])
            writer.writerows((*cells(e), e.link, ORIGIN + e.start, ORIGIN + e.end) for e in events if e.kind == kind)
    return folder


WRITERS = {"rocpd": write_rocpd, "rpd": write_rpd, "json": write_json, "csv": write_csv}
