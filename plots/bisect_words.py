"""The sentences of a bisection, which every format shares."""

from pipeline.model.bisection import Bisection, Commit, Line, Step
from pipeline.model.report import Result
from plots import words

_MORE_ROUNDS = "Allow more rounds (--max-iterations), or use a quieter machine."
_MOST_NAMED = 20


def commit_text(commit: Commit) -> str:
    return f"{commit.short} {commit.subject}".strip()


def change(result: Result) -> str:
    return f"{words.percent(result.change_pct)} {words.interval(result.interval_pct)}".strip()


def line_title(line: Line) -> str:
    where = f"Inside the merge {line.merge.short}: " if line.merge else ""
    measured = sum(step.result is not None for step in line.steps)
    return f"{where}{measured} of {len(line.steps)} commit(s) measured against {line.start.short}"


def step_text(step: Step, found: Bisection) -> str:
    if step.commit == found.commit:
        return "brought the change"
    if step.state == "skipped":
        return f"skipped: {step.reason}"
    if step.result and step.state == "measured":
        return step.result.verdict
    return {"before": "under half of the change", "after": "over half of the change"}.get(step.state, "")


def headline(found: Bisection) -> str:
    subject = f"{found.ends.case} {found.ends.metric}" if found.ends else found.test
    if found.commit:
        return f"{subject} got {found.ends and found.ends.verdict} with {commit_text(found.commit)}"
    reason = {
        "gradual": "the change is gradual",
        "unchanged": "the ends do not differ",
        "blocked": "the change came among commits that cannot be measured",
        "inconclusive": "the search was not confirmed" if found.decisive else "the ends were not shown to differ",
    }[found.outcome]
    return f"No commit is named for {subject}: {reason}"


def findings(found: Bisection) -> list[str]:
    """What the headline rests on, and what to do next."""
    ends, line = found.ends, found.decisive
    if ends is None:
        return ["No commit between them changes the measured code, so nothing was measured."]
    said = [f"By {found.commit.author}, {found.commit.date}."] if found.commit else []
    said.append(f"Branch against baseline: {_measured(ends)}.")
    if line is None:
        return said if found.outcome == "unchanged" else [*said, _MORE_ROUNDS]
    for entered in (one for one in found.lines if one.merge and (one.suspects or one is line)):
        assert entered.merge
        said.append(f"The change arrived with the merge {commit_text(entered.merge)}.")
    if not line.suspects:
        tip = line.steps[-1]
        why = f"has {_measured(tip.result)}. {_MORE_ROUNDS}" if tip.result else f"cannot be measured: {tip.reason}"
        return [*said, f"The side that it brings, {line.start.short} to {tip.commit.short}, {why}"]
    if line.check is None:
        return [*said, "The commit where the search ended could not be measured against its parent."]
    whole = "that side's change" if line.merge else "the change"
    step = f"{_measured(line.check)}, which is {line.share_pct:.0f}% of {whole}"
    return [*said, *_about_the_check(found, line, step)]


def _about_the_check(found: Bisection, line: Line, step: str) -> list[str]:
    if found.outcome == "gradual":
        return [f"The step across the halfway mark is only {step}. Several commits add up to the rest."]
    if found.outcome == "inconclusive":
        return [f"New rounds of the step where the search ended gave {step}.", _MORE_ROUNDS]
    if found.outcome == "blocked":
        named = ", ".join(commit.short for commit in line.suspects[:_MOST_NAMED])
        more = f" and {len(line.suspects) - _MOST_NAMED} more" if len(line.suspects) > _MOST_NAMED else ""
        return [f"It came with one or more of {named}{more}. Together they bring {step}."]
    said = [f"Against its parent {line.suspects[0].parents[0][:9]}, in new rounds: {step}."]
    if len(line.suspects[0].parents) > 1:
        said.append("It is a merge, and no side that it brings has the change by itself.")
    if (line.share_pct or 0) > 150:
        said.append("Later commits took part of that back. To see what remains, bisect again from a later baseline.")
    return said


def _measured(result: Result) -> str:
    values = f"{words.number(result.baseline)} to {words.number(result.value)}"
    return f"{change(result)} ({values}, {result.runs} rounds)"
