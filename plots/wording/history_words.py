"""The sentences and table rows for the result of `history`, which every format shares.

A step is a confirmed change at one commit. A drift, here, is the change across many commits, measured by comparing the
two ends directly. A gap is a stretch of commits that have not been measured.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple, TypeVar

from pipeline.model.commits import Commit
from pipeline.model.history import Broken, CommitChange, Gap, History, LevelCurve, Step
from pipeline.model.names import listing
from pipeline.model.report import Report, Result
from plots.wording import amounts, story, words

_Finding = TypeVar("_Finding", Step, CommitChange)
_PULL_REQUEST = re.compile(r"^Merge pull request #(\d+)|\(#(\d+)\)\s*$")
UNCOMPARED = "with no earlier commit to compare against"
FILLING = (
    "A change may have come and gone among these. Later runs fill the gaps; a higher --max-commits does it sooner."
)


class ChangeRow(NamedTuple):
    """A row of a table: how one case changed at a step, in a drift, or between two undecided commits."""

    result: Result
    label: str
    """The case, with its metric unless that is wall time."""
    values: str
    change: str
    also: str
    """The changes in the case's other metrics, where they add something to the main one. See `story.tells_more`."""


def causes(comparison: Report) -> dict[str, str]:
    """Returns the cause of each changed case in a report on two commits, by the case's name, to be stored.

    An example is 'a.py:12 in parse (by py-spy)'. Cases without a cause are left out.
    """
    return {
        str(row.lead.case): "; ".join(
            part for cause in row.causes for part in (f"{cause.text} (by {cause.profiler})", *cause.remarks)
        )
        for row in story.rows(comparison)
        if row.causes
    }


def pull_request(commit: Commit) -> int | None:
    found = _PULL_REQUEST.search(commit.subject)
    return int(found[1] or found[2]) if found else None


def addresses(history: History, commit: Commit) -> tuple[str, str]:
    """The web addresses of the commit and of its pull request. One that is not known is empty."""
    number = None if commit.id in history.imported else pull_request(commit)
    return history.links.commit.format(commit.id), history.links.pull_request.format(number) if number else ""


def steps(history: History) -> list[tuple[Step, ChangeRow]]:
    """Returns each step with its table row: the new ones first, and then the worst first.

    A row stands for all metrics of its case, so it is new if the step in any of them is.
    """
    new = {(step.commit.id, step.result.case) for step in history.steps if step.is_new}
    rows = [
        (replace(step, is_new=(step.commit.id, step.result.case) in new), row)
        for step, row in _by_case(history.steps, lambda step: step.commit.id)
    ]
    return sorted(rows, key=lambda row: not row[0].is_new)


def suspects(step: Step) -> str:
    """Names the commit that made a step, or all that may have, if those before it cannot be measured."""
    first, *others = (commit.short for commit in (*step.candidates, step.commit))
    return " or ".join([first, *others]) if len(others) < 2 else f"one of {first} to {others[-1]}"


def drifts(history: History) -> list[tuple[CommitChange, ChangeRow]]:
    """Returns each drift with its table row, those with the verdict `worse` or `better` first."""
    rows = _by_case([span for span in history.drifts if not span.result.is_minor], lambda span: span.before.id)
    order = ("worse", "better", "inconclusive", "failed", "missing", "same")
    return sorted(rows, key=lambda row: (order.index(row[1].result.verdict), -row[1].result.extent))


def undecided(history: History) -> list[tuple[CommitChange, ChangeRow]]:
    return _by_case(history.undecided, lambda span: span.after.id)


def explained_marks(rows: Iterable[tuple[object, ChangeRow]]) -> list[str]:
    """Returns what the marks on these rows' values mean."""
    return amounts.explained_marks([row.result for _, row in rows])


def settling(history: History) -> str:
    """The advice that follows the table of undecided changes."""
    advice = "Later runs measure these again. If they stay undecided, allow more rounds or use a quieter machine."
    has_others = not all(span.result.counts for span in history.undecided)
    return advice + " Metrics that do not gate are measured again only with --resume." * has_others


