"""Say when a side has changed the benchmark itself, and not only the code that it measures."""

import json
import posixpath
import re
from collections.abc import Mapping
from pathlib import PurePath

from pipeline.model.names import listing as in_words
from variants.build.builds import Recipe
from variants.build.file_kinds import is_source
from variants.git import listing
from variants.git.repository import Repository
from variants.git.revisions import Revision
from variants.system.files import is_documentation, may_matter

_BENCHMARK_FOLDER = re.compile(r"((?:tests?/)?(?:asv_|micro)?bench(?:es|marks?|marking)?)/")
_BENCHMARK_FILE = re.compile(r"((?:tests?/)?(?:\w+_)?bench(?:marks?)?(?:_\w+)?\.\w+)$")


def about_benchmarks(
    repository: Repository, recipe: Recipe, baseline: str | None, others: Mapping[str, Revision]
) -> list[str]:
    """Return a warning for each side that has changed a benchmark.

    `baseline` is a commit, and `others` has the revision of each other side by its name.
    """
    harness, warnings = recipe.harness, []
    whose = "your copy"
    if harness and harness.from_branch:
        whose = "the same copy"
        warnings.append(
            f"Every version runs the branch's {in_words(harness.from_branch)}, "
            "which your checkout does not have in that "
            "form, and your copy of the rest of the harness."
        )
    paths = recipe.within([*recipe.measured, *(harness.paths if harness else ())])
    if not baseline:
        return warnings
    for side, revision in others.items():
        changed = listing.changed(repository, baseline, revision.commit, paths)
        names = [name for name in changed if may_matter(PurePath(name)) and not is_documentation(PurePath(name))]
        in_harness = [name for name in names if recipe.is_harness(name)]
        if in_harness and revision.uncommitted:
            # A benchmark that was never added to git is part of the snapshot, but it is not the branch's work.
            untracked = set(listing.visible(repository, *paths)) - set(listing.tracked(repository, *paths))
            in_harness = [name for name in in_harness if name not in untracked]
        if in_harness:
            warnings.append(
                f"{side} has changed the benchmark itself ({in_words(in_harness)}). "
                f"Every version runs {whose} of the harness, so that change is not in the results."
            )
        warnings += outside_the_harness(side, names, recipe)
    return warnings


def outside_the_harness(side: str, changed: list[str], recipe: Recipe) -> list[str]:
    """Return a warning if a side changed files that look like benchmarks, and that `harness = [...]` does not cover.

    An example is benchmarks/sort.py. Each side runs its own version of such a file.
    """
    # Only the projects that we know have landmarks, and their targets take care of their own benchmarks.
    names = [] if recipe.landmarks else [name for name in changed if not recipe.is_harness(name)]
    inside = (posixpath.relpath(f"/{name}", f"/{recipe.homes[0]}") for name in names if is_source(name))
    benchmark_paths = {
        name: match[1] for name in inside if (match := _BENCHMARK_FOLDER.match(name) or _BENCHMARK_FILE.match(name))
    }
    if not benchmark_paths:
        return []
    paths = json.dumps(list(dict.fromkeys(benchmark_paths.values())))
    return [
        f"{side} seems to have changed the benchmark itself ({in_words(list(benchmark_paths))}), "
        "and each version runs its own. "
        f"To give all versions the same one, set harness = {paths} under [target] in perf-compare.toml."
    ]
