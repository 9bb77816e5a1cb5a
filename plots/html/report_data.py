"""Turns a report into the data of its page.

Verdicts, their order and their sentences are all settled here, not in JavaScript.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import asdict, replace

import numpy as np

from pipeline.model.hotspots import CallNode, Explanation, Frame, Hotspot
from pipeline.model.memory import MemoryExplanation, MemoryHotspot
from pipeline.model.metrics import Metric
from pipeline.model.report import Failure, Overall, Report, Result, Series
from plots.wording import amounts, changed_code, hotspot_words, measuring, memory_words, notes, story, words

Data = dict[str, object]
_UNCHANGED_IN_OVERVIEW = 3
_LONGEST_NOTE = 240


def overview(report: Report) -> Data:
    """Returns the data that the page's summary, heatmap and list of hotspots show."""
    ordered = words.worst_first(report.results)
    cases = dict.fromkeys([*(result.case for result in report.results), *(failure.case for failure in report.failures)])
    sentence, _, command = story.settling(report).partition(": ")
    own_failures = {(failure.case, failure.variant) for failure in report.failures}
    shown_apart = {middle.warning for middle in report.slower_middles}
    other_warnings = tuple(warning for warning in report.warnings if warning not in shown_apart)
    return {
        "baseline": report.baseline,
        "has_runs": not report.is_only_about_kernels,
        "compared": report.compared,
        "variants": report.experiment.side_names,
        "verdicts": words.WORST_FIRST,
        "metrics": [_metric(metric) for metric in report.metrics.values()],
        "answers": [_answer(report, answer) for answer in story.answers(report)],
        "gate": story.gate_line(report) or None,
        "trips": bool(report.tripped),
        "not_run": changed_code.gaps(report),
        "changes": _rows(report),
        "marks": amounts.explained_marks([result for row in story.rows(report) for result in (row.lead, *row.others)]),
        "undecided": list(story.undecided(report)),
        "detectable": words.detectable_line(report),
        "pairing": measuring.pairing_lines(report),
        "next_step": {"sentence": sentence or None, "command": command or None},
        "unchanged": _unchanged(report),
        "warnings": [_folded(note) for note in notes.general_first(replace(report, warnings=other_warnings))],
        "slower_middles": [
            {**asdict(middle), "warning": middle.warning.removeprefix(f"{middle.test}: ")}
            for middle in report.slower_middles
        ],
        "skipped": [[test.name, test.skipped] for test in report.tests if test.skipped],
        "cases": [case._asdict() for case in cases],
        "results": [_result(result, (result.case, result.variant) in own_failures) for result in ordered],
        "failures": [_failure(failure) for failure in report.failures],
        "failed": _failed(report),
        "outputs": [
            {**check.case._asdict(), "variant": check.variant, "status": check.status, "detail": check.detail}
            for check in report.outputs
        ],
        "hotspots": [
            {**explanation.case._asdict(), "variant": explanation.variant, **_hotspot(hotspot)}
            for explanation in report.explanations
            for hotspot in _leading(explanation)
        ],
    }


def details(report: Report) -> list[Data]:
    """Returns each test's samples and profiles, which the page unpacks only when that test is opened."""
    explanations = defaultdict(list)
    for explanation in report.explanations:
        explanations[explanation.case.test].append(_explanation(explanation))
    memory, test_notes = defaultdict(list), notes.notes_by_test(report)
    for of_memory in report.memory_explanations:
        memory[of_memory.case.test].append(_memory(of_memory))
    return [
        {
            "name": test.name,
            "command": test.command,
            "skipped": test.skipped,
            "notes": test_notes.get(test.name, ()),
            "rows": report.rows_of.get(test.name, ()),
            "size_label": test.size_label,
            "sizes_are_bytes": test.sizes_are_bytes,
            "series": [_series(series) for series in report.series_of[test.name]],
            "explanations": explanations[test.name],
            "memory": memory[test.name],
        }
        for test in report.tests
    ]


def _rounded(value: float | None, digits: int = 6) -> float | None:
    """Rounds to significant digits. Further digits are noise, and would be most of the page's size."""
    return None if value is None or not math.isfinite(value) else float(f"{value:.{digits}g}")


def _all_rounded(values: Iterable[float] | None, digits: int = 6) -> list[float | None] | None:
    return None if values is None else [_rounded(value, digits) for value in values]


def _metric(metric: Metric) -> Data:
    return {
        "name": metric.name,
        "short": metric.short,
        "title": metric.title,
        "unit": "µs" if metric.unit == "us" else metric.unit,
        "role": metric.role,
        "lower_is_better": metric.lower_is_better,
        "of_curve": metric.of_curve and metric.of_curve[0],
    }


