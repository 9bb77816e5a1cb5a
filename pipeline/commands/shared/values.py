"""Flag values, parsed or refused with the reason. Nothing heavy is imported here: --help must be quick."""

import math
import os
import re
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Callable
from dataclasses import fields
from pathlib import Path
from typing import Any, NoReturn, TypeVar

_Options = TypeVar("_Options")
MOST_ITERATIONS = 10_000


class Parser(ArgumentParser):
    """A parser that answers a mistake with one message and not the whole usage, and that takes no abbreviations."""

    def __init__(self, **settings: Any) -> None:
        super().__init__(allow_abbrev=False, **settings)

    def error(self, message: str) -> NoReturn:
        self.exit(2, f"perf-compare: error: {message}\nSee '{self.prog} --help'.\n")

    @property
    def flags(self) -> list[str]:
        """Every flag that the parser knows. argparse has no public way to list them."""
        return list(self._option_string_actions)


def typed(kind: type[_Options], flags: Namespace, **converted: object) -> _Options:
    """Make the dataclass `kind`.

    Each field takes its value from `converted`, or else from the flag of the same name.
    """
    given = {**vars(flags), **converted}
    return kind(**{field.name: given[field.name] for field in fields(kind)})  # type: ignore[arg-type]


def whole_number(least: int, most: int = 2**63 - 1) -> Callable[[str], int]:
    def parse(text: str) -> int:
        try:
            if least <= int(text) <= most:
                return int(text)
        except ValueError:
            pass
        span = f"from {least} to {most}" if most < 2**63 - 1 else f"of at least {least}"
        raise ArgumentTypeError(f"'{text}' is not a whole number {span}")

    return parse


def iterations(text: str) -> int | str:
    try:
        return text if text == "auto" else whole_number(1, MOST_ITERATIONS)(text)
    except ArgumentTypeError as error:
        raise ArgumentTypeError(f"{error}, or 'auto'") from None


def jobs(text: str) -> int | None:
    """Return the number, or None for 'auto'."""
    if text != "auto" and not (text.isdecimal() and len(text) < 6 and int(text) > 0):
        raise ArgumentTypeError(f"'{text}' is neither a whole number from 1 to 99999 nor 'auto'")
    return None if text == "auto" else int(text)


def positive(text: str) -> float:
    try:
        if 0 < float(text) < math.inf:
            return float(text)
    except ValueError:
        pass
    raise ArgumentTypeError(f"'{text}' is not a number above zero, such as 5 or 2.5")


def percent(text: str) -> float:
    value = positive(text.strip().removesuffix("%"))
    if value >= 100:
        raise ArgumentTypeError(f"'{text}' is not a percentage below 100")
    return value


def pull_request(text: str) -> int:
    return whole_number(1)(text.removeprefix("#"))


def variable_name(text: str) -> str:
    if "=" in text:
        name = text.partition("=")[0]
        raise ArgumentTypeError(
            f"it takes a name without a value. Set {name} in your environment, and give only {name}"
        )
    if not re.fullmatch(r"[^\W\d][\w.-]*", text):
        # The text is not repeated, since `--pass-env $TOKEN` is an easy mistake to make.
        raise ArgumentTypeError("that is not the name of a variable. Give one name, without a $, for each flag")
    return text


def path(text: str) -> Path:
    if not text:
        raise ArgumentTypeError("the path is empty")
    return Path(os.path.expanduser(text))


def formats_of(known: tuple[str, ...]) -> Callable[[str], tuple[str, ...]]:
    def parse(text: str) -> tuple[str, ...]:
        names = tuple(name.strip().lower() for name in text.split(",") if name.strip())
        if names == ("all",):
            return known
        if not names or not set(names) <= set(known):
            raise ArgumentTypeError(f"'{text}' is not a comma-separated list of {','.join(known)}")
        return names

    return parse


def cpus(text: str) -> tuple[int, ...]:
    chosen: list[int] = []
    for piece in text.split(","):
        first, _, last = piece.partition("-")
        if not (first.isdecimal() and (last or first).isdecimal() and int(first) <= int(last or first) < 1 << 16):
            raise ArgumentTypeError(f"'{text}' is not a list of CPUs, such as 2 or 0,4-7")
        chosen += range(int(first), int(last or first) + 1)
    return tuple(chosen)
