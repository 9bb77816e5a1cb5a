"""Checks that a side used its own code, and not that of the user's checkout, another side or an installed copy.

The check goes by the files that the tracer saw the side use. A *ready folder* is a side that the user supplied as a
folder, as with --baseline-dir.

So the check has blind spots. It cannot see code that runs in a server or a container daemon that was started earlier,
nor a file that only runs after the warm-up open. And a cache that reads the side's own file, but then hands out another
side's product, looks like a sound cache that goes by content.
"""

import os
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

from variants.build.copies import copies_among
from variants.build.file_kinds import is_program, is_runnable, is_source, is_system_library
from variants.build.origins import Origins
from variants.build.outside_products import OutsideProducts
from variants.system.data_flow import files_by_program
from variants.system.errors import UsageError
from variants.system.files import has_same_bytes, is_lfs_pointer, is_third_party, resolver
from variants.system.observation import Seen

_INSTALLED_MODULE = re.compile(r".*/(?:site|dist)-packages/")
_MOST_NOTES = 3
OWN, SHARED, CHECKOUT = "own", "shared", "your checkout"


class WrongCodeError(UsageError):
    """A side would be measured on code that is not its own."""


@dataclass(frozen=True)
class Bounds:
    """Who owns which files and folders, as seen from one side. All paths have their symbolic links resolved."""

    side: str
    owners: Mapping[str, str]
    """Maps a folder or file to OWN, SHARED, CHECKOUT, or words that name another side. The innermost entry counts."""
    versions: Mapping[str, str] = field(default_factory=dict)
    """Maps a folder of the user's checkout, or another side's ready folder, to this side's version of that folder."""
    peers: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    """Maps the side's source and build folders to the corresponding folders of the other sides."""
    roots: tuple[str, ...] = ()
    """The side's source and build folders."""
    comes_from_checkout: bool = False
    """Whether the side is a ready folder that may have been built from the user's checkout.

    Such a side may use code from the checkout if it has no version of its own.
    """
    outside_products: Path | None = None
    """Where the work folder remembers the code that tests compiled outside their sides' folders."""


def check(bounds: Bounds, seen: Seen, env: Mapping[str, str], doing: str, *, ran_only_tools: bool = False) -> list[str]:
    """Raise WrongCodeError if the side used code that is not its own, and return warnings about lesser findings.

    `doing` says in the messages when the file was used, as in 'in its build'. `ran_only_tools` says that the programs
    in `seen` were tools, such as a build's compiler, and none of them is what gets measured.
    """
    used = _Used(bounds, seen)
    notes = []
    for path, whose, is_refused in (*used.foreign(), *used.foreign_products(), *used.installed_copies(ran_only_tools)):
        fact = f"{bounds.side} used {path} {doing}, which is {whose}."
        if is_refused:
            raise WrongCodeError(
                f"{fact} It would not be measured on its own code.{used.route(path, env)} Name the project's files, "
                "and those that are built, relative to {source} or {build}. If every version is meant to use this one, "
                "list it or its folder in shared = [...] under [target] in perf-compare.toml."
            )
        notes.append(f"{fact} Any change that the branch makes to that file is not measured.")
    notes += [
        f"{bounds.side} read {os.path.basename(path)}, which is only a Git LFS pointer. Install Git LFS and run "
        "'git lfs fetch' for that revision."
        for path in used.own_data()
        if is_lfs_pointer(path)
    ]
    return notes[:_MOST_NOTES]


def remember_outside_products(bounds: Bounds, seen: Seen) -> list[str]:
    """Record the code that a run compiled from the side's files into a place that all sides see. Return its paths."""
    return _Used(bounds, seen).remember_products()


