"""Reads the sides of `compare` that come from our own output folders and samples.csv files."""

import shlex
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import NamedTuple

from pipeline.commands.compare.paths import Sources
from pipeline.model import kernels
from pipeline.model.runs import Experiment, Fact, Plan, Recording, Run, SideInfo, TestInfo
from pipeline.readers.samples import read_samples
from pipeline.reports.assemble import load_output_folder
from variants.spec import BASELINE
from variants.system.errors import UsageError


class StoredVariant(NamedTuple):
    """One variant of an earlier recording, and the side of this comparison that it belongs to."""

    side: str
    path: Path
    origin: Recording
    variant: SideInfo


def load_variants(sides: Sequence[Sources]) -> list[StoredVariant]:
    """Loads every stored recording that the sides name, and picks the variant that each side means."""
    load = cache(_load)
    stored_variants: list[StoredVariant] = []
    for side in sides:
        for path, wanted in side.stored:
            variants = {variant.name: variant for variant in load(path).experiment.variants}
            name = wanted or _default_variant(load(path), side.name)
            if name not in variants:
                raise _ambiguous_variant(path, list(variants), f"no '{name}'")
            first_user = next(
                (part.side for part in stored_variants if (part.path, part.variant.name) == (path, name)), side.name
            )
            if first_user != side.name and not wanted and len(variants) > 1:
                raise _ambiguous_variant(path, list(variants), f"both {first_user} and {side.name} would be its {name}")
            stored_variants.append(StoredVariant(side.name, path, load(path), variants[name]))
    return stored_variants


def _load(path: Path) -> Recording:
    if path.is_dir():
        recording = load_output_folder(path)
        if recording.experiment.purpose == kernels.PURPOSE:
            raise UsageError(
                f"{path} was made by 'perf-compare kernels', which runs nothing, so it has no measurements to compare. "
                "To compare the GPU kernels of two builds, name the builds: perf-compare kernels OLD NEW. "
                f"To see this folder's comparison again: {shlex.join(['perf-compare', 'report', str(path)])}"
            )
        return recording
    runs = read_samples(path)
    # The rows may have been reordered, so the baseline is recognised by its name, and not by coming first.
    names = sorted({run.variant for run in runs}, key=lambda name: (name != BASELINE, name))
    experiment = Experiment("", "", Plan(1), tuple(map(SideInfo, names)), (), names[0] == BASELINE, finished=True)
    warning = f"{path.name} holds only the values of runs that succeeded; failures and output checks are not in it."
    return Recording(experiment, tuple(runs), warnings=(warning,))


def _default_variant(origin: Recording, side: str) -> str:
    """Returns the variant to use where the user named none: the one named like the side, or else the only branch.

    If there are several branches and none has the side's name, that name is returned, and the caller refuses it.
    """
    names = [variant.name for variant in origin.experiment.variants]
    others = names[origin.experiment.has_baseline :] or names
    return side if side in names or len(others) > 1 else others[0]


def _ambiguous_variant(path: Path, names: Sequence[str], trouble: str) -> UsageError:
    return UsageError(f"{path} holds {', '.join(names)}, and {trouble}. Say which, as in '{path}#{names[0]}'.")


def runs_of(stored_variants: Sequence[StoredVariant], rounds_before: dict[str, int]) -> Iterator[Run]:
    """The stored runs under the names of their sides, renumbered so that each source follows the one before.

    All sides of one source are shifted by the same number of rounds, so that runs which were pairs stay pairs.
    `rounds_before` has the number of rounds that each side already has from other files.
    """
    last = dict(rounds_before)
    seen: set[tuple[object, ...]] = set()
    for path in dict.fromkeys(part.path for part in stored_variants):
        parts = [part for part in stored_variants if part.path == path]
        shift = max(last[part.side] for part in parts)
        for place, (side, _, origin, variant) in enumerate(parts):
            # Where two variants of one source are pooled into one side, the second one's rounds follow the first's.
            start = last[side] if any(part.side == side for part in parts[:place]) else shift
            own = [run for run in origin.runs if run.variant == variant.name]
            keys = [(side, variant.name, run.session, run.round, run.case, run.kind) for run in own]
            for run, key in zip(own, keys, strict=True):
                # A reused baseline is in several output folders, and is still one measurement.
                if key not in seen:
                    last[side] = max(last[side], run.round + start)
                    yield replace(run, variant=side, round=run.round and run.round + start)
            seen.update(keys)


def variant_of(side: Sources, stored: Sequence[StoredVariant]) -> SideInfo:
    """Returns the description of a side that has stored runs.

    The stored one is kept only if all the side's runs are stored runs, and their variants have equal descriptions.
    """
    origin = f"{', '.join(dict.fromkeys(part.variant.name for part in stored))} in {side.typed}"
    # A variant's blobs describe it against the baseline of its own recording, which may not be this baseline.
    first, *rest = (replace(part.variant, name=side.name, origin=origin, blobs={}) for part in stored)
    return (
        first
        if not (side.logs or side.saved) and all(other == first for other in rest)
        else SideInfo(side.name, origin=origin)
    )


def facts_of(stored: Sequence[StoredVariant]) -> Iterator[Fact]:
    """What the earlier recordings say about the machines that a side ran on."""
    for part in stored:
        yield from part.variant.facts
        if (host := part.origin.experiment.host) and host.cpu:
            yield Fact("hardware", "CPU", host.cpu)


def tests_of(origins: Sequence[Recording]) -> tuple[TestInfo, ...]:
    """The tests of all recordings, each with every size that any recording has."""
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
            yield (
                f"{test.name}: the versions ran it with different commands or workloads, "
                "so a change may be due to that."
            )
