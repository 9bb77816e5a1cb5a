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


class Preparer:
    """Prepares each instrument for each program when it is first needed, and remembers the result."""

    def __init__(self, workdir: Workdir, arguments: Arguments) -> None:
        self._workdir, self._arguments = workdir, arguments
        self._results: dict[tuple[object, ...], Settings | UnavailableError | None] = {}

    def prepare(self, program: WatchedProgram, names: Sequence[str]) -> Ready:
        """Prepare the named instruments to watch the program. One that does not suit it is left out silently."""
        ready = Ready({}, {})
        for name in names:
            key = (name, program.root, program.products, program.language, program.python and program.python.python)
            if key not in self._results:
                self._results[key] = self._prepared(program, name)
            result = self._results[key]
            if isinstance(result, UnavailableError):
                ready.unavailable[name] = str(result)
            elif result is not None:
                ready.settings[name] = result
        return ready

    def _prepared(self, program: WatchedProgram, name: str) -> Settings | UnavailableError | None:
        instrument = table.instrument(name)
        if not instrument.suits(program):
            return None
        try:
            return instrument.prepare(program, self._workdir, self._arguments.get(name, ()))
        except UnavailableError as error:
            return error

    def prepare_or_replace(self, program: WatchedProgram, names: Sequence[str]) -> Ready:
        """Like `prepare`, but an instrument that cannot run here is replaced by its stand-in, if that one can."""
        ready = self.prepare(program, names)
        for name in list(ready.unavailable):
            if (stand_in := table.STAND_INS.get(name)) and stand_in not in names:
                instead = self.prepare(program, [stand_in])
                ready.settings.update(instead.settings)
                ready.unavailable.update(instead.unavailable)
                if instead.settings:
                    del ready.unavailable[name]
        return ready


def wanted_for(case: CaseSoFar, chosen: str = AUTO) -> list[str]:
    """Return the instruments that the case calls for. `chosen` is the value of --profiler."""
    candidates = [name for name in table.NAMES if name not in table.ONLY_STAND_INS]
    if chosen == AUTO:
        return [name for name in candidates if table.instrument(name).is_wanted(case)]
    return [chosen, *(name for name in table.FOR_MEMORY if table.instrument(name).is_wanted(case))]


def from_the_start(chosen: str, *, has_baseline: bool) -> list[str]:
    """Return the instruments that run without waiting for a verdict. `chosen` is the value of --profiler."""
    return wanted_for(CaseSoFar(has_baseline), chosen)


def reasons(unavailable: Mapping[str, str]) -> str:
    """Join the reasons why several instruments cannot run. A reason may end in a command, which gets no full stop."""
    first, *others = dict.fromkeys(unavailable.values())
    return " ".join([first, *(f"(Or: {reason})" for reason in others)])


def titles(names: Sequence[str]) -> str:
    """Return the instruments' names as a message shows them, such as 'py-spy and Scalene'."""
    return " and ".join(table.instrument(name).profiler.title for name in names)
