"""What the flags of `bisect` and `history` have in common."""

from pipeline.commands.shared import flags, report_flags
from pipeline.commands.shared.flag import Flag, option, refuse
from pipeline.commands.shared.values import Parser, whole_number


def max_commits(help: str) -> Flag:
    return option("--max-commits", "N", f"{help} (default: 50)", type=whole_number(1, 100_000), default=50)


def refuse_for_commits(parser: Parser) -> None:
    """Refuse the main command's flags that make no sense for any command that walks through commits."""
    refuse(parser, [flags.BRANCH_ARGS], "every commit is built alike. Use --cmake-args")
    refuse(parser, [flags.OWN_WORKLOADS], "commits that are compared get the same input. Name one with --workload")
    refuse(
        parser,
        [flags.SKIP_UNCHANGED],
        "it passes over the commits that do not touch the project by itself. Leave it out",
    )
    refuse(parser, [report_flags.FULL_TABLE], "it prints every step. Leave it out")
