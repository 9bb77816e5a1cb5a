"""The stored form of a side's kernels: a JSON table, whose cells of text are numbers in a list of all the texts.

A large library has a hundred thousand kernels, but far fewer different names.
"""

import json
from typing import Any

from pydantic import TypeAdapter

from pipeline.model.kernels import CodeDiff, Gap, Inventory, Kernel
from variants.system.secrets.masking import Masker

_TEXT_COLUMNS = ("symbol", "name", "arch", "file", "source")
_DIFFS = TypeAdapter(dict[str, CodeDiff])


def dump(inventory: Inventory) -> bytes:
    """Return the inventory as JSON, with secrets masked."""
    mask = Masker()
    numbers: dict[str, int] = {}
    columns: dict[str, Any] = dict(zip(Kernel._fields, zip(*inventory.kernels, strict=True), strict=False))
    for name in (name for name in _TEXT_COLUMNS if name in columns):
        columns[name] = [numbers.setdefault(text, len(numbers)) for text in columns[name]]
    document = {
        "texts": list(map(mask, numbers)),
        "columns": columns,
        "gaps": [list(map(mask, gap)) for gap in inventory.gaps],
        "unlinked": list(map(mask, inventory.unlinked)),
        "diffs": {key: diff._replace(lines=_masked(diff.lines, mask)) for key, diff in inventory.diffs.items()},
    }
    return json.dumps(document, separators=(",", ":")).encode()


def _masked(lines: tuple[str, ...], mask: Masker) -> tuple[str, ...]:
    return tuple(mask("\n".join(lines)).split("\n")) if lines else ()


def load(stored: bytes) -> Inventory:
    document = json.loads(stored)
    texts, columns = document["texts"], document["columns"]
    for name in columns.keys() & _TEXT_COLUMNS:
        columns[name] = [texts[number] for number in columns[name]]
    # A field that an earlier release lacked comes last, and takes its default.
    rows = zip(*(columns[name] for name in Kernel._fields if name in columns), strict=True)
    return Inventory(
        tuple(Kernel(*row) for row in rows),
        tuple(Gap(*gap) for gap in document["gaps"]),
        tuple(document["unlinked"]),
        _DIFFS.validate_python(document["diffs"]),
    )
