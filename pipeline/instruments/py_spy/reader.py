"""Read py-spy's speedscope files, and count the samples by thread and by the project's lines on their stacks."""

import json
import re
from collections import Counter
from pathlib import Path
from typing import NamedTuple

from pipeline.instruments.python.frames import Location, ProjectFiles, location_of
from pipeline.instruments.python.scripts import LAUNCHER

_THREAD = re.compile(r"Process (\d+) ")


class Threads(NamedTuple):
    """The script's main thread, or all other threads of one process."""

    pid: int
    is_main: bool


Samples = dict[Threads, Counter[Location]]


def samples_in(file: Path, pid: int, project: ProjectFiles, weight: int) -> Samples:
    """Count one py-spy's samples by thread and location, each `weight` times. `pid` is the script's process.

    A damaged file raises OSError, ValueError, LookupError or TypeError.
    """
    document = json.loads(file.read_bytes())
    listed = document["shared"]["frames"]
    entries = [project.frame(frame["file"], frame["name"], frame["line"]) for frame in listed]
    launching = {position for position, frame in enumerate(listed) if frame["file"] == str(LAUNCHER)}
    before_start = {position for position, frame in enumerate(listed) if frame["name"] == "go_on_watched"}
    samples: Samples = {}
    for thread in document["profiles"]:
        process = int(_THREAD.findall(thread["name"])[0])
        chains = Counter(map(tuple, thread["samples"]))
        is_main = process == pid and any(not launching.isdisjoint(chain) for chain in chains)
        counts = samples.setdefault(Threads(process, is_main), Counter())
        for chain, count in chains.items():
            if before_start.isdisjoint(chain):
                counts[location_of([entries[position] for position in chain])] += count * weight
    return samples
