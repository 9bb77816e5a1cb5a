"""The tests that need an AMD GPU: `profile` of a HIP sample, and `analyze` of what it wrote."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from pipeline import machine
from pipeline.measure.work import SCRATCH, Command, Finished, Input
from pipeline.model.runs import Run
from pipeline.targets.choices import Choices
from pipeline.targets.exemptions import RunsAlone, Unchecked
from pipeline.targets.kinds import Process
from pipeline.targets.rocprof_compute import compiling, kernels
from pipeline.targets.rocprof_compute.program import ENTRIES, VARYING_LINES, flags_of
from pipeline.targets.target import script_command
from pipeline.targets.test import Setting, Test

_OUTPUT, _WORKLOAD = "recorded/vcopy", "workloads/vcopy"
"""In the run's fresh folder: where `profile` is told to write, and where `analyze` reads."""
_PROBED_ELEMENTS = 1024
_ON_THE_GPU = Process(Unchecked.VARIES_ON_A_GPU, RunsAlone.USES_A_GPU)
_STAND_INS = (
    "There is no /dev/kfd, so the ROCm tools that ran must be stand-ins. "
    "The profile tests time rocprof-compute's own code only, and their counters are not measurements."
)
_WITHOUT_NO_ROOF = (
    "Not every side has --no-roof. To keep the roofline benchmark out, all sides profile with --block 2, "
    "and so collect fewer counters."
)


@dataclass(frozen=True)
class Machine:
    absent: str = ""
    """Why `profile` cannot run."""
    gpus: tuple[str, ...] = ()
    """Their architectures. Those of a cluster's nodes are not known here."""


def detect(choices: Choices) -> Machine:
    if choices.slurm:
        return Machine() if choices.slurm.gpus else Machine("needs an AMD GPU; ask for one with --slurm-gpus")
    if gpus := machine.amd_gpus():
        return Machine(gpus=tuple(sorted(set(gpus))))
    why = "rocminfo lists none" if machine.rocm_tool("rocminfo") else "rocminfo is not installed"
    return Machine(f"needs an AMD GPU, and {why}")


def profiling(test: Test, found: Machine) -> Test:
    """For a test that runs `profile`, and so also yields its workload and its kernels' durations."""

    def command(setting: Setting) -> Command:
        plain = test.plain_command(setting)
        return replace(plain, collect=partial(_collect, _prepare_collector(setting), plain.inputs))

    return replace(test, plain_command=command, kind=_ON_THE_GPU, skip_reason=found.absent or None)


def _prepare_collector(setting: Setting) -> str:
    """Gives a warning if that failed."""
    build = setting.build
    trouble = compiling.native_collector(build.source, build.tree, build.slot, setting.workdir)
    return trouble and f"{build.name} may build its native collector inside every timed profile, since {trouble}."


def _collect(warning: str, inputs: Sequence[Input], finished: Finished) -> list[Run]:
    """This runs on the machine that profiled, which under Slurm is not the one that asked."""
    doubt = "" if machine.has_gpu_driver() else _STAND_INS
    run, *of_kernels = kernels.collect(doubt, inputs, finished)
    return [replace(run, notes=(*run.notes, *filter(None, (doubt, warning)))), *of_kernels]


def tests(found: Machine, elements: Sequence[int]) -> list[Test]:
    if not found.absent and not machine.rocm_tool("hipcc"):
        found = Machine("needs hipcc, to compile the sample")
    sample = "vcopy -n {size} -b 256 -i 3"
    profile = Test(
        "profile-vcopy", f"rocprof-compute profile --no-roof -- {sample}", partial(_profile, found), _ON_THE_GPU
    )
    shown = f"rocprof-compute analyze --block 2, on its own profile of {sample}"
    analyze = Test("analyze-profiled", shown, partial(_analyze, found), Process(Unchecked.VARIES_ON_A_GPU))
    probe = replace(profile, name="profile", sizes=(_PROBED_ELEMENTS,))
    return [
        replace(test, sizes=tuple(elements), size_label="Elements", ignore_output=VARYING_LINES, probe=probe)
        for test in (profiling(profile, found), replace(analyze, skip_reason=found.absent or None))
    ]


def _profile(found: Machine, setting: Setting) -> Command:
    reference, workdir = setting.reference.source, setting.workdir
    # One that does not even start fails in its test, with its own message.
    own = flags_of(setting.build, "profile", workdir) or set()
    known = list(filter(None, (flags_of(build, "profile", workdir) for build in setting.builds)))
    # Long flags only: -d and -p have changed their meaning.
    where = "--output-directory" if "--output-directory" in own else "--path"
    # The roofline benchmark would take most of the time, and is the GPU's work, not the tool's.
    blocks = [] if all("--no-roof" in flags for flags in known) else ["--block", "2"]
    options = ["--name", "vcopy", *blocks, *({"--no-roof"} & own), where, f"{SCRATCH}/{_OUTPUT}"]
    if "--rocprofiler-sdk-library-path" in own:
        # These versions look for the SDK in /opt/rocm, whatever ROCM_PATH says.
        options += ["--rocprofiler-sdk-library-path", str(machine.rocm_home() / "lib/librocprofiler-sdk.so")]
    program = compiling.sample(reference / "sample", found.gpus or compiling.supported_gpus(reference), workdir)
    _prepare_collector(setting)
    sample = [str(program), "-n", str(setting.size), "-b", "256", "-i", "3"]
    command = script_command(setting.build, ENTRIES, ["profile", *options, "--", *sample])
    return replace(command, warning=_WITHOUT_NO_ROOF if blocks else "")


def _analyze(found: Machine, setting: Setting) -> Command:
    profile = _profile(found, setting)
    command = script_command(setting.build, ENTRIES, ["analyze", "--path", f"{SCRATCH}/{_WORKLOAD}", "--block", "2"])
    return replace(command, setup=profile.argv, after_setup=_move_workload, warning=profile.warning)


def _move_workload(scratch: Path) -> None:
    """Depending on the version and on the job's variables, `profile` adds a rank or a GPU's name to the path."""
    if written := min(scratch.rglob("sysinfo.csv"), default=None):
        (scratch / _WORKLOAD).parent.mkdir(exist_ok=True)
        written.parent.rename(scratch / _WORKLOAD)
