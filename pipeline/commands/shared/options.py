"""The flags of a comparison, typed and checked against one another."""

import os
from argparse import Namespace
from collections.abc import Mapping
from dataclasses import dataclass

from pipeline.commands.shared.flags import PINNED_PR_VARIABLE
from pipeline.commands.shared.report_flags import ReportOptions, report_options
from pipeline.commands.shared.values import typed
from pipeline.machine import check_cpus
from pipeline.measure.slurm.cluster import SlurmSettings
from pipeline.model.profilers import TRACER
from pipeline.targets.options import TargetOptions
from variants import spec
from variants.system.errors import UsageError, did_you_mean
from variants.system.secrets.masking import MASK, remember


@dataclass(frozen=True)
class Options(TargetOptions):
    """The options of a command that measures. Those that choose the project and its tests are in `TargetOptions`."""

    argv: tuple[str, ...]
    cmake_args: tuple[str, ...]
    branch_args: tuple[str, ...]
    pass_env: tuple[str, ...]
    branch_is_pr: bool
    """Whether the branch is a pull request, whose code must not see secrets."""
    python: str | None
    iterations: int | str | None
    max_iterations: int | None
    scalene_iterations: int | None
    instrument_args: Mapping[str, tuple[str, ...]]
    profiler: str | None
    timeout: float | None
    cpus: tuple[int, ...]
    jobs: int | None
    """None stands for `auto`."""
    seed: int | None
    dry_run: bool
    prepare_only: bool
    skip_build: bool
    skip_baseline: bool
    skip_branch: bool
    skip_unchanged: bool
    resume: bool
    report: ReportOptions

    @property
    def replot(self) -> bool:
        """Whether the report is made from stored runs of every side."""
        return self.skip_baseline and (self.skip_build or self.skip_branch)


def comparison_options(flags: Namespace, tests_flag: str = "--tests") -> Options:
    """Convert the parsed flags to `Options`, and raise `UsageError` if they conflict or name a missing path.

    `tests_flag` is the flag that error messages name for the choice of tests.
    """
    slurm = SlurmSettings(
        flags.slurm_partition, flags.slurm_gpus, flags.slurm_time, flags.slurm_exclusive, flags.slurm_jobs
    )
    options = typed(
        Options,
        flags,
        variants=(
            *map(spec.parse_variant_args, flags.variant_args),
            *map(spec.parse_variant_ref, flags.variant_ref),
            *map(spec.parse_variant_dir, flags.variant_dir),
        ),
        cmake_args=spec.split_args(flags.cmake_args, "--cmake-args"),
        branch_args=spec.split_args(flags.branch_args, "--branch-args"),
        pass_env=tuple(flags.pass_env),
        branch_is_pr=bool(flags.pr or (flags.branch_ref and flags.branch_ref == os.environ.get(PINNED_PR_VARIABLE))),
        tests=tuple(flags.tests),
        tests_flag=tests_flag,
        runs_tests=True,
        kernel_times=flags.profiler == TRACER,
        profiler=None if flags.profiler == TRACER else flags.profiler,
        instrument_args={"scalene": tuple(flags.scalene_arg)},
        offline=flags.skip_build or flags.skip_branch,
        report=report_options(flags),
        slurm=slurm if flags.executor == "slurm" else None,
    )
    remember((*options.cmake_args, *options.branch_args))
    for variant in options.variants:
        remember(variant.build_args, variant.env)
    _check_combinations(options)
    _check_paths(options)
    _check_passed_variables(options)
    spec.check_unique([spec.BASELINE, *(variant.name for variant in options.variants)])
    if not options.slurm:
        check_cpus(options.cpus)
        if slurm.partition or slurm.gpus or slurm.exclusive:
            raise UsageError("The --slurm-* flags need --executor slurm. Add that, or leave them out.")
    elif (options.jobs or 1) > 1:
        raise UsageError("--jobs is for this host. With --executor slurm, use --slurm-jobs.")
    elif options.cpus and not slurm.exclusive:
        raise UsageError("--cpus needs --slurm-exclusive: on a shared node, Slurm chooses the CPUs. Add it.")
    return options


def _check_combinations(options: Options) -> None:
    branch_dir, baseline_dir = "--branch-dir (or $PERF_BRANCH_DIR)", "--baseline-dir (or $PERF_BASELINE_DIR)"
    exclusive = (
        {"--pr": options.pr, "--branch-ref": options.branch_ref, branch_dir: options.branch_dir},
        {"--baseline-ref": options.baseline_ref, baseline_dir: options.baseline_dir},
        {"--no-baseline": options.no_baseline, "--baseline-ref": options.baseline_ref},
        {"--no-baseline": options.no_baseline, "--skip-baseline": options.skip_baseline},
        {"--no-baseline": options.no_baseline, "--skip-branch": options.skip_branch},
        {"--no-baseline": options.no_baseline, "--skip-unchanged": options.skip_unchanged},
        {"--workload": options.workload, "--own-workloads": options.own_workloads, "-- ARGS": options.args},
        {"--tests": options.tests, "-- ARGS": options.args},
        {"--suite": options.suite, "-- ARGS": options.args},
    )
    for group in exclusive:
        given = [flag for flag, value in group.items() if value]
        if len(given) > 1:
            raise UsageError(f"{given[0]} and {given[1]} cannot be combined. Keep one of them.")
    if options.resume and (hidden := next((word for word in options.argv if MASK in word), None)):
        raise UsageError(f"--resume: {MASK} in '{hidden}' stands for a secret. Put the real value in its place.")
    if options.profiler and options.scalene_iterations == 0:
        raise UsageError("--scalene-iterations 0 turns every profiler off, so --profiler has no effect. Keep one.")
    if options.max_iterations and options.iterations != "auto":
        raise UsageError("--max-iterations limits --iterations auto. Add that, or use --iterations N alone.")


def _check_passed_variables(options: Options) -> None:
    if options.pass_env and not options.branch_is_pr:
        raise UsageError("--pass-env needs --pr: without it, no variable is withheld. Leave it out.")
    for name in options.pass_env:
        if name not in os.environ:
            hint = did_you_mean(name, list(os.environ))
            raise UsageError(f"--pass-env: the variable {name} is not set.{hint} Export it, or leave it out.")


def _check_paths(options: Options) -> None:
    folders = [
        ("--repo", options.repo),
        ("--baseline-dir", None if options.no_baseline else options.baseline_dir),
        ("--branch-dir", options.branch_dir),
        *(("--variant-dir", variant.folder) for variant in options.variants),
    ]
    for flag, folder in folders:
        if folder and not folder.is_dir():
            raise UsageError(f"{flag}: {folder} is not a folder. Check the path.")
    if options.workload and not options.workload.exists():
        raise UsageError(f"--workload: {options.workload} does not exist. Check the path.")
