"""The flags of the main command, and of the commands that share them."""

import os

from pipeline.commands.shared import values
from pipeline.commands.shared.report_flags import add_report_flags
from pipeline.commands.shared.values import Parser, path, whole_number
from pipeline.instruments import table

PROFILERS = ("auto", *table.NAMES)
PINNED_PR_VARIABLE = "PERF_COMPARE_PINNED_PR"
"""In a container, the ref of the pull request that its image holds. Measuring that ref is like giving --pr."""


def add_place_flags(parser: Parser) -> None:
    add = parser.add_argument_group("where").add_argument
    add("--repo", type=path, metavar="PATH", help="act on this folder instead of the current one")
    add("--workdir", type=path, metavar="DIR", help="worktrees, builds and stored runs (default: in the user's cache)")


def add_comparison_flags(parser: Parser) -> None:
    """Those of the main command, from which `demo` and `bisect` start too."""
    _add_compared(parser)
    _add_measured(parser)
    _add_reuse(parser)
    add_report_flags(parser.add_argument_group("what comes out"), "plots-<suite>-<branch>")
    add_place_flags(parser)
    _add_executor(parser)


def _add_compared(parser: Parser) -> None:
    add = parser.add_argument_group("what is compared").add_argument
    add("--pr", type=values.pull_request, metavar="NUM", help="fetch pull/NUM/head and measure it; this runs its code")
    add(
        "--pass-env",
        type=values.variable_name,
        action="append",
        default=[],
        metavar="NAME",
        help="with --pr: let builds and tests see this variable, although it may be a secret; repeatable",
    )
    add(
        "--base-branch",
        metavar="NAME",
        help="the baseline is the merge-base with it (default: origin/develop, or the remote's default branch)",
    )
    add("--baseline-ref", metavar="REF", help="an exact baseline revision")
    add("--branch-ref", metavar="REF", help="an exact branch revision (default: the working tree)")
    for side in ("baseline", "branch"):
        variable = f"PERF_{side.upper()}_DIR"
        default = os.environ.get(variable) or None
        add(f"--{side}-dir", type=path, default=default, metavar="PATH", help=f"a ready {side} (default: ${variable})")
    for flag, form, meaning in (
        ("--variant-args", "NAME:ENV=VAL,...:BUILD-ARGS", "another column, made from the branch"),
        ("--variant-ref", "NAME=REF", "another column, from a revision"),
        ("--variant-dir", "NAME:ENV=VAL,...:PATH", "another column, from a ready folder"),
    ):
        add(flag, action="append", default=[], metavar=form, help=f"{meaning}; repeatable")
    add("--no-baseline", action="store_true", help="one build: curves and hotspots, no comparison")
    add("--build-config", metavar="CFG", help="script under scripts/build_configs/ (rocSHMEM; default: all_backends)")
    add("--cmake-args", default="", metavar="ARGS", help="build arguments for all builds")
    add("--branch-args", default="", metavar="ARGS", help="build arguments for the branch only")
    add("--project", metavar="NAME", help="rocprof-compute or rocshmem, where the repository holds both")
    add("--config", type=path, metavar="FILE", help="default: the nearest perf-compare.toml")
    add("--python", metavar="PATH", help="a ready interpreter for every side; no environment is made")


def _add_measured(parser: Parser) -> None:
    add = parser.add_argument_group("what is run").add_argument
    rounds = whole_number(1, values.MOST_ITERATIONS)
    add("--suite", metavar="NAME", help="smoke, heatmap (the default), all, or one of the project's")
    add("--tests", action="append", default=[], metavar="PATTERN", help="only matching tests; repeatable")
    add("--workload", type=path, metavar="PATH", help="your own recorded workload, in place of the suite's")
    add("--own-workloads", action="store_true", help="each revision reads its own copy of the suite's workloads")
    add("--iterations", type=values.iterations, metavar="N|auto", help="the number of rounds (default: 10)")
    add("--max-iterations", type=rounds, metavar="N", help="the most rounds of --iterations auto (default: 30)")
    add(
        "--pairing",
        choices=("auto", "lockstep", "sequential"),
        help="run the sides at once on one CPU, which cancels most noise, or one after the other "
        "(default: auto; sequential for a configuration that does not say)",
    )
    add(
        "--scalene-iterations",
        type=whole_number(0, 1000),
        metavar="K",
        help="rounds under each profiler (default: up to 5)",
    )
    add("--profiler", choices=PROFILERS, help="default: auto, which is Scalene, and py-spy where time changed")
    add("--scalene-arg", action="append", default=[], metavar="X", help="passed to Scalene; repeatable")
    add("--timeout", type=values.positive, metavar="SECONDS", help="for one run (default: the test's own, or 600)")
    add("--cpus", type=values.cpus, default=(), metavar="LIST", help="pin every run to these CPUs, as 2 or 0,4-7")
    add("--seed", type=whole_number(0), metavar="N", help="for the order of the runs (default: random)")
    add("--dry-run", action="store_true", help="print the revisions, tests and number of runs")


def _add_reuse(parser: Parser) -> None:
    add = parser.add_argument_group("what is reused").add_argument
    add("--skip-build", action="store_true", help="reuse the last builds; with --skip-baseline, replot")
    add("--skip-baseline", "--skip-develop", action="store_true", help="reuse the baseline's stored runs")
    add("--skip-branch", action="store_true", help="reuse the stored runs of the branch and its variants")
    add("--skip-unchanged", action="store_true", help="run nothing for a side whose files equal the baseline's")
    add("--prepare-only", action="store_true", help="check out and build, for a later --skip-build; measure nothing")
    add(
        "--resume",
        action="store_true",
        help="go on with the last run: finish it, retry what failed, or add --iterations",
    )


def _add_executor(parser: Parser) -> None:
    add = parser.add_argument_group("where rounds run").add_argument
    add("--executor", choices=("local", "slurm"), default="local", help="default: local")
    add("--slurm-partition", metavar="NAME", help="default: the cluster's")
    add("--slurm-gpus", type=whole_number(0, 1024), default=0, metavar="N", help="GPUs per job (default: 0)")
    add("--slurm-time", type=whole_number(1), default=60, metavar="MINUTES", help="limit per job (default: 60)")
    add("--slurm-exclusive", action="store_true", help="a whole node for each job")
    add("--slurm-jobs", type=whole_number(1), default=8, metavar="N", help="the most jobs at once (default: 8)")
