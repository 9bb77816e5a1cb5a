"""The flags of every command that writes a report."""

from argparse import Namespace, _ActionsContainer
from dataclasses import dataclass
from pathlib import Path

from pipeline.commands.shared.values import formats_of, path, percent, typed
from pipeline.model.names import FORMATS
from variants.system.errors import UsageError


@dataclass(frozen=True)
class ReportOptions:
    outdir: Path | None
    as_artifacts: bool
    formats: tuple[str, ...]
    threshold: float | None
    fail_on_regression: bool


def add_report_flags(group: _ActionsContainer, default_outdir: str) -> None:
    formats = formats_of(FORMATS)
    add = group.add_argument
    add("--outdir", type=path, metavar="DIR", help=f"output folder (default: {default_outdir})")
    add("--artifact-dir", type=path, metavar="DIR", help="as --outdir, and print a 'CI ARTIFACT:' line per output")
    add("--formats", type=formats, default=FORMATS, metavar="LIST", help=f"of {','.join(FORMATS)} (default: all)")
    add("--threshold", type=percent, metavar="PCT", help="the smallest change that matters (default: 5)")
    add("--fail-on-regression", action="store_true", help="exit 1 on any 'worse' verdict")


def report_options(flags: Namespace) -> ReportOptions:
    if flags.outdir and flags.artifact_dir and flags.outdir != flags.artifact_dir:
        raise UsageError("--outdir and --artifact-dir both name the output folder. Keep one of them.")
    return typed(ReportOptions, flags, outdir=flags.artifact_dir or flags.outdir, as_artifacts=bool(flags.artifact_dir))
