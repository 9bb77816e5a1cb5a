"""Joins ES modules into one inline script, since a browser does not let a page opened from a file import any."""

import json
import posixpath
import re
from collections.abc import Sequence
from pathlib import Path

ASSETS = Path(__file__).with_name("assets")
_IMPORT = re.compile(r'^import \{([^}]*)\} from "(\.[^"]+)";$', re.MULTILINE)
_EXPORT = re.compile(r"^export ((?:async function|function\*?|const|class) ([\w$]+))", re.MULTILINE)
_UNSUPPORTED = re.compile(r"^(?:import|export)\b.*|</script|<!--", re.MULTILINE | re.IGNORECASE)


def bundle(main: str, others: Sequence[str]) -> str:
    """Returns a script that defines all the modules, and passes them by name to the main module's `start`."""
    parts: dict[str, str] = {}
    for name in (main, *others):
        _add(name, parts, ())
    return f"const modules = {{}};\n{''.join(parts.values())}modules[{json.dumps(main)}].start(modules);\n"


def _add(name: str, parts: dict[str, str], importers: tuple[str, ...]) -> None:
    """Adds a module's code to `parts`, after the modules that it imports. `importers` is used to detect cycles."""
    if name in importers:
        raise ValueError(f"modules import each other: {' -> '.join([*importers, name])}")
    if name in parts:
        return

    def imported(match: re.Match[str]) -> str:
        other = posixpath.normpath(posixpath.join(posixpath.dirname(name), match[2]))
        _add(other, parts, (*importers, name))
        return f"const {{{match[1].replace(' as ', ': ')}}} = modules[{json.dumps(other)}];"

    source = _IMPORT.sub(imported, (ASSETS / name).read_text(encoding="utf-8"))
    exports = ", ".join(match[2] for match in _EXPORT.finditer(source))
    source = _EXPORT.sub(r"\1", source)
    if unsupported := _UNSUPPORTED.search(source):
        raise ValueError(f"{name} cannot be inlined because of: {unsupported[0]}")
    parts[name] = f"modules[{json.dumps(name)}] = (() => {{\n{source}return {{ {exports} }};\n}})();\n"
