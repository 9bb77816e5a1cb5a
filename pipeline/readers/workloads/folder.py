"""Workload folders, from `rocprof-compute profile`."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import islice
from pathlib import Path

import yaml

from pipeline.model.workloads import GpuMetric, Values, Workload
from pipeline.readers.workloads import parts
from pipeline.readers.workloads.counters import BLOCKS, LAUNCH, Tally, Totals
from variants.system.errors import UsageError
from variants.system.text import read_text

_MERGED = re.compile(r"pmc_perf\.csv")
_PASS = re.compile(r"(?:results_|pmc_perf_)(?!.*_(?:trace|info)\.csv).+\.csv")
_LEVEL = re.compile(r"SQC?_\w*LEVEL\w*\.csv")
_CLOCKS = re.compile(r"timestamps\.csv")
_STATISTICS = ("Avg", "Min", "Max")


def counter_files(folder: Path) -> list[Path]:
    return _named(folder, _MERGED) or _named(folder, _PASS)


def belongs(path: Path) -> bool:
    """Whether the file is one of those that its folder's workload is read from."""
    name = path.name.removesuffix(".gz")
    known = name in ("sysinfo.csv", "roofline.csv", "profiling_config.yaml")
    return (known or any(kind.fullmatch(name) for kind in (_MERGED, _PASS, _LEVEL, _CLOCKS))) and bool(
        counter_files(path.parent)
    )


def is_counter_file(path: Path) -> bool:
    with parts.open_csv(path, "kernel_name") as sheet:
        return "counter_name" in sheet.places or {"dispatch_id", "gpu_id"} <= set(sheet.places)


def read_folder(folder: Path, detailed: int = parts.MOST_DETAILED) -> Workload:
    files = counter_files(folder)
    if not files:
        raise UsageError(
            f"{folder} has no counter file (pmc_perf.csv, pmc_perf_*.csv or results_*.csv, gzipped or not). "
            "Name a folder in which 'rocprof-compute profile' collected counters."
        )
    merged = bool(_named(folder, _MERGED))
    clocks = [] if merged else _named(folder, _CLOCKS)
    tally = _tally(folder, clocks, files)
    if rounded := tally.rounded:
        tally = _tally(folder, _named(folder, _CLOCKS), files)
    form = f"{'long' if tally.is_long else 'wide'} form" + ("" if merged else f", {len(files)} pass file(s)")
    if tally.is_long or not (merged or clocks):
        timed_by = "the median over the counter passes"
    else:
        timed_by = "a pass without counters" if _named(folder, _CLOCKS) else "the mean over the counter passes"
    workload = _workload(tally, detailed)
    system, about_system = _system(folder / "sysinfo.csv")
    config, about_config = _config(folder / "profiling_config.yaml")
    ceilings, about_ceilings = _ceilings(folder / "roofline.csv", config.get("device", ""))
    return replace(
        workload,
        name="/".join(folder.resolve().parts[1:][-2:]),
        source=str(folder),
        layout=f"workload folder, {form}",
        system=system,
        config=config,
        ceilings=ceilings,
        timed_by=timed_by,
        notes=(*rounded, *workload.notes, *about_system, *about_config, *about_ceilings),
    )


def read_counter_file(path: Path) -> Workload:
    tally = Tally()
    tally.read(path, timed=True)
    layout = f"counter file, {'long' if tally.is_long else 'wide'} form"
    workload = _workload(tally, parts.MOST_DETAILED)
    return replace(workload, name=path.name, source=str(path), layout=layout, notes=(*tally.rounded, *workload.notes))


def _tally(folder: Path, clocks: Sequence[Path], files: Sequence[Path]) -> Tally:
    tally = Tally()
    for path in (*clocks, *files, *_named(folder, _LEVEL)):
        tally.read(path, timed=path in (clocks or files))
    return tally