def gap_row(gap: Gap) -> tuple[str, str, str]:
    """A gap's commits, their number, and the cases for which they are not measured."""
    first, last = gap.commits[0], gap.commits[-1]
    commits = first.short if first == last else f"{first.short} to {last.short}"
    return commits, words.plural(len(gap.commits), "commit"), listing(list(map(str, gap.cases)))


def _by_case(findings: Iterable[_Finding], place: Callable[[_Finding], str]) -> list[tuple[_Finding, ChangeRow]]:
    """Groups the findings by case and by the commit id that `place` gives, and returns a row for each group.

    Each row comes with the finding of the group's main metric (see `_precedence`), whose figures it shows. Other
    metrics go into `also`.
    """
    grouped: dict[object, list[_Finding]] = defaultdict(list)
    for finding in findings:
        grouped[place(finding), finding.result.case].append(finding)
    rows = []
    for group in grouped.values():
        main = min(group, key=lambda finding: _precedence(finding.result))
        result, others = main.result, [finding.result for finding in group if finding is not main]
        also = [f"{other.definition.title} {change(other)}" for other in others if story.tells_more(other, result)]
        metric = "" if result.metric == "wall_s" else f", {result.definition.title}"
        metric += ", does not gate" * result.is_only_shown
        values = amounts.before_and_after(result) if result.has_change else "-"
        rows.append((main, ChangeRow(result, f"{result.case}{metric}", values, change(result), "; ".join(also))))
    return rows


def _precedence(result: Result) -> tuple[int, bool, bool, bool]:
    order = ("worse", "better", "inconclusive", "same", "failed", "missing")
    return (
        order.index(result.verdict),
        result.is_only_shown,
        bool(result.definition.part_of),
        result.definition.unit == "MB",
    )


def change(result: Result) -> str:
    if result.verdict in ("worse", "better"):
        return story.change(result)
    if not result.has_change:
        return "not comparable"
    if result.verdict == "inconclusive":
        return f"{amounts.change(result)}, undecided"
    return f"{amounts.change(result)}, within the threshold of {result.threshold_pct:g}%"


def interval(result: Result) -> str:
    return words.interval(result.interval_pct) if result.has_change else result.note


def why(step: Step) -> str:
    packages = listing(step.check.packages, most=story.MOST_NAMED)
    origin = {
        "code": f"The code, not the packages ({packages})" if packages else "",
        "packages": f"The packages, not the code: {packages}",
        "both": f"The code or the packages, or both: {packages}",
    }[step.origin]
    candidates = listing([commit.short for commit in step.candidates], most=story.MOST_NAMED)
    parts = (
        f"It may have come with {candidates}, which cannot be measured" if candidates else "",
        origin,
        *(caveat.removesuffix(".") for caveat in step.check.caveats),
        step.cause,
        "The output differs" if str(step.result.case) in step.check.other_output else "",
    )
    return ". ".join(filter(None, parts))


def since(span: CommitChange) -> str:
    return span.name if span.name and not span.before.id.startswith(span.name) else span.before.short


def from_and_to(span: CommitChange) -> str:
    """Names both ends of a drift, as 'from v3.2 (9792e1095) to 60a6a3a71'."""
    return f"from {start_of(span)} to {span.after.short}"


def start_of(span: CommitChange) -> str:
    return span.before.short if since(span) == span.before.short else f"{span.name} ({span.before.short})"


def release_labels(history: History) -> dict[int, str]:
    """Returns the labels for the releases on a chart, by place. One that is older than the chart is at its start."""
    labels = defaultdict(list)
    for name, place in history.releases:
        labels[place or 0].append(f"{name} (earlier)" if place is None else name)
    return {place: ", ".join(names) for place, names in sorted(labels.items())}


def between(span: CommitChange) -> str:
    return f"{span.before.short}..{span.after.short}"


