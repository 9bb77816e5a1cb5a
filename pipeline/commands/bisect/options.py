"""The flags of `bisect`, typed and checked."""

from argparse import Namespace
from dataclasses import dataclass, replace
from pathlib import Path

from pipeline.commands.shared.commits import check_options
from pipeline.commands.shared.options import Options, comparison_options
from pipeline.model.names import file_name
from variants.system.errors import UsageError


@dataclass(frozen=True)
class BisectOptions:
    test: str | None
    metric: str | None
    max_commits: int
    folder: Path
    comparison: Options
    """The options with which the main command would compare the two ends."""


def bisect_options(flags: Namespace) -> BisectOptions:
    if bool(flags.test) == bool(flags.args):
        raise UsageError("bisect follows one test. Give either --test NAME, or the target's own arguments after --.")
    options = comparison_options(flags, tests_flag="--test")
    check_options(options, "bisect")
    folder = options.report.outdir or Path(f"plots-bisect-{file_name(flags.test or 'ad-hoc')}")
    report, tests = replace(options.report, outdir=folder), (flags.test,) if flags.test else ()
    return BisectOptions(
        flags.test, flags.metric, flags.max_commits, folder, replace(options, tests=tests, report=report)
    )
