"""The flags of `compare`: those of rocSHMEM's perf_compare.py, and those of every report."""

from argparse import Namespace
from dataclasses import dataclass

from pipeline.commands.shared.report_flags import ReportOptions, add_report_flags, report_options
from pipeline.commands.shared.values import Parser, typed


@dataclass(frozen=True)
class CompareOptions:
    baseline: list[str]
    baseline_label: str
    variants: list[str]
    argv: tuple[str, ...]
    report: ReportOptions


def compare_options(flags: Namespace) -> CompareOptions:
    return typed(CompareOptions, flags, report=report_options(flags))


def add_flags(parser: Parser) -> None:
    add = parser.add_argument
    add(
        "--baseline",
        required=True,
        nargs="+",
        action="extend",
        metavar="GLOB",
        help="log folders or a harness's result files, one per iteration; or an output folder or samples.csv, "
        "as PATH or "
        "PATH#VARIANT",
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
    add_report_flags(parser, "plots")
