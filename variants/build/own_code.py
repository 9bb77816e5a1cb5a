"""Whether a side kept to its own code, judged by the files that it was seen to use."""

import os
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

from variants.system.errors import UsageError
from variants.system.files import has_same_bytes, is_lfs_pointer, is_third_party, source_files, start_of
from variants.system.observation import Seen

_CODE_SUFFIX = re.compile(
    r"\.(py[cwxi]?|pxd|pth|(ba|z|k|c)?sh|p[lm]|rb|[cm]?[jt]s|lua|tcl|R|jl|php|awk|jar|class|whl|egg|wasm|so[.\d]*|a|o"
    r"|c|cc|[ch]pp|[ch]xx|h|hh|inc|cuh?|hip|cl|hsaco|co|[fF](90)?|rs|go|java|mk|cmake)$"
)
_LIBRARY = re.compile(r"\.so[.\d]*$")
_PART = re.compile(r"\.(a|h|hh|hpp|hxx)$")
_INSTALLED_MODULE = re.compile(r".*/(?:site|dist)-packages/(.+)")
_SYSTEM = ("/bin/", "/sbin/", "/lib", "/usr/bin/", "/usr/sbin/", "/usr/lib")
_RUNNABLE_STARTS = (b"\x7fELF", b"#!")
_MOST_NOTES = 3
OWN, SHARED, CHECKOUT = "own", "shared", "your checkout"


class WrongCodeError(UsageError):
    """A side would be measured on code that is not its own."""


@dataclass(frozen=True)
class Bounds:
    """Whose files are whose, for one side. All paths are free of links."""

    side: str
    owners: Mapping[str, str]
    """For a folder or file: OWN, SHARED, CHECKOUT, or words for another side. The innermost entry counts."""
    versions: Mapping[str, str] = field(default_factory=dict)
    """For a folder of the user's checkout, this side's version of it."""
    peers: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    """For the side's source and build folders, those of the other sides."""
    roots: tuple[str, ...] = ()
    """Its own source and build folders."""
    comes_from_checkout: bool = False
    """A ready build may have been made from the user's checkout, and then rightly uses what it lacks from there."""


def is_source(path: str) -> bool:
    return bool(_CODE_SUFFIX.search(path))


def is_runnable(path: str) -> bool:
    return start_of(path, 4).startswith(_RUNNABLE_STARTS)


def is_program(path: str) -> bool:
    """Whether it is code rather than data. A text without a suffix may be a script, so it counts."""
    if is_source(path):
        return True
    start = start_of(path, 512)
    is_bare_text = bool(start) and "." not in os.path.basename(path) and b"\0" not in start
    return start.startswith(_RUNNABLE_STARTS) or is_bare_text


def check(bounds: Bounds, seen: Seen, env: Mapping[str, str], doing: str) -> list[str]:
    """Gives warnings, and raises WrongCodeError. `doing` follows the side's name, as in 'in its build'."""
    used = _Used(bounds, seen)
    notes = []
    for path, whose, is_refused in (*used.foreign(), *used.installed_copies(), *used.installed_parts()):
        fact = f"{bounds.side} used {path} {doing}, which is {whose}."
        if is_refused:
            raise WrongCodeError(
                f"{fact} It would not be measured on its own code.{used.route(path, env)} Name the project's files "
                "relative to {source} or {build}. If every side is meant to use this one, list it or its folder "
                "in shared = [...] under [target] in perf-compare.toml."
            )
        notes.append(f"{fact} Any change that the branch makes to that file is not measured.")
    notes += [
        f"{bounds.side} read {os.path.basename(path)}, which is only a Git LFS pointer. Install Git LFS and run "
        "'git lfs fetch' for that revision."
        for path in used.own_data()
        if is_lfs_pointer(path)
    ]
    return notes[:_MOST_NOTES]


