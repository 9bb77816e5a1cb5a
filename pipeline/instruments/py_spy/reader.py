"""Read py-spy's speedscope files, and count the samples by thread and by the project's lines on their stacks."""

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


class Location(NamedTuple):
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


Samples = dict[Threads, Counter[Location]]


class _SampledFrame(NamedTuple):
    """One frame of a stack that py-spy recorded."""

    own: Frame | None
    """The frame as a profile has it, if it is in a file of the project."""
    module: str
    function: str


class ProjectFiles(NamedTuple):
    """What it takes to tell the project's files from libraries and from our own code."""

    root: str
    folder: str
    """The script's working folder, against which relative file names are read."""
    launcher: Path
    """The path of launcher.py. Frames from its folder and from the folders beside it are ours, not the script's."""
    name: Callable[[str], str]
    """Returns the name that a profile uses for a file of the project, given the file's real path."""


def samples_in(file: Path, pid: int, project: ProjectFiles, weight: int) -> Samples:
    """Count one py-spy's samples by thread and location, each `weight` times. `pid` is the script's process.

    A damaged file raises OSError, ValueError, LookupError or TypeError.
    """
    document = json.loads(file.read_bytes())
    listed = document["shared"]["frames"]
    locate = cache(lambda name: _located(name, project))
    entries = []
    for frame in listed:
        project_file, module = locate(frame["file"])
        entries.append(
            _SampledFrame(
                Frame(project_file, frame["name"], frame["line"]) if project_file else None, module, frame["name"]
            )
        )
    launching = {position for position, frame in enumerate(listed) if frame["file"] == str(project.launcher)}
    before_start = {position for position, frame in enumerate(listed) if frame["name"] == "go_on_watched"}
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


def _located(file: str, project: ProjectFiles) -> tuple[str, str]:
    """Return (its name, "") for a file of the project, and ("", its module's name) for any other file."""
    path = os.path.realpath(os.path.join(project.folder, file))
    if path.startswith(f"{project.launcher.parents[1]}/"):
        return "", ""
    below = path.removeprefix(f"{project.root}/")
    is_file = os.path.isfile(path)
    if is_file and below != path and not _STANDARD.search(below):
        return project.name(path), ""
    if library := _LIBRARY.fullmatch(file):
        return "", (library[1] or library[2]).replace("/", ".")
    return "", Path(file).stem if is_file else ""


def _place(chain: list[_SampledFrame]) -> Location:
    """Reduce a sampled stack, outermost frame first, to the project's frames and what the last of them had called."""
    last_own = max((position for position, entry in enumerate(chain) if entry.own), default=-1)
    frames = tuple(entry.own for entry in chain if entry.own)
    below = [entry for entry in chain[last_own + 1 :] if entry.module]
    if not below:
        return Location(frames)
    if below[-1].module.startswith(_IMPORTING) and any(entry.function.endswith(_COMPILING) for entry in below):
        return Location((), is_compiling=True)
    first, package = below[0], below[0].module.partition(".")[0]
    if any(entry.module.startswith(_IMPORTING) for entry in below):
        imported = [entry.module for entry in below if entry.function == MODULE]
        called = _name(first) if package != "importlib" else "".join(f"import {module}" for module in imported[:1])
        return Location(frames, "import", called, "".join(f"import {name.partition('.')[0]}" for name in imported[-1:]))
    # Of the modules below the line, the deepest one in the package that the line called.
    inside = next(entry.module for entry in reversed(below) if entry.module.partition(".")[0] == package)
    return Location(frames, ".".join(inside.split(".")[:2]), _name(first), _name(below[-1]))


def _name(entry: _SampledFrame) -> str:
    return f"{entry.module}.{entry.function.partition('.<')[0]}"
