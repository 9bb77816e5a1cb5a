"""The main command's flags, typed and checked against one another."""

import os
from argparse import Namespace
from dataclasses import dataclass, fields
from pathlib import Path

from variants import spec
from variants.spec import VariantSpec
from variants.system.errors import UsageError

DEFAULT_BASE = "origin/develop"


@dataclass(frozen=True)
class SlurmSettings:
    partition: str | None
    gpus: int
    time_min: int
    exclusive: bool
    jobs: int


@dataclass(frozen=True)
class Options:
    """None stands for a flag that was not typed, where a replot or the configuration may then supply it."""

    argv: tuple[str, ...]
    args: tuple[str, ...]
    repo: Path | None
    workdir: Path | None
    config: Path | None
    project: str | None
    pr: int | None
    base_branch: str | None
    baseline_ref: str | None
    branch_ref: str | None
    baseline_dir: Path | None
    branch_dir: Path | None
    no_baseline: bool
    variants: tuple[VariantSpec, ...]
    build_config: str | None
    cmake_args: tuple[str, ...]
    branch_args: tuple[str, ...]
    python: str | None
    suite: str | None
    tests: tuple[str, ...]
    workload: Path | None
    own_workloads: bool
    iterations: int | str | None
    max_iterations: int | None
    scalene_iterations: int | None
    scalene_args: tuple[str, ...]
    timeout: float | None
    cpus: tuple[int, ...]
    seed: int | None
    threshold: float | None
    dry_run: bool
    prepare_only: bool
    skip_build: bool
    skip_baseline: bool
    skip_branch: bool
    resume: bool
    outdir: Path | None
    executor: str
    slurm: SlurmSettings

    @property
    def replot(self) -> bool:
        return self.skip_baseline and (self.skip_build or self.skip_branch)


def main_options(flags: Namespace) -> Options:
    converted = {
        "variants": (
            *map(spec.parse_variant_args, flags.variant_args),
            *map(spec.parse_variant_ref, flags.variant_ref),
            *map(spec.parse_variant_dir, flags.variant_dir),
        ),
        "cmake_args": spec.split_args(flags.cmake_args, "--cmake-args"),
        "branch_args": spec.split_args(flags.branch_args, "--branch-args"),
        "tests": tuple(flags.tests),
        "scalene_args": tuple(flags.scalene_arg),
        "outdir": output_folder(flags),
        "slurm": SlurmSettings(
            flags.slurm_partition, flags.slurm_gpus, flags.slurm_time, flags.slurm_exclusive, flags.slurm_jobs
        ),
    }
    merged = {**vars(flags), **converted}
    options = Options(**{field.name: merged[field.name] for field in fields(Options)})
    _check_combinations(options)
    _check_paths(options)
    spec.check_unique([spec.BASELINE, *(variant.name for variant in options.variants)])
    if options.executor == "local":
        check_cpus(options.cpus)
    return options


def output_folder(flags: Namespace) -> Path | None:
    if flags.outdir and flags.artifact_dir and flags.outdir != flags.artifact_dir:
        raise UsageError("--outdir and --artifact-dir both name the output folder. Keep one of them.")
    folder: Path | None = flags.artifact_dir or flags.outdir
    return folder


def check_cpus(cpus: tuple[int, ...]) -> None:
    allowed = os.sched_getaffinity(0)
    if not allowed.issuperset(cpus):
        raise UsageError(f"--cpus: this process may only use CPUs {','.join(map(str, sorted(allowed)))}.")


def _check_combinations(options: Options) -> None:
    branch_dir, baseline_dir = "--branch-dir (or $PERF_BRANCH_DIR)", "--baseline-dir (or $PERF_BASELINE_DIR)"
    exclusive = (
        {"--pr": options.pr, "--branch-ref": options.branch_ref, branch_dir: options.branch_dir},
        {"--baseline-ref": options.baseline_ref, baseline_dir: options.baseline_dir},
        {"--no-baseline": options.no_baseline, "--baseline-ref": options.baseline_ref},
        {"--no-baseline": options.no_baseline, "--skip-baseline": options.skip_baseline},
        {"--no-baseline": options.no_baseline, "--skip-branch": options.skip_branch},
        {"--workload": options.workload, "--own-workloads": options.own_workloads, "-- ARGS": options.args},
        {"--tests": options.tests, "-- ARGS": options.args},
        {"--suite": options.suite, "-- ARGS": options.args},
    )
    for group in exclusive:
        given = [flag for flag, value in group.items() if value]
        if len(given) > 1:
            raise UsageError(f"{given[0]} and {given[1]} cannot be combined. Keep one of them.")
    if options.max_iterations and options.iterations != "auto":
        raise UsageError("--max-iterations limits --iterations auto. Add that, or use --iterations N alone.")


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
