"""Keeps the folders of the user's machine out of Markdown that is meant to be posted."""

import re
from collections.abc import Iterable
from pathlib import PurePosixPath

from plots.exports import markdown

# These are the same on every machine, so they tell nothing about this one.
_PUBLIC = ("usr", "bin", "sbin", "lib", "lib64", "etc", "dev", "proc", "sys", "opt")
_BEFORE, _AFTER = r"(?<![\w./-])", r"(?![\w-])"
_HOME = re.compile(rf"{_BEFORE}(?:/home/[\w.@-]+|/root){_AFTER}")


def without_local_paths(content: str, words: Iterable[str] = ()) -> str:
    """Shortens every home folder to '…', and each absolute path among `words` to '…/' and its last part.

    `words` are those of a command, so a path may follow an equals sign.
    """
    paths = {PurePosixPath(part) for word in words for part in word.split("=") if part.startswith("/")}
    for path in sorted(paths, key=lambda path: -len(str(path))):
        if len(path.parts) > 2 and path.parts[1] not in _PUBLIC and not _HOME.fullmatch(str(path)):
            for spell in (str, markdown.text):
                shortened = spell(f"…/{path.name}").replace("\\", "\\\\")
                content = re.sub(_BEFORE + re.escape(spell(str(path))) + _AFTER, shortened, content)
    return _HOME.sub("…", content)
