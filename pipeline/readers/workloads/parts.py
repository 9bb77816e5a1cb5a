"""What the readers of analysis databases and of workload folders share."""

import json
import math
import re
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import replace
from pathlib import Path
from statistics import median

from pipeline.model.names import plural
from pipeline.model.workloads import Dispatch, Kernel, Timing, Workload
from pipeline.readers.sheet import Sheet, open_sheet
from variants.system.secrets.masking import Masker

CSV_WHAT = "a workload's file"
CSV_LIMIT_MB = 8192
"""The limit for the unpacked size of one file."""
MOST_DETAILED = 250
"""The number of kernels whose metrics are kept. Each has thousands of values, and they all go into one page."""
_DISPATCHES_FOR_EACH_DETAILED = 400
_CEILING = re.compile(r"(?:Bw|Flops|Ops)$")


def open_csv(path: Path, landmark: str) -> AbstractContextManager[Sheet]:
    """Opens a CSV file whose header is the line with the column `landmark`. Without one, the sheet has no titles."""
    return open_sheet(path, lambda keys: landmark in keys, CSV_WHAT, CSV_LIMIT_MB)


def finite(value: object) -> float | None:
    return value if isinstance(value, int | float) and math.isfinite(value) else None


def whole(value: float | None) -> int | None:
    return None if value is None else int(value)


def duration(start: float | None, end: float | None) -> float | None:
    """The time from start to end, or None if the profiler gave no usable timestamps."""
    return None if start is None or end is None or end < start or end == 0 else end - start


def ranked_kernels(dispatches: Mapping[str, Sequence[Dispatch]], detailed: int) -> list[Kernel]:
    """The kernels, sorted by total time, largest first. Start times are shifted so that the earliest dispatch is at 0.

    `detailed` is the number of kernels whose metrics are kept, and also sets how many dispatches a page may list. If
    there are more, each kernel lists only its first ones.
    """
    starts = (dispatch.start_ns for group in dispatches.values() for dispatch in group if dispatch.start_ns is not None)
    origin = min(starts, default=0)
    budget = detailed * _DISPATCHES_FOR_EACH_DETAILED
    fits = sum(map(len, dispatches.values())) <= budget
    listed = budget if fits else max(budget // len(dispatches), 10)
    kernels = []
    for name, group in dispatches.items():
        times = [dispatch.duration_ns for dispatch in group if dispatch.duration_ns is not None]
        timing = Timing(sum(times), sum(times) / len(times), median(times), min(times), max(times)) if times else None
        first = [
            dispatch if dispatch.start_ns is None else replace(dispatch, start_ns=dispatch.start_ns - origin)
            for dispatch in group[:listed]
        ]
        kernels.append(Kernel(name, len(group), timing, tuple(first)))
    return sorted(kernels, key=lambda kernel: (-kernel.timing.total_ns if kernel.timing else 1, kernel.name))


def gaps(dispatches: Mapping[str, Sequence[Dispatch]], detailed: int) -> list[str]:
    """Notes on what the workload lacks: kernels, timestamps, or the metrics of kernels past the first `detailed`."""
    notes = []
    if not dispatches:
        notes.append("No kernel was recorded. Check the kernel and dispatch filters of the profile command.")
    if untimed := sum(dispatch.duration_ns is None for group in dispatches.values() for dispatch in group):
        subject = plural(untimed, "dispatch has", "dispatches have")
        notes.append(f"{subject} no usable timestamps. Such dispatches count as calls, but not towards times.")
    if len(dispatches) > detailed:
        notes.append(
            f"Metrics are kept for the {plural(detailed, 'kernel')} with most time, of {len(dispatches)}. "
            "For another one, give rocprof-compute --kernel."
        )
    return notes


def as_text(facts: Mapping[object, object]) -> dict[str, str]:
    def text(value: object) -> str:
        if value is None or (isinstance(value, float) and math.isnan(value)):
            return ""
        return value if isinstance(value, str) else json.dumps(value, default=str, ensure_ascii=False, skipkeys=True)

    return {str(name): text(value) for name, value in facts.items()}


def is_ceiling(name: str) -> bool:
    """Whether a column of the roofline benchmark holds a peak, and not one of the low and high bounds beside it."""
    return bool(_CEILING.search(name))


def without_secrets(workload: Workload) -> Workload:
    mask = Masker()
    metrics = tuple(replace(metric, description=mask(metric.description)) for metric in workload.metrics)
    return replace(cleaned(workload, mask.setting), metrics=metrics)


def cleaned(workload: Workload, clean: Callable[[str], str]) -> Workload:
    """The workload with `clean` applied to every text in which a command line or an environment may leave a path."""
    return replace(
        workload,
        name=clean(workload.name),
        source=clean(workload.source),
        system={name: clean(value) for name, value in workload.system.items()},
        config={name: clean(value) for name, value in workload.config.items()},
        roofline_remark=clean(workload.roofline_remark),
        notes=tuple(map(clean, workload.notes)),
    )
