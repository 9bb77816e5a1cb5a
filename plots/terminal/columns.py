"""Rows of text in columns, for the terminal."""

from collections.abc import Callable, Container, Iterable, Sequence


def padded(rows: Iterable[Sequence[str]], right: Container[int] = (), width: Callable[[str], int] = len) -> list[str]:
    """Returns a line for each row. The columns whose indexes are in `right` are aligned right, and the others left."""
    columns = []
    for place, cells in enumerate(zip(*rows, strict=True)):
        widest = max(map(width, cells))
        gaps = [(cell, " " * (widest - width(cell))) for cell in cells]
        columns.append([gap + cell if place in right else cell + gap for cell, gap in gaps])
    return ["  ".join(row) for row in zip(*columns, strict=True)]
