"""A flag as a value, so that each command can put together the flags that it takes and refuse the others."""

import os
from argparse import SUPPRESS, Action, ArgumentParser, Namespace
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NoReturn


@dataclass(frozen=True)
class Flag:
    names: tuple[str, ...]
    help: str
    settings: Mapping[str, Any] = field(default_factory=dict)
    """The other arguments of argparse's `add_argument`."""
    variable: str = ""
    """The environment variable that gives the flag's default, if any."""

    def but(self, help: str, **settings: Any) -> "Flag":
        """The same flag with a command's own help, and perhaps its own default."""
        return replace(self, help=help, settings={**self.settings, **settings})

    def add_with(self, add_argument: Callable[..., object]) -> None:
        default = {"default": os.environ.get(self.variable) or None} if self.variable else {}
        add_argument(*self.names, help=self.help, **self.settings, **default)


def option(name: str, metavar: str | None, help: str, **settings: Any) -> Flag:
    """A flag that takes a value."""
    return Flag((name,), help, {"metavar": metavar, **settings})


def repeatable(name: str, metavar: str, help: str, **settings: Any) -> Flag:
    """A flag that takes a value, and gives the list of all that were typed."""
    return option(name, metavar, f"{help}; repeatable", action="append", default=[], **settings)


def switch(*names: str, help: str) -> Flag:
    return Flag(names, help, {"action": "store_true", "default": False})


def add_section(parser: ArgumentParser, title: str, flags: Sequence[Flag]) -> None:
    """Add these flags to the parser, listed under `title` in --help."""
    section = parser.add_argument_group(title)
    for flag in flags:
        flag.add_with(section.add_argument)


def refuse(parser: ArgumentParser, flags: Sequence[Flag], reason: str) -> None:
    """Make each of these flags an error with the message `reason`, and hide it from --help.

    The parsed options still get each flag's default, but never one from an environment variable.
    """
    for flag in flags:
        default = flag.settings.get("default")
        parser.add_argument(*flag.names, action=_Refusal, nargs="?", const=reason, default=default, help=SUPPRESS)


class _Refusal(Action):
    def __call__(self, parser: ArgumentParser, namespace: Namespace, values: Any, flag: str | None = None) -> NoReturn:
        parser.error(f"{parser.prog.split()[-1]} does not take {flag}: {self.const}.")
