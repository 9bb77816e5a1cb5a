"""Which instruments watch a program, and when, for a value of --profiler."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from pipeline.instruments import table
from pipeline.instruments.protocol import CaseSoFar, Settings, UnavailableError, WatchedProgram
from variants.system.cache import Workdir
from variants.system.errors import UsageError

AUTO = "auto"
Arguments = Mapping[str, Sequence[str]]
"""What the user gave for each tool with `--NAME-arg`, by the instrument's name."""


class Ready(NamedTuple):
    """The result of preparing the instruments for one program."""

    settings: dict[str, Settings]
    """The settings of each instrument that can watch the program, by its name."""
    unavailable: dict[str, str]
    """The reason for each instrument that suits the program but cannot run here."""


def check_arguments(arguments: Arguments, chosen: str | None) -> None:
    for name, args in arguments.items():
        if args and chosen not in (None, AUTO, name):
            raise UsageError(f"--{name}-arg has no effect with --profiler {chosen}. Keep one of them.")
        table.instrument(name).check_arguments(args)


def prepare(
    program: WatchedProgram, workdir: Workdir, arguments: Arguments, names: Sequence[str] = table.NAMES
) -> Ready:
    """Prepare each of the named instruments to watch the program. One that does not suit it is left out silently."""
    ready = Ready({}, {})
    for name in suiting(names, is_python=program.python is not None):
        try:
            ready.settings[name] = table.instrument(name).prepare(program, workdir, arguments.get(name, ()))
        except UnavailableError as error:
            ready.unavailable[name] = str(error)
    return ready


def suiting(names: Sequence[str], *, is_python: bool) -> list[str]:
    """Return those of the named instruments that can watch a command, given whether it runs a Python script."""
    return [name for name in names if is_python or not table.instrument(name).needs_python]


def wanted_for(case: CaseSoFar) -> list[str]:
    return [name for name in table.NAMES if table.instrument(name).is_wanted(case)]


def from_the_start(chosen: str, *, has_baseline: bool) -> list[str]:
    """Return the instruments that run without waiting for a verdict. `chosen` is the value of --profiler."""
    return wanted_for(CaseSoFar(has_baseline)) if chosen == AUTO else [chosen]


def titles(names: Sequence[str]) -> str:
    """Return the instruments' names as a message shows them, such as 'py-spy and Scalene'."""
    return " and ".join(table.instrument(name).profiler.title for name in names)