class _Used:
    def __init__(self, bounds: Bounds, seen: Seen) -> None:
        self._bounds = bounds
        self._owner, self._holds_packages = cache(self._find_owner), cache(is_third_party)
        self._seen, real = seen, resolver()
        self._executed, self._written = set(map(real, seen.executed)), set(map(real, seen.written))
        self._named = {real(path): path for path in sorted(seen.read | seen.executed) if os.path.isfile(path)}
        self._products = bounds.outside_products and OutsideProducts(bounds.outside_products, bounds.side, bounds.roots)

    def _find_owner(self, path: str) -> tuple[str, str]:
        """Return the owner of a path, and the key of `Bounds.owners` that says so. Both are '' if nobody owns it."""
        if path in self._bounds.owners:
            return self._bounds.owners[path], path
        parent = os.path.dirname(path)
        owner, place = self._owner(parent) if parent != path else ("", "")
        if owner not in ("", OWN, SHARED) and (path.endswith("/.git") or is_third_party(Path(path))):
            return ("", "") if place in self._bounds.versions or path.endswith("/.git") else (owner, place)
        return owner, place

    def _of(self, *owners: str) -> list[str]:
        return [path for path in self._named if self._owner(path)[0] in owners]

    def own_data(self) -> list[str]:
        return [path for path in self._of(OWN) if not is_source(path)]

    def foreign(self) -> Iterator[tuple[str, str, bool]]:
        """Yield the files that the side should not have used from the user's checkout or from another side.

        Each comes as its path, words that say whose it is, and whether using it is an error and not only a warning.
        """
        for path in self._named:
            owner, place = self._owner(path)
            if owner in ("", OWN, SHARED):
                continue
            version = self._bounds.versions.get(place)
            own = version + path[len(place) :] if version else ""
            is_code = path in self._executed or is_program(path)
            if own and os.path.isfile(own):
                if not has_same_bytes(own, path):
                    yield path, f"from {owner} and differs from its own", is_code
            elif owner != CHECKOUT or (is_code and not self._bounds.comes_from_checkout):
                yield path, f"from {owner}", is_code

    def remember_products(self) -> list[str]:
        outside = (path for path in self._written if not self._owner(path)[0] and os.path.isfile(path))
        code = [path for path in outside if (is_source(path) and not path.endswith(".pyc")) or is_runnable(path)]
        return self._products.remember(code, Origins.of(self._seen)) if self._products and code else []

    def foreign_products(self) -> Iterator[tuple[str, str, bool]]:
        """Like `foreign`, for outside programs that a run compiled from another version of the side's files."""
        reused = [path for path in self._of("") if path not in self._written]
        for product in self._products.foreign_among(reused, self._named) if self._products else ():
            yield product.path, f"made from another version of {product.source_name}, by a run of {product.maker}", True

    def installed_copies(self, ran_only_tools: bool) -> Iterator[tuple[str, str, bool]]:
        """Like `foreign`, for installed copies that the side used in place of its own files."""
        downloaded = set(filter(self._is_a_common_download, self._of(OWN)))
        passed_over = self._written | self._libraries_of_tools(ran_only_tools)
        outside = {path: self._named[path] for path in (*self._of(""), *downloaded) if path not in passed_over}
        copies = copies_among(outside, set(self._of(OWN)) - downloaded, self._bounds.peers)
        for copy in sorted(copies, key=lambda copy: not copy.hides_a_change):
            is_code = copy.path in self._executed or is_program(copy.path)
            if copy.hides_a_change or (is_code and copy.path not in downloaded):
                whose = f"an installed copy, in place of its own {copy.own_name}"
                yield copy.path, whose, is_code and copy.hides_a_change

    def _libraries_of_tools(self, ran_only_tools: bool) -> set[str]:
        """Return the system libraries that none of the side's own programs loaded, such as a compiler's libz.

        A library that was also opened by another name, as a linker opens libz.so, is not among them. If a test ran no
        program of the side's own, the result is empty: it may then be using the project's library through another one.
        """
        own_programs = self._executed.intersection(self._of(OWN))
        if not (own_programs or ran_only_tools):
            return set()
        real = resolver()
        by_program = [set(map(real, files)) for files in files_by_program(self._seen.made_from)]
        by_own_programs = {path for files in by_program if not files.isdisjoint(own_programs) for path in files}
        not_only_loaded = {real(name) for name in self._seen.read | self._seen.executed if not is_system_library(name)}
        return self._named.keys() - not_only_loaded - by_own_programs

    def _is_a_common_download(self, path: str) -> bool:
        """Whether a file in the side's folders is in a third-party folder, such as node_modules, alike on all sides."""
        for root, peers in self._bounds.peers.items():
            name = path.removeprefix(f"{root}/")
            if name != path and any(self._holds_packages(Path(root, folder)) for folder in Path(name).parents[:-1]):
                return all(has_same_bytes(path, f"{peer}/{name}") for peer in peers)
        return False

    def route(self, path: str, env: Mapping[str, str]) -> str:
        """Return a sentence for the error about `path`: the link or variable that leads there, or a fix, or ''."""
        named, top = self._named[path], self._owner(path)[1]
        if self._owner(path)[0] == OWN:
            return " It seems that a release of the project was installed there as a dependency."
        if self._owner(os.path.realpath(os.path.dirname(named)))[0] == OWN:
            return f" The link {named} leads there."
        names = defaultdict(list)
        for name, value in env.items():
            # Nearly everything lies below the home folder or the temporary one, so those explain nothing.
            for item in re.findall(r"/[^:\s]+", value) if name not in ("HOME", "TMPDIR", "PWD", "OLDPWD") else ():
                if f"{named}/".startswith(f"{item.rstrip('/')}/") and len(item) >= len(top):
                    names[len(item)].append(name)
        if names:
            return f" The variable {names[max(names)][0]} leads there."
        if _INSTALLED_MODULE.match(path):
            return " To give each version its own, set install = true under [target], and run it with {python}."
        return ""
