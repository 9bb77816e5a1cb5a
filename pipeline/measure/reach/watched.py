"""The changed files and lines that one side's warm-ups watch for."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

from pipeline.model.changed_code import ChangedFile, Span


@dataclass(frozen=True)
class WatchedFile:
    key: str
    """The `key` of the `ChangedFile` that is watched."""
    path: str
    """The file's path on this side, with symbolic links resolved. For a submodule, it is a folder."""
    witnesses: Mapping[int, Span]
    """The *witness* of each changed statement: a span of lines, any of which shows by running that the change ran.

    The keys are positions in `ChangedFile.lines`. The mapping is empty if the file is watched only as a whole.
    """
    use_proves_nothing: bool = False
    """Whether using the file does not show that its change ran, when the file is watched only as a whole.

    That holds for Python files, since a module is often imported without being used.
    """
    is_compiled: bool = False


def watched_files(files: Iterable[ChangedFile], source: Path, *, on_baseline: bool) -> tuple[WatchedFile, ...]:
    """Return the files that one side watches for, with their paths under its `source` folder.

    A variant watches for the code that it added or edited, and the baseline only for what a variant has deleted.
    """
    watched = []
    for file in files:
        witnesses = {place: line.witness for place, line in enumerate(file.lines) if line.on_baseline == on_baseline}
        if witnesses or (not file.lines and file.is_deleted == on_baseline):
            path = os.path.realpath(source / (file.old_name if on_baseline else file.name))
            use_proves_nothing = file.is_python and not file.is_deleted
            watched.append(WatchedFile(file.key, path, witnesses, use_proves_nothing, file.is_compiled))
    return tuple(watched)
