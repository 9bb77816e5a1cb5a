"""What the commands that walk through commits share: the line of commits, and how a test is narrowed for a pair."""

import logging
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import TypeVar

from pipeline.commands.shared.options import Options
from pipeline.model.commits import Commit
from pipeline.model.failures import failure_of
from pipeline.model.gate import Condition
from pipeline.model.runs import Case, Run
from pipeline.targets.project import Project
from pipeline.targets.test import Test
from variants.git.history import Entry
from variants.system.errors import BuildError, UsageError
from variants.system.secrets.masking import Masker

log = logging.getLogger(__name__)
_Outcome = TypeVar("_Outcome")
_FEWEST_ROUNDS = 5


def check_options(options: Options, command: str, conditions: Sequence[Condition] = ("worse",)) -> None:
    """`conditions` are those of the gate that the command knows."""
    if set(options.report.fail_on or ()).difference(conditions):
        raise UsageError(f"{command} takes only --fail-on {' and '.join(conditions)}. Leave the other conditions out.")
    if any(isinstance(n, int) and n < _FEWEST_ROUNDS for n in (options.iterations, options.max_iterations)):
        raise UsageError(f"{command} needs at least {_FEWEST_ROUNDS} iterations to tell commits apart. Allow more.")


def code_paths(project: Project) -> list[str]:
    """A commit touches the project if it changes one of these."""
    recipe = project.target.recipe
    return recipe.within([*recipe.measured, *filter(None, [recipe.requirements])])


def as_commits(entries: Iterable[Entry]) -> list[Commit]:
    mask = Masker()
    commits = (Commit(**entry._asdict()) for entry in entries)
    return [replace(commit, subject=mask(commit.subject), author=mask(commit.author)) for commit in commits]


def narrowed_to(test: Test, cases: Sequence[Case]) -> Test:
    """Without its other benchmarks, which would only take time and widen the intervals."""
    if not (test.traits.can_be_narrowed and all(case.test.startswith(f"{test.name}/") for case in cases)):
        return test
    has_sizes = test.sizes != (None,)
    own = [str(Case(case.test.removeprefix(f"{test.name}/"), None if has_sizes else case.size)) for case in cases]
    return test.narrowed(own)


def intermittent_in(runs: Sequence[Run]) -> dict[tuple[str, Case], str]:
    """By side and case, why something last failed that has also run well. A profiler's failure does not count."""
    bare = [run for run in runs if run.kind == "bare"]
    has_worked = {(run.variant, case) for run in bare if run.status == "ok" for case in (run.case, run.task_case)}
    reasons = {}
    for run in bare:
        if run.status == "ok" and run.intermittent_case:
            reasons[run.variant, run.intermittent_case] = run.reason
        elif run.status != "ok" and (run.intermittent_case or (run.variant, run.case) in has_worked):
            reasons[run.variant, run.case] = failure_of(run)
    return reasons


def tried_twice(action: Callable[[], _Outcome], error: type[UsageError] = BuildError) -> _Outcome:
    """A build may fail for a passing reason, such as a lost download, so only a second failure is believed."""
    try:
        return action()
    except error as first:
        log.info("Trying again, after: %s", failure_in(first))
        return action()


def failure_in(error: UsageError) -> str:
    """In one line, without the sentence that leads on to a log or an example."""
    line = Masker().setting(str(error).splitlines()[0])
    return f"{line.rpartition('. ')[0]}." if line.endswith(":") and ". " in line else line
