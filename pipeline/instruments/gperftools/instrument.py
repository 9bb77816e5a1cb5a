"""gperftools' CPU profiler as an instrument. It finds the lines of compiled code where perf cannot.

It takes at most one sample in each tick of the kernel, often 250 a second. So it misses threads that end within about
4 ms, and a run of under 0.1 s shows only large changes.
"""

import ctypes.util
import time
from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import Path

from pipeline.instruments.compiled import preloading, recording, symbols
from pipeline.instruments.compiled.stacks import chains_of
from pipeline.instruments.gperftools.reader import samples_in
from pipeline.instruments.protocol import (
    CaseSoFar,
    Instrument,
    Observation,
    ProfiledRun,
    Settings,
    UnavailableError,
    WatchedProgram,
)
from pipeline.model.profilers import Profiler
from variants.system.cache import Workdir

_STARTER = Path(__file__).with_name("starter.c")
_CLOCK_MONOTONIC_COARSE = 6
_WHY_MISSED = (
    "It cannot see a program that is linked statically, clears its environment or blocks SIGPROF, "
    "nor a process that is killed or a thread of a few milliseconds. It also loses samples on a busy machine."
)


class Gperftools(Instrument):
    profiler = Profiler("gperftools", "gperftools", rank=20, code="compiled")

    def suits(self, program: WatchedProgram) -> bool:
        return recording.suits(program)

    def is_wanted(self, case: CaseSoFar) -> bool:
        return recording.is_wanted(case)

    def check_machine(self) -> str:
        try:
            _library()
        except UnavailableError as error:
            return str(error)
        return "can profile compiled code here, and needs no permission"

    def prepare(self, program: WatchedProgram, workdir: Workdir, args: Sequence[str]) -> Settings:
        return {"starter": str(preloading.starter(_STARTER, workdir, [f"-l:{_library()}"]))}

    def argv(self, run: ProfiledRun) -> tuple[str, ...]:
        variables = {
            "PERF_COMPARE_PROFILE": str(run.result),
            "CPUPROFILE_FREQUENCY": str(_rate(run)),
            "CPUPROFILE_PER_THREAD_TIMERS": "1",
        }
        return recording.counting_cpu_time(run, preloading.preloaded(run, [run.settings["starter"]], variables))

    def read(self, run: ProfiledRun, clean: Callable[[str], str]) -> Observation:
        samples: Counter[tuple[symbols.Address, ...]] = Counter()
        for file in run.result.parent.glob(f"{run.result.name}.*.samples"):
            samples.update(samples_in(file.read_bytes()))
        interval_s = 1 / _rate(run)
        chains = chains_of({stack: count * interval_s for stack, count in samples.items()})
        return recording.observation(self.profiler, run, clean, chains, interval_s, _WHY_MISSED)


def _library() -> str:
    """Return the file name of the profiler's library. Raise UnavailableError if anything that it needs is missing."""
    if not (name := ctypes.util.find_library("profiler")):
        raise UnavailableError.lacking("gperftools", "libgoogle-perftools4")
    preloading.compiler()
    symbols.symbolizer()
    return name


def _rate(run: ProfiledRun) -> int:
    """The kernel looks at a thread's CPU timers only once in each of its ticks, so a higher rate would lose samples."""
    return min(recording.rate(run), round(1 / time.clock_getres(_CLOCK_MONOTONIC_COARSE)))


INSTRUMENT = Gperftools()
