"""What happened, as the terminal, summary.md and the top of report.html all tell it."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

from pipeline.model.hotspots import Explanation
from pipeline.model.names import listing
from pipeline.model.report import Report, Result, Verdict
from pipeline.model.runs import Case
from plots.wording import amounts, changed_code, hotspot_words, measuring, other_machine, words

Tone = Literal["failed", "worse", "warning", "inconclusive", "better", "same"]
_TONES: tuple[Tone, ...] = ("failed", "worse", "warning", "inconclusive", "better", "same")
MOST_NAMED = 3
# An undecided cell is probably far worse if its estimate is, and its interval lies mostly on that side.
_FAR_THRESHOLDS, _FAR_PCT = 3, 15
_ALIKE = math.log(1.25)
_GATE = {
    "worse": "something is worse",
    "undecided": "something is undecided",
    "output": "the output differs",
    "missing": "a result is missing",
    "untested": "the tests did not run the change",
}


class Answer(NamedTuple):
    variant: str
    sentence: str
    tone: Tone


class Row(NamedTuple):
    """A case that changed on one variant."""

    lead: Result
    others: tuple[Result, ...]
    """Its other metrics, where they tell something that the leading one does not."""
    cause: hotspot_words.Cause | None


class _Cells(NamedTuple):
    """Of one case on one variant, in the order of the metrics."""

    every: list[Result]

    @property
    def verdict(self) -> Verdict | None:
        """Its worst. None if none of its metrics counts."""
        return min(
            (result.verdict for result in self.every if result.counts), key=words.WORST_FIRST.index, default=None
        )

    @property
    def lead(self) -> Result:
        return next(result for result in self.every if result.counts and result.verdict == self.verdict)


def _cases(report: Report) -> dict[tuple[Case, str], _Cells]:
    cases: dict[tuple[Case, str], _Cells] = defaultdict(lambda: _Cells([]))
    for result in report.judged:
        cases[result.case, result.variant].every.append(result)
    return cases


def answers(report: Report) -> list[Answer]:
    """One for each variant, the worst first."""
    if not report.baseline:
        failed = len({failure.case for failure in report.failures})
        text = "one build, with nothing to compare it with" + f"; {words.plural(failed, 'case')} failed" * bool(failed)
        return [Answer(words.title(report), text + _ending(report), "failed" if failed else "same")]
    cases = _cases(report)
    found = [
        _answer(report, name, [cells for (_, variant), cells in cases.items() if variant == name])
        for name in report.compared
    ]
    why = "not affected: the project's files and settings are the baseline's, so nothing was run"
    found += [Answer(side.name, why, "same") for side in report.experiment.unaffected]
    return sorted(found, key=lambda answer: _TONES.index(answer.tone))


def headline(report: Report) -> str:
    found = answers(report)
    named = [f"{answer.variant}: {answer.sentence}" for answer in found[:MOST_NAMED]]
    return ". ".join(named) + f". {words.plural(len(found) - len(named), 'more variant')}" * (len(found) > len(named))


def _ending(report: Report) -> str:
    return "" if report.experiment.finished else " (interrupted)"


def _answer(report: Report, variant: str, every: Sequence[_Cells]) -> Answer:
    cases = [cells for cells in every if cells.verdict]
    aside = sum(any(result.is_only_shown and result.verdict == "worse" for result in cells.every) for cells in every)
    by_verdict: dict[Verdict | None, list[Result]] = defaultdict(list)
    for cells in cases:
        by_verdict[cells.verdict].append(cells.lead)
    own_failures = {failure.case for failure in report.failures if failure.variant == variant}
    failed = [lead for lead in by_verdict["failed"] if lead.case in own_failures]
    counts = [
        (len(failed), "failed"),
        *((len(by_verdict[verdict]), _word(by_verdict[verdict])) for verdict in ("worse", "better")),
        (len(by_verdict["inconclusive"]), "undecided"),
        (len(by_verdict["missing"]), "on one side only"),
        (len(by_verdict["failed"]) - len(failed), "failed on the baseline only"),
        (len(by_verdict["same"]), "unchanged"),
    ]
    told = [(count, word) for count, word in counts if count]
    text = ", ".join(f"{words.plural(n, 'case') if not at else n} {word}" for at, (n, word) in enumerate(told))
    if len(by_verdict["same"]) == len(cases):
        limits = {result.threshold_pct for cells in cases for result in cells.every if result.counts}
        limit = f"{max(limits, default=0):g}%" if len(limits) < 2 else "the thresholds"
        text = f"no change beyond {limit} in {words.plural(len(cases), 'case')}"
    doubt = "" if failed or by_verdict["worse"] else _why_it_proves_nothing(cases)
    statuses = Counter[str](check.status for check in report.outputs if check.variant == variant)
    skipped = sum(bool(test.skipped) for test in report.tests)
    untested = changed_code.untested_clause(report, variant)
    unlike = other_machine.clause(report, variant)
    parts = [
        untested,
        unlike,
        doubt,
        text if cases else "",
        f"{aside} worse in a metric that does not gate" * bool(aside),
        f"{words.plural(skipped, 'test')} skipped" * bool(skipped),
        _output(statuses),
    ]
    if report.set_up_failed:
        parts = [text, "the baseline fails alike, so the set-up is at fault"]
    holds = (
        failed,
        by_verdict["worse"],
        aside
        or untested
        or unlike
        or statuses["differs"]
        or by_verdict["failed"]
        or not report.experiment.finished
        or (doubt and not by_verdict["inconclusive"]),
        doubt or by_verdict["inconclusive"] or by_verdict["missing"],
        by_verdict["better"],
        True,
    )
    tone = next(tone for tone, is_so in zip(_TONES, holds, strict=True) if is_so)
    return Answer(variant, "; ".join(filter(None, parts)) + _ending(report), tone)


def _word(leads: Sequence[Result]) -> str:
    is_worse = any(lead.verdict == "worse" for lead in leads)
    if all(amounts.is_time(lead.definition) for lead in leads):
        return "slower" if is_worse else "faster"
    return "worse" if is_worse else "better"


def _why_it_proves_nothing(cases: Sequence[_Cells]) -> str:
    counted = [result for cells in cases for result in cells.every if result.counts]
    compared = [result for result in counted if result.has_change]
    if not compared:
        return "nothing was compared"
    if suspect := words.worst_first(filter(_is_probably_far_worse, compared)):
        return f"not proven: {suspect[0].case} is probably {_probable(suspect[0])}"
    if all(result.verdict == "inconclusive" for result in compared):
        are_too_few = all(result.runs_needed for result in compared)
        return (
            "not proven: too few rounds to decide anything" if are_too_few else "not proven: nothing could be decided"
        )
    return ""


def _is_probably_far_worse(result: Result) -> bool:
    if result.verdict != "inconclusive" or result.is_withheld or result.obstacle == "drift" or result.gain_pct is None:
        return False
    is_far = -result.gain_pct >= max(_FAR_THRESHOLDS * result.threshold_pct, _FAR_PCT)
    if result.interval_pct is None:
        return is_far and bool(amounts.factor(result))
    low, high = (math.log(max(1 + bound / 100, 1e-9)) for bound in result.interval_pct)
    worse, better = (high, -low) if result.definition.lower_is_better else (-low, high)
    return is_far and better <= worse / 3


def _probable(result: Result) -> str:
    size = amounts.factor(result) or f"{abs(result.shown_pct or 0):.0f}%"
    metric = "" if result.metric == "wall_s" else f" in {result.definition.title}"
    return f"{size} {amounts.direction(result) if amounts.is_time(result.definition) else 'worse'}{metric}"


def _output(statuses: Counter[str]) -> str:
    if statuses["differs"]:
        return f"output differs in {words.plural(statuses['differs'], 'case')}"
    if statuses["same"]:
        return "same output" + f" in the {statuses['same']} of {statuses.total()} that were checked" * bool(
            statuses["unchecked"]
        )
    return "output not compared" if statuses else ""


def gate_line(report: Report) -> str:
    return f"The gate trips: {listing([_GATE[one] for one in report.tripped])}." if report.tripped else ""


def rows(report: Report) -> list[Row]:
    """The worst first. A change that does not count for the gate comes after those that do."""
    explanations = {(one.case, one.variant): one for one in report.explanations if one.baseline}
    found = {}
    for key, cells in _cases(report).items() if report.baseline else ():
        changed = [result for result in cells.every if result.verdict in ("worse", "better")]
        if changed:
            lead = min(changed, key=lambda result: (not result.counts, result.verdict != "worse"))
            others = tuple(result for result in cells.every if result is not lead and tells_more(result, lead))
            found[id(lead)] = Row(lead, others, _cause(explanations.get(key), [lead, *changed]))
    leads = words.worst_first(row.lead for row in found.values())
    return [found[id(lead)] for lead in sorted(leads, key=lambda lead: not lead.counts)]


def tells_more(result: Result, lead: Result) -> bool:
    """CPU time that moves with the wall time is no news. That it did not is: the change is then in waiting."""
    is_linked = lead.metric in (result.definition.part_of, result.definition.follows) or result.metric in (
        lead.definition.part_of,
        lead.definition.follows,
    )
    if not is_linked:
        return result.verdict in ("worse", "better")
    if result.verdict == lead.verdict:
        sizes = [abs(math.log(max(1 + (one.shown_pct or 0) / 100, 1e-9))) for one in (result, lead)]
        return abs(sizes[0] - sizes[1]) > max(_ALIKE, max(sizes) / 4)
    return result.verdict in ("worse", "better", "same")


def _cause(explanation: Explanation | None, changed: Sequence[Result]) -> hotspot_words.Cause | None:
    """Profiles tell where time goes, and nothing about memory."""
    timed = next((result for result in changed if result.definition.quantity != "bytes"), None)
    return hotspot_words.cause(explanation, 1 if timed.verdict == "worse" else -1) if explanation and timed else None


def metric_label(result: Result, shown: Sequence[Row]) -> str:
    """Nothing for wall time, or where all rows are of one metric, which `subject` then names."""
    is_plain = result.metric == _usual_metric(shown)
    label = "" if is_plain else result.definition.title
    return f"{label}, does not gate".lstrip(", ") if result.is_only_shown else label


def subject(shown: Sequence[Row]) -> str:
    return next(row.lead.definition.title for row in shown if row.lead.metric == _usual_metric(shown))


def _usual_metric(shown: Sequence[Row]) -> str:
    return Counter(row.lead.metric for row in shown).most_common(1)[0][0]


def change(result: Result) -> str:
    """With the verdict, unless its word says that already."""
    text = amounts.change(result)
    if result.verdict == "same":
        return "unchanged"
    if text.endswith(("slower", "faster", "more", "less")):
        return text
    return (
        f"{text if amounts.factor(result) else text.removesuffix(' lower').removesuffix(' higher')}, {result.verdict}"
    )


def undecided(report: Report) -> Iterator[str]:
    """What is not settled, and why; `measuring.next_step` gives the command."""
    for variant in report.compared:
        open_cells = [
            r for r in words.worst_first(report.judged) if r.variant == variant and r.counts and r.runs_needed
        ]
        by_case: dict[Case, Result] = {}
        for result in sorted(open_cells, key=lambda result: not _is_probably_far_worse(result)):
            by_case.setdefault(result.case, result)
        if by_case:
            where = f" on {variant}" * (len(report.compared) > 1)
            yield f"Undecided{where}: {listing([_open(result) for result in by_case.values()], '; ', MOST_NAMED)}."
    yield from words.unsettled_lines(report)


def _open(result: Result) -> str:
    if _is_probably_far_worse(result):
        return f"{result.case} (probably {_probable(result)})"
    metric = "" if result.metric == "wall_s" else f"{result.definition.title}: "
    text, bounds = amounts.change(result) or "no figure", result.interval_pct
    if bounds and words.is_usable(bounds) and not amounts.factor(result):
        text += f", anywhere from {words.percent(bounds[0])} to {words.percent(bounds[1])}"
    return f"{result.case} ({metric}{result.note if result.spiky else text})"


def settling(report: Report) -> str:
    if command := measuring.next_step(report):
        return command
    return f"About {report.rounds_needed} rounds on each side would settle it." if report.rounds_needed else ""
