"""The tests that need an AMD GPU: `profile` of a HIP sample, and `analyze` of what it wrote."""

import logging
import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path

from pipeline import machine
from pipeline.measure.work import SCRATCH, Command
from pipeline.targets.choices import Choices
from pipeline.targets.rocprof_compute import kernels
from pipeline.targets.rocprof_compute.program import ENTRIES, VARYING_LINES, flags_of
from pipeline.targets.target import Setting, Test, script_command
from variants.build.ingredients import cached_while_unchanged
from variants.system.cache import Workdir
from variants.system.files import content_digest
from variants.system.observation import Seen, observe_tool

log = logging.getLogger(__name__)
WORKLOAD = "workloads/vcopy"
"""Where `profile` writes, in the run's fresh folder."""


@dataclass(frozen=True)
class Machine:
    absent: str = ""
    """Why `profile` cannot run."""
    doubt: str = ""
    """Why its counters are not to be believed."""


def detect(choices: Choices) -> Machine:
    if choices.slurm:
        return Machine() if choices.slurm.gpus else Machine("needs an AMD GPU; ask for one with --slurm-gpus")
    if not machine.amd_gpus():
        why = "rocminfo lists none" if machine.rocm_tool("rocminfo") else "rocminfo is not installed"
        return Machine(f"needs an AMD GPU, and {why}")
    if not any(map(os.path.exists, ("/dev/kfd", "/dev/dxg"))):
        return Machine(
            doubt="rocminfo reports a GPU, but there is no /dev/kfd, so the ROCm tools here must be stand-ins. "
            "The profile tests time rocprof-compute's own code only, and their counters are not measurements."
        )
    return Machine()


def needing_gpu(test: Test, found: Machine, *, profiles: bool = True) -> Test:
    """A test that `profiles` also yields its workload and its kernels' durations."""

    def collecting(setting: Setting) -> Command:
        command = test.command(setting)
        return replace(command, collect=partial(kernels.collect, found.doubt, command.inputs))

    return replace(
        test,
        command=collecting if profiles else test.command,
        skipped=found.absent,
        warning=found.doubt,
        runs_alone="it uses a GPU" if profiles else "",
        unchecked="what a GPU run prints varies",
    )


def tests(found: Machine, elements: Sequence[int]) -> list[Test]:
    sample = "vcopy -n {size} -b 256 -i 3"
    profile = Test("profile-vcopy", f"rocprof-compute profile --no-roof -- {sample}", _profile)
    analyze = Test("analyze-profiled", f"rocprof-compute analyze --block 2, on its own profile of {sample}", _analyze)
    pair = [
        needing_gpu(replace(test, sizes=tuple(elements), size_label="Elements"), found, profiles=test is profile)
        for test in (profile, analyze)
    ]
    if not found.absent and not machine.rocm_tool("hipcc"):
        return [replace(test, skipped="needs hipcc, to compile the sample") for test in pair]
    return [replace(test, ignore_output=VARYING_LINES) for test in pair]


def _profile(setting: Setting) -> Command:
    return script_command(setting.build, ENTRIES, _profile_args(setting))


def _analyze(setting: Setting) -> Command:
    command = script_command(setting.build, ENTRIES, ["analyze", "--path", f"{SCRATCH}/{WORKLOAD}", "--block", "2"])
    return replace(command, setup=(*command.argv[:2], *_profile_args(setting)))


def _profile_args(setting: Setting) -> list[str]:
    # Long flags only: -d and -p have changed their meaning.
    flags = flags_of(setting.build, "profile", setting.workdir)
    where = "--output-directory" if "--output-directory" in flags else "--path"
    # The roofline benchmark would take most of the time, and is the GPU's work, not the tool's.
    no_roofline = ["--no-roof"] if "--no-roof" in flags else []
    program = _sample(setting.reference.source / "sample", setting.workdir)
    sample = [str(program), "-n", str(setting.size), "-b", "256", "-i", "3"]
    return ["profile", "--name", "vcopy", where, f"{SCRATCH}/{WORKLOAD}", *no_roofline, "--", *sample]


@cache
def _sample(source: Path, workdir: Workdir) -> Path:
    """One build of the sample for all sides."""

    def compile_into(folder: Path) -> Seen:
        log.info("Compiling the HIP sample")
        argv = [str(machine.rocm_tool("hipcc")), str(source / "vcopy.cpp"), "-o", "vcopy"]
        return observe_tool(argv, cwd=folder, log=folder / "log.txt", what="Compiling sample/vcopy.cpp")

    return cached_while_unchanged(workdir / "tools" / f"vcopy-{content_digest(source)}", compile_into) / "vcopy"
