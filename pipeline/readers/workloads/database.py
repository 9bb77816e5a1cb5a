"""Analysis databases, from `rocprof-compute analyze --output-format db`.

The schema has changed with most releases, and its version number has not always kept up. So each part is looked
for by the tables and columns that have held it.
"""

import json
import re
import sqlite3
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from pipeline.model.workloads import Dispatch, GpuMetric, RooflinePoint, Values, Workload
from pipeline.readers import sqlite
from pipeline.readers.workloads import parts
from variants.system.errors import UsageError

LIMIT_MB = 4096
WHAT = "an analysis database"
_LEVELS = ("L0", "L1", "L2", "HBM", "LDS")
_DEFINITION = ("table_name", "sub_table_name", "name", "unit", "description", "metric_id")
_RENAMED_STATISTICS = {"Pct of Peak": "Percent of Peak"}
_RATIOS_OF_SUMS_SINCE = [3, 7]
_Definition = tuple[str, ...]
_MetricValue = tuple[str | None, _Definition, str, object]
"""One value: its kernel (None for the whole workload), its metric, the name of the statistic, and the number."""


class _Tables:
    def __init__(self, database: sqlite3.Connection) -> None:
        self._database = database
        names = (name for name in sqlite.tables(database, views=False) if name.startswith("compute_"))
        self._columns = {name.removeprefix("compute_"): sqlite.columns(database, name) for name in names}

    def has(self, table: str, *columns: str) -> bool:
        return table in self._columns and set(columns) <= set(self._columns[table])

    def rows(self, table: str, *columns: str, **among: Sequence[int]) -> Iterator[tuple[Any, ...]]:
        """The given columns of the rows whose `among` columns have one of the given values.

        There are no rows if the table or an `among` column is absent. Any other absent column gives None.
        """
        if not self.has(table, *among):
            return iter(())
        chosen = ", ".join(sqlite.quoted(name) if self.has(table, name) else "NULL" for name in columns)
        where = " AND ".join(f"{name} IN ({','.join(str(int(key)) for key in keys)})" for name, keys in among.items())
        return self._database.execute(f"SELECT {chosen} FROM compute_{table} WHERE {where or 1}")


def is_analysis_database(path: Path) -> bool:
    if not sqlite.is_database(path):
        return False
    with sqlite.open_database(path, WHAT, LIMIT_MB) as database:
        return any(name.startswith("compute_") for name in sqlite.tables(database))


def read_database(path: Path) -> list[Workload]:
    with sqlite.open_database(path, WHAT, LIMIT_MB) as database:
        tables = _Tables(database)
        by_kernel = tables.has("kernel", "kernel_uuid", "workload_id", "kernel_name")
        if not tables.has("workload", "workload_id") or not (
            tables.has("dispatch", "kernel_uuid") if by_kernel else tables.has("dispatch", "workload_id", "kernel_name")
        ):
            raise UsageError(
                f"{path} lacks the tables compute_workload, compute_kernel and compute_dispatch as schemas 1.0 to 3.0 "
                "have them. Write it again with 'rocprof-compute analyze --output-format db', or upgrade perf-compare."
            )
        version, schema = next(tables.rows("metadata", "compute_version", "schema_version"), (None, None))
        layout = f"analysis database, schema {schema or 'unknown'}, rocprof-compute {version or 'of unknown version'}"
        release = [int(part) for part in re.findall(r"[0-9]{1,9}", str(version))]
        blank = Workload("", str(path), layout, (), averages_ratios=release < _RATIOS_OF_SUMS_SINCE)
        try:
            keys = [workload_id for (workload_id,) in tables.rows("workload", "workload_id")]
            found = [_workload(tables, workload_id, blank) for workload_id in keys]
        except (TypeError, ValueError) as error:
            raise sqlite3.DataError(f"a key is not a number ({error})") from None
    if not found:
        raise UsageError(f"{path} is an analysis database with no workload in it. Run the analysis again.")
    return found


