"""The flags of `bisect`, and those of the main command that it refuses."""

from pipeline.commands.shared import commit_flags, flags, report_flags
from pipeline.commands.shared.flag import add_section, option, refuse
from pipeline.commands.shared.values import Parser

_FOLLOWED = (
    option("--test", "NAME", "a test, or one size of it as 'NAME[SIZE]'"),
    option("--metric", "NAME", "such as peak_rss_mb (default: the first that differs between the ends)"),
)
_COMPARED = (
    flags.PULL_REQUEST,
    flags.PASS_ENV,
    flags.BASE_BRANCH,
    *flags.REVISIONS,
    commit_flags.max_commits("how many later commits are measured, to see that a change has stayed"),
    *flags.BUILD,
    *flags.PROJECT,
)
_RUN = (
    flags.SUITE.but("where to look for --test"),
    flags.WORKLOAD,
    flags.ITERATIONS.but("how often each commit of a pair runs the test (default: auto)", default="auto"),
    *flags.ROUNDS,
    flags.DRY_RUN.but("print the commits that would be searched"),
    flags.RESUME,
)
_OUTPUT = (
    report_flags.outdir("plots-bisect-<test>"),
    *report_flags.FILES_AND_THRESHOLD,
    report_flags.FAIL_ON.but("only 'worse', which is as --fail-on-regression"),
    report_flags.FAIL_ON_REGRESSION.but("exit 1 if the branch is worse than the baseline"),
)


def add_flags(parser: Parser) -> None:
    parser.usage = "%(prog)s (--test NAME | -- ARGS) [options]"
    add_section(parser, "what is followed", _FOLLOWED)
    add_section(parser, "what is compared", _COMPARED)
    add_section(parser, "what is run", _RUN)
    add_section(parser, "what comes out", _OUTPUT)
    flags.add_place_flags(parser)
    flags.add_executor_flags(parser)
    commit_flags.refuse_for_commits(parser)
    refuse(parser, [flags.TESTS], "it follows one test. Use --test")
    refuse(
        parser, flags.READY_FOLDERS, "it needs the commits between two revisions. Use --baseline-ref and --branch-ref"
    )
    refuse(parser, flags.OTHER_COLUMNS, "it compares two commits at a time. Leave it out")
    own_reuse = "it reuses builds by itself, and stored rounds with --resume. Leave it out"
    refuse(parser, [*flags.SKIPPED_STAGES, flags.PREPARE_ONLY], own_reuse)
