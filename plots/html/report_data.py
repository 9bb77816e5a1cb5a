"""A report as the data of its page. Verdicts, their order and the sentences about them are all settled here."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable

import numpy as np

from pipeline.model.hotspots import CallNode, Explanation, Frame, Hotspot
from pipeline.model.metrics import Metric
from pipeline.model.report import Failure, Overall, Report, Result, Series
from plots.wording import amounts, changed_code, hotspot_words, measuring, notes, story, words

Data = dict[str, object]
_UNCHANGED_IN_OVERVIEW = 3
_LONGEST_NOTE = 240


def overview(report: Report) -> Data:
    ordered = words.worst_first(report.results)
    cases = dict.fromkeys([*(result.case for result in report.results), *(f.case for f in report.failures)])
    sentence, _, command = story.settling(report).partition(": ")
    own_failures = {(failure.case, failure.variant) for failure in report.failures}
    return {
        "baseline": report.baseline,
        "compared": report.compared,
        "variants": [variant.name for variant in report.experiment.variants],
        "verdicts": words.WORST_FIRST,
        "metrics": [_metric(metric) for metric in report.metrics.values()],
        "answers": [_answer(report, answer) for answer in story.answers(report)],
        "gate": story.gate_line(report) or None,
        "not_run": changed_code.gaps(report),
        "changes": _rows(report),
        "undecided": list(story.undecided(report)),
        "detectable": words.detectable_line(report),
        "pairing": measuring.pairing_lines(report),
        "next_step": {"sentence": sentence or None, "command": command or None},
        "unchanged": _unchanged(report),
        "warnings": [_folded(note) for note in notes.general_first(report)],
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
    explanations = defaultdict(list)
    for explanation in report.explanations:
        explanations[explanation.case.test].append(_explanation(explanation))
    return [
        {
            "name": test.name,
            "command": test.command,
            "skipped": test.skipped,
            "size_label": test.size_label,
            "sizes_are_bytes": test.sizes_are_bytes,
            "series": [_series(series) for series in report.series_of[test.name]],
            "explanations": explanations[test.name],
        }
        for test in report.tests
    ]


def _short(value: float | None, digits: int = 6) -> float | None:
    """The digits beyond these are noise, and would be most of the page's size."""
    return None if value is None or not math.isfinite(value) else float(f"{value:.{digits}g}")


def _all_short(values: Iterable[float] | None, digits: int = 6) -> list[float | None] | None:
    return None if values is None else [_short(value, digits) for value in values]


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


def _answer(report: Report, answer: story.Answer) -> Data:
    overall = [one for one in report.overall if one.variant == answer.variant and one.cases > 1]
    return {
        **answer._asdict(),
        "overall": [{"metric": one.metric, **_change(one), "cases": one.cases} for one in overall],
    }


def _rows(report: Report) -> list[Data]:
    rows = story.rows(report)

    def line(result: Result) -> Data:
        texts = {"values": amounts.before_and_after(result), "change": story.change(result)}
        label = result.definition.title + ", does not gate" * result.is_only_shown
        return {"metric": result.metric, "verdict": result.verdict, "label": label, **texts}

    return [
        {
            **row.lead.case._asdict(),
            "variant": row.lead.variant,
            "lines": [line(result) for result in (row.lead, *row.others)],
            "cause": row.cause and row.cause._asdict(),
        }
        for row in rows
    ]


def _unchanged(report: Report) -> str:
    """A case is unchanged if every metric that has a say is."""
    counted = [result for result in report.judged if result.counts]
    others = {(result.case, result.variant) for result in counted if result.verdict != "same"}
    same = Counter(variant for _, variant in {(result.case, result.variant) for result in counted} - others)
    counts = [
        words.plural(same[name], "case") + f" on {name}" * (len(report.compared) > 1)
        for name in report.compared
        if same[name]
    ]
    return f"Unchanged: {', '.join(counts)}." if counts else ""


def _folded(note: str) -> tuple[str, str]:
    """What is shown at once, and the rest. A long note is a list or several sentences, and is cut after one of them."""
    end = max(note.rfind(mark, 0, _LONGEST_NOTE) for mark in ("; ", ". "))
    return (note[: end + 1], note[end + 2 :]) if len(note) > _LONGEST_NOTE and end > 0 else (note, "")


def _failure(failure: Failure) -> Data:
    stderr = words.printable(failure.stderr)
    return {**failure.case._asdict(), "variant": failure.variant, "reason": failure.reason, "stderr": stderr}


