"""What is known of a run of `history` before it measures: the commits, the tests and the stored results."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from pipeline.analysis.history.conclusions import conclude
from pipeline.analysis.history.planning import Planner
from pipeline.analysis.verdicts.stopping import looks
from pipeline.commands.history import commit_range
from pipeline.commands.history.commit_range import CommitRange
from pipeline.commands.history.options import HistoryOptions
from pipeline.commands.history.series import series_of
from pipeline.commands.shared.commits import commit_row
from pipeline.commands.shared.request import Request, make_request
from pipeline.model.commits import Commit, TaskSeries
from pipeline.model.names import listing, plural
from pipeline.store import outdir
from pipeline.store.ledger import Ledger
from pipeline.targets.project import KNOWN, find_project

# How many commits one experiment holds, locally and on Slurm. A commit's runs serve the pairs with both of its
# neighbours, so larger groups save runs. A cluster gains more from running many small experiments at once.
_COMMITS_PER_GROUP, _COMMITS_PER_JOB = 5, 2


@dataclass(frozen=True)
class PlannedRun:
    request: Request
    folder: Path
    end: str
    """The id of the range's last commit, which need not touch the project."""
    branch: str
    """The name by which the user knows that commit."""
    range: CommitRange
    ledger: Ledger
    planner: Planner
    warnings: Sequence[str]

    @property
    def group_size(self) -> int:
        return _COMMITS_PER_JOB if self.request.options.slurm else _COMMITS_PER_GROUP


def plan_run(options: HistoryOptions) -> PlannedRun:
    """Find the commits, tests and stored results for a run. The caller must hold the lock `ledger.exclusive`."""
    comparison = options.comparison
    project = find_project(comparison)
    end, branch = commit_range.end_of(project, options)
    # Take the tests from the range's last commit, and keep to the project that was just found.
    known = comparison.project or (project.target.name if project.target.name in KNOWN else None)
    request = make_request(replace(comparison, branch_ref=end, no_baseline=True, project=known))
    all_series = series_of(request)
    outdir.check(options.folder, outdir.HISTORY_NAMES)
    ledger = Ledger(options.folder)
    found = commit_range.range_of(request.project, options, end, ledger.commits)
    planner = Planner(
        [commit.id for commit in found.commits],
        all_series,
        ledger.results,
        request.plan,
        options.max_commits,
        releases=[commit.id for commit in found.releases.values()],
        retry=comparison.resume,
    )
    left_open = _left_open(found.earlier, request, all_series, ledger) if found.earlier else ()
    warnings = [*found.warnings, *left_open, *_notes(request, all_series, ledger)]
    return PlannedRun(request, options.folder, end, branch, found, ledger, planner, warnings)


def _notes(request: Request, all_series: Sequence[TaskSeries], ledger: Ledger) -> Iterator[str]:
    stored = {result.pair.series for result in ledger.results}
    stored_cases = {series.case for series in stored}
    yield from (f"{test.name} was skipped: {test.skip_reason}" for test in request.tests if test.skip_reason)
    if changed := [str(series.case) for series in all_series if series not in stored and series.case in stored_cases]:
        yield f"{listing(changed)} changed in its command, input or build, and was measured anew."
    if ledger.damaged:
        yield f"{ledger.path.name} has {plural(ledger.damaged, 'damaged line')}; what was lost was measured again."


def _left_open(
    earlier: Sequence[Commit], request: Request, all_series: Sequence[TaskSeries], ledger: Ledger
) -> Iterator[str]:
    """A note on what is not settled among the stored commits before the range, which this run does not show."""
    planner = Planner([commit.id for commit in earlier], all_series, ledger.results, request.plan, len(earlier))
    stored = conclude(earlier, planner.states(), {}, ledger.announced)
    commits_by_state = {
        "undecided": [change.after for change in stored.undecided],
        "with a step that no run has reported": [step.commit for step in stored.steps if step.is_new],
        "not measured yet": [commit for gap in stored.gaps for commit in gap.commits],
    }
    clauses = [
        f"{listing(list(dict.fromkeys(commit.short for commit in commits)))} {state}"
        for state, commits in commits_by_state.items()
        if commits
    ]
    if clauses:
        advice = "A run without a range goes back to that."
        yield f"Before this range, the stored history has {'; '.join(clauses)}. {advice}"


def dry_run(run: PlannedRun) -> str:
    """What --dry-run prints: the commits that the run would begin with, and their number of runs."""
    request, commits = run.request, run.range.commits
    run.planner.go_back()
    groups = run.planner.next_groups(run.group_size)
    later = plural(len(commits) - 1, "commit")
    lines = [
        *(f"Note: {warning}" for warning in run.warnings),
        f"{request.project.target.name}: {later} after {commits[0].short} touched the project.",
    ]
    if not groups:
        return "\n".join([*lines, "Nothing is left to measure: 0 runs."])
    wanted = {commit for group in groups for commit in group.commits}
    rows = [commit_row(commit) for commit in commits if commit.id in wanted]
    cases = dict.fromkeys(str(series.case) for group in groups for series in group.series)
    sides = sum(len(group.commits) * len(group.series) for group in groups)
    fewest, most = sides * looks(request.plan)[0], sides * looks(request.plan)[-1]
    if_noisy = f", and up to {most} where they are noisy" if most > fewest else ""
    lines += [f"{plural(len(rows), 'commit')} would be measured, with {listing(list(cases))}:", *rows]
    lines.append(f"{fewest} runs{if_noisy}; {sides} warm-ups.")
    if groups[0].purpose == "link":
        lines.append("The drift, and narrowing and confirming each change, come on top.")
    return "\n".join(lines)
