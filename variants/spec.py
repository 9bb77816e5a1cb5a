"""Parses the extra variants that a command line names, with --variant-args, --variant-dir and --variant-ref."""

import os
import re
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from variants.system.errors import UsageError

BASELINE = "baseline"
BRANCH = "branch"
_NAME = re.compile(r"\w[\w.+@=/ -]{0,99}")
_VARIABLE = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")
_UNESCAPED_COLON = re.compile(r"(?<!\\):")


@dataclass(frozen=True)
class VariantSpec:
    """One extra variant to compare with the baseline. With neither `ref` nor `folder`, it has the branch's code."""

    name: str
    env: Mapping[str, str] = field(default_factory=dict)
    build_args: tuple[str, ...] = ()
    ref: str | None = None
    folder: Path | None = None


def parse_variant_args(text: str) -> VariantSpec:
    name, env, rest = _fields(text, "--variant-args", "NAME:ENV=VAL,...:BUILD-ARGS")
    return VariantSpec(name, env, build_args=split_args(rest, f"--variant-args {name}"))


def parse_variant_dir(text: str) -> VariantSpec:
    name, env, rest = _fields(text, "--variant-dir", "NAME:ENV=VAL,...:PATH")
    if not rest:
        raise UsageError(f"--variant-dir '{text}' names no folder. Write NAME:ENV=VAL,...:PATH, or NAME::PATH.")
    return VariantSpec(name, env, folder=Path(os.path.expanduser(rest)))


def parse_variant_ref(text: str) -> VariantSpec:
    name, _, ref = text.partition("=")
    if not ref:
        raise UsageError(f"--variant-ref '{text}' names no revision. Write NAME=REF, as in old=HEAD~3.")
    return VariantSpec(checked_name(name, "--variant-ref"), ref=ref)


def split_args(text: str, option: str) -> tuple[str, ...]:
    try:
        return tuple(shlex.split(text))
    except ValueError as error:
        raise UsageError(f"{option}: cannot split '{text}' into arguments ({error}). Check its quotes.") from None


def checked_name(name: str, option: str) -> str:
    if not _NAME.fullmatch(name):
        raise UsageError(
            f"{option}: '{name}' is not a usable name. Start with a letter or digit, "
            "and use up to 100 letters, digits, spaces and . _ + @ = / -"
        )
    return name


def check_unique(names: Sequence[str]) -> None:
    for position, name in enumerate(names):
        if name in names[:position]:
            raise UsageError(f"Two variants are named '{name}' (all: {', '.join(names)}). Rename one of them.")


def _fields(text: str, option: str, form: str) -> tuple[str, dict[str, str], str]:
    """Splits NAME:ENV=VAL,...:REST into its three fields. `option` and `form` are for error messages."""
    fields = [piece.replace("\\:", ":") for piece in _UNESCAPED_COLON.split(text, maxsplit=2)]
    if len(fields) < 2:
        raise UsageError(f"{option} '{text}' has no colon. Write {form}; the last two fields may be empty.")
    name = checked_name(fields[0], option)
    return name, _variables(fields[1], f"{option} '{text}'", form), "".join(fields[2:])


def _variables(text: str, where: str, form: str) -> dict[str, str]:
    """Parses ENV=VAL,... A piece without `=` belongs to the value before it, so `A=1,2,B=3` gives A the value `1,2`."""
    if not text.strip(", "):
        return {}
    env: dict[str, str] = {}
    last = None
    for piece in text.rstrip(",").split(","):
        key, equals, value = piece.partition("=")
        if not equals and last is not None:
            env[last] += f",{piece}"
        elif equals and _VARIABLE.fullmatch(key.strip()):
            last = key.strip()
            env[last] = value
        else:
            raise UsageError(
                f"{where}: '{piece}' is not ENV=VAL. Write {form}; with no variables, leave the middle empty (NAME::)."
            )
    return env
