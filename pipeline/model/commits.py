"""A commit, as a search through history shows it."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Commit:
    id: str
    parents: tuple[str, ...]
    """The one on the searched line comes first."""
    subject: str = ""
    author: str = ""
    date: str = ""
    reverts: tuple[str, ...] = ()

    @property
    def short(self) -> str:
        return self.id[:9]
