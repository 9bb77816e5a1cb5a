"""The flags of `history`: the main command's, less those that choose sides."""

from pipeline.commands.shared.commit_flags import add_commit_flags
from pipeline.commands.shared.values import Parser

_HAS_A_RANGE = "it measures a range of one branch. Give that as A..B"
_NO_VARIANTS = "it compares commits with one another. Leave it out"
_OWN_REUSE = "it reuses what the output folder holds by itself. Leave it out"
_REFUSED = {
    **dict.fromkeys(("--baseline-dir", "--branch-dir", "--baseline-ref", "--branch-ref", "--pr"), _HAS_A_RANGE),
    "--pass-env": "it measures no pull request, and so withholds no variable. Leave it out",
    **dict.fromkeys(("--variant-args", "--variant-ref", "--variant-dir", "--no-baseline"), _NO_VARIANTS),
    **dict.fromkeys(("--skip-build", "--skip-baseline", "--skip-branch", "--prepare-only"), _OWN_REUSE),
}
_OWN_HELP = {
    "--base-branch": "the branch to follow (default: origin/develop, or the remote's default branch)",
    "--max-commits": "new commits that a run measures; more are sampled, and later runs fill the gaps (default: 50)",
    "--iterations": "rounds per comparison (default: auto)",
    "--dry-run": "print the commits and the number of runs",
    "--resume": "also measure again all that failed or stayed undecided, however much that is",
    "--outdir": "output folder, which carries the history to the next run (default: plots-history)",
    "--fail-on": "exit 1 on 'worse' (a step for the worse is new) or 'undecided' (a change is not settled yet)",
    "--fail-on-regression": "exit 1 if a step for the worse is new",
}


def add_flags(parser: Parser) -> None:
    parser.usage = "%(prog)s [A..B] [options] [-- ARGS]"
    parser.add_argument(
        "range",
        nargs="?",
        metavar="A..B",
        help="B defaults to the base branch; A to where the stored history starts, or else --max-commits back",
    )
    parser.add_argument(
        "--release", action="append", default=[], metavar="REF", help="also measure the drift since this; repeatable"
    )
    add_commit_flags(parser, _REFUSED, _OWN_HELP)
