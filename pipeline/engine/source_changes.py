"""How a side's source files differ from the baseline's."""

import os
from collections.abc import Iterator
from pathlib import Path

from pydantic import TypeAdapter

from pipeline.analysis.hotspots.braces import has_braces
from pipeline.analysis.hotspots.line_changes import changes_between
from pipeline.instruments import profiles
from pipeline.model.hotspots import Changes
from variants.build.builds import Build
from variants.system.files import has_same_bytes, start_of
from variants.system.text import decode

_NOT_SOURCE = ("__pycache__", "site-packages", "node_modules", "CMakeFiles")
# The files that mark a Python environment, and the build folders of CMake and Cargo.
_MARKS_OF_OTHER_FOLDERS = frozenset({"pyvenv.cfg", "CMakeCache.txt", "CACHEDIR.TAG"})


def source_changes(baseline: Build, variant: Build) -> bytes | None:
    """Return, as JSON, what a report needs in order to match the baseline's lines with the variant's without git.

    The two trees are compared as they lie on disk, so folders that the user supplied, submodules and a moved project
    need no special handling. The result is None if both sides have the same folder.
    """
    if baseline.source == variant.source:
        return None
    names = [set(_source_files(root)) for root in (baseline.source, variant.source)]
    equal = {name for name in names[0] & names[1] if has_same_bytes(baseline.source / name, variant.source / name)}
    old, new = (
        {name: profiles.source_of(root / name) for name in sorted(of_side - equal)}
        for root, of_side in zip((baseline.source, variant.source), names, strict=True)
    )
    return TypeAdapter(Changes).dump_json(changes_between(old, new), exclude_defaults=True)


def _source_files(root: Path) -> Iterator[str]:
    for parent, folders, names in os.walk(root):
        if Path(parent) != root and not _MARKS_OF_OTHER_FOLDERS.isdisjoint(names):
            folders.clear()
            continue
        folders[:] = [name for name in folders if not (name[0] == "." or name in _NOT_SOURCE)]
        for path in (Path(parent, name) for name in names):
            # An entry script often has no suffix.
            is_source = (
                path.suffix in (".py", ".pyx") or has_braces(path.name) or (not path.suffix and _is_script(path))
            )
            if is_source and str(path).isprintable():
                yield str(path.relative_to(root))


def _is_script(path: Path) -> bool:
    """Guess from its first lines whether a file without a suffix is a Python script."""
    start = decode(start_of(path, 2000))
    return "\0" not in start and ("python" in start.partition("\n")[0] or "import " in start or "def " in start)