def breakages(history: History, *, intermittent: bool) -> list[tuple[list[Commit], str, str]]:
    """Groups of commits that fail alike, each with its cases and the reason that its last commit gave."""
    alike: dict[object, list[Broken]] = defaultdict(list)
    for broken in history.broken:
        if broken.is_intermittent == intermittent:
            alike[broken.cases, re.sub(r"\b[0-9a-f]{9,}\b", "", broken.reason)].append(broken)
    return [
        ([broken.commit for broken in group], listing(list(map(str, group[0].cases))), group[-1].reason)
        for group in alike.values()
    ]


def headline(history: History) -> str:
    count = len(history.commits) - 1
    if not count:
        return f"No commit after {history.commits[0].short} touches the project, so nothing was measured"
    parts = []
    for verdict in ("worse", "better"):
        own = [step for step in history.steps if step.result.verdict == verdict]
        commits, new = {step.commit.id for step in own}, {step.commit.id for step in own if step.is_new}
        if commits:
            news = f" ({len(new)} new)" if new else ""
            parts.append(f"{len(commits)} made it {verdict}{news}")
    open_places = {span.after.id for span, _ in undecided(history)}
    nothing = "No step confirmed" if open_places or not history.finished else "No step beyond the threshold"
    among = words.plural(count, "commit")
    if parts:
        text = f"Of {among}, {' and '.join(parts)}"
    elif history.gaps:
        text = f"{nothing} in a sample of {_measured_count(history)} of {among}"
    elif history.uncompared:
        text = f"{nothing} in {_measured_count(history)} of {among}"
    else:
        text = f"{nothing} in {among}"
    unmeasured = {commit.id for gap in history.gaps for commit in gap.commits}
    intermittent = {broken.commit.id for broken in history.broken if broken.is_intermittent}
    more = (
        "none is new" if history.steps and not any(step.is_new for step in history.steps) else "",
        f"{len(unmeasured)} not measured yet" if unmeasured else "",
        _drift_clause(history),
        f"{len(open_places)} undecided" if open_places else "",
        f"{len(intermittent)} failed in some runs" if intermittent else "",
        _broken_clause(history),
        f"{len(history.uncompared)} {UNCOMPARED}" if history.uncompared else "",
    )
    return "; ".join([text, *filter(None, more)]) + " (interrupted; the same command goes on)" * (not history.finished)


def _broken_clause(history: History) -> str:
    broken = {failure.commit.id for failure in history.broken if not failure.is_intermittent}
    newest = " (the newest commit does not run)" if history.commits[-1].id in broken else ""
    return f"{len(broken)} broken{newest}" if broken else ""


def _drift_clause(history: History) -> str:
    for span, row in drifts(history):
        if row.result.verdict in ("worse", "better", "failed"):
            return f"drift {from_and_to(span)}: {row.label} {row.change}"
    return ""


def _measured_count(history: History) -> int:
    return len(history.measured - {history.commits[0].id})


def extent(history: History) -> str:
    first, last = history.commits[0], history.commits[-1]
    return (
        f"{history.title}: {first.short} ({first.date}) to {last.short} ({last.date}); "
        f"{_measured_count(history)} of {words.plural(len(history.commits) - 1, 'commit')} measured"
    )


def leading_curves(history: History) -> list[LevelCurve]:
    """Returns the curves to show first: that of each case's first metric, and of any metric that heads a step's row.

    Those with the worst steps come first.
    """
    ranks = {(row.result.case, row.result.metric): rank for rank, (_, row) in reversed([*enumerate(steps(history))])}
    firsts = {curve.case: curve for curve in reversed(history.curves)}

    def rank(curve: LevelCurve) -> int:
        return ranks.get((curve.case, curve.definition.name), len(history.steps))

    chosen = [curve for curve in history.curves if rank(curve) < len(history.steps) or firsts[curve.case] is curve]
    return sorted(chosen, key=lambda curve: (rank(curve), -_swing(curve)))


def _swing(curve: LevelCurve) -> float:
    return max(abs(point.level_pct) for point in curve.points)


def commit_list(commits: Sequence[Commit]) -> str:
    return listing([commit.short for commit in commits], most=story.MOST_NAMED)
