"""The sides of `compare` that come from our own output folders and samples."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import NamedTuple

from pipeline.commands.compare.paths import Sources
from pipeline.model.runs import Experiment, Fact, Plan, Recording, Run, SideInfo, TestInfo
from pipeline.readers.samples import read_samples
from pipeline.reports.assemble import load_output_folder
from variants.spec import BASELINE
from variants.system.errors import UsageError


class Taken(NamedTuple):
    """One variant of an earlier recording, as a part of a side."""

    side: str
    path: Path
    origin: Recording
    variant: SideInfo


def take(sides: Sequence[Sources]) -> list[Taken]:
    load = cache(_load)
    taken: list[Taken] = []
    for side in sides:
        for path, wanted in side.stored:
            variants = {variant.name: variant for variant in load(path).experiment.variants}
            name = wanted or _meant(load(path), side.name)
            if name not in variants:
                raise _which(path, list(variants), f"no '{name}'")
            twin = next((one.side for one in taken if (one.path, one.variant.name) == (path, name)), side.name)
            if twin != side.name and not wanted and len(variants) > 1:
                raise _which(path, list(variants), f"both {twin} and {side.name} would be its {name}")
            taken.append(Taken(side.name, path, load(path), variants[name]))
    return taken


def _load(path: Path) -> Recording:
    if path.is_dir():
        return load_output_folder(path)
    runs = read_samples(path)
    # The rows may have been sorted, so only its name tells the baseline.
    names = sorted({run.variant for run in runs}, key=lambda name: (name != BASELINE, name))
    experiment = Experiment("", "", Plan(1), tuple(map(SideInfo, names)), (), names[0] == BASELINE, finished=True)
    warning = f"{path.name} holds only the values of runs that succeeded; failures and output checks are not in it."
    return Recording(experiment, tuple(runs), warnings=(warning,))


def _meant(origin: Recording, side: str) -> str:
    """The variant that is named like the side; or else the branch, if it is alone."""
    names = [variant.name for variant in origin.experiment.variants]
    others = names[origin.experiment.has_baseline :] or names
    return side if side in names or len(others) > 1 else others[0]


def _which(path: Path, names: Sequence[str], trouble: str) -> UsageError:
    return UsageError(f"{path} holds {', '.join(names)}, and {trouble}. Say which, as in '{path}#{names[0]}'.")


def runs_of(taken: Sequence[Taken], rounds_before: dict[str, int]) -> Iterator[Run]:
    """Each source's rounds follow those of the one before, by the same step on all sides, so that pairs stay pairs."""
    last = dict(rounds_before)
    seen: set[tuple[object, ...]] = set()
    for path in dict.fromkeys(one.path for one in taken):
        parts = [one for one in taken if one.path == path]
        step = max(last[one.side] for one in parts)
        for place, (side, _, origin, variant) in enumerate(parts):
            # Two variants of one source that are pooled into one side.
            start = last[side] if any(one.side == side for one in parts[:place]) else step
            own = [run for run in origin.runs if run.variant == variant.name]
            keys = [(side, variant.name, run.sitting, run.round, run.case, run.kind) for run in own]
            for run, key in zip(own, keys, strict=True):
                # A reused baseline is in several output folders, and is still one measurement.
                if key not in seen:
                    last[side] = max(last[side], run.round + start)
                    yield replace(run, variant=side, round=run.round and run.round + start)
            seen.update(keys)


def variant_of(side: Sources, stored: Sequence[Taken]) -> SideInfo:
    origin = f"{', '.join(dict.fromkeys(one.variant.name for one in stored))} in {side.typed}"
    # Its blobs describe it against a baseline that may not be ours.
    first, *rest = (replace(one.variant, name=side.name, origin=origin, blobs={}) for one in stored)
    return (
        first
        if not (side.logs or side.saved) and all(other == first for other in rest)
        else SideInfo(side.name, origin=origin)
    )


def facts_of(stored: Sequence[Taken]) -> Iterator[Fact]:
    """What these recordings say about the machines of a side."""
    for part in stored:
        yield from part.variant.facts
        if (host := part.origin.experiment.host) and host.cpu:
            yield Fact("hardware", "CPU", host.cpu)


def tests_of(origins: Sequence[Recording]) -> tuple[TestInfo, ...]:
    tests: dict[str, TestInfo] = {}
    for test in (test for origin in origins for test in origin.experiment.tests):
        known = tests.setdefault(test.name, test)
        sizes = sorted({*known.sizes, *test.sizes}, key=lambda size: size or 0)
        tests[test.name] = replace(known, sizes=tuple(sizes), skipped=known.skipped and test.skipped)
    return tuple(tests.values())


def warnings_about(origins: Sequence[Recording]) -> Iterator[str]:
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
