"""py-spy's speedscope files, as samples at the project's own lines."""

import json
import os
import re
from collections import Counter
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import NamedTuple

from pipeline.model.hotspots import Frame
from pipeline.model.outline import MODULE

_THREAD = re.compile(r"Process (\d+) ")
_LIBRARY = re.compile(r".*/(?:(?:site|dist)-packages|lib(?:64)?/python3[.\d]*t?)/(.+?)(?:/__init__)?\.py|<frozen (.+)>")
_STANDARD = re.compile(r"(?:^|/)(?:(?:site|dist)-packages|lib(?:64)?/python3[.\d]*t?)/")
_IMPORTING = "importlib._bootstrap"
_COMPILING = ("source_to_code", "_cache_bytecode")


class Place(NamedTuple):
    """Where a thread was. The fields are those of `Stack`; without `frames` it was in no code of the project."""

    frames: tuple[Frame, ...]
    inside: str = ""
    called: str = ""
    deepest: str = ""
    is_compiling: bool = False


class Threads(NamedTuple):
    """The script's main thread, or all other threads of one process."""

    pid: int
    is_main: bool


Samples = dict[Threads, Counter[Place]]


class _Entry(NamedTuple):
    """One frame of py-spy's."""

    own: Frame | None
    module: str
    function: str


class Project(NamedTuple):
    root: str
    folder: str
    """The script's working folder, against which relative file names are read."""
    launcher: Path
    """The instruments' own code, in this file's folder and those beside it, is not the script's."""
    name: Callable[[str], str]
    """What a file of the project is called in a profile, from its real path."""


def samples_in(file: Path, pid: int, project: Project, weight: int) -> Samples:
    """Each sample counts `weight` times. A damaged file raises OSError, ValueError, LookupError or TypeError."""
    document = json.loads(file.read_bytes())
    listed = document["shared"]["frames"]
    locate = cache(lambda name: _located(name, project))
    entries = []
    for frame in listed:
        own, module = locate(frame["file"])
        entries.append(_Entry(Frame(own, frame["name"], frame["line"]) if own else None, module, frame["name"]))
    launching = {place for place, frame in enumerate(listed) if frame["file"] == str(project.launcher)}
    before_start = {place for place, frame in enumerate(listed) if frame["name"] == "go_on_watched"}
    samples: Samples = {}
    for thread in document["profiles"]:
        process = int(_THREAD.findall(thread["name"])[0])
        chains = Counter(map(tuple, thread["samples"]))
        is_main = process == pid and any(not launching.isdisjoint(chain) for chain in chains)
        counts = samples.setdefault(Threads(process, is_main), Counter())
        for chain, count in chains.items():
            if before_start.isdisjoint(chain):
                counts[_place([entries[position] for position in chain])] += count * weight
    return samples


def _located(file: str, project: Project) -> tuple[str, str]:
    """The file's name if it is the project's, or else the name of its module, if it has one."""
    path = os.path.realpath(os.path.join(project.folder, file))
    if path.startswith(f"{project.launcher.parents[1]}/"):
        return "", ""
    below = path.removeprefix(f"{project.root}/")
    is_file = os.path.isfile(path)
    if is_file and below != path and not _STANDARD.search(below):
        return project.name(path), ""
    if found := _LIBRARY.fullmatch(file):
        return "", (found[1] or found[2]).replace("/", ".")
    return "", Path(file).stem if is_file else ""


def _place(chain: list[_Entry]) -> Place:
    """`chain` begins with the outermost frame."""
    last_own = max((position for position, entry in enumerate(chain) if entry.own), default=-1)
    frames = tuple(entry.own for entry in chain if entry.own)
    below = [entry for entry in chain[last_own + 1 :] if entry.module]
    if not below:
        return Place(frames)
    if below[-1].module.startswith(_IMPORTING) and any(entry.function.endswith(_COMPILING) for entry in below):
        return Place((), is_compiling=True)
    first, package = below[0], below[0].module.partition(".")[0]
    if any(entry.module.startswith(_IMPORTING) for entry in below):
        imported = [entry.module for entry in below if entry.function == MODULE]
        called = _name(first) if package != "importlib" else "".join(f"import {module}" for module in imported[:1])
        return Place(frames, "import", called, "".join(f"import {name.partition('.')[0]}" for name in imported[-1:]))
    # Of the modules below the line, the deepest one in the package that the line called.
    inside = next(entry.module for entry in reversed(below) if entry.module.partition(".")[0] == package)
    return Place(frames, ".".join(inside.split(".")[:2]), _name(first), _name(below[-1]))


def _name(entry: _Entry) -> str:
    return f"{entry.module}.{entry.function.partition('.<')[0]}"