def _answer(report: Report, answer: story.VariantAnswer) -> Data:
    overalls = [overall for overall in report.overall if overall.variant == answer.variant and overall.cases > 1]
    return {
        **answer._asdict(),
        "overall": [{"metric": overall.metric, **_change(overall), "cases": overall.cases} for overall in overalls],
    }


def _rows(report: Report) -> list[Data]:
    rows = story.rows(report)

    def line(result: Result) -> Data:
        texts = {"values": amounts.before_and_after(result), "change": story.change(result)}
        label = result.definition.title
        if result.is_only_shown:
            label += ", does not gate"
        return {"metric": result.metric, "verdict": result.verdict, "label": label, **texts}

    return [
        {
            **row.lead.case._asdict(),
            "variant": row.lead.variant,
            "lines": [line(result) for result in (row.lead, *row.others)],
            "causes": [{**cause._asdict(), "case": cause.case._asdict()} for cause in row.causes],
        }
        for row in rows
    ]


def _unchanged(report: Report) -> str:
    """Returns a sentence such as 'Unchanged: 3 tests.', or an empty string if no case is unchanged.

    A case is unchanged if all of its cells that count for the gate are `same`.
    """
    counted = [result for result in report.judged if result.counts]
    others = {(result.case, result.variant) for result in counted if result.verdict != "same"}
    same = Counter(variant for _, variant in {(result.case, result.variant) for result in counted} - others)
    counts = [
        words.plural(same[name], "test") + (f" on {name}" if len(report.compared) > 1 else "")
        for name in report.compared
        if same[name]
    ]
    return f"Unchanged: {', '.join(counts)}." if counts else ""


def _folded(note: str) -> tuple[str, str]:
    """Splits a long note into the part that is shown and the part that is folded away, at a '. ' or a '; '."""
    end = max(note.rfind(mark, 0, _LONGEST_NOTE) for mark in ("; ", ". "))
    return (note[: end + 1], note[end + 2 :]) if len(note) > _LONGEST_NOTE and end > 0 else (note, "")


def _failure(failure: Failure) -> Data:
    stderr = words.printable(failure.stderr)
    return {**failure.case._asdict(), "variant": failure.variant, "reason": failure.reason, "stderr": stderr}


def _failed(report: Report) -> Data:
    """Returns the failures for the summary. A test that fails at every size is shown once, to leave room for others."""
    first, left = notes.failures(report, len(report.failures), most_named=len(report.failures))
    more = f"{words.plural(left, 'more failure')} of these tests, at other sizes" if left else None
    return {"first": [_failure(failure) for failure in first], "more": more}


def _change(figure: Result | Overall) -> Data:
    bounds = figure.interval_pct
    shown = figure.shown_pct if isinstance(figure, Result) else figure.estimate_pct
    return {
        "shown_pct": None if shown is None else words.rounded(shown),
        "interval_pct": [words.rounded(bound) for bound in bounds] if bounds and words.is_usable(bounds) else None,
        "too_wide": bool(bounds and not words.is_usable(bounds)),
    }


def _result(result: Result, has_failed: bool) -> Data:
    return {
        **result.case._asdict(),
        "variant": result.variant,
        "metric": result.metric,
        "baseline": _rounded(result.baseline),
        "value": _rounded(result.value),
        "approximately": _approximately(result),
        **_change(result),
        "factor": f"{times} {amounts.direction(result)}" if (times := amounts.factor(result)) else None,
        "loss": amounts.loss(result),
        "threshold_pct": result.threshold_pct,
        "verdict": result.verdict,
        "baseline_failed": result.verdict == "failed" and not has_failed,
        "runs": result.runs,
        "outliers": result.outliers,
        "output": result.output,
        "paired": result.paired,
        "pairing": result.pairing,
        "lengthened": result.lengthened,
        "detectable_pct": _rounded(result.detectable_pct, 3)
        if (result.detectable_pct or 0) < words.LARGEST_DETECTABLE_PCT
        else None,
        "runs_needed": result.runs_needed if result.counts else None,
        "note": result.note,
    }


def _approximately(result: Result) -> str | None:
    """Returns the value that summaries show in place of the median, as '≈420 ms', where the two differ."""
    value, mark = amounts.value_after(result)
    return f"{mark}{amounts.quantity(value, result.definition)}" if mark else None


