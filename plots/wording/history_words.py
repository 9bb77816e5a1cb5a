"""What a history says, which every format shares."""

import math
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple, TypeVar

from pipeline.model.commits import Commit
from pipeline.model.history import Broken, Curve, Gap, History, Span, Step
from pipeline.model.names import listing
from pipeline.model.report import Report, Result
from plots.wording import amounts, story, words

_Finding = TypeVar("_Finding", Step, Span)
_PULL_REQUEST = re.compile(r"^Merge pull request #(\d+)|\(#(\d+)\)\s*$")
_AGREEMENT = 0.01
UNCOMPARED = "with no earlier commit to compare against"
FILLING = (
    "A change may have come and gone among these. Later runs fill the gaps; a higher --max-commits does it sooner."
)


class Row(NamedTuple):
    """One case at one step, or over one span."""

    result: Result
    label: str
    """The case, with its metric unless that is wall time."""
    values: str
    change: str
    also: str
    """Its other metrics, where they tell something more."""


def causes(comparison: Report) -> dict[str, str]:
    """By case, as it is stored with a step."""
    return {
        str(lead.case): "; ".join([f"{cause.text} (by {cause.profiler})", *cause.remarks])
        for lead, _, cause in story.rows(comparison)
        if cause
    }


def pull_request(commit: Commit) -> int | None:
    found = _PULL_REQUEST.search(commit.subject)
    return int(found[1] or found[2]) if found else None


def addresses(history: History, commit: Commit) -> tuple[str, str]:
    """Of the commit and of its pull request, or nothing."""
    number = None if commit.id in history.imported else pull_request(commit)
    return history.links.commit.format(commit.id), history.links.pull_request.format(number) if number else ""


def steps(history: History) -> list[tuple[Step, Row]]:
    return _by_case(history.steps, lambda step: step.commit.id)


def drifts(history: History) -> list[tuple[Span, Row]]:
    """The changed ones first."""
    rows = _by_case([span for span in history.drifts if not span.result.is_minor], lambda span: span.before.id)
    order = ("worse", "better", "inconclusive", "failed", "missing", "same")
    return sorted(rows, key=lambda row: (order.index(row[1].result.verdict), -abs(row[1].result.shown_pct or 0)))


def undecided(history: History) -> list[tuple[Span, Row]]:
    return _by_case(history.undecided, lambda span: span.after.id)


def settling(history: History) -> str:
    """What becomes of the undecided changes."""
    advice = "Later runs measure these again. If they stay undecided, allow more rounds or use a quieter machine."
    has_others = not all(span.result.counts for span in history.undecided)
    return advice + " Metrics that do not gate are measured again only with --resume." * has_others


def gap_row(gap: Gap) -> tuple[str, str, str]:
    """Its commits, their number, and the cases that lack them."""
    first, last = gap.commits[0], gap.commits[-1]
    commits = first.short if first == last else f"{first.short} to {last.short}"
    return commits, words.plural(len(gap.commits), "commit"), listing(list(map(str, gap.cases)))


def _by_case(findings: Iterable[_Finding], place: Callable[[_Finding], str]) -> list[tuple[_Finding, Row]]:
    grouped: dict[object, list[_Finding]] = defaultdict(list)
    for finding in findings:
        grouped[place(finding), finding.result.case].append(finding)
    rows = []
    for group in grouped.values():
        lead = min(group, key=lambda one: _precedence(one.result))
        result, others = lead.result, [one.result for one in group if one is not lead]
        also = [f"{one.definition.title} {change(one)}" for one in others if story.tells_more(one, result)]
        metric = "" if result.metric == "wall_s" else f", {result.definition.title}"
        metric += ", does not gate" * result.is_only_shown
        values = _before_and_after(result) if result.has_change else "-"
        rows.append((lead, Row(result, f"{result.case}{metric}", values, change(result), "; ".join(also))))
    return rows


def value_after(result: Result) -> tuple[float | None, str]:
    """The later commit's value as it is shown beside the change, and the mark that goes before it.

    The change is estimated from the pairs. On a noisy machine the two medians can be in quite another ratio, which
    would contradict it. The value is then the earlier median with the change applied, and is marked as approximate.
    """
    if result.difference or result.estimate_pct is None or not (result.baseline and result.value):
        return result.value, ""
    implied = result.baseline * (1 + result.estimate_pct / 100)
    return (result.value, "") if math.isclose(implied, result.value, rel_tol=_AGREEMENT) else (implied, "≈")


def _before_and_after(result: Result) -> str:
    value, mark = value_after(result)
    return (
        f"{amounts.quantity(result.baseline, result.definition)} → {mark}{amounts.quantity(value, result.definition)}"
    )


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


def since(span: Span) -> str:
    return span.name if span.name and not span.before.id.startswith(span.name) else span.before.short


def between(span: Span) -> str:
    return f"{span.before.short}..{span.after.short}"


def breakages(history: History, *, intermittent: bool) -> list[tuple[list[Commit], str, str]]:
    """Commits that fail alike, with their cases and the last one's reason: in some runs only, or in all."""
    alike: dict[object, list[Broken]] = defaultdict(list)
    for broken in history.broken:
        if broken.is_intermittent == intermittent:
            alike[broken.cases, re.sub(r"\b[0-9a-f]{9,}\b", "", broken.reason)].append(broken)
    return [
        ([one.commit for one in group], listing(list(map(str, group[0].cases))), group[-1].reason)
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
            news = f" ({len(new)} new)" if new and not all(step.is_new for step in history.steps) else ""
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
            return f"drift since {since(span)}: {row.label} {row.change}"
    return ""


def _measured_count(history: History) -> int:
    return len(history.measured - {history.commits[0].id})


def extent(history: History) -> str:
    first, last = history.commits[0], history.commits[-1]
    return (
        f"{history.title}: {first.short} ({first.date}) to {last.short} ({last.date}); "
        f"{_measured_count(history)} of {words.plural(len(history.commits) - 1, 'commit')} measured"
    )


def leading_curves(history: History) -> list[Curve]:
    """Each case's first metric, and any other that has a step of its own. Those with the worst steps come first."""
    ranks = {(row.result.case, row.result.metric): rank for rank, (_, row) in reversed([*enumerate(steps(history))])}
    firsts = {curve.case: curve for curve in reversed(history.curves)}
    chosen = [one for one in history.curves if (one.case, one.definition.name) in ranks or firsts[one.case] is one]
    return sorted(
        chosen, key=lambda one: (ranks.get((one.case, one.definition.name), len(history.steps)), -_swing(one))
    )


def _swing(curve: Curve) -> float:
    return max(abs(point.level_pct) for point in curve.points)


def commit_list(commits: Sequence[Commit]) -> str:
    return listing([commit.short for commit in commits], most=story.MOST_NAMED)
