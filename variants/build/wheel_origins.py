"""Tie the files of an installed package to the sources that its wheel was built from."""

import os
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from variants.build.file_kinds import is_source
from variants.build.origins import Origins


def with_installed_files(built: Origins, installed: Sequence[Path]) -> Origins:
    """Return `built`, the graph of the wheels' builds, extended by the installed files.

    An installed file is taken to come from the build's files of the same name, or from all wheels if there are none.
    """
    by_name = defaultdict(set)
    for path in built.behind(built.made_from):
        by_name[os.path.basename(path)].add(path)
    wheels = frozenset(path for path in built.made_from if path.endswith(".whl"))
    copies = [file for file in installed if not file.is_symlink()]
    made_from = {os.path.realpath(file): frozenset(by_name.get(file.name, wheels)) for file in copies}
    # The build reads every module and data file to pack it, which does not make it part of a compiled module.
    compiled = {file.name.partition(".")[0] for file in installed if file.suffix == ".so"}
    packed = {
        path
        for file in installed
        if (file.suffix == ".py" and file.stem not in compiled) or not is_source(file.name)
        for path in by_name.get(file.name, ())
    }
    return built.without_readings_of(packed) | Origins(made_from)
