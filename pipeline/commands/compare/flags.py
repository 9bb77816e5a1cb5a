"""The flags of `compare`: those of rocSHMEM's perf_compare.py, and those of every report."""

from pipeline.commands.shared import values
from pipeline.commands.shared.values import Parser


def add_flags(parser: Parser) -> None:
    add = parser.add_argument
    add(
        "--baseline",
        required=True,
        nargs="+",
        action="extend",
        metavar="GLOB",
        help="log folders, one per iteration; or an output folder or samples.csv, as PATH or PATH#VARIANT",
    )
    add("--baseline-label", default="baseline", metavar="NAME", help="the baseline's name (default: baseline)")
    add(
        "--variants",
        nargs="+",
        action="extend",
        default=[],
        metavar="NAME:GLOB",
        help="what is compared with it; without this, curves for the baseline alone",
    )
    values.add_report_flags(parser, "plots")
