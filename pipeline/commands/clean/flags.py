"""The flags of `clean`."""

from dataclasses import dataclass
from pathlib import Path

from pipeline.commands.shared import flags
from pipeline.commands.shared.values import Parser


@dataclass(frozen=True)
class CleanOptions:
    repo: Path | None
    workdir: Path | None
    runs: bool
    dry_run: bool


def add_flags(parser: Parser) -> None:
    parser.add_argument("--runs", action="store_true", help="also remove the work folder's stored runs")
    parser.add_argument("--dry-run", action="store_true", help="only say what would be removed")
    flags.add_place_flags(parser)
