"""A run's output in the form in which it is compared and stored."""

import re
from collections.abc import Mapping, Sequence

from variants.system.text import decode_output

_ESCAPES = re.compile(r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b]*(?:\x07|\x1b\\))")


def plain(text: str, paths: Mapping[str, str]) -> str:
    """Without colours, and with a fixed word for each folder that differs between the sides."""
    text = _ESCAPES.sub("", text)
    for path in sorted(paths, key=len, reverse=True):
        text = text.replace(path, paths[path])
    return text


def normalised(output: bytes, paths: Mapping[str, str], ignored: Sequence[str]) -> str:
    lines = plain(decode_output(output), paths).splitlines()
    patterns = [re.compile(pattern) for pattern in ignored]
    return "".join(f"{line.rstrip()}\n" for line in lines if not any(pattern.search(line) for pattern in patterns))
