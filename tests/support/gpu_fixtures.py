"""Small analysis databases in every schema, and workload folders in every layout, all of one made-up run."""

import csv
import gzip
import json
import sqlite3
from contextlib import closing

GEMM = "void blas::gemm<float, 128>(float const*, float*, int)"
COPY = "copy(double*, double*)"
DURATIONS = {COPY: [100, 300], GEMM: [4000, 1000, 2500]}
SCHEMAS = ("1.0.0", "1.1.0", "1.2.0", "1.3.0", "1.4.0", "2.2.0", "3.0.0")
CEILINGS = {"HBMBw": 1400.0, "L2Bw": 5000.0, "FP32Flops": 20000.0, "MFMAF32Flops": 40000.0, "FP64Flops": 10000.0}
SYSTEM = {"command": "./app", "gpu_arch": "gfx90a", "num_xcd": 1, "cu_per_gpu": 100, "max_sclk": 1000}
SOL = "System Speed-of-Light"
# Id, table, sub-table, name and unit; then the first kernel's values. The nth kernel has n times as much.
METRICS = [
    ("10.1.0", "L2 Cache", "Accesses", "Read BW", "GB/s", {"Avg": 50.0, "Min": None}),
    ("2.1.0", SOL, SOL, "VALU Utilization", "Pct", {"Avg": 12.5, "Peak": 100.0, "Pct of Peak": 12.5}),
    ("3.1.0", "Memory Chart", "Memory Chart", "L2 Hit", None, {"Value": 40.0}),
]
WHOLE_FACTOR = 1.5


def make_database(path, schema="1.3.0", *, durations=DURATIONS, metrics=METRICS, names=("app",), system=SYSTEM):
    tables = {"metadata": [{"compute_version": "3.x", "schema_version": schema}]}

    def add(table, key=None, **row):
        rows = tables.setdefault(table, [])
        rows.append({key: len(rows) + 1, **row} if key else row)
        return len(rows)

    for name in names:
        extras = {"sys_info": system, "profiling_config": {"device": 1, "filter_blocks": ["2"]}}
        extras["roofline_bench"] = CEILINGS if schema < "3" else None
        texts = {f"{key}_extdata": json.dumps(value) for key, value in extras.items()}
        workload = {"workload_id": add("workload", "workload_id", name=name, sub_name="MI200", **texts)}
        kernels = _add_kernels(add, schema, workload, durations)
        _add_metrics(add, schema, workload, kernels, metrics)
        if schema >= "3":
            _add_ceilings(add, workload)
    with closing(sqlite3.connect(path)) as database, database:
        for table, rows in tables.items():
            database.execute(f"CREATE TABLE compute_{table} ({', '.join(rows[0])})")
            marks = ", ".join("?" * len(rows[0]))
            database.executemany(f"INSERT INTO compute_{table} VALUES ({marks})", [[*row.values()] for row in rows])
    return path


def _add_kernels(add, schema, workload, durations):
    kernels, clock = [], 10**16
    for name, lengths in durations.items():
        by_name = {**workload, "kernel_name": name}
        kernel = by_name if schema < "1.1" else {"kernel_uuid": add("kernel", "kernel_uuid", **by_name)}
        kernels.append(kernel)
        for number, length in enumerate(lengths):
            times = {"start_timestamp": clock, "end_timestamp": (clock := clock + length)}
            add(
                "dispatch",
                **kernel,
                dispatch_id=number,
                gpu_id=0,
                **({"duration": length} if schema < "1.1" else times),
            )
        levels = {"hbm_cache_data": 2.0, "l2_cache_data": 0.5, **({"lds_cache_data": 8.0} if schema >= "1.4" else {})}
        table = "roofline_data" if schema < "1.3" else "kernel_roofline_data"
        add(table, **(by_name if schema < "1.2" else kernel), total_flops=100.0 * len(kernels), **levels)
        if schema >= "3":
            about = {"table_id": 401, "metric_id": "4.1.0", "metric": "HBM Bandwidth", "unit": "GB/s"}
            add("kernel_roofline_metric", **kernel, **about, value=700.0, peak=1400.0, percent_of_peak=50.0)
    return kernels


def _add_metrics(add, schema, workload, kernels, metrics):
    owners = [(kernel, place) for place, kernel in enumerate(kernels, 1)] if schema >= "1.1" else []
    if not "1.1" <= schema < "1.3":
        owners.append((workload, WHOLE_FACTOR))
    for number, table, sub_table, name, unit, values in metrics:
        about = {"metric_id": number, "table_name": table, "sub_table_name": sub_table, "name": name, "unit": unit}
        about["description"] = f"What {name} means."
        uuid = add("metric_definition", "metric_uuid", **workload, **about) if schema >= "1.2" else None
        for owner, factor in owners:
            if schema < "1.2":
                target, keys = "value", {"metric_uuid": add("metric", "metric_uuid", **owner, **about)}
            else:
                prefix = "" if schema < "1.3" else "workload_" if owner is workload else "kernel_"
                target, keys = f"{prefix}metric_value", {"metric_uuid": uuid, **owner}
            for statistic, value in values.items():
                add(target, **keys, value_name=statistic, value=value and value * factor)


