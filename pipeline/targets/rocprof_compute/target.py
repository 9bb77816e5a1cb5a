"""Where rocprof-compute lives, what it needs in order to start, and its suites."""

import shlex
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from pipeline.measure.work import SCRATCH, Command, RunInput
from pipeline.model.runs import Size
from pipeline.targets import inputs
from pipeline.targets.exemptions import Unchecked
from pipeline.targets.kinds import Process
from pipeline.targets.options import TargetOptions
from pipeline.targets.rocprof_compute import gpu, scaling, workloads
from pipeline.targets.rocprof_compute.program import CAUSES, ENTRIES, VARYING_LINES, variables
from pipeline.targets.target import ProjectLocation, Target, script_command
from pipeline.targets.test import CommandContext, Test
from variants.build.builds import Recipe
from variants.system.errors import UsageError

NAME = "rocprof-compute"
HOMES = ("projects/rocprofiler-compute", "profilers/rocprofiler-compute", ".")
LANDMARKS = ENTRIES
_OWN_WORKLOADS = "With --own-workloads the versions may not have had the same input."
_SPEED_OF_LIGHT = ("--block", "2")


def load(location: ProjectLocation, options: TargetOptions) -> Target:
    if options.workload and not (options.workload / "sysinfo.csv").is_file():
        inside = next(options.workload.glob("*/sysinfo.csv"), None)
        fix = f"Did you mean {inside.parent}?" if inside else "Name the folder that 'rocprof-compute profile' wrote."
        raise UsageError(f"--workload: {options.workload} has no sysinfo.csv. {fix}")
    machine = gpu.detect(options)
    recipe = Recipe(
        homes=tuple(dict.fromkeys((location.home, *HOMES))),
        landmarks=LANDMARKS,
        paths=("src", "sample", "external", workloads.FOLDER),
        # The sources of the native collector are large, and only `profile` compiles them.
        submodules=("src/vendored",) if machine.absent else ("src", "external"),
        measured=("src",),
        python=True,
        requirements="requirements.txt",
        any_python=True,
        after_checkout=_write_version,
        run_time_variables=".*",
    )
    suites, ad_hoc = _suites(options, machine), partial(_ad_hoc, machine)
    return Target(NAME, recipe, suites, ENTRIES, ad_hoc, VARYING_LINES, variables=variables, causes=CAUSES)


def _write_version(source: Path, commit: str) -> None:
    """Write VERSION.sha, as the project's build would. Revisions from before February 2025 do not start without it."""
    (source / "VERSION.sha").write_text(f"{commit[:9]}\n")


def _suites(options: TargetOptions, machine: gpu.Machine) -> dict[str, list[Test]]:
    """Define the suites smoke, heatmap and all. In `analyze`, `on` names the GPU whose recording is read."""

    def analyze(name: str, *args: str, sizes: Sequence[Size] = (None,), on: str = "MI200", copies: int = 1) -> Test:
        if options.workload and on != "MI200":
            return replace(analyze(name, *args), skip_reason="--workload replaces its recording")
        shown = shlex.join([NAME, "analyze", *["--path", str(options.workload or f"vcopy/{on}")] * copies, *args])
        return Test(
            name,
            shown,
            partial(_analyze, options, on, args, copies),
            Process(Unchecked.OTHER_INPUT if options.own_workloads else None),
            sizes=(None,) if options.workload else tuple(sizes),
            size_label="Dispatches",
            ignore_output=VARYING_LINES,
            warnings=(_OWN_WORKLOADS,) if options.own_workloads else (),
        )

    def curves(dispatches: Sequence[int], elements: Sequence[int]) -> list[Test]:
        return [
            startup,
            analyze("analyze-list-stats", "--list-stats", sizes=dispatches),
            analyze("analyze-speed-of-light", *_SPEED_OF_LIGHT, sizes=dispatches),
            *gpu.tests(machine, elements),
        ]

    startup = Test(
        "startup", f"{NAME} --version", partial(_plain, ("--version",)), Process(), ignore_output=VARYING_LINES
    )
    reports = [
        analyze("analyze-memory-chart", "--block", "3"),
        analyze("analyze-caches", "--block", "16", "17"),
        analyze("analyze-two-workloads", *_SPEED_OF_LIGHT, copies=2),
        analyze("analyze-full"),
    ]
    smoke = curves((10, 1000), (1 << 20,))
    smoke[1] = analyze("analyze-list-stats", "--list-stats", sizes=(10,))
    return {
        "smoke": smoke,
        "heatmap": [*curves((10, 100, 1000), (1 << 16, 1 << 20, 1 << 24)), *reports],
        "all": [
            *curves((10, 100, 1000, 10000), (1 << 16, 1 << 20, 1 << 24, 1 << 26)),
            *reports,
            analyze("analyze-instructions", "--block", "10", "11"),
            analyze("analyze-l2-channels", "--block", "18"),
            analyze("analyze-full-mi300x", on="MI300X_A1"),
            analyze("analyze-mi100", *_SPEED_OF_LIGHT, on="MI100"),
            analyze("analyze-mi350", *_SPEED_OF_LIGHT, on="MI350"),
            analyze("analyze-rocpd", *_SPEED_OF_LIGHT, on=workloads.ROCPD),
        ],
    }


def _plain(args: Sequence[str], context: CommandContext) -> Command:
    return script_command(context.build, ENTRIES, args)


def _analyze(
    options: TargetOptions, gpu_model: str, args: Sequence[str], copies: int, context: CommandContext
) -> Command:
    recording = workloads.choose(options, gpu_model, context)
    if recording.folder is None:
        return Command((), missing=recording.problem)
    # Newer versions refuse two paths whose last two parts are equal.
    names = [f"workload-{number}/{gpu_model}" for number in range(1, copies + 1)]
    paths = [word for name in names for word in ("--path", f"{SCRATCH}/{name}")]
    return replace(
        _plain(["analyze", *paths, *args], context),
        inputs=tuple(RunInput(recording.folder, name) for name in names),
        failure_hint=recording.problem,
        collect=None if context.size is None else scaling.check_count,
    )


def is_workload(args: Sequence[str], position: int) -> bool:
    """Whether the argument at `position` names a recording to read. Some versions also write into that folder."""
    flag = args[position].partition("=")[0] if args[position].startswith("-") else args[position - 1]
    return not _profiles(args) and flag in ("-p", "--path")


def _profiles(args: Sequence[str]) -> bool:
    return "profile" in args[:2]


def _ad_hoc(machine: gpu.Machine, args: Sequence[str]) -> Test:
    def command(context: CommandContext) -> Command:
        words, copies = inputs.named_in(args, context.workdir, partial(is_workload, args))
        return replace(_plain(words, context), inputs=copies)

    test = Test("ad-hoc", shlex.join([NAME, *args]), command, Process(), ignore_output=VARYING_LINES)
    return gpu.profiling(test, machine) if _profiles(args) and not {"-h", "--help"} & set(args) else test
