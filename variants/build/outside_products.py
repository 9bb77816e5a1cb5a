"""Tracks programs that a test compiled into a place which all sides see, such as a common target folder or a cache.

A side that runs such a program without compiling it anew gets the code of the side that compiled it last. The program
outlasts the perf-compare command, so the work folder remembers what each one was made from.
"""

import json
import os
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from variants.build.ingredients import fingerprint
from variants.build.origins import Origins
from variants.system.cache import digest
from variants.system.files import content_digest, write_atomically


class ForeignProduct(NamedTuple):
    path: str
    maker: str
    """The side that compiled it."""
    source_name: str
    """A source file of the product that is different on the side which used the product."""


class OutsideProducts:
    def __init__(self, folder: Path, side: str, roots: Sequence[str]) -> None:
        """`roots` are the side's source and build folders."""
        self._folder, self._side, self._roots = folder, side, roots

    def remember(self, products: Collection[str], origins: Origins) -> list[str]:
        """Record the sources of each product that was made from the side's own files, and return those products."""
        made = []
        for product in products:
            behind = [path for path in origins.behind([product]) - origins.made_from.keys() if os.path.isfile(path)]
            sources = [
                (number, path.removeprefix(f"{root}/"), content_digest(Path(path)))
                for number, root in enumerate(self._roots)
                for path in sorted(behind)
                if path.startswith(f"{root}/") and os.path.basename(path) != ".git"
            ]
            if sources:
                record = {"side": self._side, "fingerprint": fingerprint(product), "sources": sources}
                write_atomically(self._folder / digest(product), json.dumps(record).encode())
                made.append(product)
        return made

    def foreign_among(self, reused: Collection[str], own_read: Collection[str]) -> Iterator[ForeignProduct]:
        """Yield the files in `reused` that were compiled from another version of one of this side's source files.

        `reused` are the outside files that the side used without writing them. `own_read` are the files that it read.
        """
        known = {path.name for path in self._folder.glob("*")}
        for path in (path for path in reused if known and digest(path) in known):
            record = json.loads((self._folder / digest(path)).read_bytes())
            for number, name, content in record["sources"] if record["fingerprint"] == fingerprint(path) else ():
                own = Path(self._roots[min(number, len(self._roots) - 1)], name)
                # If the side read its own version of the source, the product is accepted. A cache that is keyed by
                # content does so before it hands a program out.
                if own.is_file() and str(own) not in own_read and content_digest(own) != content:
                    yield ForeignProduct(path, record["side"], name)
                    break