def _series(series: Series) -> Data:
    """Returns a series as JSON.

    `values` has a list for each size, and `outliers` has the size's and the round's index of each outlier.
    """
    return {
        "variant": series.variant,
        "metric": series.metric,
        "sizes": series.sizes,
        "rounds": [number for _, number in series.rounds],
        "values": [_all_rounded(column) for column in series.values.T.tolist()],
        "outliers": np.argwhere((np.isfinite(series.values) & ~series.kept).T).tolist(),
        "median": _all_rounded(series.median.tolist()),
    }


def _leading(explanation: Explanation) -> list[Hotspot]:
    """Returns the hotspots for the overview: all that changed, and the most expensive few of the others."""
    others = [hotspot for hotspot in (*explanation.hotspots, *explanation.waits) if not hotspot.changed]
    others.sort(key=lambda hotspot: -(hotspot.value_s or 0))
    return [*explanation.changes, *others[:_UNCHANGED_IN_OVERVIEW]]


def _explanation(explanation: Explanation) -> Data:
    def side(split: Iterable[float] | None, rounds: int) -> Data | None:
        return {"parts_s": _all_rounded(split), "rounds": rounds} if split else None

    return {
        "size": explanation.case.size,
        "variant": explanation.variant,
        "baseline": explanation.baseline,
        "before": side(explanation.baseline_split, explanation.baseline_rounds),
        "after": side(explanation.split, explanation.rounds),
        "profiler": explanation.profiler.title,
        "credit": hotspot_words.credit(explanation),
        "lines": [_hotspot_in_full(hotspot) for hotspot in explanation.hotspots],
        "functions": [_hotspot_in_full(hotspot) for hotspot in explanation.functions],
        "waits": [_hotspot_in_full(hotspot) for hotspot in explanation.waits],
        "tree": explanation.tree and _node(explanation.tree),
    }


def _memory(explanation: MemoryExplanation) -> Data:
    def line(hotspot: MemoryHotspot) -> Data:
        remarks = "; ".join(memory_words.remarks(hotspot))
        return {
            "place": hotspot.frame.place,
            "function": hotspot_words.function_name(hotspot.frame.function),
            "line": hotspot.frame.line,
            "source": hotspot.source,
            "context": hotspot.context,
            "touched": hotspot.touched,
            "is_doubtful": bool(hotspot.caveat),
            "is_more": hotspot.change_mb > 0,
            "amounts": " → ".join(map(memory_words.megabytes, (hotspot.baseline_mb, hotspot.value_mb))),
            "change": memory_words.change(hotspot),
            "remarks": remarks and f"Note: {remarks}.",
        }

    return {
        "size": explanation.case.size,
        "variant": explanation.variant,
        "credit": memory_words.credit(explanation),
        "lines": [line(hotspot) for hotspot in explanation.hotspots],
    }


def _hotspot(hotspot: Hotspot) -> Data:
    return {
        "place": hotspot.place,
        "function": hotspot_words.function_name(hotspot.function),
        "source": hotspot.source,
        "status": hotspot.status,
        "kind": hotspot_words.kind(hotspot, is_wait=False),
        "profiler": hotspot.profiler.title,
        "caveat": hotspot.caveat or None,
        "baseline_s": _rounded(hotspot.baseline_s, 4),
        "value_s": _rounded(hotspot.value_s, 4),
        "change_s": _rounded(hotspot.change_s, 4),
        "touched": hotspot.touched,
    }


def _hotspot_in_full(hotspot: Hotspot) -> Data:
    return {
        **_hotspot(hotspot),
        "line": hotspot.line,
        "interval_s": _all_rounded(hotspot.interval_s, 3),
        "range_s": _all_rounded(hotspot.range_s, 3),
        "share_pct": _rounded(hotspot.share_pct, 3),
        "was": hotspot.was and _frame(hotspot.was),
        "lacks": hotspot_words.how_to_get_lines(hotspot.frame) or None,
        "origin": None if hotspot.touched or not hotspot.line else hotspot_words.link_to_branch(hotspot) or None,
        "library": hotspot_words.library(hotspot) or None,
        "context": hotspot.context,
        "advice": hotspot.advice and [hotspot.advice.text, _rounded(hotspot.advice.saves_s, 3)],
    }


def _frame(frame: Frame) -> str:
    return f"{frame.place} in {hotspot_words.function_name(frame.function)}"


def _node(node: CallNode) -> list[object]:
    """Returns a node of the call tree as a list. That is smaller than an object, and a case has hundreds of nodes."""
    place = Frame(node.file, node.name, node.line).place
    times = _rounded(node.baseline_s, 4), _rounded(node.value_s, 4)
    return [
        hotspot_words.function_name(node.name),
        place,
        *times,
        node.status,
        [_node(child) for child in node.children],
    ]
