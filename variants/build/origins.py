"""Which source files went into each file that a build or a run produced."""

import os
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

from variants.system.data_flow import PROCESS_MARK
from variants.system.files import resolver
from variants.system.observation import Seen


@dataclass(frozen=True)
class Origins:
    """The graph of `system/data_flow.py`, with the symbolic links in its paths resolved."""

    made_from: Mapping[str, frozenset[str]] = field(default_factory=dict)

    @classmethod
    def of(cls, seen: Seen) -> "Origins":
        real = resolver()
        # A compiler's list of dependencies names files, but carries nothing of their content to whoever reads it.
        lists = {path for path in seen.written if path.endswith(".d")}
        made_from: dict[str, set[str]] = defaultdict(set)
        for node, sources in seen.made_from.items():
            if node not in lists:
                made_from[real(node)].update(map(real, sources))
        return cls({node: frozenset(sources) for node, sources in made_from.items()})

    def __or__(self, later: "Origins") -> "Origins":
        return Origins({**self.made_from, **later.made_from})

    def behind(self, paths: Iterable[str]) -> set[str]:
        """Return these files, and all files that went into them, directly or indirectly."""
        return {node for node in self._reached_from(paths) if node.startswith("/")}

    def pruned(self, folders: Iterable[str], products_outside: Iterable[str] = ()) -> "Origins":
        """Return only the part of the graph that leads from products to their sources in `folders`.

        The products are the written files that still exist in `folders`, and `products_outside`.
        """
        inside = tuple(f"{os.path.realpath(folder)}/" for folder in folders)
        products = [node for node in self.made_from if node.startswith(inside) and os.path.isfile(node)]
        reached = self._reached_from([*products, *map(os.path.realpath, products_outside)])
        kept = {
            node for node in reached if node in self.made_from or (node.startswith(inside) and os.path.isfile(node))
        }
        return Origins({node: self.made_from[node] & kept for node in kept if node in self.made_from})

    def without_readings_of(self, paths: set[str]) -> "Origins":
        """Return the graph as if no process had read these files. A plain copy still leads to its original."""
        return Origins(
            {
                node: sources - paths if node.startswith(PROCESS_MARK) else sources
                for node, sources in self.made_from.items()
            }
        )

    def as_json(self) -> dict[str, object]:
        """Return the graph for storing. Edges name nodes by number, since one header's path would be repeated often."""
        nodes = list(dict.fromkeys([*self.made_from, *(node for edges in self.made_from.values() for node in edges)]))
        numbers = {node: number for number, node in enumerate(nodes)}
        return {"nodes": nodes, "edges": [[numbers[node] for node in edges] for edges in self.made_from.values()]}

    @classmethod
    def from_json(cls, content: Mapping[str, Any]) -> "Origins":
        nodes = content["nodes"]
        edges = (frozenset(nodes[number] for number in numbers) for numbers in content["edges"])
        return cls(dict(zip(nodes, edges, strict=False)))

    def _reached_from(self, nodes: Iterable[str]) -> set[str]:
        reached = set(nodes)
        pending = list(reached)
        while pending:
            new = self.made_from.get(pending.pop(), frozenset()) - reached
            reached |= new
            pending += new
        return reached
