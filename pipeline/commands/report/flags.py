"""The flags of `report`."""

from dataclasses import dataclass
from pathlib import Path

from pipeline.commands.shared import values
from pipeline.commands.shared.report_flags import ReportOptions, add_report_flags
from pipeline.commands.shared.values import Parser


@dataclass(frozen=True)
class RedrawOptions:
    folder: Path
    report: ReportOptions


def add_flags(parser: Parser) -> None:
    parser.add_argument("folder", type=values.path, metavar="DIR", help="an output folder")
    add_report_flags(parser, "DIR itself")
