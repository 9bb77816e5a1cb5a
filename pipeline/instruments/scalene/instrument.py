"""Scalene as an instrument. Every Python test runs under it.

Its runs only explain a verdict and never make one, because its overhead shrinks the ratio of two sides' times. Its
signal also cuts native waits such as `poll` and `usleep` short. And it can keep a sampled function's objects alive, or
push a deep recursion over the limit.
"""

import json
import shlex
from collections.abc import Callable, Sequence

from pipeline.instruments.protocol import (
    CaseSoFar,
    Instrument,
    NoProfileError,
    Observation,
    ProfiledRun,
    Settings,
    WatchedProgram,
)
from pipeline.instruments.python.overlay import overlay_for
from pipeline.instruments.scalene import reader
from pipeline.instruments.scalene.launching import PACKAGE, under_scalene
from variants.system.cache import Workdir
from variants.system.errors import UsageError

_NOT_CPU_ONLY = ("--memory", "--gpu")
_SET_BY_US = ("-o", "--outfile", "--off", "--pid", "--profile-interval", "---", "--")


class Scalene(Instrument):
    profiler = reader.SCALENE

    def suits(self, program: WatchedProgram) -> bool:
        return program.language == "python"

    def check_machine(self) -> str:
        return PACKAGE.state()

    def prepare(self, program: WatchedProgram, workdir: Workdir, args: Sequence[str]) -> Settings:
        assert program.python
        return {"overlay": str(overlay_for(PACKAGE, program.python, workdir)), "args": args}

    def is_wanted(self, case: CaseSoFar) -> bool:
        # One benchmark of a suite is profiled only to find its lines, which py-spy does more exactly.
        return not case.is_a_benchmark

    def argv(self, run: ProfiledRun) -> tuple[str, ...]:
        return under_scalene(run)

    def read(self, run: ProfiledRun, clean: Callable[[str], str]) -> Observation:
        document = json.loads(run.result.read_bytes())
        if "unwritten" in document:
            raise NoProfileError(f"Scalene could not write its report ({clean(document['unwritten'])}).")
        return Observation(*reader.from_launcher(document, clean))

    def check_arguments(self, args: Sequence[str]) -> None:
        for word in args:
            flag = word.partition("=")[0]
            if flag in _NOT_CPU_ONLY:
                raise UsageError(
                    f"--scalene-arg {word} cannot be used: Scalene runs in CPU-only mode here. Leave it out."
                )
            if flag in _SET_BY_US:
                raise UsageError(f"--scalene-arg {word} cannot be used: perf-compare sets that itself. Leave it out.")

    def check_failure(self, run: ProfiledRun) -> None:
        try:
            why = json.loads(run.result.read_bytes())["refused"]
        except (OSError, ValueError, LookupError, TypeError):
            return
        raise UsageError(f"--scalene-arg: Scalene refused '{shlex.join(run.settings['args'])}': {why}.")


INSTRUMENT = Scalene()
