"""The recorded GPU workloads that `analyze` tests read, at any number of dispatches."""

from pathlib import Path
from typing import NamedTuple

from pipeline.targets.inputs import cached_copy
from pipeline.targets.options import TargetOptions
from pipeline.targets.rocprof_compute import scaling
from pipeline.targets.test import CannotRunError, CommandContext
from variants.system.cache import cached, digest
from variants.system.files import start_of

FOLDER = "tests/workloads/vcopy"
ROCPD = "rocpd"
"""Stands in place of a GPU's name for any recording in the rocpd format."""
# Long-form recordings take hundreds of rows per dispatch, and every run needs a fresh copy.
_LARGEST_SCALED_BYTES = 2 << 30
_FIX = "Pass --own-workloads to let each revision read its own, or --workload with one that both can read."


class ChosenWorkload(NamedTuple):
    folder: Path | None
    problem: str = ""
    """If `folder` is None, why there is no recording. Otherwise, a hint to show if the side fails on the recording."""


def choose(options: TargetOptions, gpu_model: str, context: CommandContext) -> ChosenWorkload:
    """Choose the recording that a side reads, scaled to the test's size.

    It is the one of --workload, else the side's own with --own-workloads, and otherwise the baseline's.
    """
    if options.workload:
        hint = "The workload format changed in 3.2, 3.8 and 3.9; if it cannot read yours, record it again."
        return ChosenWorkload(cached_copy(options.workload.resolve(), context.workdir), hint)
    owner = context.build if options.own_workloads else context.reference
    gpu_model = _name_in(owner.source / FOLDER, gpu_model)
    recorded, own_recording = (build.source / FOLDER / gpu_model for build in (owner, context.build))
    if not recorded.is_dir():
        return ChosenWorkload(None, f"{owner.name} has no {FOLDER}/{gpu_model}; name a recording with --workload")
    folder = cached_copy(recorded, context.workdir)
    hint = ""
    if own_recording.is_dir() and cached_copy(own_recording, context.workdir) != folder:
        hint = f"It was given the recording of {owner.name}, and its own differs: the format may have changed. {_FIX}"
    if context.size is None:
        return ChosenWorkload(folder, hint)
    dispatches = int(context.size)
    if scaling.bytes_per_dispatch(folder) * dispatches > _LARGEST_SCALED_BYTES:
        return ChosenWorkload(None, f"{dispatches} dispatches of this recording would take over 2 GB")
    key = digest(folder.parent.name, dispatches, scaling.METHOD)
    return ChosenWorkload(
        cached(context.workdir / "inputs" / key, lambda into: scaling.scale(folder, into, dispatches)), hint
    )


def _name_in(folder: Path, gpu_model: str) -> str:
    """Return the name of a GPU model's recording in `folder`, which is the model's name.

    For `ROCPD`, the folder is searched for a recording in that format, since its name differs between versions.
    """
    if gpu_model != ROCPD:
        return gpu_model
    names = sorted(
        (path.name for path in folder.glob("*") if _is_long_form(path)), key=lambda name: ("MI300X" not in name, name)
    )
    if not names:
        raise CannotRunError(f"no recording in {FOLDER} was made with rocpd")
    return names[0]


def _is_long_form(recording: Path) -> bool:
    """Return whether the recording has a row for each counter of a dispatch, as those made with rocpd do."""
    return any(recording.glob("results_*.csv*")) or b"Counter_Name" in start_of(recording / "pmc_perf.csv", 4096)
