"""`perf-compare compare`: runs that exist already, gathered into one recording."""

import gc
from argparse import Namespace
from collections import ChainMap
from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import datetime, timezone
from functools import cache
from pathlib import Path
from typing import NamedTuple

from pipeline import VERSION, outdir, store
from pipeline.jobs.compare_paths import Sources, find_sides
from pipeline.jobs.report import load_output_folder
from pipeline.model.runs import Experiment, Plan, Recording, Run, TestInfo, Variant
from pipeline.readers.rocshmem_round import Logs, as_runs, notes, read_logs
from pipeline.readers.samples import read_samples
from pipeline.secrets import Masker
from pipeline.settings.options import output_folder
from variants.cache import digest
from variants.errors import UsageError


class _Taken(NamedTuple):
    """One variant of an earlier recording."""

    origin: Recording
    variant: Variant


def gather(flags: Namespace) -> tuple[Recording, Path]:
    folder = output_folder(flags) or Path("plots")
    sides = find_sides(flags.baseline_label, flags.baseline, flags.variants)
    outdir.check(folder)
    for path, _ in (source for side in sides for source in side.stored):
        if folder.resolve() in (path, path.parent) and (folder / "runs").is_dir():
            raise UsageError(f"The report would replace {path}, which it is made from. Choose another --outdir.")
    # All that is read lives to the end, so looking for garbage among it would only cost time.
    gc.disable()
    try:
        return _recording(sides, flags), folder
    finally:
        gc.freeze()
        gc.enable()


def _recording(sides: Sequence[Sources], flags: Namespace) -> Recording:
    mask, load = Masker(), cache(_load)
    logs = [{folder: read_logs(files) for folder, files in side.logs.items()} for side in sides]
    taken = [[_take(load(path), path, wanted, side.name) for path, wanted in side.stored] for side in sides]
    split = {key for folders in logs for one in folders.values() for key in one.split}
    runs: list[Run] = []
    variants, warnings = [], []
    for side, folders, stored in zip(sides, logs, taken, strict=True):
        own = _runs_of(side, folders, stored, split)
        remarks = notes(side.name, [remark for one in folders.values() for remark in one.remarks])
        if not own:
            raise UsageError(f"{side.name} ({side.typed}) has no results. {' '.join(remarks)} Name other folders.")
        runs += [replace(run, reason=mask(run.reason), stderr=mask(run.stderr)) if run.stderr else run for run in own]
        warnings += [*remarks, *(f"{folder} holds no logs." for folder, files in side.logs.items() if not files)]
        variants.append(_variant(side, stored))
    origins = [one.origin for stored in taken for one in stored]
    plan = Plan(max(run.round for run in runs) or 1, any(origin.experiment.plan.adaptive for origin in origins))
    experiment = Experiment(
        id=store.new_id(),
        started=datetime.now(timezone.utc).isoformat(timespec="seconds"),
        plan=replace(plan, threshold_pct=flags.threshold or plan.threshold_pct),
        variants=tuple(replace(variant, origin=mask(variant.origin)) for variant in variants),
        tests=_tests(origins),
        has_baseline=len(sides) > 1,
        target=next((origin.experiment.target for origin in origins), "rocshmem"),
        command=("perf-compare", *map(mask, flags.argv)),
        tool_version=VERSION,
        warnings=tuple(dict.fromkeys(map(mask, [*warnings, *_about(origins)]))),
        finished=True,
    )
    blobs: ChainMap[str, bytes] = ChainMap(*(origin.blobs for origin in origins))  # type: ignore[arg-type]
    return Recording(experiment, tuple(runs), blobs)


def _runs_of(side: Sources, folders: dict[Path, Logs], stored: Sequence[_Taken], split: set[str]) -> list[Run]:
    """Each source's rounds follow those of the one before."""
    # Nothing shows that logs of different sides took turns, so each side is a sitting of its own.
    sitting = f"logs-{digest(list(folders))[:8]}"
    runs = [
        run
        for number, logs in enumerate(folders.values(), 1)
        for run in as_runs(logs, Run("", None, side.name, number, sitting), split)
    ]
    for origin, variant in stored:
        before = max((run.round for run in runs), default=0)
        runs += [
            replace(run, variant=side.name, round=run.round and run.round + before)
            for run in origin.runs
            if run.variant == variant.name
        ]
    return runs


def _load(path: Path) -> Recording:
    if path.is_dir():
        return load_output_folder(path)
    runs = read_samples(path)
    variants = tuple(map(Variant, dict.fromkeys(run.variant for run in runs)))
    warning = f"{path.name} holds only the values of runs that succeeded; failures and output checks are not in it."
    return Recording(Experiment("", "", Plan(1), variants, (), finished=True), tuple(runs), warnings=(warning,))


def _take(origin: Recording, path: Path, wanted: str, side: str) -> _Taken:
    """The variant that was asked for; or else the one named like the side; or else the branch, if it is alone."""
    variants = {variant.name: variant for variant in origin.experiment.variants}
    others = list(variants)[origin.experiment.has_baseline :] or list(variants)
    name = wanted or (side if side in variants or len(others) > 1 else others[0])
    if name not in variants:
        raise UsageError(f"{path} holds {', '.join(variants)}, and no '{name}'. Say which, as in '{path}#{others[0]}'.")
    return _Taken(origin, variants[name])


def _variant(side: Sources, stored: Sequence[_Taken]) -> Variant:
    if not stored:
        return Variant(side.name, origin=f"{side.typed} ({len(side.logs)} iteration{'s' * (len(side.logs) > 1)})")
    origin = f"{', '.join(dict.fromkeys(one.variant.name for one in stored))} in {side.typed}"
    # Its blobs describe it against a baseline that may not be ours.
    first, *rest = (replace(one.variant, name=side.name, origin=origin, blobs={}) for one in stored)
    return first if not side.logs and all(other == first for other in rest) else Variant(side.name, origin=origin)


def _tests(origins: Sequence[Recording]) -> tuple[TestInfo, ...]:
    tests: dict[str, TestInfo] = {}
    for test in (test for origin in origins for test in origin.experiment.tests):
        known = tests.setdefault(test.name, test)
        sizes = sorted({*known.sizes, *test.sizes}, key=lambda size: size or 0)
        tests[test.name] = replace(known, sizes=tuple(sizes), skipped=known.skipped and test.skipped)
    return tuple(tests.values())


def _about(origins: Sequence[Recording]) -> Iterator[str]:
    for origin in origins:
        yield from origin.warnings
        if not origin.experiment.finished:
            yield f"The run of {origin.experiment.started} was interrupted; only its whole rounds are here."
    hosts = {origin.experiment.host: None for origin in origins if origin.experiment.host}
    if len(hosts) > 1:
        named = "; ".join(f"{host.name}, {host.cpu}" for host in hosts)
        yield f"These runs are from different hosts ({named}), so a change may be the machine's."
    inputs: dict[tuple[str, str], str] = {}
    for test in (test for origin in origins for test in origin.experiment.tests):
        if any(inputs.setdefault((test.name, size), key) != key for size, key in test.digests.items()):
            yield f"{test.name}: the sides ran it with another command or workload, so a change may be due to that."
