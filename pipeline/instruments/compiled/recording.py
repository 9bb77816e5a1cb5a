"""What the CPU profilers for compiled code have in common: when they are wanted, their rate, and their profile."""

import os
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from pipeline.instruments import profiles
from pipeline.instruments.compiled.stacks import Chain, ProjectCode
from pipeline.instruments.protocol import CaseSoFar, NoProfileError, Observation, ProfiledRun, WatchedProgram
from pipeline.model.hotspots import Profile
from pipeline.model.profilers import Profiler
from variants.build.file_kinds import COMPILED, is_elf
from variants.system.files import source_files

# More samples than this add little beside the noise between runs, and take long to read.
_SAMPLES_OF_A_RUN = 1500
_LOWEST_RATE, _HIGHEST_RATE = 50, 2000
_COUNTING = 'result=$1; shift; "$@"; status=$?; times >"$result"; exit $status'
_TIME = re.compile(r"(\d+)m\s*([\d.,]+)s")
# The shell counts in steps of 10 ms, and a program's first moments come before a preloaded profiler starts.
_UNCOUNTED_S = 0.04
_WORTH_SAYING, _TOO_MUCH = 0.15, 0.9
"""The shares of the CPU time that a profiler may miss before that is reported, and before its profile is refused."""


def suits(program: WatchedProgram) -> bool:
    """Whether the program may run compiled code of the project: by itself, or as a Python program's extension."""
    if program.language == "go":
        return False
    for top in (program.root, *program.products):
        for path in (top / name for name in source_files(top)) if top.is_dir() else [top]:
            if program.python:
                if ".so" in path.suffixes:
                    return True
            elif path.name.endswith(COMPILED) or (os.access(path, os.X_OK) and is_elf(path)):
                return True
    return False


def is_wanted(case: CaseSoFar) -> bool:
    """These profilers see only work on a CPU."""
    return not case.has_baseline or (bool(case.changed - {"bytes"}) and not case.only_waits_differ)


def rate(run: ProfiledRun) -> int:
    """Return the number of samples for each second of CPU time. A short run needs more to tell its lines apart."""
    return round(min(max(_SAMPLES_OF_A_RUN / (run.bare_cpu_s or 3), _LOWEST_RATE), _HIGHEST_RATE))


def counting_cpu_time(run: ProfiledRun, argv: Sequence[str]) -> tuple[str, ...]:
    """Return a command that runs `argv` and notes its CPU time, without that of a profiler that starts it."""
    return ("/bin/sh", "-c", _COUNTING, "sh", f"{run.result}.times", *argv)


def observation(
    profiler: Profiler,
    run: ProfiledRun,
    clean: Callable[[str], str],
    chains: Mapping[Chain, float],
    interval_s: float,
    why_missed: str,
) -> Observation:
    """Make the profile from the seconds of each call stack.

    The samples are checked against the CPU time that `counting_cpu_time` noted. If they fall short, the sentences in
    `why_missed` say why.
    """
    sampled_s, cpu_s = sum(chains.values()), _counted_s(run)
    missed = 1 - sampled_s / cpu_s if cpu_s - sampled_s > _UNCOUNTED_S + 2 * interval_s else 0.0
    gap = f"{profiler.title} missed part of the CPU time. {why_missed}" if missed > _WORTH_SAYING else ""
    if missed > _TOO_MUCH:
        raise NoProfileError(f"{profiler.title} missed nearly all of the CPU time. {why_missed}")
    seen = of_project(profiler, ProjectCode(run, clean), chains, interval_s)
    return replace(seen, profile=replace(seen.profile, args=tuple(map(clean, run.argv)), gap=gap))


def of_project(profiler: Profiler, code: ProjectCode, chains: Mapping[Chain, float], interval_s: float) -> Observation:
    """Make the profile of the project's lines. Its elapsed time is the CPU time that was sampled."""
    stacks = tuple(replace(stack, native_s=round(seconds, 6)) for stack, seconds in code.stacks(chains).items())
    profile = Profile(sum(chains.values()), stacks, profiler, interval_s=interval_s)
    return Observation(profiles.annotated(profile, code.sources), code.sources)


def _counted_s(run: ProfiledRun) -> float:
    """Return the user and system time of the shell's children, which `times` prints on its second line."""
    children = Path(f"{run.result}.times").read_text().splitlines()[1]
    return sum(60 * int(minutes) + float(seconds.replace(",", ".")) for minutes, seconds in _TIME.findall(children))
