"""The changed files and lines that one side's warm-ups watch for."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

from pipeline.model.changed_code import ChangedFile, Span


@dataclass(frozen=True)
class WatchedFile:
    key: str
    """That of the `ChangedFile`."""
    path: str
    """Without links. For a submodule, it is a folder."""
    witnesses: Mapping[int, Span]
    """By position in `ChangedFile.lines`. Empty where the whole file counts."""
    use_proves_nothing: bool = False
    """Whether it is Python that could not be parsed. A module is often imported without being used."""
    is_compiled: bool = False


def watched_files(files: Iterable[ChangedFile], source: Path, *, on_baseline: bool) -> tuple[WatchedFile, ...]:
    """The baseline watches only for what a variant has deleted."""
    watched = []
    for file in files:
        witnesses = {place: line.witness for place, line in enumerate(file.lines) if line.on_baseline == on_baseline}
        if witnesses or (not file.lines and file.is_deleted == on_baseline):
            path = os.path.realpath(source / (file.old_name if on_baseline else file.name))
            use_proves_nothing = file.is_python and not file.is_deleted
            watched.append(WatchedFile(file.key, path, witnesses, use_proves_nothing, file.is_compiled))
    return tuple(watched)
