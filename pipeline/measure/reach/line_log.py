"""Have every Python of a warm-up note the watched lines that it runs, and read what they noted."""

import os
import shutil
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from pipeline.measure.reach.watched import WatchedFile
from variants.system.files import remove
from variants.system.process import Launch


@dataclass
class LinesSeen:
    """What the Python processes of one warm-up logged. `ran` and `loaded` name each file by its key.

    `ran` holds the positions of the changed statements that ran, and `loaded` the files of which any code ran.
    """

    ran: dict[str, set[int]] = field(default_factory=lambda: defaultdict(set))
    loaded: set[str] = field(default_factory=set)
    was_lost: bool = False
    """Whether the program replaced our trace function, as a coverage tool does."""
    was_slowed: bool = False
    """Whether a Python before 3.12 ran, in which watching slows every call."""
    marker: str = ""
    """The path of a file that every logging Python reads. A program that did not read it logged no lines."""


class LineLog:
    def __init__(self, folder: Path, files: Sequence[WatchedFile]) -> None:
        """Prepare to log the lines of `files` in `folder`, which `watching` deletes and creates again."""
        self._folder, self._files = folder, [file for file in files if file.witnesses]

    def watching(self, launch: Launch) -> Launch:
        remove(self._folder)
        if not self._files:
            return launch
        self._folder.mkdir()
        shutil.copyfile(Path(__file__).with_name("inside_python.py"), self._folder / "sitecustomize.py")
        watched = [(file.path, list(map(tuple, file.witnesses.values()))) for file in self._files]
        (self._folder / "watched").write_text(ascii(watched))
        (self._folder / "log").touch()
        path = os.pathsep.join(filter(None, (str(self._folder), launch.env.get("PYTHONPATH"))))
        return replace(launch, env={**launch.env, "PYTHONPATH": path})

    def read(self) -> LinesSeen:
        seen, log = LinesSeen(marker=str(self._folder / "watched")), self._folder / "log"
        for finding in set(log.read_text().splitlines()) if log.exists() else ():
            word, *numbers = finding.split()
            if word == "loaded":
                seen.loaded.add(self._files[int(numbers[0])].key)
            elif word == "ran":
                file = self._files[int(numbers[0])]
                seen.ran[file.key].add(list(file.witnesses)[int(numbers[1])])
            seen.was_lost |= word == "lost"
            seen.was_slowed |= word == "slowed"
        return seen