class _Used:
    def __init__(self, bounds: Bounds, seen: Seen) -> None:
        self._bounds = bounds
        self._owner = cache(self._find_owner)
        real_folder = cache(os.path.realpath)

        def real(path: str) -> str:
            folder, name = os.path.split(path)
            return os.path.realpath(path) if os.path.islink(path) else os.path.join(real_folder(folder), name)

        self._executed = set(map(real, seen.executed))
        self._named = {real(path): path for path in sorted(seen.read | seen.executed) if os.path.isfile(path)}

    def _find_owner(self, path: str) -> tuple[str, str]:
        """The owner, and the entry that says so."""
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
        """Each file of the checkout or another side that matters, words for it, and whether it is refused."""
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

    def installed_copies(self) -> Iterator[tuple[str, str, bool]]:
        """Files from elsewhere, used in place of a file of the same name in which the sides differ."""
        wanted = {}
        for path in self._of(""):
            if module := _INSTALLED_MODULE.fullmatch(path):
                wanted[module[1]] = path
            elif path in self._executed or _LIBRARY.search(path):
                wanted[os.path.basename(self._named[path])] = path
        for root, peers in self._bounds.peers.items() if wanted else ():
            files = _files_by_name(root)
            for tail, path in wanted.items():
                for name in files.get(os.path.basename(tail), ()):
                    own = f"{root}/{name}"
                    if (
                        self._takes_the_place_of(path, own, tail)
                        and not all(has_same_bytes(own, f"{peer}/{name}") for peer in peers)
                        and not any(has_same_bytes(own, used) for used in self._of(OWN) if used.endswith(f"/{tail}"))
                    ):
                        yield path, f"an installed copy, in place of its own {name}", not path.startswith(_SYSTEM)

    def installed_parts(self) -> Iterator[tuple[str, str, bool]]:
        """Headers and archives from elsewhere that a build took, though it has others of that name."""
        parts = [
            path for path in self._of("") if _PART.search(path) and not path.startswith((*_SYSTEM, "/usr/include/"))
        ]
        for root in self._bounds.roots if parts else ():
            files = _files_by_name(root)
            for path in parts:
                own = [f"{root}/{name}" for name in files.get(os.path.basename(path), ()) if _is_alike(name, path)]
                # Making an archive opens it, so that does not show that it was linked.
                is_used = not path.endswith(".a") and any(one in self._named for one in own)
                if own and not is_used and not any(has_same_bytes(one, path) for one in own):
                    yield path, f"an installed copy, in place of its own {os.path.relpath(own[0], root)}", False

    def _takes_the_place_of(self, path: str, own: str, tail: str) -> bool:
        if not own.endswith(f"/{tail}") or os.path.realpath(own) in self._named:
            return False
        if _INSTALLED_MODULE.fullmatch(path):
            # Inside a package it would have another name.
            return is_source(own) and not os.path.exists(f"{own.removesuffix(tail)}__init__.py")
        return path not in self._executed or os.access(own, os.X_OK)

    def route(self, path: str, env: Mapping[str, str]) -> str:
        """A sentence on how the side may have come to that file."""
        named, top = self._named[path], self._owner(path)[1]
        if self._owner(os.path.realpath(os.path.dirname(named)))[0] == OWN:
            return f" The link {named} leads there."
        names = defaultdict(list)
        for name, value in env.items():
            for item in re.findall(r"/[^:\s]+", value):
                if f"{named}/".startswith(f"{item.rstrip('/')}/") and len(item) >= len(top or os.path.dirname(named)):
                    names[len(item)].append(name)
        if names:
            return f" The variable {names[max(names)][0]} leads there."
        if _INSTALLED_MODULE.fullmatch(path):
            return " To give each side its own, set install = true under [target], and run it with {python}."
        return ""


def _is_alike(own: str, installed: str) -> bool:
    """Many libraries have a config.h, each in a folder of its own name."""
    below = installed.rpartition("/include/")[2] if "/include/" in installed else os.path.basename(installed)
    return f"/{own}".endswith(f"/{below}")


def _files_by_name(root: str) -> dict[str, list[str]]:
    found = defaultdict(list)
    for name in source_files(Path(root)):
        found[os.path.basename(name)].append(name)
    return found
