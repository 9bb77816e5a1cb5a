"""Find the outside files that a side used in place of its own, such as an installed release of the project.

One rule serves all languages: an outside file is a copy of a file that the side holds or builds if it has the same name
and a similar content. A dependency that only shares a name is no copy. One copy also gives away the folder that it is
in: if /usr/include/fmt holds a copy from include/fmt, it stands in for all of include/fmt, however much the rest has
changed between the releases.
"""

import os
import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple

from variants.build.file_kinds import is_source
from variants.build.resemblance import FEW_FEATURES, MOST, features_of
from variants.system.files import VENDORED, has_same_bytes, source_files

_LIBRARY = re.compile(r"(.+?)(?:\.so(?:\.\d+)*|\.a)")
_VERSIONED_ARCHIVE = re.compile(r"(.+?)-\d[\w.+-]*(\.(?:jar|whl|egg|zip))")
_SCRIPT_SUFFIX = re.compile(r"\.(sh|bash|py|pl|rb|js)$")
_INSTALLED_MODULE = re.compile(r"(?:.*/(?:site|dist)-packages|.*/lib/python3\.\d+)/(.+)")
_IN_A_PACKAGE_STORE = re.compile(
    r"/(site-packages|dist-packages|node_modules|registry/src|git/checkouts|pkg/mod|gems)/"
)
_PRIVATE_TO_ANOTHER_PACKAGE = re.compile(r"/node_modules/(@[^/]+/)?[^./][^/]*/node_modules/")
_SYSTEM_DATA = ("/proc/", "/sys/", "/dev/", "/etc/")
# The names of these folders say nothing about whose files they hold.
_USUAL_FOLDERS = ("", "src", "include", "lib", "lib64", "bin", "build", "release", "python", "scripts")
_LONG_ENOUGH_TO_TELL_BYTES = 40
# Files with the same name in folders of the same name, such as fmt/format.h, need less content in common.
_SHARE_IN_A_TELLING_FOLDER = 0.25


class Copy(NamedTuple):
    path: str
    own_name: str
    """The side's own file that the copy at `path` replaces, relative to the side's source or build folder."""
    hides_a_change: bool
    """Whether the sides differ in the file `own_name`, so that using the copy hides a change."""


class _Match(NamedTuple):
    """An outside file, and the name of one of the side's own files."""

    path: str
    name: str


def copies_among(
    outside: Mapping[str, str], own_used: Collection[str], peers: Mapping[str, Sequence[str]]
) -> Iterator[Copy]:
    """Yield the outside files that the side used in place of its own files.

    `outside` maps the real path of each outside file that was used to the path that it was opened by. `own_used` has
    the real paths of the side's own files that were used. `peers` maps the side's source and build folders to the
    corresponding folders of the other sides.
    """
    by_name = defaultdict(list)
    for path, opened_as in outside.items():
        if not (path.startswith(_SYSTEM_DATA) or _PRIVATE_TO_ANOTHER_PACKAGE.search(path)):
            by_name[_name_of(opened_as)].append(path)
    for root, peer_roots in peers.items():
        yield from _OwnFolder(root, peer_roots, own_used).copies(by_name)


