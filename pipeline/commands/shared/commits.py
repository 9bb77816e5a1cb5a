"""What `bisect` and `history` share before they measure: checking their options, and describing commits."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from pipeline.commands.shared.options import Options
from pipeline.model.commits import Commit
from pipeline.model.gate import Condition
from pipeline.targets.project import Project
from variants.git.history import Entry
from variants.system.errors import UsageError
from variants.system.secrets.masking import Masker

_FEWEST_ROUNDS = 5


def check_options(options: Options, command: str, conditions: Sequence[Condition] = ("worse",)) -> None:
    """Refuse too few rounds, and any condition of the gate other than the `conditions` that the command knows."""
    if set(options.report.fail_on or ()).difference(conditions):
        raise UsageError(f"{command} takes only --fail-on {' and '.join(conditions)}. Leave the other conditions out.")
    if any(isinstance(n, int) and n < _FEWEST_ROUNDS for n in (options.iterations, options.max_iterations)):
        raise UsageError(f"{command} needs at least {_FEWEST_ROUNDS} iterations to tell commits apart. Allow more.")


def code_paths(project: Project) -> list[str]:
    """The paths of the measured code and its requirements. A commit touches the project if it changes one."""
    recipe = project.target.recipe
    return recipe.within([*recipe.measured, *filter(None, [recipe.requirements])])


def as_commits(entries: Iterable[Entry]) -> list[Commit]:
    """Git's entries as commits, with any secret in a subject or an author masked."""
    mask = Masker()
    commits = (Commit(**entry._asdict()) for entry in entries)
    return [replace(commit, subject=mask(commit.subject), author=mask(commit.author)) for commit in commits]


def commit_row(commit: Commit) -> str:
    """A commit as a dry run lists it."""
    return f"  {commit.short} {commit.date} {''.join(filter(str.isprintable, commit.subject))}"
