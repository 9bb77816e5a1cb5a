"""Link an installed package's modules to their source files, so that profiles name the source files.

An import hook also keeps the source folder from shadowing the installed package.
"""

import csv
import operator
import os
from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import takewhile
from pathlib import Path, PurePath

from variants.system.files import has_same_bytes, source_files

_HOOK = "_perf_compare_installed"
# The hook has the installed package imported first. Python puts a script's own folder first on its path, and the
# package's source in that folder lacks the compiled modules.
_HOOK_CODE = """\
import os, sys
from importlib.machinery import PathFinder

class InstalledFirst:
    names = {names!r}

    @classmethod
    def find_spec(cls, name, path=None, target=None):
        if name in cls.names:
            folder = os.path.join(os.path.dirname(__file__), *name.split(".")[:-1])
            return PathFinder.find_spec(name, [folder])

sys.meta_path.insert(0, InstalledFirst)
"""


def distributions(environment: Path) -> set[Path]:
    return set(environment.glob("lib/*/site-packages/*.dist-info"))


def extensions(environment: Path) -> set[str]:
    """The compiled modules of the packages that `link_to_source` was given."""
    listed = environment.glob(f"lib/*/site-packages/{_HOOK}.txt")
    return {name for file in listed for name in file.read_text().splitlines()}


def installed_files(installed: Sequence[Path]) -> list[Path]:
    """Return the files of these distributions, without their metadata."""
    return [info.parent / file for info in installed for file in _recorded(info) if file.parts[0] != info.name]


def link_to_source(installed: Sequence[Path], projects: Sequence[Path], *, prefer_built: bool) -> None:
    """Replace each installed module that equals a source file by a link to that file.

    With `prefer_built`, also link each extension that the build step compiled in the source folder. Unlike the wheel's,
    that one was built with the side's build arguments.
    """
    if not installed:
        return
    site = installed[0].parent
    files = [file for info in installed for file in _recorded(info)]
    sources = defaultdict(list)
    for project in projects:
        for name in source_files(project):
            sources[os.path.basename(name)].append(project / name)
    homes: dict[PurePath, Path] = {}
    for file in (file for file in files if file.suffix == ".py"):
        equal = [source for source in sources[file.name] if has_same_bytes(source, site / file)]
        if source := max(
            equal, key=lambda candidate: (_common_end(candidate, file), -len(candidate.parts)), default=None
        ):
            _link(site / file, source)
            if source.parent.name == file.parent.name:
                homes.setdefault(file.parent, source.parent)
    for package, home in homes.items():
        # Also link the files that the wheel leaves out, such as a package's own benchmarks.
        for source in home.iterdir():
            is_preferred = prefer_built and source.suffix == ".so"
            if source.name != "__pycache__" and (is_preferred or not os.path.lexists(site / package / source.name)):
                _link(site / package / source.name, source)
    (site / f"{_HOOK}.py").write_text(_HOOK_CODE.format(names=sorted(_importable(files))))
    (site / f"{_HOOK}.pth").write_text(f"import {_HOOK}\n")
    (site / f"{_HOOK}.txt").write_text(
        "".join(f"{file}\n".replace("".join(file.suffixes), "") for file in files if file.suffix == ".so")
    )


def _recorded(info: Path) -> list[PurePath]:
    """Return the files that a distribution's RECORD lists inside site-packages."""
    with (info / "RECORD").open(encoding="utf-8", newline="") as stream:
        return [PurePath(row[0]) for row in csv.reader(stream) if row and not row[0].startswith("..")]


def _importable(files: Iterable[PurePath]) -> set[str]:
    """Return the names of the outermost packages and modules among the files.

    A folder without __init__.py does not count as a package, since other distributions may share it.
    """
    modules = [file for file in files if file.suffix in (".py", ".so")]
    packages = {file.parent for file in modules if file.name.startswith("__init__.")}
    outermost = (
        next((up for up in reversed(file.parents) if up in packages), file.parent / file.name.partition(".")[0])
        for file in modules
    )
    return {".".join(path.parts) for path in outermost}


def _common_end(path: PurePath, other: PurePath) -> int:
    """Count the last parts in which two paths agree."""
    return sum(takewhile(bool, map(operator.eq, path.parts[::-1], other.parts[::-1])))


def _link(link: Path, target: Path) -> None:
    link.unlink(missing_ok=True)
    link.symlink_to(target)