class _OwnFolder:
    """A side's source or build folder. `peers` are the corresponding folders of the other sides."""

    def __init__(self, root: str, peers: Sequence[str], used: Collection[str]) -> None:
        self._root, self._peers, self._used = root, peers, used
        self._names = list(source_files(Path(root)))
        self._features = cache(features_of)

    def copies(self, outside_by_name: Mapping[str, Sequence[str]]) -> Iterator[Copy]:
        # Pair outside files with the side's files of the same name. Skip a vendored file that the side did use, since
        # other programs may rightly use the original of that dependency.
        namesakes = [
            _Match(path, name)
            for name in self._names
            for path in outside_by_name.get(_name_of(name), ())
            if _could_stand_in(path, self._root, name) and not (VENDORED.search(name) and self._is_used(name))
        ]
        matches = self._without_releases_used_alongside(list(filter(self._is_copy, namesakes)))
        witnesses = {_folders_of(match): match for match in matches if _gives_away_its_folder(match)}
        matches += [match for match in namesakes if _folders_of(match) in witnesses and match not in matches]
        for path, name in matches:
            if not has_same_bytes(f"{self._root}/{name}", path):
                yield Copy(path, name, self._is_changed(name))
        for (_, folder), witness in witnesses.items():
            yield from self._passed_over_in(folder, witness, {match.name for match in matches})

    def _is_copy(self, match: _Match) -> bool:
        versions = [f"{folder}/{match.name}" for folder in (self._root, *self._peers)]
        found = self._features(match.path)
        if len(found.items) >= FEW_FEATURES or found.kind != "text" or _is_in_the_same_place(*match):
            share = _SHARE_IN_A_TELLING_FOLDER if _gives_away_its_folder(match) else MOST
            return any(found.resembles(self._features(version), share) for version in versions)
        is_telling = sum(map(len, found.items)) >= _LONG_ENOUGH_TO_TELL_BYTES
        return is_telling and any(has_same_bytes(match.path, version) for version in versions)

    def _without_releases_used_alongside(self, matches: Sequence[_Match]) -> list[_Match]:
        """Drop the matches in an installed package if the side also used its own version of a source file in it.

        A dependency may need a released version of the project, which is then used beside the side's code, and not in
        its place.
        """
        both_used = (match for match in matches if is_source(match.name) and self._is_used(match.name))
        releases = {package for match in both_used if _is_a_dependency(package := _package_of(*match))}
        return [match for match in matches if _package_of(*match) not in releases]

    def _passed_over_in(self, folder: str, witness: _Match, matched: Collection[str]) -> Iterator[Copy]:
        """Yield one `Copy` for a whole folder of the side, if the side used none of the source files in it.

        `witness` is the match which shows that an outside folder stands in for `folder`. This catches a changed file
        that has no counterpart outside, such as the C source of an installed package's extension.
        """
        code = [name for name in self._names if name.startswith(f"{folder}/") and is_source(name)]
        if any(map(self._is_used, code)):
            return
        changed = next((name for name in code if name not in matched and self._is_changed(name)), None)
        yield Copy(witness.path, changed or witness.name, hides_a_change=changed is not None)

    def _is_used(self, name: str) -> bool:
        return os.path.realpath(f"{self._root}/{name}") in self._used

    def _is_changed(self, name: str) -> bool:
        return not all(has_same_bytes(f"{self._root}/{name}", f"{peer}/{name}") for peer in self._peers)


def _folders_of(match: _Match) -> tuple[str, str]:
    return os.path.dirname(match.path), os.path.dirname(match.name)


def _gives_away_its_folder(match: _Match) -> bool:
    """Return whether this copy shows that its whole folder stands in for the side's folder.

    It does if it is code, and both folders have the same distinctive name, such as fmt. A folder with a usual name,
    such as /usr/include, holds the files of many projects.
    """
    theirs, ours = map(os.path.basename, _folders_of(match))
    return theirs == ours and ours not in _USUAL_FOLDERS and is_source(match.name)


def _is_a_dependency(package: str) -> bool:
    """Whether a package manager put this folder there. Cargo marks each crate of a vendor folder."""
    return bool(_IN_A_PACKAGE_STORE.search(f"{package}/")) or os.path.exists(f"{package}/.cargo-checksum.json")


def _name_of(path: str) -> str:
    """Return a file's base name without the parts that installing may change.

    So libfoo.a gets the same name as libfoo.so.2, foo-1.1-SNAPSHOT.jar as foo-1.0.jar, and tool.sh as tool.
    """
    name = os.path.basename(path)
    if library := _LIBRARY.fullmatch(name):
        return f"{library[1]}.so"
    if archive := _VERSIONED_ARCHIVE.fullmatch(name):
        return archive[1] + archive[2]
    return _SCRIPT_SUFFIX.sub("", name)


def _could_stand_in(path: str, root: str, name: str) -> bool:
    """Return False if `path` is an installed Python module whose import name differs from that of the side's file."""
    module = _INSTALLED_MODULE.fullmatch(path)
    if module is None or not name.endswith(".py"):
        return True
    own = f"{root}/{name}"
    return own.endswith(f"/{module[1]}") and not os.path.exists(f"{own.removesuffix(module[1])}__init__.py")


def _is_in_the_same_place(path: str, name: str) -> bool:
    """Return whether the outside file `path` lies in a folder that corresponds to that of the side's file `name`.

    This is asked of very short files, whose content tells little: many libraries have a small version.h or index.js.
    """
    theirs, ours = (os.path.basename(os.path.dirname(file)) for file in (path, name))
    if theirs == ours and not _IN_A_PACKAGE_STORE.search(path):
        return True
    if _IN_A_PACKAGE_STORE.search(path):
        return f"/{name}".endswith(f"/{_IN_A_PACKAGE_STORE.split(path)[-1]}")
    return ours in _USUAL_FOLDERS and "/" not in path.partition("/include/")[2]


def _package_of(path: str, name: str) -> str:
    """Return `path` without the end that it shares with `name`: '/opt/x' for '/opt/x/fmt/a.h' and 'src/fmt/a.h'."""
    theirs, ours = path.split("/"), name.split("/")
    while ours and theirs[-1] == ours[-1]:
        del theirs[-1], ours[-1]
    return "/".join(theirs)
