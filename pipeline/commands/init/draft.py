"""Holds what was found in a project, and writes the text of the configuration that follows from it."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from variants.build.harness import is_within

Value = str | bool | Sequence[str]
_WIDTH = 110
_TO_FILL_IN = """\
# A test is a command that does typical work for a second or so. Remove the # from the next two lines, and name yours.
# [tests.mine]
# command = {command}
"""


class TargetSetting(NamedTuple):
    """A key under [target], with the comment that is written above it."""

    key: str
    value: Value
    comment: str


@dataclass(frozen=True)
class Finding:
    """One thing that was recognised, and what it needs in the configuration."""

    what: str
    settings: Sequence[TargetSetting] = ()
    """The keys to write under [target]."""
    harness: Sequence[str] = ()
    packages: Sequence[str] = ()
    tests: Mapping[str, Mapping[str, Value]] = field(default_factory=dict)
    notes: Sequence[str] = ()
    """What the user should check."""
    example: Sequence[str] = ()
    """A command that a test of this project might have."""


def text_of(findings: Sequence[Finding], example: Sequence[str]) -> str:
    """Returns the text of perf-compare.toml. If no test was found, `example` is shown as a command to fill in."""
    settings = [setting for finding in findings for setting in finding.settings]
    if packages := list(dict.fromkeys(name for finding in findings for name in finding.packages)):
        settings.append(
            TargetSetting(
                "packages",
                packages,
                "Packages that the benchmarks need. The baseline and the branch get the same ones.",
            )
        )
    paths = list(dict.fromkeys(path for finding in findings for path in finding.harness))
    if harness := [path for path in paths if not is_within(path.rpartition("/")[0], paths)]:
        settings.append(
            TargetSetting(
                "harness", harness, "The baseline and the branch both run your copy of these files, committed or not."
            )
        )
    settings.append(
        TargetSetting(
            "pairing",
            "auto",
            'Run both versions at once where that is safe, to cancel noise. "sequential" runs one at a time.',
        )
    )
    lines = [
        "# perf-compare measures both the baseline and your branch by this copy of the file.",
        "# All keys are described in its docs/configuration.md.",
        "",
    ]
    lines += [
        "[target]",
        *(line for setting in settings for line in (f"# {setting.comment}", *_assignment(setting.key, setting.value))),
    ]
    tests = {name: table for finding in findings for name, table in finding.tests.items()}
    for name, table in tests.items():
        key = name if re.fullmatch(r"[\w-]+", name, re.ASCII) else _quoted(name)
        lines += ["", f"[tests.{key}]", *(line for item in table.items() for line in _assignment(*item))]
    if not tests:
        lines += ["", _TO_FILL_IN.format(command=_written(example)).rstrip()]
    return "\n".join(lines) + "\n"


def literal(word: str) -> str:
    """Escapes a word of a command, so that nothing in it is taken for a placeholder: `{n}` becomes `{{n}}`."""
    return re.sub(r"(?<!\$)\{[A-Za-z_]\w*\}", r"{\g<0>}", word)


def _assignment(key: str, value: Value) -> Iterator[str]:
    line = f"{key} = {_written(value)}"
    if len(line) <= _WIDTH or isinstance(value, str | bool):
        yield line
    else:
        yield from (f"{key} = [", *(f"    {_quoted(item)}," for item in value), "]")


def _written(value: Value) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    return _quoted(value) if isinstance(value, str) else f"[{', '.join(map(_quoted, value))}]"


def _quoted(text: str) -> str:
    if '"' in text and "'" not in text and text.isprintable():
        return f"'{text}'"
    # A TOML string has the escapes of JSON, and must escape the character DEL too.
    return json.dumps(text, ensure_ascii=False).replace("\x7f", "\\u007f")
