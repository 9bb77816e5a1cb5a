"""`history`: measure what the output folder lacks of a range, and say what happened in it."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from pipeline.analysis.history.conclusions import conclude
from pipeline.analysis.history.planning import Meeting, Planner
from pipeline.analysis.verdicts.stopping import looks
from pipeline.commands.history import span
from pipeline.commands.history.meetings import STEPS, Meetings, Publish
from pipeline.commands.history.options import HistoryOptions
from pipeline.commands.history.tracks import tracks_of
from pipeline.commands.shared.request import Request, make_request
from pipeline.engine.experiment import holding
from pipeline.engine.tidying import tidy
from pipeline.model.commits import Commit
from pipeline.model.history import History, Track
from pipeline.model.names import listing
from pipeline.model.runs import Case
from pipeline.store import outdir
from pipeline.store.ledger import Ledger
from pipeline.targets.project import KNOWN, find_project
from variants.system.errors import UsageError
from variants.system.files import remove
from variants.system.secrets.masking import Masker

log = logging.getLogger(__name__)
MOST_COMPARISONS = 50
# Neighbours that take turns in one experiment share their runs. A cluster gains more from many small experiments.
_COMMITS_AT_ONCE = 5
_DOING = {
    "link": "Measuring",
    "check": "Confirming",
    "code": "Trying with equal packages",
    "anchor": "Measuring against the start",
    "drift": "Measuring the drift",
}


class Outcome(NamedTuple):
    history: History
    ledger: Ledger
    trips_gate: bool


def follow(options: HistoryOptions, publish: Publish) -> Outcome | str:
    """The history, or the text of a dry run."""
    request, end, branch = _request(options)
    project, tracks, folder = request.project, tracks_of(request), options.folder
    assert project.repository
    outdir.check(folder, outdir.HISTORY_NAMES)
    ledger = Ledger(folder)
    commits, releases, warnings, earlier = span.span_of(project, options, end, ledger.commits)
    warnings += _left_open(earlier, request, tracks, ledger) + _notes(request, tracks, ledger)
    planner = Planner(
        [commit.id for commit in commits],
        list(tracks),
        ledger.readings,
        request.plan,
        options.max_commits,
        releases=[commit.id for commit in releases.values()],
        retry=request.options.resume,
    )
    if request.options.dry_run:
        return _dry_run(request, commits, planner, warnings)
    outdir.create(folder)
    meetings = Meetings(request, tracks, [*commits, *releases.values()], folder, publish)
    finished = _measure(request, planner, meetings, ledger)
    surveys = planner.surveys()
    history = conclude(commits, surveys, releases, ledger.announced)
    if finished and history.broken and not any(survey.compared for survey in surveys):
        last = history.broken[-1]
        raise UsageError(
            "No commit of the range can be measured against another. "
            f"The last that fails, {last.commit.short}: {last.reason}\n"
            "Fix that, or name another range; the main command shows the whole error."
        )
    mask = Masker()
    history = replace(
        history,
        title=mask(f"{project.target.name}, {branch}"),
        links=span.links(project),
        imported=span.imported(project.repository, commits, end),
        comparisons=_pruned_comparisons(options, history),
        warnings=tuple(map(mask.setting, (*warnings, *meetings.warnings))),
        finished=finished,
    )
    wanted = request.options.report
    configured = project.policy.fail_on if wanted.fail_on is None else ()
    return Outcome(history, ledger, history.trips((*wanted.conditions, *configured)))


def _request(options: HistoryOptions) -> tuple[Request, str, str]:
    """With the range's last commit, and its name. The project says which branch that is, if the user does not."""
    project = find_project(options.comparison)
    end, name = span.end_of(project, options)
    known = options.comparison.project or (project.target.name if project.target.name in KNOWN else None)
    return make_request(replace(options.comparison, branch_ref=end, no_baseline=True, project=known)), end, name


def _notes(request: Request, tracks: Mapping[Track, object], ledger: Ledger) -> list[str]:
    stored = {reading.pair.track for reading in ledger.readings}
    cases = {track[:2] for track in stored}
    changed = [str(Case(*track[:2])) for track in tracks if track not in stored and track[:2] in cases]
    notes = [f"{test.name} was skipped: {test.skip_reason}" for test in request.tests if test.skip_reason]
    if changed:
        notes.append(f"{listing(changed)} changed in its command, input or build, and was measured anew.")
    if ledger.damaged:
        notes.append(f"{ledger.damaged} line(s) of {ledger.path.name} are damaged; what they held was measured again.")
    return notes


