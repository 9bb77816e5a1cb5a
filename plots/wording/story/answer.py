"""The first lines of a report: a one-sentence answer for each variant, and whether the gate trips."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

from pipeline.model.kernels import KernelReport
from pipeline.model.names import listing
from pipeline.model.report import Report, Result, Verdict
from plots.wording import (
    amounts,
    changed_code,
    kernel_words,
    other_machine,
    words,
)
from plots.wording.story.cases import CaseCells, cells_by_case
from plots.wording.story.open_questions import MOST_NAMED, is_probably_far_worse, probable_change

Tone = Literal["failed", "worse", "warning", "inconclusive", "better", "same"]
"""How good or bad an answer is, which chooses its colour and its mark."""
_TONES: tuple[Tone, ...] = ("failed", "worse", "warning", "inconclusive", "better", "same")
_GATE = {
    "worse": "something is worse",
    "undecided": "something is undecided",
    "output": "the output differs",
    "missing": "a result is missing",
    "untested": "the tests did not run the change",
    "kernels": "a GPU kernel has more spills or scratch, or lower occupancy",
}


class VariantAnswer(NamedTuple):
    """The one-sentence answer for a variant, such as '1 test slower, 3 unchanged; same output'."""

    variant: str
    sentence: str
    tone: Tone


def answers(report: Report) -> list[VariantAnswer]:
    """Returns an answer for each variant, the worst first."""
    if report.is_only_about_kernels:
        return sorted(_kernel_answers(report), key=lambda answer: _TONES.index(answer.tone))
    if not report.baseline:
        failed = len({failure.case for failure in report.failures})
        text = "one build, with nothing to compare it with"
        if failed:
            text += f"; {words.plural(failed, 'test')} failed"
        return [VariantAnswer(words.title(report), text + _ending(report), "failed" if failed else "same")]
    cases = cells_by_case(report)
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


def _answer(report: Report, variant: str, all_cases: Sequence[CaseCells]) -> VariantAnswer:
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
    in_neither = sum(lead.baseline is None and lead.value is None for lead in by_verdict["missing"])
    counts = [
        (len(failed), "failed"),
        *((len(by_verdict[verdict]), _word(by_verdict[verdict])) for verdict in ("worse", "better")),
        (len(by_verdict["inconclusive"]), "undecided"),
        (len(by_verdict["missing"]) - in_neither, "in one version only"),
        (in_neither, "run by neither version"),
        (len(by_verdict["failed"]) - len(failed), "failed on the baseline only"),
        (len(by_verdict["same"]), "unchanged"),
    ]
    # Only the first count has its noun: '2 tests slower, 1 unchanged'.
    nonzero = [(count, word) for count, word in counts if count]
    text = ", ".join(
        f"{words.plural(count, 'test') if index == 0 else count} {word}" for index, (count, word) in enumerate(nonzero)
    )
    if len(by_verdict["same"]) == len(cases):
        limits = {result.threshold_pct for cells in cases for result in cells.results if result.counts}
        limit = f"{max(limits, default=0):g}%" if len(limits) < 2 else "the thresholds"
        text = f"no change beyond {limit} in {words.plural(len(cases), 'test')}"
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
        parts = [text, "the baseline fails in the same way, so the set-up is at fault"]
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


def _why_it_proves_nothing(cases: Sequence[CaseCells]) -> str:
    """Returns why cases with no `worse` verdict still must not be read as a pass, or else an empty string.

    Examples are 'nothing was compared' and 'not proven: too few iterations to decide anything'.
    """
    counted = [result for cells in cases for result in cells.results if result.counts]
    compared = [result for result in counted if result.has_change]
    if not compared:
        return "nothing was compared"
    if suspect := words.worst_first(filter(is_probably_far_worse, compared)):
        return f"not proven: {suspect[0].case} is probably {probable_change(suspect[0])}"
    if all(result.verdict == "inconclusive" for result in compared):
        are_too_few = all(result.runs_needed for result in compared)
        return (
            "not proven: too few iterations to decide anything"
            if are_too_few
            else "not proven: nothing could be decided"
        )
    return ""


def _output(statuses: Counter[str]) -> str:
    if statuses["differs"]:
        return f"output differs in {words.plural(statuses['differs'], 'test')}"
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
    passes = f"The gate passes. It would trip if {', or if '.join(_GATE[condition] for condition in report.gate)}."
    is_open = any(result.counts and result.verdict == "inconclusive" for result in report.results)
    return f"{passes} Undecided results pass, unless you add undecided to --fail-on." if is_open else passes
