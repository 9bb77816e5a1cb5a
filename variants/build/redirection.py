"""Variables that would send the builds of all sides to one folder."""

import os
from collections.abc import Mapping
from pathlib import Path

# For each, the folder in the project that the tool uses without it.
_OUTPUT_FOLDERS = {"CARGO_TARGET_DIR": "target", "CARGO_BUILD_TARGET_DIR": "target", "CARGO_BUILD_BUILD_DIR": "target"}


def own_output_folders(source: Path, given: Mapping[str, str]) -> dict[str, str]:
    """A place of the side's own for each such variable that is inherited. `given` holds those that were set for it."""
    return {
        name: str(source / folder)
        for name, folder in _OUTPUT_FOLDERS.items()
        if name not in given and os.environ.get(name, "").startswith(("/", ".."))
    }
