"""Reads the files beside a workload's counters. A damaged file gives a note, and the rest is still read."""

import re
from collections.abc import Collection
from itertools import islice
from pathlib import Path

import yaml

from pipeline.readers import streams
from pipeline.readers.sheet import open_sheet
from pipeline.readers.workloads import parts
from variants.system.errors import UsageError
from variants.system.text import read_text

NAMES = ("sysinfo.csv", "roofline.csv", "profiling_config.yaml")
# The columns of Omniperf 1.x, in lower case, and today's names for them.
_OLD_FACTS = {
    "host_name": "hostname",
    "host_cpu": "cpu_model",
    "host_distro": "linux_distro",
    "host_kernel": "linux_kernel_version",
    "host_rocmver": "rocm_version",
    "gpu_soc": "gpu_arch",
    "numse": "se_per_gpu",
    "numcu": "cu_per_gpu",
    "numsimd": "simd_per_cu",
    "numsqc": "sqc_per_gpu",
    "wavesize": "wave_size",
    "maxwavespercu": "max_waves_per_cu",
    "maxworkgroupsize": "workgroup_max_size",
    "sclk": "max_sclk",
    "mclk": "max_mclk",
    "l2banks": "l2_banks",
    "ldsbanks": "lds_banks_per_cu",
    "hbmbw": "hbm_bw",
}
# No column is in every version's file, so any of these marks the header.
_FACTS = {"workload_name", "command", "gpu_model", *_OLD_FACTS, *_OLD_FACTS.values()}
_ROOFLINE_LINE = re.compile(r"\[roofline\]\s*(.*(?:disabled|skip|support|unable|cannot|fail|error).*)", re.IGNORECASE)
_LOG_READ = 64 << 20


def system(path: Path) -> tuple[dict[str, str], list[str]]:
    try:
        with open_sheet(path, _FACTS.intersection, parts.CSV_WHAT, parts.CSV_LIMIT_MB) as sheet:
            if not sheet.titles:
                return {}, ["No system information: sysinfo.csv has no header with a column such as gpu_arch."]
            if len(rows := list(islice(sheet.rows(), 2))) != 1:
                return {}, ["No system information: sysinfo.csv should have one row below its header."]
            renamed = {old: new for old, new in _OLD_FACTS.items() if new not in sheet.keys}
            facts = {renamed.get(key, key): cell.strip() for key, cell in zip(sheet.keys, rows[0], strict=False) if key}
            # `number` raises an error for an ambiguous clock, such as 1.600, which may be 1.6 or 1600. Peaks are
            # computed from the clocks, so a misread one would make them wrong.
            for clock in (facts.get(key, "") for key in ("max_sclk", "max_mclk")):
                if clock[:1].isdecimal():
                    sheet.number(clock)
            return facts, []
    except UsageError as error:
        return {}, [f"No system information. {error}" if path.exists() else "The folder has no sysinfo.csv."]


def config(path: Path) -> tuple[dict[str, str], list[str]]:
    if not path.is_file():
        return {}, []
    try:
        text = read_text(path, "a profiling configuration", 1)
        # BaseLoader reads every value as text, so no tag in the file is ever acted on.
        found = yaml.load(text, yaml.BaseLoader)
        # rocprof-compute writes one or two aliases. Many of them could expand a small file into a huge one.
        if isinstance(found, dict) and sum(isinstance(token, yaml.AliasToken) for token in yaml.scan(text)) < 10:
            return parts.as_text({name: None if value == "null" else value for name, value in found.items()}), []
        problem = "it is not a flat list of settings"
    except (UsageError, yaml.YAMLError, RecursionError) as error:
        problem = " ".join(str(error).split())[:200]
    return {}, [f"{path.name} was left out: {problem}"]


def ceilings(path: Path, device: str) -> tuple[dict[str, float], list[str]]:
    """The peak rates in roofline.csv for `device`, or else for the first device, and warnings about the file."""
    if not path.is_file():
        return {}, []
    try:
        with open_sheet(path, _names_a_peak, parts.CSV_WHAT, parts.CSV_LIMIT_MB) as sheet:
            rows = list(sheet.rows()) if sheet.titles else []
            place = sheet.places.get("device")
            asked = [row for row in rows if place is not None and row[place].strip() == device]
            if row := next(iter(asked or rows), None):
                cells = [pair for pair in zip(sheet.titles, row, strict=False) if parts.is_ceiling(pair[0])]
                if found := {name: rate for name, cell in cells if (rate := sheet.number(cell))}:
                    return found, []
        return {}, ["No roofline: roofline.csv should have a row for each device, with peaks such as HBMBw."]
    except UsageError as error:
        return {}, [f"No roofline. {error}"]


def _names_a_peak(keys: Collection[str]) -> bool:
    return len(keys) > 1 and any(key.endswith(("bw", "flops", "ops")) for key in keys)


def roofline_remark(log: Path) -> str:
    """What the profiler's log says about leaving the roofline benchmark out, if anything."""
    if not log.is_file():
        return ""
    try:
        with streams.open_text(log, "a log") as text:
            found = _ROOFLINE_LINE.search(text.read(_LOG_READ))
    except UsageError:
        return ""
    return found[1].strip()[:200] if found else ""
