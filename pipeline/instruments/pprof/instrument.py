"""Go's own CPU profiler as an instrument. It finds the lines of a Go benchmark whose time has changed."""

import os
import shutil
import subprocess
from collections.abc import Callable, Sequence

from pipeline.instruments.compiled import recording
from pipeline.instruments.compiled.stacks import ProjectCode
from pipeline.instruments.pprof.reader import samples_in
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
from pipeline.model.profilers import Profiler
from variants.system.cache import Workdir
from variants.system.text import decode_output

# Go's runtime takes 100 samples a second, and `go test` has no flag to change that.
_INTERVAL_S = 0.01
_READING_LIMIT_S = 300


class Pprof(Instrument):
    profiler = Profiler("pprof", "pprof", rank=10, code="compiled")

    def suits(self, program: WatchedProgram) -> bool:
        return program.language == "go"

    def is_wanted(self, case: CaseSoFar) -> bool:
        return recording.is_wanted(case)

    def check_machine(self) -> str:
        return "can profile Go benchmarks here" if shutil.which("go") else "not found (it comes with Go)"

    def prepare(self, program: WatchedProgram, workdir: Workdir, args: Sequence[str]) -> Settings:
        if not shutil.which("go"):
            raise UnavailableError.lacking("Go, which reads the profile,", "golang-go")
        return {}

    def argv(self, run: ProfiledRun) -> tuple[str, ...]:
        profile = f"-test.cpuprofile={run.result}"
        if os.path.basename(run.argv[0]) != "go":
            return (run.argv[0], profile, *run.argv[1:])
        # Without -o, `go test` would leave the test's program among the sources.
        after = run.argv.index("test") + 1
        return (*run.argv[:after], f"-o={_program(run)}", profile, *run.argv[after:])

    def read(self, run: ProfiledRun, clean: Callable[[str], str]) -> Observation:
        argv = ["go", "tool", "pprof", "-raw", "-symbolize=none", str(run.result)]
        try:
            done = subprocess.run(
                argv, stdin=subprocess.DEVNULL, capture_output=True, timeout=_READING_LIMIT_S, check=False
            )
        except subprocess.TimeoutExpired:
            raise NoProfileError(f"pprof took over {_READING_LIMIT_S} s to read the profile.") from None
        # The program counts as the project's own, so that its files are found even if -trimpath shortened their paths.
        chains = samples_in(decode_output(done.stdout), str(run.root / "test"))
        code = ProjectCode(run, clean, lambda function: function.rpartition("/")[2])
        return recording.of_project(self.profiler, code, chains, _INTERVAL_S)


def _program(run: ProfiledRun) -> str:
    return f"{run.result}.test"


INSTRUMENT = Pprof()
