"""Stored runs that may stand in for new ones, and the reason when they may not."""

import logging
import shlex
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from pipeline.measure.schedule import stops_task
from pipeline.model.names import listing
from pipeline.model.runs import Case, Experiment, Recording, Run, SideInfo
from pipeline.store import recordings
from variants.git.repository import Repository
from variants.system.errors import UsageError

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Reused:
    runs: list[Run]
    origin: Recording

    @property
    def rounds(self) -> int:
        return len({run.round for run in self.runs if run.kind == "bare" and run.round})


class History:
    """The experiments of one target in a work folder, newest first."""

    def __init__(self, folder: Path, target: str) -> None:
        self._folder, self._target = folder, target
        self._loaded: dict[Path, Recording] = {}
        self._unreadable: dict[Path, str] = {}

    def __iter__(self) -> Iterator[tuple[Path, Experiment]]:
        for folder in recordings.newest_first(self._folder):
            try:
                experiment = recordings.load_experiment(folder)
            except UsageError as error:
                if folder not in self._unreadable:
                    log.warning("Passing over a stored run: %s", error)
                self._unreadable[folder] = str(error)
                continue
            if experiment.target == self._target:
                yield folder, experiment

    def newest(self) -> Experiment | None:
        return next((experiment for _, experiment in self), None)

    def stored_variant(self, name: str, flag: str) -> tuple[SideInfo, Recording]:
        for folder, experiment in self:
            for variant in experiment.variants:
                if variant.name == name:
                    return variant, self._load(folder)
        raise UsageError(f"{flag}: the work folder holds no runs of {name}. Run once without {flag}.")

    def runs_of(self, variant: SideInfo, case: Case, wanted: Experiment) -> Reused | str:
        """The newest stored runs of this very thing that are enough, or else the most; or else what differs."""
        reason, short = "", []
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
                runs = [run for run in origin.runs if run.variant == variant.name and run.task_case == case]
                if any(run.status == "timeout" for run in runs) and _limits_differ(experiment, wanted):
                    difference = "other time limits"
                elif runs:
                    found = Reused(runs, origin)
                    if wanted.plan.adaptive or found.rounds >= wanted.plan.iterations or any(map(stops_task, runs)):
                        return found
                    short.append(found)
            reason = reason or difference
        if short:
            return max(short, key=lambda found: found.rounds)
        return f"its stored runs of {case} are from {reason}" if reason else f"it has no stored runs of {case}"

    def to_resume(
        self, wanted: Experiment, repository: Repository | None, *, any_seed: bool
    ) -> tuple[Path, Experiment] | None:
        """The interrupted experiment that `wanted` repeats. It is an error if the newest is another unfinished one."""
        refusal = ""
        for place, (folder, stored) in enumerate(self):
            plan = replace(wanted.plan, seed=stored.plan.seed) if any_seed else wanted.plan
            difference = _experiment_difference(stored, replace(wanted, plan=plan))
            # The newest may have been measured to its end, and interrupted while it was drawn.
            if not difference and (place == 0 or not stored.finished):
                return folder, stored
            if not difference:
                break
            if place == 0 and not stored.finished:
                refusal = f"the interrupted run is from {difference}.{_changed_files(stored, wanted, repository)}"
                refusal += f" It was started as: {shlex.join(stored.command)}"
        if refusal:
            raise UsageError(
                f"--resume: {refusal}\nRepeat that command on the same code, or leave --resume out to start again."
            )
        return None

    def _load(self, folder: Path) -> Recording:
        if folder not in self._loaded:
            self._loaded[folder] = recordings.load(folder)
        return self._loaded[folder]


def _test_digest(experiment: Experiment, case: Case) -> str | None:
    return next((test.digests.get(str(case.size)) for test in experiment.tests if test.name == case.test), None)


def _limits_differ(old: Experiment, new: Experiment) -> bool:
    return old.run_settings_digest != new.run_settings_digest


def _changed_files(old: Experiment, new: Experiment, repository: Repository | None) -> str:
    for before, after in zip(old.variants, new.variants, strict=False):
        if repository and before.commit and after.commit:
            changed = repository.ask("diff-tree", "-r", "--name-only", before.commit, after.commit)
            if changed:
                return f" Changed since: {listing(changed.splitlines())}."
    return ""


def _site_difference(old: Experiment, new: Experiment) -> str:
    if old.variables_digest != new.variables_digest:
        return "other inherited variables, such as OMP_NUM_THREADS or HIP_VISIBLE_DEVICES"
    if old.executor != new.executor:
        return f"another executor or pinning ({old.executor})"
    if new.executor.startswith("slurm"):
        # That host is only a login node, and a cluster has several.
        return ""
    return f"another host ({old.host.name}, {old.host.cpu})" if old.host and old.host != new.host else ""


def _variant_difference(old: SideInfo, new: SideInfo) -> str:
    if (old.commit, old.code_digest) != (new.commit, new.code_digest):
        return f"other code ({old.name} was {old.commit[:9] if old.commit else 'a folder with other files'})"
    if (old.python, old.packages) != (new.python, new.packages):
        return f"another interpreter or other packages (Python {old.python})"
    return "other variables or build arguments" if old.settings_digest != new.settings_digest else ""


def _experiment_difference(old: Experiment, new: Experiment) -> str:
    def names(variants: Sequence[SideInfo]) -> list[str]:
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
    if _limits_differ(old, new):
        return "other time limits or Scalene arguments"
    return _site_difference(old, new)
