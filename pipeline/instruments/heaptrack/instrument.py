"""heaptrack as an instrument. It finds the lines of compiled code that hold more memory, or less, at the peak."""

import shutil
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

from pipeline.instruments import profiles
from pipeline.instruments.compiled import preloading, recording, symbols
from pipeline.instruments.compiled.stacks import ProjectCode, chains_of
from pipeline.instruments.heaptrack.reader import held_at_the_peak
from pipeline.instruments.protocol import (
    CaseSoFar,
    Instrument,
    NoProfileError,
    Observation,
    ProfiledRun,
    Settings,
    UnavailableError,
    WatchedProgram,
)
from pipeline.model.hotspots import MEGABYTE, Profile
from pipeline.model.profilers import Profiler
from variants.system.cache import Workdir

_STARTER = Path(__file__).with_name("starter.c")


class Heaptrack(Instrument):
    profiler = Profiler("heaptrack", "heaptrack", code="compiled", quantity="bytes")

    def suits(self, program: WatchedProgram) -> bool:
        return program.language == "compiled" and recording.suits(program)

    def is_wanted(self, case: CaseSoFar) -> bool:
        return "bytes" in case.changed

    def check_machine(self) -> str:
        try:
            _library()
        except UnavailableError as error:
            return str(error)
        return "can profile the memory of compiled code here"

    def prepare(self, program: WatchedProgram, workdir: Workdir, args: Sequence[str]) -> Settings:
        return {"libraries": (str(_library()), str(preloading.starter(_STARTER, workdir)))}

    def argv(self, run: ProfiledRun) -> tuple[str, ...]:
        # The command `heaptrack` is not used: it prints into the program's output, and may open a window afterwards.
        # The library puts each process's id in place of $$.
        libraries, files = run.settings["libraries"], f"{run.result}.$$"
        copies = {"PERF_COMPARE_PRELOAD": ":".join(libraries), "PERF_COMPARE_PROFILE": files}
        return preloading.preloaded(run, libraries, {"DUMP_HEAPTRACK_OUTPUT": files, **copies})

    def read(self, run: ProfiledRun, clean: Callable[[str], str]) -> Observation:
        processes = []
        for file in run.result.parent.glob(f"{run.result.name}.*"):
            with file.open("rb") as lines:
                processes.append(held_at_the_peak(lines))
        if not processes:
            raise NoProfileError("heaptrack saw no process. It cannot see a program that is linked statically.")
        # A test's peak memory is that of its largest process.
        held = max(processes, key=lambda process: sum(process.values()))
        code = ProjectCode(run, clean)
        stacks = [replace(stack, held_mb=size / MEGABYTE) for stack, size in code.stacks(chains_of(held)).items()]
        profile = Profile(0.0, tuple(stacks), self.profiler)
        return Observation(profiles.annotated(profile, code.sources), code.sources)


def _library() -> Path:
    """Return heaptrack's preloaded library. Raise UnavailableError if anything that it needs is missing."""
    command = shutil.which("heaptrack")
    top = Path(command).resolve().parent.parent if command else None
    patterns = ("lib*/heaptrack/libheaptrack_preload.so", "lib/*/heaptrack/libheaptrack_preload.so")
    library = next((path for pattern in patterns for path in top.glob(pattern)), None) if top else None
    if library is None:
        raise UnavailableError.lacking("heaptrack", "heaptrack")
    preloading.compiler()
    symbols.symbolizer()
    return library


INSTRUMENT = Heaptrack()