def _workload(tables: _Tables, workload_id: int, blank: Workload) -> Workload:
    extras = ("sys_info_extdata", "profiling_config_extdata", "roofline_bench_extdata")
    name, sub_name, *texts = next(tables.rows("workload", "name", "sub_name", *extras, workload_id=[workload_id]))
    objects = {column: _object(text) for text, column in zip(texts, extras, strict=True)}
    notes = [f"The column {column} is damaged, and was left out." for column in extras if objects[column] is None]
    system, config, benchmark = (found or {} for found in objects.values())
    names = {
        uuid: str(text or "")
        for uuid, text in tables.rows("kernel", "kernel_uuid", "kernel_name", workload_id=[workload_id])
    }
    dispatches = _dispatches(tables, workload_id, names)
    kernels = parts.ranked_kernels(dispatches, parts.MOST_DETAILED)
    detailed = {kernel.name for kernel in kernels[: parts.MOST_DETAILED]}
    metrics, values = _as_columns(
        _metric_values(tables, workload_id, {uuid: text for uuid, text in names.items() if text in detailed})
    )
    points = _roofline_points(tables, workload_id, names)
    return replace(
        blank,
        name="/".join(str(part) for part in (name, sub_name) if part) or f"workload {workload_id}",
        kernels=tuple(
            replace(kernel, values=values.get(kernel.name, ()), roofline=points.get(kernel.name)) for kernel in kernels
        ),
        metrics=metrics,
        values=values.get(None, ()),
        system=parts.as_text(system),
        config=parts.as_text(config),
        ceilings=_ceilings(tables, workload_id, benchmark, config.get("device")),
        notes=(*notes, *parts.gaps(dispatches, parts.MOST_DETAILED)),
    )


def _object(text: object) -> dict[Any, Any] | None:
    """The JSON object in a cell. An empty cell gives an empty object, and a damaged one gives None."""
    try:
        found = json.loads(str(text or "null"))
    except (ValueError, RecursionError):
        return None
    return {} if found is None else found if isinstance(found, dict) else None


def _dispatches(tables: _Tables, workload_id: int, names: Mapping[int, str]) -> dict[str, list[Dispatch]]:
    found: dict[str, list[Dispatch]] = {name: [] for name in names.values()}
    columns = ("dispatch_id", "gpu_id", "start_timestamp", "end_timestamp", "duration")
    for name, *cells in _of_kernels(tables, "dispatch", columns, workload_id, names):
        number, gpu, start, end, length = map(parts.finite, cells)
        length = parts.duration(start, end) if length is None else length
        # A start of zero is unknown: a database that was made from long-form counter files has zero for every start.
        found.setdefault(name, []).append(Dispatch(parts.whole(number), parts.whole(gpu), length, start or None))
    return found


def _of_kernels(
    tables: _Tables, table: str, columns: Sequence[str], workload_id: int, names: Mapping[int, str]
) -> Iterator[tuple[Any, ...]]:
    """The given columns of a table's rows for one workload, each row preceded by its kernel's name.

    Old schemas have the name in the row. Later ones have a kernel_uuid, and only the kernels in `names` are read.
    """
    if tables.has(table, "kernel_uuid"):
        rows = tables.rows(table, "kernel_uuid", *columns, kernel_uuid=list(names))
        return ((names[uuid], *cells) for uuid, *cells in rows)
    return (
        (str(name or ""), *cells)
        for name, *cells in tables.rows(table, "kernel_name", *columns, workload_id=[workload_id])
    )


