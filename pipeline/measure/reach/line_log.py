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
    parts: list[bool] = field(default_factory=lambda: [False])
    """Whether any changed statement ran in each part of the warm-up.

    A rehearsal has one part for its imports, and then one for each run. Any other warm-up has only one.
    """


def log_file(workspace: Path) -> Path:
    return workspace / "lines" / "log"


class LineLog:
    def __init__(self, workspace: Path, files: Sequence[WatchedFile]) -> None:
        """Prepare to log the lines of `files` in a folder of `workspace`, which `watching` makes afresh."""
        self._log, self._files = log_file(workspace), [file for file in files if file.witnesses]
        self._folder = self._log.parent

    def watching(self, launch: Launch) -> Launch:
        remove(self._folder)
        if not self._files:
            return launch
        self._folder.mkdir()
        shutil.copyfile(Path(__file__).with_name("inside_python.py"), self._folder / "sitecustomize.py")
        watched = [(file.path, list(map(tuple, file.witnesses.values()))) for file in self._files]
        (self._folder / "watched").write_text(ascii(watched))
        self._log.touch()
        path = os.pathsep.join(filter(None, (str(self._folder), launch.env.get("PYTHONPATH"))))
        return replace(launch, env={**launch.env, "PYTHONPATH": path})

    def read(self) -> LinesSeen:
        seen = LinesSeen(marker=str(self._folder / "watched"))
        for finding in self._log.read_text().splitlines() if self._log.exists() else ():
            word, *numbers = finding.split()
            if word == "loaded":
                seen.loaded.add(self._files[int(numbers[0])].key)
            elif word == "ran":
                file = self._files[int(numbers[0])]
                seen.ran[file.key].add(list(file.witnesses)[int(numbers[1])])
                seen.parts[-1] = True
            elif word == "next":
                seen.parts.append(False)
            seen.was_lost |= word == "lost"
            seen.was_slowed |= word == "slowed"
        return seen
