"""How a side's Python files differ from the baseline's."""

import os
from collections.abc import Iterator
from pathlib import Path

from pydantic import TypeAdapter

from pipeline.analysis.hotspots.line_changes import changes_between
from pipeline.instruments import profiles
from pipeline.model.hotspots import Changes
from variants.build.builds import Build

_NOT_SOURCE = ("__pycache__", "site-packages", "node_modules")


def source_changes(baseline: Build, variant: Build) -> bytes | None:
    """Return, as JSON, what a report needs in order to match the baseline's lines with the variant's without git.

    The two trees are compared as they lie on disk, so ready folders, submodules and a moved project need no special
    handling. The result is None if the baseline has no Python environment, or if both sides have the same source.
    """
    if baseline.environment is None or baseline.source == variant.source:
        return None
    old, new = (
        {str(path.relative_to(root)): profiles.source_of(path) for path in _python_files(root)}
        for root in (baseline.source, variant.source)
    )
    return TypeAdapter(Changes).dump_json(changes_between(old, new), exclude_defaults=True)


def _python_files(root: Path) -> Iterator[Path]:
    for parent, folders, names in os.walk(root):
        is_environment = "pyvenv.cfg" in names and Path(parent) != root
        folders[:] = [name for name in folders if not (is_environment or name[0] == "." or name in _NOT_SOURCE)]
        for path in (Path(parent, name) for name in names):
            # An entry script often has no suffix.
            if path.suffix in (".py", "") and str(path).isprintable() and (path.suffix or _is_script(path)):
                yield path


def _is_script(path: Path) -> bool:
    """Guess from its first lines whether a file without a suffix is a Python script."""
    start = profiles.source_of(path)[:2000]
    return "\0" not in start and ("python" in start.partition("\n")[0] or "import " in start or "def " in start)
