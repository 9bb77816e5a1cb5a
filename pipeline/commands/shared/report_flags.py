"""The flags of every command that writes a report."""

from argparse import ArgumentTypeError, Namespace, _ActionsContainer
from dataclasses import dataclass
from pathlib import Path

from pipeline.commands.shared.values import formats_of, path, percent, typed
from pipeline.model.gate import CONDITIONS, Condition
from pipeline.model.names import FORMATS
from variants.system.errors import UsageError


@dataclass(frozen=True)
class ReportOptions:
    outdir: Path | None
    as_artifacts: bool
    formats: tuple[str, ...]
    threshold: float | None
    fail_on: tuple[Condition, ...] | None
    """None where that flag is not given."""
    fail_on_regression: bool
    full_table: bool

    @property
    def conditions(self) -> tuple[Condition, ...]:
        return ("worse", *(self.fail_on or ())) if self.fail_on_regression else self.fail_on or ()


def add_report_flags(group: _ActionsContainer, default_outdir: str) -> None:
    formats = formats_of(FORMATS)
    add = group.add_argument
    add("--outdir", type=path, metavar="DIR", help=f"output folder (default: {default_outdir})")
    add("--artifact-dir", type=path, metavar="DIR", help="as --outdir, and print a 'CI ARTIFACT:' line per output")
    add("--formats", type=formats, default=FORMATS, metavar="LIST", help=f"of {','.join(FORMATS)} (default: all)")
    add("--threshold", type=percent, metavar="PCT", help="the smallest change that matters (default: 5)")
    add("--fail-on", type=_conditions, metavar="LIST", help=f"exit 1 on any of {','.join(CONDITIONS)}; or none")
    add("--fail-on-regression", action="store_true", help="as --fail-on worse")
    add("--full-table", action="store_true", help="print every cell with its interval, and not only what changed")


def _conditions(text: str) -> tuple[str, ...]:
    names = tuple(name.strip().lower() for name in text.split(",") if name.strip())
    if not names or not (set(names) <= set(CONDITIONS) or names == ("none",)):
        raise ArgumentTypeError(f"'{text}' is not a comma-separated list of {','.join(CONDITIONS)}, nor 'none'")
    return () if names == ("none",) else names


def report_options(flags: Namespace) -> ReportOptions:
    if flags.outdir and flags.artifact_dir and flags.outdir != flags.artifact_dir:
        raise UsageError("--outdir and --artifact-dir both name the output folder. Keep one of them.")
    outdir = flags.artifact_dir or flags.outdir
    return typed(ReportOptions, flags, outdir=outdir, as_artifacts=bool(flags.artifact_dir))
