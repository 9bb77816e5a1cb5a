"""Stored runs that may stand in for new ones, and the reason when they may not."""

import logging
import shlex
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from pipeline import store
from pipeline.model.runs import Case, Experiment, Recording, Run, Variant
from variants.errors import UsageError

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Reused:
    runs: list[Run]
    origin: Recording


class History:
    """The experiments of one target in a work folder, newest first."""

    def __init__(self, folder: Path, target: str) -> None:
        self._folder, self._target = folder, target
        self._loaded: dict[Path, Recording] = {}
        self._unreadable: dict[Path, str] = {}

    def __iter__(self) -> Iterator[tuple[Path, Experiment]]:
        for folder in store.newest_first(self._folder):
            try:
                experiment = store.load_experiment(folder)
            except UsageError as error:
                if folder not in self._unreadable:
                    log.warning("Passing over a stored run: %s", error)
                self._unreadable[folder] = str(error)
                continue
            if experiment.target == self._target:
                yield folder, experiment

    def newest(self) -> Experiment | None:
        return next((experiment for _, experiment in self), None)

    def stored_variant(self, name: str, flag: str) -> tuple[Variant, Recording]:
        for folder, experiment in self:
            for variant in experiment.variants:
                if variant.name == name:
                    return variant, self._load(folder)
        raise UsageError(f"{flag}: the work folder holds no runs of {name}. Run once without {flag}.")

    def runs_of(self, variant: Variant, case: Case, wanted: Experiment) -> Reused | str:
        """The newest stored runs of this very thing; otherwise what differs in the newest that come close."""
        reason = ""
        for folder, experiment in self:
            stored = next((other for other in experiment.variants if other.name == variant.name), None)
            if stored is None or _test_digest(experiment, case) is None:
                continue
            difference = (
                _site_difference(experiment, wanted)
                or _variant_difference(stored, variant)
                or (
                    "another workload or command"
                    if _test_digest(experiment, case) != _test_digest(wanted, case)
                    else ""
                )
            )
            if not difference:
                origin = self._load(folder)
                runs = [run for run in origin.runs if run.variant == variant.name and run.job_case == case]
                if runs:
                    return Reused(runs, origin)
            reason = reason or difference
        return f"its stored runs of {case} are from {reason}" if reason else f"it has no stored runs of {case}"

    def to_resume(self, wanted: Experiment) -> tuple[Path, Experiment] | None:
        """The newest experiment, if `wanted` is the same one. An unfinished different one is an error."""
        folder, last = next(iter(self), (None, None))
        if folder is None or last is None:
            return None
        difference = _experiment_difference(last, wanted)
        if not difference:
            return folder, last
        if last.finished:
            return None
        raise UsageError(
            f"--resume: the interrupted run is from {difference}. It was started as: {shlex.join(last.command)}\n"
            "Repeat that command on the same code with --resume, or leave --resume out to start again."
        )

    def _load(self, folder: Path) -> Recording:
        if folder not in self._loaded:
            self._loaded[folder] = store.load(folder)
        return self._loaded[folder]


def _test_digest(experiment: Experiment, case: Case) -> str | None:
    return next((test.digests.get(str(case.size)) for test in experiment.tests if test.name == case.test), None)


def _site_difference(old: Experiment, new: Experiment) -> str:
    if old.executor != new.executor:
        return f"another executor or pinning ({old.executor})"
    return f"another host ({old.host.name}, {old.host.cpu})" if old.host and old.host != new.host else ""


def _variant_difference(old: Variant, new: Variant) -> str:
    if (old.commit, old.code_digest) != (new.commit, new.code_digest):
        return f"other code ({old.name} was {old.commit[:9] if old.commit else 'a folder with other files'})"
    if (old.python, old.packages) != (new.python, new.packages):
        return f"another interpreter or other packages (Python {old.python})"
    return "other variables or build arguments" if old.settings_digest != new.settings_digest else ""


def _experiment_difference(old: Experiment, new: Experiment) -> str:
    def names(variants: Sequence[Variant]) -> list[str]:
        return [variant.name for variant in variants]

    if names(old.variants) != names(new.variants):
        return f"other variants ({', '.join(names(old.variants))})"
    for before, after in zip(old.variants, new.variants, strict=True):
        if difference := _variant_difference(before, after):
            return difference
    if old.tests != new.tests:
        return "other tests or workloads"
    if old.plan != new.plan:
        return "other iterations, threshold or seed"
    return _site_difference(old, new)
