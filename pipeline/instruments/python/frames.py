"""Reduce a Python call stack to the lines of the project, and to what the last of them had called."""

import os
import re
from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple

from pipeline.instruments import profiles
from pipeline.instruments.python.scripts import LAUNCHER
from pipeline.model.hotspots import Frame
from pipeline.model.outline import MODULE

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


class RecordedFrame(NamedTuple):
    """One frame of a stack that a profiler recorded."""

    own: Frame | None
    """The frame as a profile has it, if it is in a file of the project."""
    module: str
    function: str


class ProjectFiles:
    """Tells the project's files from libraries and from our own code. `folder` is the script's working folder."""

    def __init__(self, root: Path, folder: Path, clean: Callable[[str], str]) -> None:
        self._root, self._folder, self._clean = str(root.resolve()), folder, clean
        self._located = cache(self._locate)
        self.sources: dict[str, str] = {}
        """The text of each file of the project that a frame was in, by its name in the profile."""

    def frame(self, file: str, function: str, line: int) -> RecordedFrame:
        name, module = self._located(file)
        return RecordedFrame(Frame(name, function, line) if name else None, module, function)

    def _locate(self, file: str) -> tuple[str, str]:
        """Return (its name, "") for a file of the project, and ("", its module's name) for any other file."""
        path = os.path.realpath(self._folder / file)
        # Frames from the launcher's folder, and from the folders beside it, are ours and not the script's.
        if path.startswith(f"{LAUNCHER.parents[1]}/"):
            return "", ""
        below = path.removeprefix(f"{self._root}/")
        is_file = os.path.isfile(path)
        if is_file and below != path and not _STANDARD.search(below):
            name = profiles.shown_name(path, self._root, self._clean)
            self.sources[name] = self._clean(profiles.source_of(Path(path)))
            return name, ""
        if library := _LIBRARY.fullmatch(file):
            return "", (library[1] or library[2]).replace("/", ".")
        return "", Path(file).stem if is_file else ""


def location_of(chain: Sequence[RecordedFrame]) -> Location:
    """Reduce a recorded stack, outermost frame first, to the project's frames and what the last of them had called."""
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


def _name(entry: RecordedFrame) -> str:
    return f"{entry.module}.{entry.function.partition('.<')[0]}"
