"""Find the outside files that a side used in place of its own, such as an installed release of the project.

One rule serves all languages: an outside file is a copy of a file that the side holds or builds if it has the same name
and a similar content. A dependency that only shares a name is no copy.
"""

import os
import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple

from variants.build.resemblance import FEW_FEATURES, features_of
from variants.system.files import has_same_bytes, source_files

_LIBRARY = re.compile(r"(.+?)(?:\.so(?:\.\d+)*|\.a)")
_INSTALLED_MODULE = re.compile(r".*/(?:site|dist)-packages/(.+)")
_IN_A_PACKAGE_STORE = re.compile(
    r"/(site-packages|dist-packages|node_modules|registry/src|git/checkouts|pkg/mod|gems)/"
)
_SYSTEM_DATA = ("/proc/", "/sys/", "/dev/", "/etc/")
# The names of these folders say nothing about whose files they hold.
_USUAL_FOLDERS = ("", "src", "include", "lib", "lib64", "bin", "build", "release", "python", "scripts")
_LONG_ENOUGH_TO_TELL_BYTES = 40


class Copy(NamedTuple):
    path: str
    own_name: str
    """The side's own file, from its source or build folder."""
    hides_a_change: bool
    """Whether the sides differ in that file."""


def copies_among(
    outside: Mapping[str, str], own_used: Collection[str], peers: Mapping[str, Sequence[str]]
) -> Iterator[Copy]:
    """`outside` has the real path of each outside file that was used, with the path that it was opened by.

    `peers` has the side's source and build folders, each with the same folder of the other sides.
    """
    features = cache(features_of)
    by_name = defaultdict(list)
    for path, opened_as in outside.items():
        if not path.startswith(_SYSTEM_DATA):
            by_name[_name_of(opened_as)].append(path)

    def is_copy(path: str, root: str, name: str) -> bool:
        versions = [f"{folder}/{name}" for folder in (root, *peers[root])]
        found = features(path)
        if len(found.items) >= FEW_FEATURES or found.kind != "text" or _is_in_the_same_place(path, name):
            return any(found.resembles(features(version)) for version in versions)
        is_telling = sum(map(len, found.items)) >= _LONG_ENOUGH_TO_TELL_BYTES
        return is_telling and any(has_same_bytes(path, version) for version in versions)

    for root in peers:
        pairs = [
            (path, name)
            for name in source_files(Path(root))
            for path in by_name.get(_name_of(name), ())
            if _could_stand_in(path, root, name) and is_copy(path, root, name)
        ]
        used = [(path, name) for path, name in pairs if os.path.realpath(f"{root}/{name}") in own_used]
        # A dependency may need a released version of the project, which is then used beside the side's own.
        alongside = {_package_of(path, name) for path, name in used if _IN_A_PACKAGE_STORE.search(path)}
        for path, name in pairs:
            own = f"{root}/{name}"
            if _package_of(path, name) not in alongside and not has_same_bytes(own, path):
                yield Copy(path, name, not all(has_same_bytes(own, f"{peer}/{name}") for peer in peers[root]))


def _name_of(path: str) -> str:
    """libfoo.a, libfoo.so and libfoo.so.2 stand for one another."""
    name = os.path.basename(path)
    library = _LIBRARY.fullmatch(name)
    return f"{library[1]}.so" if library else name


def _could_stand_in(path: str, root: str, name: str) -> bool:
    """An installed Python module can only take the place of a file that has the same import name."""
    module = _INSTALLED_MODULE.fullmatch(path)
    if module is None or not name.endswith(".py"):
        return True
    own = f"{root}/{name}"
    return own.endswith(f"/{module[1]}") and not os.path.exists(f"{own.removesuffix(module[1])}__init__.py")


def _is_in_the_same_place(path: str, name: str) -> bool:
    """Many libraries have a small version.h or index.js, each in a folder of its own name."""
    theirs, ours = (os.path.basename(os.path.dirname(file)) for file in (path, name))
    if theirs == ours and not _IN_A_PACKAGE_STORE.search(path):
        return True
    if _IN_A_PACKAGE_STORE.search(path):
        return f"/{name}".endswith(f"/{_IN_A_PACKAGE_STORE.split(path)[-1]}")
    return ours in _USUAL_FOLDERS and "/" not in path.partition("/include/")[2]


def _package_of(path: str, name: str) -> str:
    """The outside folder that corresponds to the side's own: the path without the end that it shares with `name`."""
    theirs, ours = path.split("/"), name.split("/")
    while ours and theirs[-1] == ours[-1]:
        del theirs[-1], ours[-1]
    return "/".join(theirs)
