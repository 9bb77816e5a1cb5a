"""The sentences of a bisection, which every format shares."""

from pipeline.model.bisection import Bisection, Line, SearchedCommit, Undoing
from pipeline.model.commits import Commit
from pipeline.model.names import listing, plural
from pipeline.model.report import Result
from plots.wording import words
from plots.wording.amounts import value_after

_MORE_ROUNDS = "Allow more rounds (--max-iterations), or use a quieter machine."
_MOST_NAMED = 20
INTERMITTENT = "failed in some runs"


def commit_text(commit: Commit) -> str:
    return f"{commit.short} {commit.subject}".strip()


def change(result: Result) -> str:
    if result.shown_pct is None and result.difference:
        centre, low, high = result.difference
        return f"{centre:+.4g} [{low:+.4g}, {high:+.4g}] {result.definition.unit}".strip()
    return f"{words.percent(result.shown_pct)} {words.interval(result.interval_pct)}".strip()


def line_title(line: Line) -> str:
    where = f"Inside the merge {line.merge.short}: " if line.merge else ""
    measured = sum(entry.result is not None for entry in line.commits)
    return f"{where}{measured} of {plural(len(line.commits), 'commit')} measured against {line.start.short}"


def state_text(entry: SearchedCommit, found: Bisection) -> str:
    return _state(entry, found) + f"; {INTERMITTENT}" * (entry.commit.id in found.intermittent)


def _state(entry: SearchedCommit, found: Bisection) -> str:
    if entry.commit == found.commit:
        return "brought the change"
    if entry.state == "skipped":
        return f"skipped: {entry.reason}"
    if entry.result and entry.state == "measured":
        return entry.result.verdict
    return {"before": "under half of the change", "after": "over half of the change"}.get(entry.state, "")


def headline(found: Bisection) -> str:
    failures = f" ({plural(len(found.intermittent), 'commit')} {INTERMITTENT})" if found.intermittent else ""
    return _answer(found) + failures


def _answer(found: Bisection) -> str:
    subject = f"{found.ends.case} {found.ends.metric}" if found.ends else found.test
    if found.commit:
        return f"{subject} got {found.ends and found.ends.verdict} with {commit_text(found.commit)}"
    reason = {
        "gradual": "the change is gradual",
        "unchanged": "the ends do not differ",
        "blocked": "the change came among commits that cannot be measured",
        "inconclusive": "the search was not confirmed" if found.decisive else "the ends were not shown to differ",
        "interrupted": "the search was interrupted",
    }[found.outcome]
    return f"No commit is named for {subject}: {reason}"


def findings(found: Bisection) -> list[str]:
    """Returns the sentences below the headline: the measurements that support it, and what to do next."""
    failures = [f"{commit[:9]} {INTERMITTENT}: {reason}" for commit, reason in found.intermittent.items()]
    return [*_about_the_search(found), *failures[:_MOST_NAMED]]


def _about_the_search(found: Bisection) -> list[str]:
    ends, line = found.ends, found.decisive
    if ends is None:
        return ["No commit between them changes the measured code, so nothing was measured."]
    # The author and date of a snapshot are made up.
    is_snapshot = found.report and found.report.experiment.variants[1].uncommitted
    said = [f"By {found.commit.author}, {found.commit.date}."] if found.commit and not is_snapshot else []
    said.append(f"Branch against baseline: {_measured(ends)}.")
    if line is None:
        return said if found.outcome == "unchanged" else [*said, _MORE_ROUNDS]
    if not found.finished:
        return [*said, "The same command with --resume goes on."]
    if line.undone:
        return [*said, *_about_the_undoing(line, line.undone)]
    for entered in found.lines:
        if entered.merge and (entered.suspects or entered is line):
            said.append(f"The change arrived with the merge {commit_text(entered.merge)}.")
    if not line.suspects:
        return [*said, _about_the_side(line)]
    if line.check is None:
        return [*said, "The commit where the search ended could not be measured against its parent."]
    whole = "the merged branch's change" if line.merge else "the change"
    step = f"{_measured(line.check)}, which is {line.share_pct:.0f}% of {whole}"
    return [*said, *_about_the_check(found, line, step)]


def _about_the_undoing(line: Line, undone: Undoing) -> list[str]:
    effect = f"brings {_measured(undone.result)}" if undone.result else "cannot be measured"
    return [
        f"The search ended at {commit_text(undone.suspect)}.",
        f"But {commit_text(undone.commit)} may have taken that back: it {effect}.",
        f"To search between them, give --baseline-ref {line.suspects[-1].short} "
        f"--branch-ref {undone.commit.parents[0][:9]}.",
    ]


def _about_the_side(line: Line) -> str:
    """Returns sentences on a branch that a merge brought in, where the search named no commit on that branch."""
    tip = line.commits[-1]
    if tip.result is None:
        return f"The branch that it merges, up to {tip.commit.short}, cannot be measured: {tip.reason}"
    advice = (
        "That is far more than the merge brought, so its largest step may be in the baseline too. "
        "Search parts of that branch, with --baseline-ref and --branch-ref."
    )
    return (
        f"The branch that it merges, {line.start.short} to {tip.commit.short}, has {_measured(tip.result)}. "
        f"{advice if line.overshoots else _MORE_ROUNDS}"
    )


def _about_the_check(found: Bisection, line: Line, step: str) -> list[str]:
    """Returns sentences on the new rounds that were run to confirm the search's result. `step` has their figures."""
    if found.outcome == "gradual":
        return [f"The step across the halfway mark is only {step}. Several commits add up to the rest."]
    if found.outcome == "inconclusive":
        return [f"New rounds of the step where the search ended gave {step}.", _MORE_ROUNDS]
    if found.outcome == "blocked":
        named = listing([commit.short for commit in line.suspects], most=_MOST_NAMED)
        return [f"It came with one or more of {named}. Together they bring {step}."]
    said = [f"Against its parent {line.suspects[0].parents[0][:9]}, in new rounds: {step}."]
    if len(line.suspects[0].parents) > 1:
        said.append("It is a merge, and no branch that it merges has the change by itself.")
    if unchecked := sum(searched.unchecked for searched in found.lines):
        said.append(
            f"{plural(unchecked, 'later commit')} could not be measured, or lay beyond --max-commits. "
            "The change may have gone and come back among those."
        )
    if line.overshoots:
        said.append("That is more than the ends differ by: other commits went the other way, or the machine drifted.")
    if found.report and any(check.status == "differs" for check in found.report.outputs):
        said.append("Its output differs from its parent's, so they may not do the same work.")
    return said


def _measured(result: Result) -> str:
    value, mark = value_after(result)
    values = f"{words.number(result.baseline)} to {mark}{words.number(value)}"
    return f"{change(result)} ({values}, {plural(result.runs, 'round')})"
