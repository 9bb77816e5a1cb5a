"""The options that decide which project is measured, and with which tests."""

from dataclasses import dataclass
from pathlib import Path

from pipeline.measure.slurm.cluster import SlurmSettings
from pipeline.model.pairing import PairingSetting
from variants.spec import VariantSpec


@dataclass(frozen=True)
class TargetOptions:
    """The command-line options that targets read.

    None means that the user did not choose. The configuration or the last run may then supply a value.
    """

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
    suite: str | None
    tests: tuple[str, ...]
    tests_flag: str
    """The flag that gave `tests`, for messages."""
    runs_tests: bool
    """False for a command that only builds the sides. The project then needs no tests."""
    kernel_times: bool
    """Whether every test is also to be run under the tracer that times each GPU kernel."""
    workload: Path | None
    own_workloads: bool
    pairing: PairingSetting | None
    offline: bool
    """Whether to do without fetching, and use a pull request or base branch as it was fetched before."""
    slurm: SlurmSettings | None
    """The settings of the Slurm jobs, or None if the rounds run on this host."""
