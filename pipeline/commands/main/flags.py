"""The flags of the main command and of `demo`."""

from pipeline.commands.shared import flags, report_flags
from pipeline.commands.shared.flag import add_section
from pipeline.commands.shared.values import Parser


def add_flags(parser: Parser) -> None:
    parser.usage = "%(prog)s [options] [-- ARGS]"
    revisions = [flags.PULL_REQUEST, flags.PASS_ENV, flags.BASE_BRANCH, *flags.REVISIONS]
    sides = [*revisions, *flags.READY_FOLDERS, *flags.OTHER_COLUMNS]
    add_section(parser, "what is compared", [*sides, *flags.BUILD, flags.BRANCH_ARGS, *flags.PROJECT])
    tests = [flags.SUITE, flags.TESTS, flags.WORKLOAD, flags.OWN_WORKLOADS]
    add_section(parser, "what is run", [*tests, flags.ITERATIONS, *flags.ROUNDS, flags.DRY_RUN])
    add_section(
        parser, "what is reused", [*flags.SKIPPED_STAGES, flags.SKIP_UNCHANGED, flags.PREPARE_ONLY, flags.RESUME]
    )
    add_section(parser, "what comes out", report_flags.all_flags("plots-<suite>-<branch>"))
    flags.add_place_flags(parser)
    flags.add_executor_flags(parser)
