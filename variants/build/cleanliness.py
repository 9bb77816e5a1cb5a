"""Put a side's folders back as they were when it was built, since runs leave files in them."""

import os
import stat
from collections.abc import Iterable, Mapping
from pathlib import Path

from variants.system.files import remove

Listing = Mapping[str, tuple[int, int, int]]
"""The mode, size and date of each file, by its path. Of a folder, only the mode counts."""


def listing(folders: Iterable[Path]) -> Listing:
    files = {}
    pending = [str(folder) for folder in folders if folder.is_dir()]
    while pending:
        try:
            entries = list(os.scandir(pending.pop()))
        except PermissionError:
            continue
        for entry in entries:
            status = entry.stat(follow_symlinks=False)
            if stat.S_ISDIR(status.st_mode):
                files[entry.path] = (status.st_mode, 0, 0)
                pending.append(entry.path)
            else:
                files[entry.path] = (status.st_mode, status.st_size, status.st_mtime_ns)
    return files


def sweep(folders: Iterable[Path], before: Listing) -> list[str]:
    """Remove what is new since `before`.

    Return the files that were changed or removed, which cannot be brought back.
    """
    now = listing(folders)
    for path in sorted(now.keys() - before.keys(), reverse=True):
        remove(Path(path))
    return [path for path, was in before.items() if not _is_same(was, now.get(path))]


def _is_same(was: tuple[int, int, int], now: tuple[int, int, int] | None) -> bool:
    # Container images and CI caches keep dates in whole seconds only.
    return now is not None and was[0] == now[0] and was[1] == now[1] and now[2] in (was[2], was[2] // 10**9 * 10**9)