def _left_open(
    earlier: Sequence[Commit], request: Request, tracks: Mapping[Track, object], ledger: Ledger
) -> list[str]:
    """A note on what is not settled among the stored commits before the range, which this run does not show."""
    if not earlier:
        return []
    planner = Planner([commit.id for commit in earlier], list(tracks), ledger.readings, request.plan, len(earlier))
    stored = conclude(earlier, planner.surveys(), {}, ledger.announced)
    commits_by_state = {
        "undecided": [span.after for span in stored.undecided],
        "with a step that no run has reported": [step.commit for step in stored.steps if step.is_new],
        "not measured yet": [commit for gap in stored.gaps for commit in gap.commits],
    }
    clauses = [
        f"{listing(list(dict.fromkeys(commit.short for commit in commits)))} {state}"
        for state, commits in commits_by_state.items()
        if commits
    ]
    advice = "A run without a range goes back to that."
    return [f"Before this range, the stored history has {'; '.join(clauses)}. {advice}"] if clauses else []


def _measure(request: Request, planner: Planner, meetings: Meetings, ledger: Ledger) -> bool:
    """False if it was interrupted. Every reading is stored at once."""
    project, slurm = request.project, request.options.slurm
    at_once = slurm.jobs if slurm else 1
    try:
        with holding(project.workdir):
            while wanted := planner.next_meetings(2 if slurm else _COMMITS_AT_ONCE):
                for first in range(0, len(wanted), at_once):
                    batch = wanted[first : first + at_once]
                    for number, meeting in enumerate(batch, first + 1):
                        names = " ".join(commit[:9] for commit in meeting.commits)
                        doing = "Measuring again what was undecided" if meeting.is_repeat else _DOING[meeting.purpose]
                        log.info("%s (%d of %d): %s", doing, number, len(wanted), names)
                    troubles: dict[str, str] = {}
                    for reading in meetings.hold(batch):
                        planner.add(ledger.add(reading))
                        troubles |= reading.troubles
                    for commit, reason in troubles.items():
                        log.info("  %s: %s", commit[:9], reason)
            tidy(project.workdir, project.repository)
    except KeyboardInterrupt:
        return False
    return True


def _pruned_comparisons(options: HistoryOptions, history: History) -> dict[str, str]:
    """Keeps those of the newest steps, and gives their folders and pages."""
    places = {commit.id: place for place, commit in enumerate(history.commits)}
    ranks = {step.check.comparison: places[step.commit.id] for step in history.steps}
    present = [f"{STEPS}/{path.parent.parent.name}" for path in (options.folder / STEPS).glob("*/runs/experiment.json")]
    present.sort(key=lambda name: (ranks.get(name, -1), name.partition("/")[2].partition("-")[2]), reverse=True)
    for name in present[MOST_COMPARISONS:]:
        remove(options.folder / name)
    pages = {name: f"{name}/report.html" for name in present[:MOST_COMPARISONS]}
    return {name: page if (options.folder / page).exists() else "" for name, page in pages.items()}


def _dry_run(request: Request, commits: Sequence[Commit], planner: Planner, warnings: Sequence[str]) -> str:
    planner.go_back()
    meetings: list[Meeting] = planner.next_meetings(2 if request.options.slurm else _COMMITS_AT_ONCE)
    wanted = {commit for meeting in meetings for commit in meeting.commits}
    rows = [
        f"  {commit.short} {commit.date} {''.join(filter(str.isprintable, commit.subject))}"
        for commit in commits
        if commit.id in wanted
    ]
    said = [
        *(f"Note: {warning}" for warning in warnings),
        f"{request.project.target.name}: {len(commits) - 1} commit(s) after {commits[0].short} touch the project.",
    ]
    if not meetings:
        return "\n".join([*said, "Nothing is left to measure: 0 runs."])
    sides = sum(len(meeting.commits) * len(meeting.tracks) for meeting in meetings)
    fewest, most = (sides * looks(request.plan)[at] for at in (0, -1))
    cases = dict.fromkeys(str(Case(*track[:2])) for meeting in meetings for track in meeting.tracks)
    return "\n".join(
        [
            *said,
            f"{len(rows)} commit(s) would be measured, with {listing(list(cases))}:",
            *rows,
            f"{fewest} runs" + f", and up to {most} where they are noisy" * (most > fewest) + f"; {sides} warm-ups.",
            *["The drift, and narrowing and confirming each change, come on top."] * (meetings[0].purpose == "link"),
        ]
    )
