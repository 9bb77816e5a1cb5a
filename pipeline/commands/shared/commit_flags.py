"""The main command's flags, as the commands that walk through commits take them."""

from argparse import SUPPRESS, Action, ArgumentParser, Namespace
from collections.abc import Mapping
from typing import Any, NoReturn

from pipeline.commands.shared import flags
from pipeline.commands.shared.values import Parser, whole_number

_REFUSED = {
    "--branch-args": "every commit is built alike. Use --cmake-args",
    "--own-workloads": "commits that are compared get the same input. Name one with --workload",
    "--skip-unchanged": "it passes over the commits that do not touch the project by itself. Leave it out",
    "--full-table": "it prints every step. Leave it out",
}


class _Refused(Action):
    def __call__(self, parser: ArgumentParser, namespace: Namespace, values: Any, flag: str | None = None) -> NoReturn:
        parser.error(f"{parser.prog.split()[-1]} does not take {flag}: {self.const}.")


def add_commit_flags(parser: Parser, refused: Mapping[str, str], own_help: Mapping[str, str]) -> None:
    """`refused` gives the reason and the way out for each flag that makes no sense there."""
    flags.add_comparison_flags(parser)
    group = parser.add_argument_group("which commits are measured")
    group.add_argument("--max-commits", type=whole_number(1, 100_000), default=50, metavar="N")
    # Also against $PERF_BASELINE_DIR and $PERF_BRANCH_DIR, which a container sets.
    parser.set_defaults(iterations="auto", baseline_dir=None, branch_dir=None)
    refused = {**_REFUSED, **refused}
    own_help = {"--fail-on": "only 'worse', which is as --fail-on-regression", **own_help}
    for action in parser._actions:
        flag = action.option_strings[0] if action.option_strings else ""
        action.help = own_help.get(flag, action.help)
        if flag in refused:
            action.help = SUPPRESS
            refusal = _Refused(action.option_strings, action.dest, "?", refused[flag])
            parser._option_string_actions.update(dict.fromkeys(action.option_strings, refusal))
