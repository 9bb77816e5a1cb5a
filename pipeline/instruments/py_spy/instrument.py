"""py-spy as an instrument. It finds the lines of a Python test whose time has changed.

py-spy stops the program for a moment at each sample, which makes a few system calls, such as `epoll_wait`, return
early.
"""

import json
import os
import re
import subprocess
import sys
import sysconfig
import tempfile
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from importlib import metadata
from pathlib import Path
from typing import Any

from pipeline.instruments import profiles
from pipeline.instruments.protocol import (
    CaseSoFar,
    Instrument,
    NoProfileError,
    Observation,
    ProfiledRun,
    Settings,
    WatchedProgram,
)
from pipeline.instruments.py_spy.inside import WATCHERS
from pipeline.instruments.py_spy.reader import Threads, samples_in
from pipeline.instruments.py_spy.thread_times import RawCounts, times_of
from pipeline.instruments.python.frames import ProjectFiles
from pipeline.instruments.python.scripts import launched, script_arguments
from pipeline.model.hotspots import Profile
from pipeline.model.profilers import Profiler
from variants.system.cache import Workdir

_PTRACE_ADVICE = (
    "It needs ptrace: start a container with --cap-add SYS_PTRACE, or have kernel.yama.ptrace_scope set to 0 or 1."
)
# With less than this share of the expected samples, py-spy has lost track of the script, and the profile is refused.
_LEAST_SHARE_OF_SAMPLES = 0.25
_TRIAL_LIMIT_S = 120


class PySpy(Instrument):
    profiler = Profiler("py-spy", "py-spy", rank=10)

    def suits(self, program: WatchedProgram) -> bool:
        return program.language == "python"

    def check_machine(self) -> str:
        version = metadata.version("py-spy")
        with tempfile.TemporaryDirectory(prefix="perf-compare-") as folder:
            run = ProfiledRun((sys.executable, os.devnull), Path(folder), {}, Path(folder, "result"))
            subprocess.run(self.argv(run), stdin=subprocess.DEVNULL, timeout=_TRIAL_LIMIT_S, check=False)
            try:
                profiles.observed(self, run, str)
            except NoProfileError as error:
                return f"{version}; {error} Until then, hotspots may be a line or two off."
        return f"{version}, can read Python processes here"

    def prepare(self, program: WatchedProgram, workdir: Workdir, args: Sequence[str]) -> Settings:
        return {}

    def is_wanted(self, case: CaseSoFar) -> bool:
        # Without a baseline no verdict can show a change, and the user wants to know where the time goes.
        return not case.has_baseline or case.lacks_a_profile or bool(case.changed - {"bytes"})

    def argv(self, run: ProfiledRun) -> tuple[str, ...]:
        program = Path(sysconfig.get_path("scripts"), "py-spy")
        return launched(run, "pipeline.instruments.py_spy.inside", f"{_rate(run)} {program}")

    def read(self, run: ProfiledRun, clean: Callable[[str], str]) -> Observation:
        record = json.loads(run.result.read_bytes())
        if "unwatched" in record:
            raise NoProfileError(_why_unwatched(record["unwatched"]))
        profile, sources = self._profile(record, run, clean)
        return Observation(replace(profile, args=tuple(map(clean, script_arguments(run)))), sources)

    def _profile(
        self, record: dict[str, Any], run: ProfiledRun, clean: Callable[[str], str]
    ) -> tuple[Profile, dict[str, str]]:
        """Make the profile from the two py-spys' files and from `record`, which has the kernel's counts."""
        rate, project = _rate(run), ProjectFiles(run.root, Path(record["folder"]), clean)
        everything, working = (
            samples_in(Path(f"{run.result}{ending}"), record["pid"], project, weight)
            for ending, (_, weight) in WATCHERS.items()
        )
        main_thread, elapsed_s = Threads(record["pid"], True), record["elapsed_s"]
        main_samples = everything.get(main_thread, Counter()).total()
        if main_samples < _LEAST_SHARE_OF_SAMPLES * elapsed_s * rate - 20:
            raise NoProfileError(
                "py-spy missed most of the run: the machine is overloaded, or the program replaces itself."
            )
        # The main thread exists for the whole run, so its number of samples gives the time that one sample stands for.
        interval_s = min(elapsed_s / max(main_samples, 1), 1 / rate / _LEAST_SHARE_OF_SAMPLES)
        lines = {file: text.split("\n") for file, text in project.sources.items()}
        asleep_s = {Threads(int(pid), False): seconds for pid, seconds in record["others_asleep_s"].items()}
        asleep_s[main_thread] = record["main_asleep_s"]
        kernel_times = (record["cpu_s"], record["children_s"], record["awake_s"], asleep_s)
        counted = RawCounts(everything, working, record["pid"], interval_s, *kernel_times)
        stacks, elapsed_s, compiling_s, unplaced_s = times_of(
            counted, lambda frame: "".join(lines[frame.file][frame.line - 1 : frame.line])
        )
        profile = Profile(
            elapsed_s,
            tuple(stacks),
            self.profiler,
            interval_s=interval_s,
            compiling_s=compiling_s,
            unseen_share=round(min(unplaced_s / (elapsed_s or 1), 1.0), 3),
        )
        return profiles.annotated(profile, project.sources), project.sources


def _rate(run: ProfiledRun) -> int:
    """Return the number of samples per second.

    A short run needs a higher rate to tell its lines apart. The rate is capped, since each sample stops the program.
    """
    return round(min(max(200 / (run.bare_s or 1), 100), 500))


def _why_unwatched(printed: str) -> str:
    cause = re.sub(r".* from process \d+: ", "", printed.splitlines()[0])[:200]
    if re.search("suspend|[Pp]ermi|EPERM|open process|Failed to get process", cause):
        return f"py-spy may not read the program here ({cause}). {_PTRACE_ADVICE}"
    return f"py-spy could not read the program ({cause})."


INSTRUMENT = PySpy()
