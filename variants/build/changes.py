"""The code in which a side differs from another. A side that never opens it runs some other copy, or none."""

import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from variants.build.builds import Build, Recipe
from variants.build.own_code import is_source
from variants.build.resolving import is_project
from variants.git.repository import Repository
from variants.system.observation import Seen

COMPILED = (".c", ".cc", ".cpp", ".cxx", ".h", ".hpp", ".pyx", ".pxd", ".rs", ".go", ".cu", ".hip", ".f90", ".java")


@dataclass(frozen=True)
class Change:
    """Changed files of one kind, of which a side must open at least one."""

    files: frozenset[str]
    warning: str


def changes_of(build: Build, builds: Sequence[Build], repository: Repository, recipe: Recipe) -> Iterator[Change]:
    """`builds` starts with the baseline, which must use its version of each other side's changes."""
    baseline = builds[0]
    for other in builds[1:]:
        if build.slot in (baseline.slot, other.slot) and build.tree and baseline.revision and other.revision:
            commits, paths = (baseline.revision.commit, other.revision.commit), recipe.within(recipe.measured)
            # Code that was only added or removed can be in use only through a file that was edited.
            listed = repository.git("diff-tree", "-r", "--name-only", "-z", "--diff-filter=M", *commits, "--", *paths)
            names = [name for name in listed.split("\0") if is_source(name) and not recipe.is_harness(name)]
            for is_compiled in (True, False):
                if kind := [name for name in names if name.endswith(COMPILED) == is_compiled]:
                    files = frozenset(os.path.realpath(build.tree / name) for name in kind)
                    yield Change(files, _warning(other, kind, is_compiled))


def _warning(side: Build, names: Sequence[str], is_compiled: bool) -> str:
    fix = "Either no test covers it, or they run an installed or cached copy."
    if is_compiled and not (side.step_digest or side.installed):
        way = (
            "install = true under [target], and leave out --python"
            if is_project(side.source)
            else "build under [target]"
        )
        fix += f" To compile it for each side, set {way}."
    more = f" and {len(names) - 1} more" if len(names) > 1 else ""
    return (
        f"{side.name} changes {names[0]}{more}, but a side never opened that in its build or its tests, "
        f"so the change is not measured. {fix}"
    )


def opened(seen: Seen) -> frozenset[str]:
    return frozenset(map(os.path.realpath, filter(is_source, seen.read | seen.executed)))


def opened_in(build: Build, seen: Seen) -> tuple[str, ...]:
    tree = f"{os.path.realpath(build.tree or build.source)}/"
    return tuple(sorted(path for path in opened(seen) if path.startswith(tree)))


def unopened(changes: Iterable[Change], files: frozenset[str]) -> tuple[Change, ...]:
    return tuple(change for change in changes if change.files.isdisjoint(files))
