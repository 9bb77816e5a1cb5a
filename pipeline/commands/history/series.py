"""The task series that a history follows. Each has a digest of its test, so a changed test starts a new series."""

import os
from collections.abc import Iterator
from pathlib import Path

from pipeline.commands.shared.request import Request
from pipeline.model.commits import TaskSeries
from pipeline.targets.exemptions import in_words
from pipeline.targets.test import Test
from variants.system.cache import digest
from variants.system.files import content_digest


def series_of(request: Request) -> list[TaskSeries]:
    """Return a task series for each size of each test that is not skipped."""
    definitions = {test.name: _definition(test, request) for test in request.tests if not test.skip_reason}
    return [
        TaskSeries(test.name, size, definitions[test.name])
        for test in request.tests
        if test.name in definitions
        for size in test.sizes
    ]


def _definition(test: Test, request: Request) -> str:
    """A digest of what the test does. Nothing of the machine goes in, since a history may move between machines."""
    options, project = request.options, request.project
    recipe = project.target.recipe
    # If a test's list of benchmarks cannot be narrowed down, --tests reaches it as typed, and so belongs in the digest.
    chosen = options.tests if test.handling.has_benchmarks and not test.handling.can_be_narrowed else ()
    return digest(
        [test.shown.replace(str(options.workload), ""), test.handling.key, in_words(test.handling.unjudged), chosen],
        [content_digest(path, follow_links=True) for path in _users_inputs(test, request)],
        [project.location.home, recipe.measured, recipe.requirements, recipe.packages, recipe.install],
        [recipe.step_name, options.cmake_args, recipe.harness and recipe.harness.key],
    )


def _users_inputs(test: Test, request: Request) -> Iterator[Path]:
    """The files that the user gives the test: its workload, and the paths among the arguments after --."""
    yield from filter(None, [test.workload or request.options.workload])
    repository = request.project.repository
    assert repository
    for word in request.options.args:
        value = word.partition("=")[2] if word.startswith("-") else word
        if not (value and os.path.exists(value)):
            continue
        path = Path(value).resolve()
        # Leave out programs and folders outside the repository, which belong to the machine, and tracked files, which
        # belong to a commit.
        is_foreign = not path.is_relative_to(repository.root) and (path.is_dir() or os.access(path, os.X_OK))
        if not (is_foreign or repository.try_git("--literal-pathspecs", "ls-files", "--", str(path))):
            yield path
