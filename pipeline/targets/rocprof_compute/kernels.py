"""Reads what a `profile` run leaves behind: the workload (its folder of recordings), and each kernel's duration."""

import json
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from pipeline.measure.work import FinishedProcess, RunInput
from pipeline.model.kernel_names import short_names
from pipeline.model.runs import Run
from pipeline.model.workloads import BLOB_ROLE, KERNEL_METRIC, Workload, kernel_test
from variants.system.cache import digest
from variants.system.errors import UsageError

MOST_JUDGED = 20
"""The most kernels of one side that get a verdict. Each is a row of the heatmap, and makes all verdicts stricter."""
MOST_DETAILED = 50


def collect(doubt: str, inputs: Sequence[RunInput], process: FinishedProcess) -> list[Run]:
    """Return the run of `profile` itself, and a run for each kernel. The first round also stores the workload.

    `doubt` says why the numbers are not real measurements, if they are not. No kernel gets a run then.
    """
    from pipeline.readers.workloads import folder, parts, stored

    run = process.run
    if run.status != "ok" or (doubt and run.round != 1):
        return [run]
    try:
        path = _written(process.scratch, inputs)
        workload = replace(folder.read_folder(path, MOST_DETAILED), doubt=doubt)
    except UsageError as error:
        return [_noted(run, f"No GPU views of {run.case} on {run.variant}: {process.clean(str(error))}")]
    if run.round == 1:
        content = stored.dump(parts.without_secrets(parts.cleaned(workload, process.clean)))
        run = replace(run, blobs={**run.blobs, BLOB_ROLE: process.blobs.add_json(content)})
    if doubt:
        return [run]
    durations = _durations_us(workload)
    judged = _judged(process, list(durations))
    if len(durations) > MOST_JUDGED:
        run = _noted(
            run, f"In {run.test}, only the {MOST_JUDGED} kernels with most time in each version get a verdict."
        )
        durations = {name: duration for name, duration in durations.items() if name in judged}
    blank = replace(process.run, job=run.case, blobs={}, notes=())
    return [
        run,
        *(
            replace(blank, test=kernel_test(run.test, process.clean(name)), values={KERNEL_METRIC: duration})
            for name, duration in durations.items()
        ),
    ]


def _written(scratch: Path, inputs: Sequence[RunInput]) -> Path:
    """Find the workload folder that this run created.

    A workload that came with the inputs is never taken, since its old files could pass for new ones.
    """
    copies = ((scratch / item.name, item.source) for item in inputs if not item.link)
    earlier = {place / path.relative_to(source) for place, source in copies for path in source.rglob("sysinfo.csv")}
    sysinfo = min(set(scratch.rglob("sysinfo.csv")) - earlier, default=None)
    if sysinfo is None:
        raise UsageError(
            "it wrote no new workload. Give 'profile' a relative output path that does not exist, or none."
        )
    return sysinfo.parent


def _durations_us(workload: Workload) -> dict[str, float]:
    """Return each kernel's mean duration. A median would overlook some dispatches if they are of several sizes."""
    short = short_names(kernel.name for kernel in workload.kernels)
    return {short[kernel.name]: kernel.timing.mean_ns / 1000 for kernel in workload.kernels if kernel.timing}


def _judged(process: FinishedProcess, ranked: list[str]) -> set[str]:
    """Return the kernels that get a verdict: the slowest of each side's warm-up, noted in a file that all sides share.

    If they were chosen anew in each round, a borderline kernel would be kept only in its slow rounds. And every side
    must contribute, or a small kernel that the branch made the slowest would get no verdict.
    """
    choice = process.shared / f"kernels-{digest(process.run.case)}.json"
    chosen = set(json.loads(choice.read_text())) if choice.exists() else set()
    if process.run.round == 0 or not chosen:
        chosen.update(ranked[:MOST_JUDGED])
        choice.write_text(json.dumps(sorted(chosen)))
    return chosen


def _noted(run: Run, note: str) -> Run:
    return replace(run, notes=(*run.notes, note))