def _add_ceilings(add, workload):
    for device, factor in ((0, 0.5), (1, 1)):
        for name, rate in CEILINGS.items():
            table, column = ("bandwidth", "bandwidth") if name.endswith("Bw") else ("compute", "peak")
            add(
                f"roofline_{table}_ceiling",
                **workload,
                device_id=device,
                benchmark_column=name,
                **{column: rate * factor},
            )


LAYOUTS = ("wide", "wide passes", "long", "long passes", "long passes gzipped", "long gzipped", "native gzipped")
# A kernel's nth dispatch counts n times as much.
COUNTERS = {"SQ_WAVES": 10, "TCC_HIT_sum": 30, "TCC_MISS_sum": 10, "TCC_MISS[3]": 2}


def write_csv(path, rows):
    with (gzip.open if path.suffix == ".gz" else open)(path, "wt", newline="", encoding="utf-8") as stream:
        writer = csv.DictWriter(stream, rows[0])
        writer.writeheader()
        writer.writerows(rows)


def make_folder(path, layout="wide", *, durations=DURATIONS, counters=COUNTERS, system=SYSTEM):
    path.mkdir(parents=True, exist_ok=True)
    write_csv(path / "sysinfo.csv", [system])
    write_csv(path / "roofline.csv", [{"device": 0, **CEILINGS, "HBMBwLow": 1.0}])
    (path / "profiling_config.yaml").write_text("device: -1\nkernel: null\nremaining:\n- ./app\n")
    names = list(counters)
    passes = [names] if layout == "wide" else [names[::2], names[1::2]]
    files = [_pass(layout, number, {n: counters[n] for n in mine}, durations) for number, mine in enumerate(passes)]
    suffix = ".csv.gz" if "gzipped" in layout else ".csv"
    if "native" in layout:
        for number, rows in enumerate(files):
            write_native(path, f"pmc_perf_{number}_{700 + number}{suffix}", rows, passes[number])
    elif "passes" in layout:
        for number, rows in enumerate(files):
            write_csv(path / f"{'results_' * ('long' in layout)}pmc_perf_{number}{suffix}", rows)
    else:
        write_csv(path / f"pmc_perf{suffix}", [row for rows in files for row in rows])
    return path


def write_native(path, ending, rows, counters):
    """One process's files in one pass, from wide rows. Each count is spread over two copies of its block."""
    ids = {name: 7 + place for place, name in enumerate(dict.fromkeys(row["Kernel_Name"] for row in rows))}
    copied = ("Dispatch_ID", "Grid_Size", "Start_Timestamp", "End_Timestamp")
    files = {
        "agents": [{"node_id": 3}, {"node_id": 2}],
        "kernel_symbols": [{"kernel_id": key, "kernel_name": name, "arch_vgpr": 8} for name, key in ids.items()],
        "dispatch": [
            {**{name.lower(): row[name] for name in copied}, "gpu_id": 2, "kernel_id": ids[row["Kernel_Name"]]}
            for row in reversed(rows)
        ],
        "counters": [
            {"dispatch_id": row["Dispatch_ID"], "counter_name": name, "counter_value": row[name] * part}
            for part in (0.25, 0.75)
            for row in rows
            for name in counters
        ],
    }
    for kind, lines in files.items():
        write_csv(path / f"{kind}_{ending}", lines)


def _pass(layout, number, counters, durations):
    rows, clock = [], 10**16 + number * 10**9
    dispatches = [(name, turn, length) for name, lengths in durations.items() for turn, length in enumerate(lengths, 1)]
    for place, (name, turn, length) in enumerate(dispatches):
        row = {"Dispatch_ID": place, "Kernel_Name": name, "GPU_ID": 0, "Grid_Size": 1024, "Arch_VGPR": 8}
        row |= {"Start_Timestamp": clock, "End_Timestamp": (clock := clock + length)}
        values = {counter: value * turn for counter, value in counters.items()}
        long_rows = [{**row, "Counter_Name": counter, "Counter_Value": value} for counter, value in values.items()]
        rows += long_rows if "long" in layout else [{**row, **values}]
    return rows


def readings(workload, owner):
    """The values of a kernel or of the whole workload, by metric and statistic."""
    slots = [(metric.name, statistic) for metric in workload.metrics for statistic in metric.statistics]
    return dict(zip(slots, owner.values, strict=True)) if owner.values else {}
