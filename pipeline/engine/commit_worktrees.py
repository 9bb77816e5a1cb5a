"""Choose the slot in which a commit is built: one for each commit (`bisect`), or a few reused in turn (`history`)."""

import time
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple, Protocol

from pipeline.analysis.commit_groups import CommitGroup
from pipeline.engine.tidying import tidy
from pipeline.model.commits import Commit
from pipeline.targets.project import Project
from variants.build.builder import Builder
from variants.git.revisions import Revision
from variants.system.cache import reset_caches

_MOST_BATCHES_UNTIDIED = 20


class Checkout(NamedTuple):
    """A commit's slot, and the name of its side."""

    slot: str
    name: str
    revision: Revision


class Worktrees(Protocol):
    builder: Builder

    def make_room(self, batch: Sequence[CommitGroup]) -> None:
        """Get ready for these groups, whose builds are all in use at once."""

    def checkout(self, commit: str, *, borrows_packages: bool) -> Checkout:
        """Where the commit is to be built next."""


class KeptWorktrees:
    """Gives each commit a slot of its own, which later searches reuse.

    Every commit keeps the package versions of the first one that was built, as far as its requirements allow.
    """

    def __init__(self, builder: Builder, named: Mapping[str, Checkout]) -> None:
        """`named` has the commits that already have a name and a slot, such as the baseline."""
        self.builder, self._named = builder, named

    def make_room(self, batch: Sequence[CommitGroup]) -> None:
        pass

    def checkout(self, commit: str, *, borrows_packages: bool) -> Checkout:
        return self._named.get(commit) or Checkout(self.slot_of(commit), commit[:9], Revision(commit, "bisect"))

    @staticmethod
    def slot_of(commit: str) -> str:
        return f"commit {commit}"


class RotatingWorktrees:
    """Commits take turns in as few slots as one batch needs, so that the work folder does not grow with the range.

    Each commit keeps the package versions of the commit that was built just before it, as far as its requirements
    allow.
    """

    def __init__(self, project: Project, new_builder: Callable[[], Builder], commits: Sequence[Commit]) -> None:
        self.builder = new_builder()
        self._project, self._new_builder = project, new_builder
        self._commits = {commit.id: commit for commit in commits}
        self._held: dict[str, str] = {}
        """The name of the side that each slot holds. The slot that was used longest ago comes first."""
        self._needed: set[str] = set()
        self._quarter: tuple[str, int] | None = None
        self._batches, self._tidied_at = 0, time.time()

    def make_room(self, batch: Sequence[CommitGroup]) -> None:
        self._needed = {
            _side_name(commit, borrows_packages=group.borrows_packages(commit))
            for group in batch
            for commit in group.commits
        }
        self._batches += 1
        reset_caches()
        # A builder resolves every commit's packages as of the date of its first commit. So that this date stays close,
        # a batch from another quarter of the year gets a new builder.
        year, month, _ = self._commits[batch[0].commits[0]].date.split("-", 2)
        quarter = (year, (int(month) - 1) // 3)
        if self._quarter and (quarter != self._quarter or self._batches % _MOST_BATCHES_UNTIDIED == 0):
            since, self._tidied_at = self._tidied_at, time.time()
            tidy(self._project.workdir, self._project.repository, since)
            self.builder = self._new_builder()
        self._quarter = quarter

    def checkout(self, commit: str, *, borrows_packages: bool) -> Checkout:
        name = _side_name(commit, borrows_packages=borrows_packages)
        own = (slot for slot, held in self._held.items() if held == name)
        free = (slot for slot, held in self._held.items() if held not in self._needed)
        slot = next(own, None) or next(free, f"history {len(self._held)}")
        self._held.pop(slot, None)
        self._held[slot] = name
        self.builder.follow_last()
        return Checkout(slot, name, Revision(commit, self._commits[commit].subject))


def _side_name(commit: str, *, borrows_packages: bool) -> str:
    return f"{commit[:12]}-code" if borrows_packages else commit[:12]
