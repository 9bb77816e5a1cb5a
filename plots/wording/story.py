"""The account of a report that the terminal, summary.md and the top of report.html all share.

It has three parts: `answers` gives a sentence for each variant, `rows` the cases that changed, and `undecided` what is
still open.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Literal, NamedTuple

from pipeline.model.kernels import KernelReport
from pipeline.model.names import listing
from pipeline.model.report import Report, Result, Verdict
from pipeline.model.runs import Case
from plots.wording import (
    amounts,
    changed_code,
    hotspot_words,
    kernel_time_words,
    kernel_words,
    measuring,
    memory_words,
    other_machine,
    words,
)

Tone = Literal["failed", "worse", "warning", "inconclusive", "better", "same"]
"""How good or bad an answer is, which chooses its colour and its mark."""
_TONES: tuple[Tone, ...] = ("failed", "worse", "warning", "inconclusive", "better", "same")
MOST_NAMED = 3
# An undecided cell is reported as probably worse if its estimate is worse by at least _FAR_THRESHOLDS times its
# threshold and by at least _FAR_PCT percent, and its interval lies mostly on the worse side.
_FAR_THRESHOLDS, _FAR_PCT = 3, 15
_ALIKE = math.log(1.25)
"""Two changes count as alike if they are within a factor of 1.25 of each other. This is that factor's logarithm."""
_GATE = {
    "worse": "something is worse",
    "undecided": "something is undecided",
    "output": "the output differs",
    "missing": "a result is missing",
    "untested": "the tests did not run the change",
    "kernels": "a GPU kernel has more spills or scratch, or lower occupancy",
}


class VariantAnswer(NamedTuple):
    """The one-sentence answer for a variant, such as '1 case slower, 3 unchanged; same output'."""

    variant: str
    sentence: str
    tone: Tone


class ChangedCase(NamedTuple):
    """A case that changed on one variant."""

    lead: Result
    """The changed cell that heads the row. One that counts for the gate is preferred, and then one that is worse."""
    others: tuple[Result, ...]
    """Those of the case's other cells that add something to `lead`. See `tells_more`."""
    cause: hotspot_words.Cause | None
    other_causes: Mapping[str, hotspot_words.Cause]
    """If both time and memory changed, the cause of the one that `cause` is not about, by the metric of its cell."""

    @property
    def causes(self) -> list[hotspot_words.Cause]:
        return list(filter(None, [self.cause, *self.other_causes.values()]))


class _CaseCells(NamedTuple):
    """The cells of one case on one variant, in the order of the metrics."""

    results: list[Result]

    @property
    def verdict(self) -> Verdict | None:
        """The worst verdict of the cells that count for the gate, or None if there are no such cells."""
        return min(
            (result.verdict for result in self.results if result.counts), key=words.WORST_FIRST.index, default=None
        )

    @property
    def lead(self) -> Result:
        """The first cell that counts for the gate and has the case's verdict."""
        return next(result for result in self.results if result.counts and result.verdict == self.verdict)


def _cases(report: Report) -> dict[tuple[Case, str], _CaseCells]:
    cases: dict[tuple[Case, str], _CaseCells] = defaultdict(lambda: _CaseCells([]))
    for result in report.judged:
        cases[result.case, result.variant].results.append(result)
    return cases


def answers(report: Report) -> list[VariantAnswer]:
    """Returns an answer for each variant, the worst first."""
    if report.is_only_about_kernels:
        return sorted(_kernel_answers(report), key=lambda answer: _TONES.index(answer.tone))
    if not report.baseline:
        failed = len({failure.case for failure in report.failures})
        text = "one build, with nothing to compare it with"
        if failed:
            text += f"; {words.plural(failed, 'case')} failed"
        return [VariantAnswer(words.title(report), text + _ending(report), "failed" if failed else "same")]
    cases = _cases(report)
    all_answers = [
        _answer(report, name, [cells for (_, variant), cells in cases.items() if variant == name])
        for name in report.compared
    ]
    why = "not affected: the project's files and settings are the baseline's, so nothing was run"
    all_answers += [VariantAnswer(side.name, why, "same") for side in report.experiment.unaffected]
    return sorted(all_answers, key=lambda answer: _TONES.index(answer.tone))


def _kernel_answers(report: Report) -> Iterator[VariantAnswer]:
    """Yields the answers of a report for which nothing was run."""
    kernels = report.kernels or KernelReport({})
    for name in report.compared:
        yield VariantAnswer(name, kernel_words.tally(kernels, name), _kernel_tone(kernels, name))
    for name in () if report.baseline else report.experiment.side_names:
        is_known = name in kernels.sides
        text = kernel_words.inventory(kernels.sides[name]) if is_known else "its GPU kernels are not known"
        yield VariantAnswer(name, text, "same" if is_known else "warning")


def _kernel_tone(kernels: KernelReport, variant: str) -> Tone:
    counts = kernels.counts.get(variant, Counter())
    if counts["worse"]:
        return "worse"
    if kernels.doubts or kernels.has_none_in_common(variant):
        return "warning"
    return "better" if counts["better"] else "same"


