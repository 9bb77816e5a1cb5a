"""perf as an instrument. It finds the lines of compiled code whose time has changed."""

import os
import shutil
import subprocess
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path

from pipeline import machine
from pipeline.instruments.compiled import recording, symbols
from pipeline.instruments.compiled.stacks import chains_of
from pipeline.instruments.perf.programs import separate_programs
from pipeline.instruments.perf.reader import samples_in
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
from variants.system.cache import Workdir, resettable_cache
from variants.system.text import decode_output

_PARANOID = Path("/proc/sys/kernel/perf_event_paranoid")
_ALLOW = "sudo sysctl kernel.perf_event_paranoid=1"
_SPARING_WORK = ("--no-bpf-event", "--no-buildid", "--no-buildid-cache")
# The CPU clock needs no hardware counters. With each sample, perf copies the top of the stack, and finds the callers
# in it afterwards, so the program needs no frame pointers.
_RECORD = (
    *("perf", "record", "--quiet", "--event", "cpu-clock", "--call-graph", "dwarf,16384", "--user-callchains"),
    *_SPARING_WORK,
)
_SCRIPT = ("perf", "script", "--force", "--fields", "period,ip,dso", "--no-inline")
_TRIAL_LIMIT_S = 60
_READING_LIMIT_S = 300


class Perf(Instrument):
    profiler = Profiler("perf", "perf", rank=10, code="compiled")

    def suits(self, program: WatchedProgram) -> bool:
        return recording.suits(program)

    def is_wanted(self, case: CaseSoFar) -> bool:
        return recording.is_wanted(case)

    def check_machine(self) -> str:
        try:
            _check_that_it_records()
        except UnavailableError as error:
            return str(error)
        if _may_sample_the_kernel():
            return "can profile compiled code here"
        return f"can profile compiled code here, but not its system calls. To see those too, run: {_ALLOW}"

    def prepare(self, program: WatchedProgram, workdir: Workdir, args: Sequence[str]) -> Settings:
        _check_that_it_records()
        return {}

    def argv(self, run: ProfiledRun) -> tuple[str, ...]:
        options = ("--freq", str(recording.rate(run)), "--output", str(run.result))
        return (*_RECORD, *options, "--", *recording.counting_cpu_time(run, run.argv))

    def read(self, run: ProfiledRun, clean: Callable[[str], str]) -> Observation:
        separate_programs(run.result)
        argv, env = [*_SCRIPT, "--input", str(run.result)], {**os.environ, "DEBUGINFOD_URLS": ""}
        try:
            done = subprocess.run(
                argv, stdin=subprocess.DEVNULL, capture_output=True, env=env, timeout=_READING_LIMIT_S, check=False
            )
        except subprocess.TimeoutExpired:
            raise NoProfileError(f"perf took over {_READING_LIMIT_S} s to read its own recording.") from None
        if done.returncode:
            raise NoProfileError("perf could not read its own recording, which may be cut off.")
        # A sample whose callers perf could not find cannot be put on the right line, and so counts as missed.
        samples = samples_in(decode_output(done.stdout))
        chains = chains_of({stack: seconds for stack, seconds in samples.items() if len(stack) > 1})
        why_missed = (
            "It misses threads and processes that end within a millisecond, stacks that it cannot unwind, and samples "
            "on an overloaded machine."
            if _may_sample_the_kernel()
            else f"It may not sample system calls here. To allow that, run: {_ALLOW}"
        )
        return recording.observation(self.profiler, run, clean, chains, 1 / recording.rate(run), why_missed)


def _paranoid() -> int:
    return int(machine.read_setting(_PARANOID) or 2)


def _may_sample_the_kernel() -> bool:
    return _paranoid() < 2 or not _refusal("--event", "cpu-clock:k")


def _check_that_it_records() -> None:
    symbols.symbolizer()
    if not shutil.which("perf"):
        raise UnavailableError.lacking("perf", _package())
    refusal = _refusal("--event", "cpu-clock")
    # Ubuntu's `perf` is a script that looks for the program of the running kernel.
    if "perf not found for kernel" in refusal:
        raise UnavailableError.lacking("The perf of this kernel", _package())
    if refusal and _paranoid() > 2:
        raise UnavailableError(f"perf is forbidden, as kernel.perf_event_paranoid is {_paranoid()}. Run: {_ALLOW}")
    if refusal:
        raise UnavailableError("perf may not record here. If this is a container, start it with --cap-add PERFMON.")


def _package() -> str:
    return '"linux-tools-$(uname -r)"' if "ubuntu" in machine.read_setting(Path("/etc/os-release")) else "linux-perf"


@resettable_cache
def _refusal(*options: str) -> str:
    """Record a program that does nothing. Return what perf said if that failed, and otherwise an empty string."""
    with tempfile.TemporaryDirectory(prefix="perf-compare-") as folder:
        argv = ["perf", "record", *options, *_SPARING_WORK, "--output", f"{folder}/trial", "--", "true"]
        try:
            done = subprocess.run(
                argv, stdin=subprocess.DEVNULL, capture_output=True, timeout=_TRIAL_LIMIT_S, check=False
            )
        except (OSError, subprocess.TimeoutExpired) as error:
            return str(error)
    return (decode_output(done.stderr) or "It failed.") if done.returncode else ""


INSTRUMENT = Perf()
