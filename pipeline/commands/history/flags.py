"""The flags of `history`, and those of the main command that it refuses."""

from pipeline.commands.shared import commit_flags, flags, report_flags
from pipeline.commands.shared.flag import add_section, refuse, repeatable
from pipeline.commands.shared.values import Parser

_COMPARED = (
    flags.BASE_BRANCH.but("the branch to follow (default: origin/develop, or the remote's default branch)"),
    commit_flags.max_commits("new commits that a run measures; more are sampled, and later runs fill the gaps"),
    repeatable("--release", "REF", "also measure the drift since this"),
    *flags.BUILD,
    *flags.PROJECT,
)
_RUN = (
    flags.SUITE,
    flags.TESTS,
    flags.WORKLOAD,
    flags.ITERATIONS.but("how often each commit of a comparison runs each test (default: auto)", default="auto"),
    *flags.ROUNDS,
    flags.DRY_RUN.but("print the commits and the number of runs"),
    flags.RESUME.but("also measure again all that failed or stayed undecided, however much that is"),
)
_OUTPUT = (
    report_flags.outdir("plots-history", "output folder, which carries the history to the next run"),
    *report_flags.FILES_AND_THRESHOLD,
    report_flags.FAIL_ON.but(
        "exit 1 on 'worse' (a step for the worse is new) or 'undecided' (a change is not settled yet)"
    ),
    report_flags.FAIL_ON_REGRESSION.but("exit 1 if a step for the worse is new"),
)


def add_flags(parser: Parser) -> None:
    parser.usage = "%(prog)s [A..B] [options] [-- ARGS]"
    parser.add_argument(
        "range",
        nargs="?",
        metavar="A..B",
        help="B defaults to the base branch; A to where the stored history starts, or else --max-commits back",
    )
    add_section(parser, "what is compared", _COMPARED)
    add_section(parser, "what is run", _RUN)
    add_section(parser, "what comes out", _OUTPUT)
    flags.add_place_flags(parser)
    flags.add_executor_flags(parser)
    commit_flags.refuse_for_commits(parser)
    sides = [flags.PULL_REQUEST, *flags.REVISIONS, *flags.READY_FOLDERS]
    refuse(parser, sides, "it measures a range of one branch. Give that as A..B")
    refuse(parser, [flags.PASS_ENV], "it measures no pull request, and so withholds no variable. Leave it out")
    refuse(parser, flags.OTHER_COLUMNS, "it compares commits with one another. Leave it out")
    own_reuse = "it reuses what the output folder holds by itself. Leave it out"
    refuse(parser, [*flags.SKIPPED_STAGES, flags.PREPARE_ONLY], own_reuse)
