"""`perf-compare compare` gathers runs that exist already into one recording."""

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
from pipeline.model.names import plural
from pipeline.model.runs import Experiment, Plan, Recording, Run, SideInfo
from pipeline.readers.rocshmem_round import Logs, as_runs, notes, read_logs, typed_keys
from pipeline.store import outdir, recordings
from variants.system.errors import UsageError


def gather(options: CompareOptions) -> tuple[Recording, Path]:
    """Reads all sides into one recording. Also returns the folder that the report goes to."""
    folder = options.report.outdir or Path("plots")
    sides = find_sides(options.baseline_label, options.baseline, options.variants)
    outdir.check(folder)
    for path, _ in (source for side in sides for source in side.stored):
        if folder.resolve() in (path, path.parent) and (folder / "runs").is_dir():
            raise UsageError(f"The report would replace {path}, which it is made from. Choose another --outdir.")
    # Everything that is read is kept until the end, so the garbage collector would only cost time.
    gc.disable()
    try:
        return recordings.without_secrets(_recording(sides, options)), folder
    finally:
        gc.freeze()
        gc.enable()


def _recording(sides: Sequence[Sources], options: CompareOptions) -> Recording:
    logs = {side.name: [read_logs(files) for files in side.logs.values()] for side in sides}
    split = typed_keys([folder for folders in logs.values() for folder in folders])
    stored_variants = earlier.load_variants(sides)
    runs = [run for side in sides for run in _runs_of(side, logs[side.name], split)]
    saved = [read_saved(side.name, side.saved, len(side.logs)) for side in sides]
    runs += [run for side_files in saved for run in side_files.runs]
    runs += earlier.runs_of(stored_variants, {side.name: len(side.logs) + len(side.saved) for side in sides})
    runs.sort(key=lambda run: list(logs).index(run.variant))
    warnings = [warning for side_files in saved for warning in side_files.warnings]
    for side in sides:
        remarks = _warnings(side, logs[side.name])
        if not any(run.variant == side.name for run in runs):
            raise UsageError(" ".join([f"{side.name} ({side.typed}) has no results.", *remarks, "Name other folders."]))
        warnings += remarks
    variants = [_variant(side, stored_variants, found) for side, found in zip(sides, saved, strict=True)]
    origins = [variant.origin for variant in stored_variants]
    plan = Plan(max(run.round for run in runs) or 1, any(origin.experiment.plan.adaptive for origin in origins))
    # A recording to which rounds were added after a report has stricter verdicts. This comparison inherits that.
    most_added = max([plan, *(origin.experiment.plan for origin in origins)], key=lambda candidate: candidate.additions)
    plan = replace(plan, additions=most_added.additions, earlier_looks=most_added.earlier_looks)
    tests = [*(test for side_files in saved for test in side_files.tests), *earlier.tests_of(origins)]
    metrics = [*BUILT_IN, *(metric for origin in origins for metric in origin.experiment.metrics)]
    experiment = Experiment(
        id=recordings.new_id(),
        started=datetime.now(timezone.utc).isoformat(timespec="seconds"),
        plan=replace(plan, threshold_pct=options.report.threshold or plan.threshold_pct),
        variants=tuple(variants),
        tests=tuple({test.name: test for test in tests}.values()),
        has_baseline=len(sides) > 1,
        target=next((origin.experiment.target for origin in origins), _formats_read(sides)),
        command=("perf-compare", *options.argv),
        folder=str(Path.cwd()),
        script=machine.started_script(),
        tool_version=VERSION,
        warnings=tuple(dict.fromkeys([*warnings, *earlier.warnings_about(origins)])),
        finished=True,
        metrics=tuple({metric.name: metric for metric in metrics}.values()),
    )
    blobs: ChainMap[str, bytes] = ChainMap(*(origin.blobs for origin in origins))  # type: ignore[arg-type]
    return Recording(experiment, tuple(runs), blobs)


def _formats_read(sides: Sequence[Sources]) -> str:
    """The formats that were read. The report shows them in place of a target."""
    return ", ".join(dict.fromkeys(name for side in sides for name in side.saved.values())) or "rocshmem"


def _runs_of(side: Sources, folders: Iterable[Logs], split: set[str]) -> Iterator[Run]:
    # Each side gets a session of its own, and so is compared unpaired: nothing shows that the sides took turns.
    session = f"logs-{recordings.new_id()}-{side.name}"
    for number, (folder, logs) in enumerate(zip(side.logs, folders, strict=True), 1):
        for run in as_runs(logs, Run("", None, side.name, number, session), split):
            yield replace(run, reason=f"{run.reason} The log is in {folder.name}.") if run.reason else run


def _warnings(side: Sources, folders: Iterable[Logs]) -> list[str]:
    remarks = [remark for logs in folders for remark in logs.remarks]
    remarks += [("Passed over, since the driver does not name a test's log so", name) for name in side.stray_logs]
    wanted = "results of a known harness" if side.saved else "rows of a rocSHMEM test as plain text"
    remarks += [(f"Passed over, since it holds no {wanted}", name) for name in side.unread_files]
    empty = [f"{folder} holds no logs." for folder, files in side.logs.items() if not files]
    return [*notes(side.name, remarks), *empty]


def _variant(side: Sources, stored_variants: Sequence[earlier.StoredVariant], saved: Saved) -> SideInfo:
    count = len(side.logs) + len(side.saved)
    info = SideInfo(side.name, origin=f"{side.typed} ({plural(count, 'iteration')})")
    if stored := [part for part in stored_variants if part.side == side.name]:
        info = earlier.variant_of(side, stored)
    return replace(info, facts=tuple(sorted({*saved.facts, *earlier.facts_of(stored)})))
