"""The flags of `bisect`: the main command's, less those that make no sense for a search."""

from pipeline.commands.shared.commit_flags import add_commit_flags
from pipeline.commands.shared.values import Parser

_NEEDS_COMMITS = "it needs the commits between two revisions. Use --baseline-ref and --branch-ref"
_TWO_AT_A_TIME = "it compares two commits at a time. Leave it out"
_OWN_REUSE = "it reuses builds by itself, and stored rounds with --resume. Leave it out"
_REFUSED = {
    **dict.fromkeys(("--baseline-dir", "--branch-dir"), _NEEDS_COMMITS),
    **dict.fromkeys(("--variant-args", "--variant-ref", "--variant-dir", "--no-baseline"), _TWO_AT_A_TIME),
    **dict.fromkeys(("--skip-build", "--skip-baseline", "--skip-branch", "--prepare-only"), _OWN_REUSE),
    "--tests": "it follows one test. Use --test",
}
_OWN_HELP = {
    "--iterations": "rounds per pair of commits (default: auto)",
    "--suite": "where to look for --test",
    "--dry-run": "print the commits that would be searched",
    "--outdir": "output folder (default: plots-bisect-<test>)",
    "--max-commits": "how many later commits are measured, to see that a change has stayed (default: 50)",
    "--fail-on-regression": "exit 1 if the branch is worse than the baseline",
}


def add_flags(parser: Parser) -> None:
    parser.usage = "%(prog)s (--test NAME | -- ARGS) [options]"
    add = parser.add_argument_group("what is followed").add_argument
    add("--test", metavar="NAME", help="a test, or one size of it as 'NAME[SIZE]'")
    add("--metric", metavar="NAME", help="such as peak_rss_mb (default: the first that differs between the ends)")
    add_commit_flags(parser, _REFUSED, _OWN_HELP)
