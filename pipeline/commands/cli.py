"""The table of commands, and the parsing of a command line."""

from argparse import Namespace, RawDescriptionHelpFormatter
from collections.abc import Callable, Sequence
from typing import NamedTuple

from pipeline import VERSION
from pipeline.commands.bisect import flags as bisect_flags
from pipeline.commands.clean import flags as clean_flags
from pipeline.commands.compare import flags as compare_flags
from pipeline.commands.doctor import flags as doctor_flags
from pipeline.commands.history import flags as history_flags
from pipeline.commands.hotspots import flags as hotspot_flags
from pipeline.commands.init import flags as init_flags
from pipeline.commands.kernels import flags as kernel_flags
from pipeline.commands.main import flags as main_flags
from pipeline.commands.report import flags as report_flags
from pipeline.commands.shared.values import Parser
from pipeline.commands.view import flags as view_flags
from variants.system.errors import did_you_mean

# The values of these flags may start with a dash, which argparse would take for another flag.
_DASHED_VALUES = ("--cmake-args", "--branch-args", "--scalene-arg")
_AFTER_THE_DASHES = """\
To measure one command, with no configuration: perf-compare -- python3 tool.py input.txt
If the project's program is known already (rocprof-compute, or entry in perf-compare.toml),
give only its arguments after --."""


class Subcommand(NamedTuple):
    summary: str
    add_flags: Callable[[Parser], None]
    takes_args: bool = False
    """Whether it accepts `-- ARGS`."""


MAIN = Subcommand("Did my branch make it faster or slower, and why?", main_flags.add_flags, takes_args=True)
COMMANDS = {
    "init": Subcommand("look at the project, and write a perf-compare.toml for it", init_flags.add_flags),
    "demo": Subcommand("try perf-compare on a bundled sample project; needs no GPU", main_flags.add_flags),
    "report": Subcommand("write the report again from an output folder, without measuring", report_flags.add_flags),
    "compare": Subcommand("compare existing log or output folders", compare_flags.add_flags),
    "hotspots": Subcommand(
        "profile the working tree, or compare two profiles", hotspot_flags.add_flags, takes_args=True
    ),
    "kernels": Subcommand(
        "compare the registers, spills and occupancy of GPU kernels; needs no GPU", kernel_flags.add_flags
    ),
    "view": Subcommand("make offline pages for GPU workloads, analysis databases and traces", view_flags.add_flags),
    "bisect": Subcommand("find the commit that brought a change", bisect_flags.add_flags, takes_args=True),
    "history": Subcommand("track the base branch's speed, commit by commit", history_flags.add_flags, takes_args=True),
    "doctor": Subcommand(
        "check what this machine can run, and how noisy it is", doctor_flags.add_flags, takes_args=True
    ),
    "clean": Subcommand("remove the checkouts, builds and environments that perf-compare made", clean_flags.add_flags),
}


def parser_for(name: str) -> Parser:
    command = COMMANDS.get(name, MAIN)
    listing = "\n".join(f"  {other:<10}{entry.summary}" for other, entry in COMMANDS.items())
    parser = Parser(
        prog=f"perf-compare {name}".strip(),
        description=command.summary if name else f"{command.summary}\n\nother commands:\n{listing}",
        epilog=None if name else _AFTER_THE_DASHES,
        formatter_class=RawDescriptionHelpFormatter,
    )
    parser.add_argument("--version", action="version", version=f"perf-compare {VERSION}")
    command.add_flags(parser)
    return parser


def parse(argv: Sequence[str]) -> Namespace:
    """The parsed flags, plus `command` ('' for the main command), `args` (those after --) and `argv`."""
    if argv and argv[0] == "help":
        argv = [*argv[1:2], "--help"]
    name = argv[0] if argv and argv[0] in COMMANDS else ""
    parser = parser_for(name)
    ours, theirs = _split(argv[1:] if name else argv)
    parsed, unknown = parser.parse_known_args(ours)
    if unknown:
        word = unknown[0].partition("=")[0]
        if word.startswith("-"):
            parser.error(f"unknown option {word}.{did_you_mean(word, parser.flags)}")
        where = " A command comes first, and the measured program's arguments come after --." if not name else ""
        parser.error(f"unexpected word '{word}'.{'' if name else did_you_mean(word, COMMANDS)}{where}")
    if theirs and not COMMANDS.get(name, MAIN).takes_args:
        parser.error("this command takes no arguments after --")
    parsed.command, parsed.args, parsed.argv = name, tuple(theirs), tuple(argv)
    return parsed


def _split(words: Sequence[str]) -> tuple[list[str], list[str]]:
    """Split a command line at --, into perf-compare's arguments and the target's.

    A flag of `_DASHED_VALUES` is also joined to its value with =, so that argparse accepts a value with a dash.
    """
    ours: list[str] = []
    remaining = iter(words)
    for word in remaining:
        if word == "--":
            break
        value = next(remaining, None) if word in _DASHED_VALUES else None
        ours.append(word if value is None else f"{word}={value}")
    return ours, list(remaining)
