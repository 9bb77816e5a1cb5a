"""The tests that need an AMD GPU: `profile` of a HIP sample, and `analyze` of what it wrote."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from pipeline import machine
from pipeline.measure.work import SCRATCH, Command, FinishedProcess, RunInput
from pipeline.model.runs import Run
from pipeline.targets.exemptions import RunsAlone, Unchecked
from pipeline.targets.kinds import Process
from pipeline.targets.options import TargetOptions
from pipeline.targets.rocprof_compute import compiling, kernels
from pipeline.targets.rocprof_compute.program import ENTRIES, VARYING_LINES, flags_of
from pipeline.targets.target import script_command
from pipeline.targets.test import CommandContext, Test

_OUTPUT, _WORKLOAD = "recorded/vcopy", "workloads/vcopy"
"""In the run's fresh folder: where `profile` is told to write, and where `analyze` reads."""
_PROBED_ELEMENTS = 1024
_ON_THE_GPU = Process(Unchecked.VARIES_ON_A_GPU, RunsAlone.USES_A_GPU)
_STAND_INS = (
    "There is no /dev/kfd, so the ROCm tools that ran must be stand-ins. "
    "The profile tests time rocprof-compute's own code only, and their counters are not measurements."
)
_WITHOUT_NO_ROOF = (
    "Not every version has --no-roof. To keep the roofline benchmark out, all versions profile with --block 2, "
    "and so collect fewer counters."
)


@dataclass(frozen=True)
class Machine:
    """Whether the machine that runs the rounds can run `profile`."""

    absent: str = ""
    """Why `profile` cannot run. It is empty if it can."""
    gpus: tuple[str, ...] = ()
    """The architectures of its GPUs. For a cluster's nodes they are not known, and this is empty."""


def detect(options: TargetOptions) -> Machine:
    if options.slurm:
        return Machine() if options.slurm.gpus else Machine("needs an AMD GPU; ask for one with --slurm-gpus")
    if gpus := machine.amd_gpus():
        return Machine(gpus=tuple(sorted(set(gpus))))
    why = "rocminfo lists none" if machine.rocm_tool("rocminfo") else "rocminfo is not installed"
    return Machine(f"needs an AMD GPU, and {why}")


def profiling(test: Test, gpu_machine: Machine) -> Test:
    """Adapt a test that runs `profile`, so that its runs also yield the workload and the durations of its kernels."""

    def command(context: CommandContext) -> Command:
        plain = test.plain_command(context)
        return replace(plain, collect=partial(_collect, _prepare_collector(context), plain.inputs))

    return replace(test, plain_command=command, kind=_ON_THE_GPU, skip_reason=gpu_machine.absent or None)


def _prepare_collector(context: CommandContext) -> str:
    """Build the side's native collector. Return a warning if that failed, or else an empty string."""
    build = context.build
    trouble = compiling.native_collector(build.source, build.tree, build.slot, context.workdir)
    if not trouble:
        return ""
    return f"{build.name} may build its native collector inside every timed profile, since {trouble}."


def _collect(warning: str, inputs: Sequence[RunInput], process: FinishedProcess) -> list[Run]:
    """Read a `profile` run. The GPU driver is looked for here, since under Slurm only the node can see it."""
    doubt = "" if machine.has_gpu_driver() else _STAND_INS
    run, *kernel_runs = kernels.collect(doubt, inputs, process)
    return [replace(run, notes=(*run.notes, *filter(None, (doubt, warning)))), *kernel_runs]


def tests(gpu_machine: Machine, elements: Sequence[int]) -> list[Test]:
    if not gpu_machine.absent and not machine.rocm_tool("hipcc"):
        gpu_machine = Machine("needs hipcc, to compile the sample")
    sample = "vcopy -n {size} -b 256 -i 3"
    profile = Test(
        "profile-vcopy", f"rocprof-compute profile --no-roof -- {sample}", partial(_profile, gpu_machine), _ON_THE_GPU
    )
    shown = f"rocprof-compute analyze --block 2, on its own profile of {sample}"
    analyze = Test("analyze-profiled", shown, partial(_analyze, gpu_machine), Process(Unchecked.VARIES_ON_A_GPU))
    probe = replace(profile, name="profile", sizes=(_PROBED_ELEMENTS,))
    return [
        replace(test, sizes=tuple(elements), size_label="Elements", ignore_output=VARYING_LINES, probe=probe)
        for test in (profiling(profile, gpu_machine), replace(analyze, skip_reason=gpu_machine.absent or None))
    ]


def _profile(gpu_machine: Machine, context: CommandContext) -> Command:
    """Return the command that profiles the sample, with the flags that this side's version understands."""
    reference, workdir = context.reference.source, context.workdir
    # A side that cannot even print its --help gets no flags here, and then fails in its test with its own message.
    own_flags = flags_of(context.build, "profile", workdir) or set()
    flags_of_sides = list(filter(None, (flags_of(build, "profile", workdir) for build in context.builds)))
    # Long flags only: -d and -p have changed their meaning.
    output_flag = "--output-directory" if "--output-directory" in own_flags else "--path"
    # The roofline benchmark would take most of the time, and is the GPU's work, not the tool's.
    blocks = [] if all("--no-roof" in flags for flags in flags_of_sides) else ["--block", "2"]
    options = ["--name", "vcopy", *blocks, *({"--no-roof"} & own_flags), output_flag, f"{SCRATCH}/{_OUTPUT}"]
    if "--rocprofiler-sdk-library-path" in own_flags:
        # These versions look for the SDK in /opt/rocm, whatever ROCM_PATH says.
        options += ["--rocprofiler-sdk-library-path", str(machine.rocm_home() / "lib/librocprofiler-sdk.so")]
    program = compiling.sample(reference / "sample", gpu_machine.gpus or compiling.supported_gpus(reference), workdir)
    _prepare_collector(context)
    sample = [str(program), "-n", str(context.size), "-b", "256", "-i", "3"]
    command = script_command(context.build, ENTRIES, ["profile", *options, "--", *sample])
    return replace(command, warning=_WITHOUT_NO_ROOF if blocks else "")


def _analyze(gpu_machine: Machine, context: CommandContext) -> Command:
    profile = _profile(gpu_machine, context)
    command = script_command(context.build, ENTRIES, ["analyze", "--path", f"{SCRATCH}/{_WORKLOAD}", "--block", "2"])
    return replace(command, setup=profile.argv, after_setup=_move_workload, warning=profile.warning)


def _move_workload(scratch: Path) -> None:
    """Move what `profile` wrote to where `analyze` reads it.

    Depending on the version and on the job's variables, `profile` adds a rank or a GPU's name to the path.
    """
    if written := min(scratch.rglob("sysinfo.csv"), default=None):
        (scratch / _WORKLOAD).parent.mkdir(exist_ok=True)
        written.parent.rename(scratch / _WORKLOAD)