def headline(report: Report) -> str:
    """Returns the answers for the first few variants in one line, and counts the others."""
    all_answers = answers(report)
    named = [f"{answer.variant}: {answer.sentence}" for answer in all_answers[:MOST_NAMED]]
    if len(all_answers) > len(named):
        named.append(words.plural(len(all_answers) - len(named), "more variant"))
    return ". ".join(named)


def _ending(report: Report) -> str:
    return "" if report.experiment.finished else " (interrupted)"


def _answer(report: Report, variant: str, all_cases: Sequence[_CaseCells]) -> VariantAnswer:
    """Returns one variant's answer: how many cases have each verdict, and whatever puts that in doubt."""
    cases = [cells for cells in all_cases if cells.verdict]
    worse_but_not_gating = sum(
        any(result.is_only_shown and result.verdict == "worse" for result in cells.results) for cells in all_cases
    )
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
    # Only the first count has its noun: '2 cases slower, 1 unchanged'.
    nonzero = [(count, word) for count, word in counts if count]
    text = ", ".join(
        f"{words.plural(count, 'case') if index == 0 else count} {word}" for index, (count, word) in enumerate(nonzero)
    )
    if len(by_verdict["same"]) == len(cases):
        limits = {result.threshold_pct for cells in cases for result in cells.results if result.counts}
        limit = f"{max(limits, default=0):g}%" if len(limits) < 2 else "the thresholds"
        text = f"no change beyond {limit} in {words.plural(len(cases), 'case')}"
    doubt = "" if failed or by_verdict["worse"] else _why_it_proves_nothing(cases)
    statuses = Counter[str](check.status for check in report.outputs if check.variant == variant)
    skipped = sum(bool(test.skipped) for test in report.tests)
    untested = changed_code.untested_clause(report, variant)
    machine_differs = other_machine.clause(report, variant)
    parts = [
        untested,
        machine_differs,
        doubt,
        text if cases else "",
        f"{worse_but_not_gating} worse in a metric that does not gate" if worse_but_not_gating else "",
        f"{words.plural(skipped, 'test')} skipped" if skipped else "",
        _output(statuses),
        kernel_words.tally(report.kernels, variant) if report.kernels else "",
    ]
    if report.set_up_failed:
        parts = [text, "the baseline fails alike, so the set-up is at fault"]
    needs_a_warning = (
        worse_but_not_gating
        or (report.kernels and _kernel_tone(report.kernels, variant) in ("worse", "warning"))
        or untested
        or machine_differs
        or statuses["differs"]
        or by_verdict["failed"]
        or not report.experiment.finished
        or (doubt and not by_verdict["inconclusive"])
    )
    tone: Tone
    if failed:
        tone = "failed"
    elif by_verdict["worse"]:
        tone = "worse"
    elif needs_a_warning:
        tone = "warning"
    elif doubt or by_verdict["inconclusive"] or by_verdict["missing"]:
        tone = "inconclusive"
    elif by_verdict["better"]:
        tone = "better"
    else:
        tone = "same"
    return VariantAnswer(variant, "; ".join(filter(None, parts)) + _ending(report), tone)


def _word(leads: Sequence[Result]) -> str:
    """Returns the word for cells of one verdict: 'slower' or 'faster' if all are times, else 'worse' or 'better'."""
    is_worse = any(lead.verdict == "worse" for lead in leads)
    if all(amounts.is_time(lead.definition) for lead in leads):
        return "slower" if is_worse else "faster"
    return "worse" if is_worse else "better"


def _why_it_proves_nothing(cases: Sequence[_CaseCells]) -> str:
    """Returns why cases with no `worse` verdict still must not be read as a pass, or else an empty string.

    Examples are 'nothing was compared' and 'not proven: too few rounds to decide anything'.
    """
    counted = [result for cells in cases for result in cells.results if result.counts]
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
    if statuses["same"] and statuses["unchecked"]:
        return f"same output in the {statuses['same']} of {statuses.total()} that were checked"
    if statuses["same"]:
        return "same output"
    return "output not compared" if statuses else ""


def gate_line(report: Report) -> str:
    """Says why the gate trips, or else what it looked for. A run that failed or was interrupted has not passed it."""
    if report.tripped:
        return f"The gate trips: {listing([_GATE[condition] for condition in report.tripped])}."
    has_failed = any(result.verdict == "failed" for result in report.results)
    if not (report.gate and report.baseline and report.experiment.finished) or has_failed:
        return ""
    return f"The gate passes. It would trip if {', or if '.join(_GATE[condition] for condition in report.gate)}."


def rows(report: Report) -> list[ChangedCase]:
    """Returns a row for each case that changed, the worst first. Changes that do not count for the gate come last."""
    if not report.baseline:
        return []
    rows_by_lead = {}
    for cells in _cases(report).values():
        changed = [result for result in cells.results if result.verdict in ("worse", "better")]
        if changed:
            lead = min(changed, key=lambda result: (not result.counts, result.verdict != "worse"))
            others = tuple(result for result in cells.results if result is not lead and tells_more(result, lead))
            rows_by_lead[id(lead)] = ChangedCase(lead, others, *_causes(report, [lead, *others, *changed]))
    leads = words.worst_first(row.lead for row in rows_by_lead.values())
    return [rows_by_lead[id(lead)] for lead in sorted(leads, key=lambda lead: not lead.counts)]


