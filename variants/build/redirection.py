"""Overrides inherited variables, such as CARGO_TARGET_DIR, that would send the builds of all sides to one folder."""

import os
from collections.abc import Mapping
from pathlib import Path

# Each variable, with the folder in the project that the tool uses when the variable is not set.
_OUTPUT_FOLDERS = {"CARGO_TARGET_DIR": "target", "CARGO_BUILD_TARGET_DIR": "target", "CARGO_BUILD_BUILD_DIR": "target"}


def own_output_folders(source: Path, given: Mapping[str, str]) -> dict[str, str]:
    """Return a folder inside `source` for each inherited variable that would send the build's output elsewhere.

    `given` holds the variables that the user set for this side. Those are left alone.
    """
    return {
        name: str(source / folder)
        for name, folder in _OUTPUT_FOLDERS.items()
        if name not in given and os.environ.get(name, "").startswith(("/", ".."))
    }
