"""The flags of `bisect`, typed and checked."""

from argparse import Namespace
from dataclasses import dataclass, replace
from pathlib import Path

from pipeline.commands.shared.options import Options, comparison_options
from pipeline.model.names import file_name
from variants.system.errors import UsageError

_FEWEST_ROUNDS = 5


@dataclass(frozen=True)
class BisectOptions:
    test: str | None
    metric: str | None
    comparison: Options
    """Of the two ends."""


def bisect_options(flags: Namespace) -> BisectOptions:
    if bool(flags.test) == bool(flags.args):
        raise UsageError("bisect follows one test. Give either --test NAME, or the target's own arguments after --.")
    options = comparison_options(flags, tests_flag="--test")
    if set(options.report.fail_on or ()) - {"worse"}:
        raise UsageError("bisect takes only --fail-on worse. Leave the other conditions out.")
    if any(isinstance(n, int) and n < _FEWEST_ROUNDS for n in (options.iterations, options.max_iterations)):
        raise UsageError(f"bisect needs at least {_FEWEST_ROUNDS} iterations to tell commits apart. Allow more.")
    folder = options.report.outdir or Path(f"plots-bisect-{file_name(flags.test or 'ad-hoc')}")
    report, tests = replace(options.report, outdir=folder), (flags.test,) if flags.test else ()
    return BisectOptions(flags.test, flags.metric, replace(options, tests=tests, report=report))