def tells_more(result: Result, lead: Result) -> bool:
    """Returns whether a cell adds anything to the leading cell of its case.

    For example, CPU time that changes along with the wall time adds nothing. CPU time that stays the same does, since
    it shows that the change is in waiting.
    """
    is_linked = lead.metric in (result.definition.part_of, result.definition.follows) or result.metric in (
        lead.definition.part_of,
        lead.definition.follows,
    )
    if not is_linked:
        return result.verdict in ("worse", "better")
    if result.verdict == lead.verdict:
        sizes = [abs(math.log(max(1 + (cell.shown_pct or 0) / 100, 1e-9))) for cell in (result, lead)]
        return abs(sizes[0] - sizes[1]) > max(_ALIKE, max(sizes) / 4)
    return result.verdict in ("worse", "better", "same")


def _causes(
    report: Report, cells: Sequence[Result]
) -> tuple[hotspot_words.Cause | None, dict[str, hotspot_words.Cause]]:
    """Returns the `cause` and the `other_causes` of a case, whose leading cell comes first."""
    causes: dict[bool, tuple[str, hotspot_words.Cause]] = {}
    for result in (result for result in cells if result.verdict in ("worse", "better")):
        key, sign = (result.case, result.variant), 1 if result.verdict == "worse" else -1
        is_memory = result.definition.quantity == "bytes"
        if key in report.kernel_causes:
            causes.setdefault(is_memory, (result.metric, kernel_time_words.cause(report, report.kernel_causes[key])))
        elif result.metric == "peak_rss_mb" and key in report.memory_of:
            causes.setdefault(is_memory, (result.metric, memory_words.cause(report.memory_of[key], sign)))
        elif not is_memory and key in report.comparison_of:
            causes.setdefault(is_memory, (result.metric, hotspot_words.cause(report.comparison_of[key], sign)))
    _, of_the_lead = causes.pop(cells[0].definition.quantity == "bytes", ("", None))
    return of_the_lead, dict(causes.values())


def metric_label(result: Result, shown: Sequence[ChangedCase]) -> str:
    """Returns the label for a cell in the table of changes: its metric's title, and 'does not gate' if that applies.

    The title is left out if it is already the column's heading, which `subject` gives.
    """
    is_plain = result.metric == _usual_metric(shown)
    label = "" if is_plain else result.definition.title
    return f"{label}, does not gate".lstrip(", ") if result.is_only_shown else label


def subject(shown: Sequence[ChangedCase]) -> str:
    """Returns the heading for the column of values: the title of the metric that heads the most rows."""
    return next(row.lead.definition.title for row in shown if row.lead.metric == _usual_metric(shown))


def _usual_metric(shown: Sequence[ChangedCase]) -> str:
    return Counter(row.lead.metric for row in shown).most_common(1)[0][0]


def change(result: Result) -> str:
    """Returns the change in words. The verdict is added unless a word such as 'slower' says it already."""
    text = amounts.change(result)
    if result.verdict == "same":
        return "unchanged"
    if text.endswith(("slower", "faster", "more", "less")):
        return text
    if not amounts.factor(result):
        text = text.removesuffix(" lower").removesuffix(" higher")
    return f"{text}, {result.verdict}"


def undecided(report: Report) -> Iterator[str]:
    """Yields lines that say what is undecided, and why. `settling` says what to do about it."""
    for variant in report.compared:
        open_cells = [
            result
            for result in words.worst_first(report.judged)
            if result.variant == variant and result.counts and result.runs_needed
        ]
        by_case: dict[Case, Result] = {}
        for result in sorted(open_cells, key=lambda result: not _is_probably_far_worse(result)):
            by_case.setdefault(result.case, result)
        if by_case:
            where = f" on {variant}" if len(report.compared) > 1 else ""
            cases = [_undecided_case(result) for result in by_case.values()]
            yield f"Undecided{where}: {listing(cases, '; ', MOST_NAMED)}."
    yield from words.unsettled_lines(report)


def _undecided_case(result: Result) -> str:
    if _is_probably_far_worse(result):
        return f"{result.case} (probably {_probable(result)})"
    metric = "" if result.metric == "wall_s" else f"{result.definition.title}: "
    text, bounds = amounts.change(result) or "no figure", result.interval_pct
    if bounds and words.is_usable(bounds) and not amounts.factor(result):
        text += f", anywhere from {words.percent(bounds[0])} to {words.percent(bounds[1])}"
    return f"{result.case} ({metric}{result.note if result.spiky else text})"


def settling(report: Report) -> str:
    """Returns the sentence that says how to settle the undecided cells, with the command if there is one."""
    if command := measuring.next_step(report):
        return command
    return f"About {report.rounds_needed} rounds on each side would settle it." if report.rounds_needed else ""
