"""The stored experiments of a work folder."""

import logging
from collections.abc import Iterator
from pathlib import Path

from pipeline.model.runs import Case, Experiment, Recording
from pipeline.store import recordings
from variants.system.cache import digest
from variants.system.errors import UsageError

log = logging.getLogger(__name__)


class Store:
    """The experiments of one target and purpose, newest first. Each has a subfolder, named by its id."""

    def __init__(self, folder: Path, target: str, purpose: str = "") -> None:
        self.folder, self.target, self.purpose = folder, target, purpose
        self._loaded: dict[Path, Recording] = {}
        self._unreadable: set[Path] = set()

    def __iter__(self) -> Iterator[tuple[Path, Experiment]]:
        for folder in recordings.newest_first(self.folder):
            try:
                experiment = recordings.load_experiment(folder)
            except UsageError as error:
                if folder not in self._unreadable:
                    log.warning("Passing over a stored run: %s", error)
                self._unreadable.add(folder)
                continue
            if (experiment.target, experiment.purpose) == (self.target, self.purpose):
                yield folder, experiment

    def newest(self) -> Experiment | None:
        return next((experiment for _, experiment in self), None)

    def load(self, folder: Path) -> Recording:
        if folder not in self._loaded:
            self._loaded[folder] = recordings.load(folder)
        return self._loaded[folder]


def ingredients_file(experiment: Path, side: str, case: Case | None = None) -> Path:
    """Return the file that lists the programs and files used by a side's runs of a case, or else by the side's build.

    These files describe this machine, so they stay out of the output folder.
    """
    return experiment / "ingredients" / f"{digest(side, case)}.json"
