"""Build the commits of a group. One that does not build is left out, with its error, and the others go on."""

import logging
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import NamedTuple, TypeVar

from pipeline.analysis.commit_groups import CommitGroup
from pipeline.engine.commit_worktrees import Worktrees
from variants.build.builds import Build
from variants.system.errors import BuildError, UsageError
from variants.system.secrets.masking import Masker

log = logging.getLogger(__name__)
_Value = TypeVar("_Value")


class BuiltGroup(NamedTuple):
    """The result of building a group. Each of its commits is in either `builds` or `errors`."""

    builds: Mapping[str, Build]
    errors: Mapping[str, UsageError]
    warnings: Sequence[str]


class CommitBuilder:
    def __init__(self, worktrees: Worktrees, build_args: Sequence[str]) -> None:
        self.worktrees, self._build_args = worktrees, build_args
        self._broken: dict[str, UsageError] = {}
        """The error of each commit that failed to build or install. This invocation does not try those commits again.

        A failure with packages that were borrowed from another commit is not recorded here.
        """

    def build(self, commit: str, packages_of: Build | None = None) -> Build:
        """Build one commit, with the packages of `packages_of` if that is given. Raise an error if it fails twice."""
        slot, name, revision = self.worktrees.checkout(commit, borrows_packages=packages_of is not None)
        from_revision = self.worktrees.builder.from_revision
        return tried_twice(partial(from_revision, slot, name, revision, self._build_args, packages_of=packages_of))

    def build_group(self, group: CommitGroup) -> BuiltGroup:
        builds: dict[str, Build] = {}
        errors = {commit: self._broken[commit] for commit in group.commits if commit in self._broken}
        for commit in (commit for commit in group.commits if commit not in errors):
            try:
                lender = builds.get(group.commits[0]) if group.borrows_packages(commit) else None
                builds[commit] = self.build(commit, lender)
            except BuildError as error:
                errors[commit] = error
        installed = self._installed(builds)
        errors |= installed.errors
        self._broken |= {commit: error for commit, error in errors.items() if not group.borrows_packages(commit)}
        return installed._replace(errors=errors)

    def _installed(self, builds: Mapping[str, Build]) -> BuiltGroup:
        """Install the project's Python package for each build. If that fails, try each alone to find those at fault."""
        if not builds:
            return BuiltGroup({}, {}, ())
        try:
            finished, warnings = tried_twice(partial(self.worktrees.builder.finish, [*builds.values()]), UsageError)
        except UsageError as error:
            if len(builds) == 1:
                return BuiltGroup({}, dict.fromkeys(builds, error), ())
            errors: dict[str, UsageError] = {}
            for commit, build in builds.items():
                errors |= self._installed({commit: build}).errors
            if not errors:
                raise
            others = {commit: build for commit, build in builds.items() if commit not in errors}
            return self._installed(others)._replace(errors=errors)
        return BuiltGroup(dict(zip(builds, finished, strict=True)), {}, warnings)


def tried_twice(action: Callable[[], _Value], error_type: type[UsageError] = BuildError) -> _Value:
    """Return the result of `action`, and call it once more if it raises `error_type`.

    A build may fail for a passing reason, such as a lost download, so only a second failure is believed.
    """
    try:
        return action()
    except error_type as error:
        log.info("Trying again, after: %s", in_one_line(error))
        return action()


def in_one_line(error: UsageError) -> str:
    """Return an error's first line, masked. A last sentence that ends in a colon, to introduce a log, is dropped."""
    line = Masker().setting(str(error).splitlines()[0])
    return f"{line.rpartition('. ')[0]}." if line.endswith(":") and ". " in line else line
