"""The flags of `kernels`, and those of the main command that it refuses."""

from pipeline.commands.shared import flags, report_flags, values
from pipeline.commands.shared.flag import add_section, refuse
from pipeline.commands.shared.values import Parser

_SKIP_BUILD, *_SKIPPED_SIDES = flags.SKIPPED_STAGES
*_FILES, _THRESHOLD = report_flags.FILES_AND_THRESHOLD
*_COLUMNS, _NO_BASELINE = flags.OTHER_COLUMNS
CHOOSING_SIDES = (
    flags.PULL_REQUEST,
    flags.PASS_ENV,
    flags.BASE_BRANCH,
    *flags.REVISIONS,
    *flags.READY_FOLDERS,
    *_COLUMNS,
    _NO_BASELINE.but("list the kernels of one build"),
    *flags.BUILD,
    flags.BRANCH_ARGS,
    *flags.PROJECT,
    _SKIP_BUILD.but("read the last builds"),
    flags.DRY_RUN.but("print the revisions, and build nothing"),
)
_OUTPUT = (
    report_flags.outdir("plots-kernels-<branch>"),
    *_FILES,
    report_flags.FAIL_ON.but("'kernels': exit 1 if a kernel has more spills or scratch, or lower occupancy; or none"),
    report_flags.FULL_TABLE.but("print every kernel that differs, and not only the worst"),
)


def add_flags(parser: Parser) -> None:
    parser.usage = "%(prog)s [options]\n       %(prog)s OLD NEW [options]\n       %(prog)s FILE [options]"
    parser.add_argument(
        "paths",
        nargs="*",
        type=values.path,
        metavar="PATH",
        help="two programs, libraries, code objects or folders to compare, or one to list (default: "
        "build the baseline and the branch)",
    )
    add_section(parser, "what is built and compared", CHOOSING_SIDES)
    add_section(parser, "what comes out", _OUTPUT)
    flags.add_place_flags(parser)
    of_runs = [flags.SUITE, flags.TESTS, flags.WORKLOAD, flags.OWN_WORKLOADS, flags.ITERATIONS, *flags.ROUNDS]
    of_runs += [*_SKIPPED_SIDES, flags.SKIP_UNCHANGED, flags.PREPARE_ONLY, flags.RESUME, *flags.EXECUTOR]
    refuse(parser, of_runs, "it runs nothing. Leave it out")
    refuse(parser, [_THRESHOLD], "the compiler's figures are exact, so any difference counts. Leave it out")
    refuse(parser, [report_flags.FAIL_ON_REGRESSION], "it measures no time. Use --fail-on kernels")
