"""The flags of `bisect`: the main command's, less those that make no sense for a search."""

from argparse import SUPPRESS, Action, ArgumentParser, Namespace
from typing import Any, NoReturn

from pipeline.commands.shared import flags
from pipeline.commands.shared.values import Parser

_NEEDS_COMMITS = "it needs the commits between two revisions. Use --baseline-ref and --branch-ref"
_TWO_AT_A_TIME = "it compares two commits at a time. Leave it out"
_OWN_REUSE = "it reuses builds by itself, and stored rounds with --resume. Leave it out"
_REFUSED = {
    **dict.fromkeys(("--baseline-dir", "--branch-dir"), _NEEDS_COMMITS),
    **dict.fromkeys(("--variant-args", "--variant-ref", "--variant-dir", "--no-baseline"), _TWO_AT_A_TIME),
    **dict.fromkeys(("--skip-build", "--skip-baseline", "--skip-branch", "--prepare-only"), _OWN_REUSE),
    "--branch-args": "every commit is built alike. Use --cmake-args",
    "--own-workloads": "every commit gets the same input. Name one with --workload",
    "--skip-unchanged": "it passes over the commits that do not touch the project by itself. Leave it out",
    "--full-table": "it prints every step. Leave it out",
    "--tests": "it follows one test. Use --test",
}
_OWN_HELP = {
    "--iterations": "rounds per pair of commits (default: auto)",
    "--suite": "where to look for --test",
    "--dry-run": "print the commits that would be searched",
    "--outdir": "output folder (default: plots-bisect-<test>)",
    "--fail-on": "only 'worse', which is as --fail-on-regression",
    "--fail-on-regression": "exit 1 if the branch is worse than the baseline",
}


class _Refused(Action):
    def __call__(self, parser: ArgumentParser, namespace: Namespace, values: Any, flag: str | None = None) -> NoReturn:
        parser.error(f"bisect does not take {flag}: {self.const}.")


def add_flags(parser: Parser) -> None:
    parser.usage = "%(prog)s (--test NAME | -- ARGS) [options]"
    add = parser.add_argument_group("what is followed").add_argument
    add("--test", metavar="NAME", help="a test, or one size of it as 'NAME[SIZE]'")
    add("--metric", metavar="NAME", help="such as peak_rss_mb (default: the first that differs between the ends)")
    flags.add_comparison_flags(parser)
    # Also against $PERF_BASELINE_DIR and $PERF_BRANCH_DIR, which a container sets.
    parser.set_defaults(iterations="auto", baseline_dir=None, branch_dir=None)
    for action in parser._actions:
        flag = action.option_strings[0]
        action.help = _OWN_HELP.get(flag, action.help)
        if flag in _REFUSED:
            action.help = SUPPRESS
            refusal = _Refused(action.option_strings, action.dest, "?", _REFUSED[flag])
            parser._option_string_actions.update(dict.fromkeys(action.option_strings, refusal))
