"""The flags of every command that writes a report."""

from argparse import ArgumentTypeError, Namespace
from dataclasses import dataclass
from pathlib import Path

from pipeline.commands.shared.flag import Flag, option, switch
from pipeline.commands.shared.values import Parser, formats_of, path, percent, typed
from pipeline.model.gate import CONDITIONS, Condition
from pipeline.model.names import FORMATS
from variants.system.errors import UsageError


@dataclass(frozen=True)
class ReportOptions:
    outdir: Path | None
    as_artifacts: bool
    """Whether the folder was named with --artifact-dir."""
    formats: tuple[str, ...]
    threshold: float | None
    fail_on: tuple[Condition, ...] | None
    """The conditions of --fail-on, or None if that flag was not given."""
    fail_on_regression: bool
    full_table: bool

    @property
    def conditions(self) -> tuple[Condition, ...]:
        """The conditions of the gate that the flags ask for."""
        return ("worse", *(self.fail_on or ())) if self.fail_on_regression else self.fail_on or ()


def _conditions(text: str) -> tuple[str, ...]:
    names = tuple(name.strip().lower() for name in text.split(",") if name.strip())
    if not names or not (set(names) <= set(CONDITIONS) or names == ("none",)):
        raise ArgumentTypeError(f"'{text}' is not a comma-separated list of {','.join(CONDITIONS)}, nor 'none'")
    return () if names == ("none",) else names


FILES_AND_THRESHOLD = (
    option("--artifact-dir", "DIR", "as --outdir, and print a 'CI ARTIFACT:' line per output", type=path),
    option("--formats", "LIST", f"of {','.join(FORMATS)} (default: all)", type=formats_of(FORMATS), default=FORMATS),
    option("--threshold", "PCT", "the smallest change that matters, in percent (default: 5)", type=percent),
)
FAIL_ON = option("--fail-on", "LIST", f"exit 1 on any of {','.join(CONDITIONS)}; or none", type=_conditions)
FAIL_ON_REGRESSION = switch("--fail-on-regression", help="as --fail-on worse")
FULL_TABLE = switch("--full-table", help="print every result with its confidence interval, and not only what changed")


def outdir(default: str, meaning: str = "output folder") -> Flag:
    return option("--outdir", "DIR", f"{meaning} (default: {default})", type=path)


def all_flags(default_outdir: str) -> list[Flag]:
    return [outdir(default_outdir), *FILES_AND_THRESHOLD, FAIL_ON, FAIL_ON_REGRESSION, FULL_TABLE]


def add_report_flags(parser: Parser, default_outdir: str) -> None:
    """Add all the report flags to the parser, without a section title in --help."""
    for flag in all_flags(default_outdir):
        flag.add_with(parser.add_argument)


def report_options(flags: Namespace) -> ReportOptions:
    if flags.outdir and flags.artifact_dir and flags.outdir != flags.artifact_dir:
        raise UsageError("--outdir and --artifact-dir both name the output folder. Keep one of them.")
    folder = flags.artifact_dir or flags.outdir
    return typed(ReportOptions, flags, outdir=folder, as_artifacts=bool(flags.artifact_dir))