def _named(folder: Path, kind: re.Pattern[str]) -> list[Path]:
    """Of a file and its gzipped copy, only one."""
    paths = sorted((path for path in folder.iterdir() if path.is_file()), reverse=True)
    found = {name: path for path in paths if kind.fullmatch(name := path.name.removesuffix(".gz"))}
    return [found[name] for name in sorted(found, key=_natural)]


def _natural(name: str) -> str:
    return re.sub(r"\d+", lambda digits: digits[0].zfill(6), name)


def _workload(tally: Tally, detailed: int) -> Workload:
    dispatches = tally.dispatches()
    totals = [tally.totals[name] for name in dispatches]
    launch = {key: GpuMetric("Launch", "", name, _STATISTICS) for key, name in LAUNCH.items()}
    counters = sorted(map(_counter, tally.counters), key=lambda one: (one.table, one.sub_table, _natural(one.name)))
    metrics = {key: one for key, one in launch.items() if any(key in mine for mine in totals)}
    metrics.update((one.name, one) for one in counters)
    kernels = parts.ranked_kernels(dispatches, detailed)
    kernels[:detailed] = [replace(one, values=_values(metrics, [tally.totals[one.name]])) for one in kernels[:detailed]]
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
            mean = sum(one.sum for one in found) / sum(one.count for one in found)
            values += [parts.finite(mean), min(one.min for one in found), max(one.max for one in found)]
        else:
            values += [None] * len(_STATISTICS)
    return tuple(values)


def _system(path: Path) -> tuple[dict[str, str], list[str]]:
    try:
        with parts.open_csv(path, "command") as sheet:
            if sheet.titles and len(rows := list(islice(sheet.rows(), 2))) == 1:
                system = {key: cell.strip() for key, cell in zip(sheet.keys, rows[0], strict=False) if key}
                # Peaks are worked out from the clocks, so 1.600 must not pass for 1600 MHz.
                for clock in (system.get(key, "") for key in ("max_sclk", "max_mclk")):
                    if clock[:1].isdecimal():
                        sheet.number(clock)
                return system, []
        return {}, ["No system information: sysinfo.csv should have a header and one row."]
    except UsageError as error:
        return {}, [f"No system information. {error}" if path.exists() else "The folder has no sysinfo.csv."]


def _config(path: Path) -> tuple[dict[str, str], list[str]]:
    if not path.is_file():
        return {}, []
    try:
        text = read_text(path, "a profiling configuration", 1)
        # Every value as text, so that no tag is ever acted on.
        found = yaml.load(text, yaml.BaseLoader)
        # rocprof-compute's own aliases are one or two; many can multiply a small file into a huge one.
        if isinstance(found, dict) and sum(isinstance(token, yaml.AliasToken) for token in yaml.scan(text)) < 10:
            return parts.as_text({name: None if value == "null" else value for name, value in found.items()}), []
        problem = "it is not a flat list of settings"
    except (UsageError, yaml.YAMLError, RecursionError) as error:
        problem = " ".join(str(error).split())[:200]
    return {}, [f"{path.name} was left out: {problem}"]


def _ceilings(path: Path, device: str) -> tuple[dict[str, float], list[str]]:
    """Of the device that the benchmark was asked to run on, or else of the first."""
    if not path.is_file():
        return {}, []
    try:
        with parts.open_csv(path, "device") as sheet:
            rows = {row[sheet.places["device"]].strip(): row for row in sheet.rows()} if sheet.titles else {}
            if row := rows.get(device) or next(iter(rows.values()), None):
                cells = [pair for pair in zip(sheet.titles, row, strict=False) if parts.is_ceiling(pair[0])]
                if ceilings := {name: rate for name, cell in cells if (rate := sheet.number(cell))}:
                    return ceilings, []
        return {}, ["No roofline: roofline.csv should have a row for each device, with peaks such as HBMBw."]
    except UsageError as error:
        return {}, [f"No roofline. {error}"]
