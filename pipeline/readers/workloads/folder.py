"""Workload folders, from `rocprof-compute profile`."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from pipeline.model.names import plural
from pipeline.model.workloads import GpuMetric, Values, Workload
from pipeline.readers.workloads import native, parts, side_files
from pipeline.readers.workloads.counters import BLOCKS, LAUNCH, Tally, Totals
from variants.system.errors import UsageError

_MERGED = re.compile(r"pmc_perf\.csv")
_PASS = re.compile(r"(?:results_|pmc_perf_)(?!.*_(?:trace|info)\.csv).+\.csv")
_LEVEL = re.compile(r"SQC?_\w*LEVEL\w*\.csv")
_CLOCKS = re.compile(r"timestamps\.csv")
_MEDIAN = "the median over the counter passes"
_STATISTICS = ("Avg", "Min", "Max")


def counter_files(folder: Path) -> list[Path]:
    """The files to read a folder's counters from. A folder may hold the same counts in several forms.

    As in rocprof-compute, the native collector's files are preferred, then the merged pmc_perf.csv, then the files of
    the single passes.
    """
    split, joined = _named(folder, native.COUNTERS), _named(folder, _MERGED) or _named(folder, _PASS)
    return split if split and all(map(native.is_complete, split)) else joined or split


def belongs(path: Path) -> bool:
    """Whether the file is part of a workload folder, as sysinfo.csv is if counter files lie beside it."""
    name = path.name.removesuffix(".gz")
    kinds = (_MERGED, _PASS, _LEVEL, _CLOCKS, native.ANY_FILE)
    known = name in side_files.NAMES or any(kind.fullmatch(name) for kind in kinds)
    return known and bool(counter_files(path.parent))


def is_counter_file(path: Path) -> bool:
    with parts.open_csv(path, "kernel_name") as sheet:
        return "counter_name" in sheet.places or {"dispatch_id", "gpu_id"} <= set(sheet.places)


def read_folder(folder: Path, detailed: int = parts.MOST_DETAILED) -> Workload:
    files = counter_files(folder)
    if not files:
        raise UsageError(
            f"{folder} has no counter file (pmc_perf.csv, pmc_perf_*.csv, results_*.csv or counters_*.csv, gzipped "
            "or not). Name a folder in which 'rocprof-compute profile' collected counters."
        )
    tally, form, timed_by = _read_counters(folder, files)
    workload = _workload(tally, detailed)
    system, about_system = side_files.system(folder / "sysinfo.csv")
    config, about_config = side_files.config(folder / "profiling_config.yaml")
    ceilings, about_ceilings = side_files.ceilings(folder / "roofline.csv", config.get("device", ""))
    return replace(
        workload,
        name="/".join(folder.resolve().parts[1:][-2:]),
        source=str(folder),
        layout=f"workload folder, {form}",
        system=system,
        config=config,
        ceilings=ceilings,
        timed_by=timed_by,
        roofline_remark="" if ceilings else side_files.roofline_remark(folder / "log.txt"),
        notes=(*tally.notes, *workload.notes, *about_system, *about_config, *about_ceilings),
    )


def read_counter_file(path: Path) -> Workload:
    tally = Tally()
    tally.read(path, timed=True)
    layout = f"counter file, {'long' if tally.is_long else 'wide'} form"
    workload = _workload(tally, parts.MOST_DETAILED)
    return replace(workload, name=path.name, source=str(path), layout=layout, notes=(*tally.notes, *workload.notes))


def _read_counters(folder: Path, files: Sequence[Path]) -> tuple[Tally, str, str]:
    """The totals of the files, and two phrases for the report: the files' form, and where durations come from.

    A dispatch runs once in each counter pass, but gets one duration. A merged wide file already has it: from the pass
    without counters if there was one, or else the mean over the passes. Wide files that were not merged take it from
    timestamps.csv, if there is one. In all other cases it is the median.
    """
    if passes := native.passes(files):
        return native.tally(files), f"native form, {plural(len(passes), 'pass', 'passes')}", _MEDIAN
    merged = bool(_named(folder, _MERGED))
    clocks = [] if merged else _named(folder, _CLOCKS)
    tally = _tally(folder, clocks, files)
    if rounded := tally.notes:
        # timestamps.csv may have kept the digits that the other files lost.
        tally = _tally(folder, _named(folder, _CLOCKS), files)
        tally.notes = rounded
    form = f"{'long' if tally.is_long else 'wide'} form" + ("" if merged else f", {plural(len(files), 'pass file')}")
    if tally.is_long or not (merged or clocks):
        return tally, form, _MEDIAN
    return tally, form, "a pass without counters" if _named(folder, _CLOCKS) else "the mean over the counter passes"


def _tally(folder: Path, clocks: Sequence[Path], files: Sequence[Path]) -> Tally:
    tally = Tally()
    for path in (*clocks, *files, *_named(folder, _LEVEL)):
        tally.read(path, timed=path in (clocks or files))
    return tally


def _named(folder: Path, kind: re.Pattern[str]) -> list[Path]:
    """The folder's files whose names match, in natural order. Of a file and its gzipped copy, only one is given."""
    paths = sorted((path for path in folder.iterdir() if path.is_file()), reverse=True)
    found = {name: path for path in paths if kind.fullmatch(name := path.name.removesuffix(".gz"))}
    return [found[name] for name in sorted(found, key=_natural)]


def _natural(name: str) -> str:
    return re.sub(r"\d+", lambda digits: digits[0].zfill(6), name)


def _workload(tally: Tally, detailed: int) -> Workload:
    dispatches = tally.dispatches()
    totals = [tally.totals[name] for name in dispatches]
    launch = {key: GpuMetric("Launch", "", name, _STATISTICS) for key, name in LAUNCH.items()}
    counters = sorted(
        map(_counter, tally.counters), key=lambda metric: (metric.table, metric.sub_table, _natural(metric.name))
    )
    metrics = {key: metric for key, metric in launch.items() if any(key in kernel_totals for kernel_totals in totals)}
    metrics.update((metric.name, metric) for metric in counters)
    kernels = parts.ranked_kernels(dispatches, detailed)
    kernels[:detailed] = [
        replace(kernel, values=_values(metrics, [tally.totals[kernel.name]])) for kernel in kernels[:detailed]
    ]
    notes = tuple(parts.gaps(dispatches, detailed))
    return Workload("", "", "", tuple(kernels), tuple(metrics.values()), _values(metrics, totals), notes=notes)


def _counter(name: str) -> GpuMetric:
    block = name.partition("_")[0]
    table = f"{block}: {BLOCKS[block]}" if block in BLOCKS else f"{block} counters"
    return GpuMetric(table, "Per channel" if name.endswith("]") else "", name, _STATISTICS, kind="counter")


def _values(keys: Iterable[str], kernels: Sequence[Mapping[str, Totals]]) -> Values:
    values: list[float | None] = []
    for key in keys:
        if found := [totals[key] for totals in kernels if key in totals]:
            mean = sum(total.sum for total in found) / sum(total.count for total in found)
            values += [parts.finite(mean), min(total.min for total in found), max(total.max for total in found)]
        else:
            values += [None] * len(_STATISTICS)
    return tuple(values)
