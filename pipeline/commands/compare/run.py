"""`perf-compare compare`: runs that exist already, gathered into one recording."""

import gc
from collections import ChainMap
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from datetime import datetime, timezone
from pathlib import Path

from pipeline import VERSION, machine
from pipeline.commands.compare import earlier
from pipeline.commands.compare.flags import CompareOptions
from pipeline.commands.compare.paths import Sources, find_sides
from pipeline.commands.compare.saved import Saved, read_saved
from pipeline.model.metrics import BUILT_IN
from pipeline.model.runs import Experiment, Plan, Recording, Run, SideInfo
from pipeline.readers.rocshmem_round import Logs, as_runs, notes, read_logs, typed_keys
from pipeline.store import outdir, recordings
from variants.system.errors import UsageError


def gather(options: CompareOptions) -> tuple[Recording, Path]:
    folder = options.report.outdir or Path("plots")
    sides = find_sides(options.baseline_label, options.baseline, options.variants)
    outdir.check(folder)
    for path, _ in (source for side in sides for source in side.stored):
        if folder.resolve() in (path, path.parent) and (folder / "runs").is_dir():
            raise UsageError(f"The report would replace {path}, which it is made from. Choose another --outdir.")
    # All that is read lives to the end, so looking for garbage among it would only cost time.
    gc.disable()
    try:
        return recordings.without_secrets(_recording(sides, options)), folder
    finally:
        gc.freeze()
        gc.enable()


def _recording(sides: Sequence[Sources], options: CompareOptions) -> Recording:
    logs = {side.name: [read_logs(files) for files in side.logs.values()] for side in sides}
    split = typed_keys([folder for folders in logs.values() for folder in folders])
    taken = earlier.take(sides)
    runs = [run for side in sides for run in _runs_of(side, logs[side.name], split)]
    saved = [read_saved(side.name, side.saved, len(side.logs)) for side in sides]
    runs += [run for one in saved for run in one.runs]
    runs += earlier.runs_of(taken, {side.name: len(side.logs) + len(side.saved) for side in sides})
    runs.sort(key=lambda run: list(logs).index(run.variant))
    warnings = [warning for one in saved for warning in one.warnings]
    for side in sides:
        remarks = _warnings(side, logs[side.name])
        if not any(run.variant == side.name for run in runs):
            raise UsageError(" ".join([f"{side.name} ({side.typed}) has no results.", *remarks, "Name other folders."]))
        warnings += remarks
    variants = [_variant(side, taken, found) for side, found in zip(sides, saved, strict=True)]
    origins = [one.origin for one in taken]
    plan = Plan(max(run.round for run in runs) or 1, any(origin.experiment.plan.adaptive for origin in origins))
    # Verdicts on runs that were added to after a report allow for that here too.
    most_added = max([plan, *(origin.experiment.plan for origin in origins)], key=lambda one: one.additions)
    plan = replace(plan, additions=most_added.additions, earlier_looks=most_added.earlier_looks)
    experiment = Experiment(
        id=recordings.new_id(),
        started=datetime.now(timezone.utc).isoformat(timespec="seconds"),
        plan=replace(plan, threshold_pct=options.report.threshold or plan.threshold_pct),
        variants=tuple(variants),
        tests=tuple(
            {t.name: t for t in (*(t for one in saved for t in one.tests), *earlier.tests_of(origins))}.values()
        ),
        has_baseline=len(sides) > 1,
        target=next((origin.experiment.target for origin in origins), _read_as(sides)),
        command=("perf-compare", *options.argv),
        folder=str(Path.cwd()),
        script=machine.started_script(),
        tool_version=VERSION,
        warnings=tuple(dict.fromkeys([*warnings, *earlier.warnings_about(origins)])),
        finished=True,
        metrics=tuple(
            {m.name: m for m in (*BUILT_IN, *(m for one in origins for m in one.experiment.metrics))}.values()
        ),
    )
    blobs: ChainMap[str, bytes] = ChainMap(*(origin.blobs for origin in origins))  # type: ignore[arg-type]
    return Recording(experiment, tuple(runs), blobs)


def _read_as(sides: Sequence[Sources]) -> str:
    return ", ".join(dict.fromkeys(name for side in sides for name in side.saved.values())) or "rocshmem"


def _runs_of(side: Sources, folders: Iterable[Logs], split: set[str]) -> Iterator[Run]:
    # Nothing shows that logs took turns with any others, not even with those that were in the same folders before.
    sitting = f"logs-{recordings.new_id()}-{side.name}"
    for number, (folder, logs) in enumerate(zip(side.logs, folders, strict=True), 1):
        for run in as_runs(logs, Run("", None, side.name, number, sitting), split):
            yield replace(run, reason=f"{run.reason} The log is in {folder.name}.") if run.reason else run


def _warnings(side: Sources, folders: Iterable[Logs]) -> list[str]:
    remarks = [remark for logs in folders for remark in logs.remarks]
    remarks += [("Passed over, since the driver does not name a test's log so", name) for name in side.strays]
    wanted = "results of a known harness" if side.saved else "rows of a rocSHMEM test as plain text"
    remarks += [(f"Passed over, since it holds no {wanted}", name) for name in side.others]
    empty = [f"{folder} holds no logs." for folder, files in side.logs.items() if not files]
    return [*notes(side.name, remarks), *empty]


def _variant(side: Sources, taken: Sequence[earlier.Taken], saved: Saved) -> SideInfo:
    count = len(side.logs) + len(side.saved)
    info = SideInfo(side.name, origin=f"{side.typed} ({count} iteration{'s' * (count > 1)})")
    if stored := [part for part in taken if part.side == side.name]:
        info = earlier.variant_of(side, stored)
    return replace(info, facts=tuple(sorted({*saved.facts, *earlier.facts_of(stored)})))
