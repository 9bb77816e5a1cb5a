"""The commands that a history follows, and what makes one of them another than it was."""

import os
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from pipeline.commands.shared.request import Request
from pipeline.model.history import Track
from pipeline.targets.exemptions import in_words
from pipeline.targets.test import Test
from variants.system.cache import digest
from variants.system.files import content_digest


def tracks_of(request: Request) -> dict[Track, Test]:
    """Each with its test at that one size. No commit has to have it."""
    return {
        Track(test.name, size, definition): replace(test, sizes=(size,), required=False)
        for test in request.tests
        if not test.skip_reason
        for definition in [_definition(test, request)]
        for size in test.sizes
    }


def _definition(test: Test, request: Request) -> str:
    """Nothing of the machine goes in, since ratios from one machine stand beside those from another."""
    options, project = request.options, request.project
    recipe = project.target.recipe
    # Such a command applies --tests itself.
    chosen = options.tests if test.traits.has_benchmarks and not test.traits.can_be_narrowed else ()
    return digest(
        [test.shown.replace(str(options.workload), ""), test.traits.key, in_words(test.traits.unjudged), chosen],
        [content_digest(path, follow_links=True) for path in _users_inputs(test, request)],
        [project.place.home, recipe.measured, recipe.requirements, recipe.packages, recipe.install],
        [recipe.step_name, options.cmake_args, recipe.harness and recipe.harness.key],
    )


def _users_inputs(test: Test, request: Request) -> Iterator[Path]:
    yield from filter(None, [test.workload or request.options.workload])
    repository = request.project.repository
    assert repository
    for word in request.options.args:
        value = word.partition("=")[2] if word.startswith("-") else word
        if not (value and os.path.exists(value)):
            continue
        path = Path(value).resolve()
        # A program from outside the repository belongs to the machine, and a tracked file to a commit.
        is_foreign = not path.is_relative_to(repository.root) and (path.is_dir() or os.access(path, os.X_OK))
        if not (is_foreign or repository.ask("--literal-pathspecs", "ls-files", "--", str(path))):
            yield path
