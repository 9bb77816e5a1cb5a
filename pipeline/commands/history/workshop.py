"""Builds for a history, in a fixed number of worktrees, so that the work folder does not grow with the range."""

import time
from collections.abc import Collection
from functools import partial

from pipeline.commands.shared.commits import failure_in, tried_twice
from pipeline.commands.shared.request import Request
from pipeline.engine.tidying import tidy
from pipeline.model.commits import Commit
from variants.build.builder import Builder
from variants.build.builds import Build
from variants.build.environments import ready_environment
from variants.git.revisions import Revision
from variants.system.cache import forget_remembered
from variants.system.errors import BuildError

_MOST_BATCHES_UNTIDIED = 20


class Workshop:
    def __init__(self, request: Request) -> None:
        self._request = request
        self.builder = request.builder
        self._held: dict[str, str] = {}
        """What each slot holds, the one that was used longest ago first."""
        self._needed: Collection[str] = ()
        self._season: tuple[str, int] | None = None
        self._batches, self._tidied = 0, time.time()
        self.failures: dict[str, str] = {}
        """Why a commit does not build."""

    def begin(self, oldest: Commit, names: Collection[str]) -> None:
        """Make room for the sides with these names, which are in use at once."""
        self._needed = names
        self._batches += 1
        forget_remembered()
        # A builder gives all commits the packages of its first one's day, which must not be too long ago.
        season = (oldest.date[:4], (int(oldest.date[5:7]) - 1) // 3)
        if self._season and (season != self._season or self._batches % _MOST_BATCHES_UNTIDIED == 0):
            project, python = self._request.project, self._request.options.python
            since, self._tidied = self._tidied, time.time()
            tidy(project.workdir, project.repository, since)
            environment = ready_environment(python) if python else None
            self.builder = Builder(project.repository, project.workdir, project.target.recipe, environment)
        self._season = season

    def build(self, commit: Commit, name: str, packages_of: Build | None = None) -> Build | None:
        if commit.id in self.failures:
            return None
        revision, args = Revision(commit.id, commit.subject), self._request.options.cmake_args
        self.builder.follow_last()
        try:
            slot = self._slot_for(name)
            return tried_twice(partial(self.builder.from_revision, slot, name, revision, args, packages_of=packages_of))
        except BuildError as error:
            if packages_of is None:
                self.failures[commit.id] = failure_in(error)
            return None

    def _slot_for(self, name: str) -> str:
        own = (slot for slot, held in self._held.items() if held == name)
        free = (slot for slot, held in self._held.items() if held not in self._needed)
        slot = next(own, None) or next(free, f"history {len(self._held)}")
        self._held.pop(slot, None)
        self._held[slot] = name
        return slot