def _failed(report: Report) -> Data:
    """For the summary, where a test that fails at every size must leave room for another."""
    first, left = notes.failures(report, len(report.failures))
    more = f"{words.plural(left, 'more failure')} of these tests, at other sizes" if left else None
    return {"first": [_failure(failure) for failure in first], "more": more}


def _change(one: Result | Overall) -> Data:
    bounds = one.interval_pct
    shown = one.shown_pct if isinstance(one, Result) else one.estimate_pct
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
        "baseline": _short(result.baseline),
        "value": _short(result.value),
        **_change(result),
        "factor": f"{times} {amounts.direction(result)}" if (times := amounts.factor(result)) else None,
        "threshold_pct": result.threshold_pct,
        "verdict": result.verdict,
        "baseline_failed": result.verdict == "failed" and not has_failed,
        "runs": result.runs,
        "outliers": result.outliers,
        "output": result.output,
        "paired": result.paired,
        "pairing": result.pairing,
        "lengthened": result.lengthened,
        "detectable_pct": _short(result.detectable_pct, 3)
        if (result.detectable_pct or 0) < words.LARGEST_DETECTABLE_PCT
        else None,
        "runs_needed": result.runs_needed,
        "note": result.note,
    }


def _series(series: Series) -> Data:
    """A list of values by round for each size. An outlier is its size's place and its round's."""
    return {
        "variant": series.variant,
        "metric": series.metric,
        "sizes": series.sizes,
        "rounds": [number for _, number in series.rounds],
        "values": [_all_short(column) for column in series.values.T.tolist()],
        "outliers": np.argwhere((np.isfinite(series.values) & ~series.kept).T).tolist(),
        "median": _all_short(series.median.tolist()),
    }


def _leading(explanation: Explanation) -> list[Hotspot]:
    others = [hotspot for hotspot in (*explanation.hotspots, *explanation.waits) if not hotspot.changed]
    others.sort(key=lambda hotspot: -(hotspot.value_s or 0))
    return [*explanation.changes, *others[:_UNCHANGED_IN_OVERVIEW]]


def _explanation(explanation: Explanation) -> Data:
    def side(split: Iterable[float] | None, rounds: int) -> Data | None:
        return {"parts_s": _all_short(split), "rounds": rounds} if split else None

    it = explanation
    return {
        "size": it.case.size,
        "variant": it.variant,
        "baseline": it.baseline,
        "before": side(it.baseline_split, it.baseline_rounds),
        "after": side(it.split, it.rounds),
        "profiler": it.profiler.title,
        "credit": hotspot_words.credit(it),
        "lines": [_hotspot_in_full(hotspot) for hotspot in it.hotspots],
        "functions": [_hotspot_in_full(hotspot) for hotspot in it.functions],
        "waits": [_hotspot_in_full(hotspot) for hotspot in it.waits],
        "tree": it.tree and _node(it.tree),
    }


def _hotspot(hotspot: Hotspot) -> Data:
    return {
        "place": hotspot.place,
        "function": hotspot.function,
        "source": hotspot.source,
        "status": hotspot.status,
        "kind": hotspot_words.kind(hotspot, is_wait=False),
        "profiler": hotspot.profiler.title,
        "caveat": hotspot.caveat or None,
        "baseline_s": _short(hotspot.baseline_s, 4),
        "value_s": _short(hotspot.value_s, 4),
        "change_s": _short(hotspot.change_s, 4),
        "touched": hotspot.touched,
    }


def _hotspot_in_full(hotspot: Hotspot) -> Data:
    return {
        **_hotspot(hotspot),
        "line": hotspot.line,
        "interval_s": _all_short(hotspot.interval_s, 3),
        "range_s": _all_short(hotspot.range_s, 3),
        "share_pct": _short(hotspot.share_pct, 3),
        "was": hotspot.was and _frame(hotspot.was),
        "origin": None if hotspot.touched else hotspot_words.link_to_branch(hotspot) or None,
        "library": hotspot_words.library(hotspot) or None,
        "context": hotspot.context,
        "advice": hotspot.advice and [hotspot.advice.text, _short(hotspot.advice.saves_s, 3)],
    }


def _frame(frame: Frame) -> str:
    return f"{frame.file}:{frame.line} in {frame.function}"


def _node(node: CallNode) -> list[object]:
    """A list, since there are hundreds for each case."""
    place = f"{node.file}:{node.line}" if node.file else ""
    times = _short(node.baseline_s, 4), _short(node.value_s, 4)
    return [node.name, place, *times, node.status, [_node(child) for child in node.children]]
