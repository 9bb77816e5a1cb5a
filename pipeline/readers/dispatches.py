"""Sum up the kernel traces that `rocprofv3 --kernel-trace --output-format csv` wrote, without keeping their rows."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from pipeline.readers.sheet import open_sheet

LIMIT_MB = 8192
"""The limit for the trace of one process."""
_COLUMNS = ("kernel_name", "start_timestamp", "end_timestamp")


@dataclass
class Total:
    dispatches: int = 0
    nanoseconds: int = 0


def totals(folder: Path) -> dict[str, Total]:
    """Return each kernel's total over all processes and GPUs. Raise UsageError if a trace is cut off or damaged."""
    kernels: dict[str, Total] = {}
    for path in sorted(folder.rglob("*kernel_trace.csv")):
        with open_sheet(path, set(_COLUMNS).issubset, "a kernel trace", LIMIT_MB) as sheet:
            if not sheet.places:
                raise sheet.error("has no columns Kernel_Name, Start_Timestamp and End_Timestamp.")
            name, start, end = (sheet.places[column] for column in _COLUMNS)
            for cells in sheet.rows():
                is_whole = len(cells) == len(sheet.keys)
                began, ended = (sheet.whole(cells[start]), sheet.whole(cells[end])) if is_whole else (None, None)
                if not (began and ended) or ended < began:
                    raise sheet.error("has a dispatch without usable timestamps.")
                total = kernels.get(cells[name]) or kernels.setdefault(cells[name], Total())
                total.dispatches += 1
                total.nanoseconds += ended - began
    return kernels


def architectures(folder: Path) -> Iterator[str]:
    """Yield the architecture of each GPU that the traces list."""
    for path in sorted(folder.rglob("*agent_info.csv")):
        with open_sheet(path, {"agent_type", "name"}.issubset, "a list of GPUs", LIMIT_MB) as sheet:
            rows = (dict(zip(sheet.keys, cells, strict=False)) for cells in (sheet.rows() if sheet.places else ()))
            yield from (row["name"] for row in rows if row.get("agent_type") == "GPU" and row.get("name"))
