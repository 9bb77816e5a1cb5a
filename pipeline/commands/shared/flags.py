"""The flags shared by the commands that measure. Each command's flags.py says which of them it takes."""

from dataclasses import replace

from pipeline.commands.shared import values
from pipeline.commands.shared.flag import add_section, option, repeatable, switch
from pipeline.commands.shared.values import Parser, path, whole_number
from pipeline.instruments import table
from pipeline.model.profilers import TRACER

PROFILERS = ("auto", *(name for name in table.NAMES if name not in table.FOR_MEMORY))
PINNED_PR_VARIABLE = "PERF_COMPARE_PINNED_PR"
"""The variable that names the ref of the pull request in a container's image.

Measuring that ref with --branch-ref withholds secrets, as --pr does.
"""

# What is compared.
PULL_REQUEST = option("--pr", "NUM", "fetch pull/NUM/head and measure it; this runs its code", type=values.pull_request)
PASS_ENV = repeatable(
    "--pass-env",
    "NAME",
    "with --pr: let builds and tests see this variable, although it may be a secret",
    type=values.variable_name,
)
BASE_BRANCH = option(
    "--base-branch",
    "NAME",
    "compare with the commit at which the branch left this one (default: origin/develop, "
    "or the remote's default branch)",
)
REVISIONS = (
    option("--baseline-ref", "REF", "an exact baseline revision"),
    option("--branch-ref", "REF", "an exact branch revision (default: the working tree)"),
)
READY_FOLDERS = tuple(
    replace(
        option(f"--{side}-dir", "PATH", f"the {side} as a built folder (default: ${variable})", type=path),
        variable=variable,
    )
    for side, variable in (("baseline", "PERF_BASELINE_DIR"), ("branch", "PERF_BRANCH_DIR"))
)
OTHER_COLUMNS = (
    repeatable(
        "--variant-args",
        "NAME:ENV=VAL,...:BUILD-ARGS",
        "also compare the branch with these variables and build arguments",
    ),
    repeatable("--variant-ref", "NAME=REF", "also compare this revision"),
    repeatable("--variant-dir", "NAME:ENV=VAL,...:PATH", "also compare this folder, built already"),
    switch("--no-baseline", help="measure and profile only the branch, and compare nothing"),
)
BUILD = (
    option("--build-config", "CFG", "script under scripts/build_configs/ (rocSHMEM; default: all_backends)"),
    option("--cmake-args", "ARGS", "build arguments for all builds", default=""),
)
BRANCH_ARGS = option("--branch-args", "ARGS", "build arguments for the branch only", default="")
PROJECT = (
    option("--project", "NAME", "rocprof-compute or rocshmem, where the repository holds both"),
    option("--config", "FILE", "default: the nearest perf-compare.toml", type=path),
    option("--python", "PATH", "run every version with this Python, and install nothing"),
)

# What is run.
SUITE = option("--suite", "NAME", "smoke, heatmap (the default), all, or one of the project's")
TESTS = repeatable("--tests", "PATTERN", "only matching tests")
WORKLOAD = option("--workload", "PATH", "your own recorded workload, in place of the suite's", type=path)
OWN_WORKLOADS = switch("--own-workloads", help="each revision reads its own copy of the suite's workloads")
ITERATIONS = option(
    "--iterations",
    "N|auto",
    "how often each version runs each test; auto stops a test once its result is clear (default: 10)",
    type=values.iterations,
)
ROUNDS = (
    option(
        "--max-iterations",
        "N",
        "the limit for --iterations auto (default: 30)",
        type=whole_number(1, values.MOST_ITERATIONS),
    ),
    option(
        "--pairing",
        None,
        "lockstep runs the versions at once on one CPU, which cancels most noise; sequential runs one at a time; "
        "auto uses lockstep where that is safe (default: auto, "
        "but sequential if a perf-compare.toml does not set pairing)",
        choices=("auto", "lockstep", "sequential"),
    ),
    option(
        "--jobs",
        "N|auto",
        "how many tests may be measured at once, each on a core of its own (default: auto)",
        type=values.jobs,
    ),
    option(
        "--scalene-iterations",
        "K",
        "extra runs under each profiler, to find the cause of a change; 0 for none (default: up to 5)",
        type=whole_number(0, 1000),
    ),
    option(
        "--profiler",
        None,
        f"default: auto, which gives each test the profilers that suit its language; {TRACER} times each GPU kernel",
        choices=(*PROFILERS, TRACER),
    ),
    repeatable("--scalene-arg", "X", "passed to Scalene"),
    option(
        "--timeout", "SECONDS", "the time limit for one run (default: the test's own, or 600)", type=values.positive
    ),
    option("--cpus", "LIST", "pin every run to these CPUs, as 2 or 0,4-7", type=values.cpus, default=()),
    option("--seed", "N", "the seed for the random order of the runs (default: random)", type=whole_number(0)),
)
DRY_RUN = switch("--dry-run", help="print the revisions, tests and number of runs")

# What is reused.
SKIPPED_STAGES = (
    switch("--skip-build", help="reuse the last builds; with --skip-baseline, only redraw the report"),
    switch("--skip-baseline", "--skip-develop", help="reuse the baseline's stored runs"),
    switch("--skip-branch", help="reuse the stored runs of the branch and its variants"),
)
SKIP_UNCHANGED = switch("--skip-unchanged", help="run nothing for a version whose files equal the baseline's")
PREPARE_ONLY = switch("--prepare-only", help="check out and build, for a later --skip-build; measure nothing")
RESUME = switch("--resume", help="go on with the last run: finish it, retry what failed, or add --iterations")

# Where rounds run.
EXECUTOR = (
    option("--executor", None, "default: local", choices=("local", "slurm"), default="local"),
    option("--slurm-partition", "NAME", "default: the cluster's"),
    option("--slurm-gpus", "N", "GPUs per job (default: 0)", type=whole_number(0, 1024), default=0),
    option("--slurm-time", "MINUTES", "limit per job (default: 60)", type=whole_number(1), default=60),
    switch("--slurm-exclusive", help="a whole node for each job"),
    option("--slurm-jobs", "N", "the most jobs at once (default: 8)", type=whole_number(1), default=8),
)


def add_place_flags(parser: Parser) -> None:
    add = parser.add_argument_group("where").add_argument
    add("--repo", type=path, metavar="PATH", help="act on this folder instead of the current one")
    add(
        "--workdir",
        type=path,
        metavar="DIR",
        help="the folder for checkouts, builds and stored runs (default: in the user's cache)",
    )


def add_executor_flags(parser: Parser) -> None:
    add_section(parser, "where the tests run", EXECUTOR)
