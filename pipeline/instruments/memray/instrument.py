"""memray as an instrument. It finds the lines of a Python test that hold more memory, or less, at the peak.

Scalene's memory mode is not used for this, because it gives each line's own peak, even for memory that was released
before the program's peak. memray counts Python's small objects by the blocks of 1 MB that hold them.
"""

import json
from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import Path

from pipeline.instruments import profiles
from pipeline.instruments.protocol import CaseSoFar, Instrument, Observation, ProfiledRun, Settings, WatchedProgram
from pipeline.instruments.python import frames
from pipeline.instruments.python.overlay import Package, overlay_for
from pipeline.instruments.python.scripts import launched
from pipeline.model.hotspots import MEGABYTE, Profile, Stack
from pipeline.model.profilers import Profiler
from variants.system.cache import Workdir


def _under_memray(run: ProfiledRun) -> tuple[str, ...]:
    return launched(run, "pipeline.instruments.memray.inside", run.settings["overlay"])


_PACKAGE = Package("memray", "memray", "1.21.1", _under_memray)


class Memray(Instrument):
    profiler = Profiler("memray", "memray", quantity="bytes")

    def suits(self, program: WatchedProgram) -> bool:
        return program.language == "python"

    def is_wanted(self, case: CaseSoFar) -> bool:
        return "bytes" in case.changed

    def check_machine(self) -> str:
        return _PACKAGE.state()

    def prepare(self, program: WatchedProgram, workdir: Workdir, args: Sequence[str]) -> Settings:
        assert program.python
        return {"overlay": str(overlay_for(_PACKAGE, program.python, workdir))}

    def argv(self, run: ProfiledRun) -> tuple[str, ...]:
        return _under_memray(run)

    def read(self, run: ProfiledRun, clean: Callable[[str], str]) -> Observation:
        record = json.loads(run.result.read_bytes())
        project = frames.ProjectFiles(run.root, Path(record["folder"]), clean)
        held: Counter[frames.Location] = Counter()
        for chain, size in record["held"]:
            held[frames.location_of([project.frame(file, function, line) for function, file, line in chain])] += size
        stacks = tuple(
            Stack(place.frames, 0.0, 0.0, 0.0, inside=place.inside, called=place.called, held_mb=size / MEGABYTE)
            for place, size in held.items()
            if place.frames
        )
        profile = Profile(0.0, stacks, self.profiler)
        return Observation(profiles.annotated(profile, project.sources), project.sources)


INSTRUMENT = Memray()