def _metric_values(tables: _Tables, workload_id: int, names: Mapping[int, str]) -> Iterator[_MetricValue]:
    def definition(cells: Sequence[object]) -> _Definition:
        return tuple("" if cell is None else str(cell) for cell in cells)

    statistic = ("metric_uuid", "value_name", "value")
    rows = tables.rows("metric_definition", "metric_uuid", *_DEFINITION, workload_id=[workload_id])
    defined = {uuid: definition(cells) for uuid, *cells in rows}
    for uuid, label, value in tables.rows("workload_metric_value", *statistic, workload_id=[workload_id]):
        if uuid in defined:
            yield None, defined[uuid], label, value
    for table in ("kernel_metric_value", "metric_value"):
        for kernel, uuid, label, value in tables.rows(table, "kernel_uuid", *statistic, kernel_uuid=list(names)):
            if uuid in defined:
                yield names[kernel], defined[uuid], label, value

    # Before 1.2, each row of `metric` belongs to one kernel, or in 1.0 to the workload.
    owner = {"kernel_uuid": list(names)} if tables.has("metric", "kernel_uuid") else {"workload_id": [workload_id]}
    rows = tables.rows("metric", "metric_uuid", "kernel_uuid", *_DEFINITION, **owner)
    owned = {uuid: (names.get(kernel), definition(cells)) for uuid, kernel, *cells in rows}
    for uuid, label, value in tables.rows("value", *statistic):
        if uuid in owned:
            yield *owned[uuid], label, value

    # From 3.0, the roofline's metrics have a table of their own.
    known = {cells[-1] for cells in defined.values()}
    columns = ("metric", "unit", "metric_id", "table_id", "value", "peak", "percent_of_peak")
    for kernel, name, unit, number, table_id, *cells in _of_kernels(
        tables, "kernel_roofline_metric", columns, workload_id, names
    ):
        if number not in known:
            title = "Roofline Plot Points" if table_id == 402 else "Roofline Performance Rates"
            metric = definition(("Roofline", title, name, unit, "", number))
            for label, value in zip(("Value", "Peak (Empirical)", "Percent of Peak"), cells, strict=True):
                yield kernel, metric, label, value


def _as_columns(metric_values: Iterator[_MetricValue]) -> tuple[tuple[GpuMetric, ...], dict[str | None, Values]]:
    """The metrics in the order of their ids, and each kernel's values in that order, by the kernel's name.

    The values of the whole workload are under the key None.
    """
    slots: dict[_Definition, dict[str, int]] = defaultdict(dict)
    found: dict[str | None, dict[int, object]] = defaultdict(dict)
    count = 0
    for owner, metric, label, value in metric_values:
        slot = slots[metric].setdefault(_RENAMED_STATISTICS.get(label) or str(label or "Value"), count)
        count += slot == count
        found[owner][slot] = value
    ordered = sorted(slots, key=lambda metric: [int(part) for part in re.findall(r"[0-9]{1,9}", metric[-1])])
    order = [slot for metric in ordered for slot in slots[metric].values()]
    metrics = tuple(_metric(metric, tuple(slots[metric])) for metric in ordered)
    return metrics, {
        owner: tuple(parts.finite(by_slot.get(slot)) for slot in order) for owner, by_slot in found.items()
    }


def _metric(definition: _Definition, statistics: tuple[str, ...]) -> GpuMetric:
    table, sub_table, name, unit, description, number = definition
    return GpuMetric(table or "Other", sub_table, name, statistics, unit, description, number)


def _roofline_points(tables: _Tables, workload_id: int, names: Mapping[int, str]) -> dict[str, RooflinePoint]:
    table = "kernel_roofline_data" if tables.has("kernel_roofline_data") else "roofline_data"
    columns = ("total_flops", *(f"{level.lower()}_cache_data" for level in _LEVELS))
    points = {}
    for name, rate, *cells in _of_kernels(tables, table, columns, workload_id, names):
        if parts.finite(rate) is not None:
            levels = zip(_LEVELS, cells, strict=True)
            points[name] = RooflinePoint(rate, {level: value for level, value in levels if parts.finite(value)})
    return points


def _ceilings(tables: _Tables, workload_id: int, benchmark: Mapping[str, object], device: object) -> dict[str, float]:
    by_device: dict[object, dict[str, object]] = defaultdict(dict)
    for table, column in (("roofline_bandwidth_ceiling", "bandwidth"), ("roofline_compute_ceiling", "peak")):
        for number, name, value in tables.rows(
            table, "device_id", "benchmark_column", column, workload_id=[workload_id]
        ):
            by_device[str(number)][str(name)] = value
    chosen = by_device.get(str(device)) or next(iter(by_device.values()), benchmark)
    return {name: rate for name, value in chosen.items() if parts.is_ceiling(name) and (rate := parts.finite(value))}
