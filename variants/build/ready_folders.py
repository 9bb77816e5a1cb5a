"""Lays the harness's benchmark files over a side that the user supplied as a ready folder, as with --baseline-dir.

The user's folder must not change, so the files go into a copy of it.
"""

import logging
import os
import shutil
from dataclasses import replace
from pathlib import Path

from variants.build.builds import Recipe
from variants.build.file_kinds import COMPILED
from variants.build.slots import Slot
from variants.system.errors import UsageError
from variants.system.files import is_ours, is_third_party, source_files

log = logging.getLogger(__name__)
LIMIT_GB = 20
_BUILD_FILES = ("CMakeLists.txt", ".cmake", "Makefile", ".mk", "meson.build")


def with_harness(name: str, folder: Path, source: Path, recipe: Recipe, slot: Slot) -> tuple[Path, list[str]]:
    """Return the folder in which the side runs, and warnings. `source` is the project's folder inside `folder`.

    The side runs in a copy only if the harness differs from the folder's own files.
    """
    harness = recipe.harness
    if harness and recipe.step:
        # Replace only the harness's files, since the rest of its folders may hold what the user has built.
        harness = replace(harness, paths=tuple(harness.files))
    differences = harness.differences(source) if harness else []
    if not (harness and differences):
        return folder, []
    if recipe.step and (compiled := [path for path in differences if path.endswith((*COMPILED, *_BUILD_FILES))]):
        return folder, [
            f"{name} is a ready folder, where nothing is built, so it runs the benchmark that it was built with. It "
            f"does not have your {compiled[0]}, so the versions may not do the same work. Name a revision in its place."
        ]
    for path in harness.paths:
        if not Path(os.path.normpath(source / path)).is_relative_to(folder):
            raise UsageError(f"harness names {path}, which lies outside {folder}. Give {name} the whole checkout.")
    if sum((folder / path).lstat().st_size for path in source_files(folder)) > LIMIT_GB << 30:
        raise UsageError(
            f"{folder} has over {LIMIT_GB} GB, and the harness is laid over a copy of it. Copy your "
            f"{differences[0]} and the rest into it yourself, or name a revision."
        )
    log.info("Copying %s, to lay the harness over it", folder)
    slot.mark_used(is_kept=False)
    slot.empty_folder()
    _copy(folder, slot.folder, folder)
    harness.lay_over(slot.folder / source.relative_to(folder), slot.folder)
    return slot.folder, []


def _copy(folder: Path, destination: Path, top: Path) -> None:
    """Copy a folder, without git's files and caches. Virtual environments cannot be moved, so they are linked."""
    for path in folder.iterdir():
        place = destination / path.name
        if path.name in (".git", "__pycache__") or is_ours(path):
            continue
        if path.is_symlink():
            target = Path(os.path.normpath(folder / os.readlink(path)))
            place.symlink_to(os.path.relpath(target, folder) if target.is_relative_to(top) else target)
        elif path.is_dir() and is_third_party(path):
            place.symlink_to(path)
        elif path.is_dir():
            place.mkdir()
            _copy(path, place, top)
        elif path.is_file():
            shutil.copy2(path, place)
