"""The numbers and sentences that every format shares."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from statistics import median

from pipeline.model.names import listing
from pipeline.model.names import plural as plural
from pipeline.model.report import Overall, Report, Result, Verdict
from pipeline.model.runs import SideInfo, Size

WORST_FIRST: tuple[Verdict, ...] = ("failed", "worse", "better", "missing", "inconclusive", "same")
LENGTHENED = "†"
"""The mark on a time that was measured on a shared CPU, and so is longer than that of a run alone."""
_WIDEST_RATIO = 20
"""An interval is too wide to show if its ends, as ratios to the baseline, differ by this factor or more."""
LARGEST_DETECTABLE_PCT = 200
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]")


def printable(text: str) -> str:
    """Replaces the characters that control a terminal, or that no file can hold."""
    return _CONTROL.sub("\ufffd", text)


def number(value: float | None) -> str:
    if value is None:
        return "-"
    if abs(value) >= 1000:
        return f"{value:.0f}"
    return f"{value:#.3g}" if 0 < abs(value) < 0.1 else f"{value:.3f}"


def marked(value: float | None, result: Result) -> str:
    """Formats a result's `baseline` or `value`, with a mark if sharing a CPU has lengthened it."""
    return number(value) + (LENGTHENED if result.lengthened and value is not None else "")


def rounded(value_pct: float) -> float:
    """Rounds a percentage to the one decimal that every format shows.

    The pages get rounded values too, since JavaScript would round a tie such as 6.25 the other way.
    """
    return round(value_pct, 1) + 0.0


def percent(value: float | None) -> str:
    return "-" if value is None else f"{rounded(value):+.1f}%"


def from_zero(result: Result) -> str:
    """Returns '0 → 12 ', with its space, for a change from zero, which has no percentage. Otherwise it is empty."""
    return f"0 → {result.value:.4g} " if result.shown_pct is None and result.difference else ""


def interval(bounds: tuple[float, float] | None) -> str:
    if bounds is None:
        return ""
    return f"[{percent(bounds[0])}, {percent(bounds[1])}]" if is_usable(bounds) else "[too wide]"


def is_usable(bounds: tuple[float, float]) -> bool:
    """Returns whether an interval is narrow enough to tell a reader anything."""
    low, high = (100 + bound for bound in bounds)
    return high < _WIDEST_RATIO * low if low > 0 else high - low < 100 * _WIDEST_RATIO


def size_text(size: Size, in_bytes: bool = False) -> str:
    if size is None:
        return "-"
    if not in_bytes:
        return str(size)
    if size >= 1 << 20:
        unit, factor = "MiB", 1 << 20
    elif size >= 1 << 10:
        unit, factor = "KiB", 1 << 10
    else:
        unit, factor = "B", 1
    return f"{size / factor:.1f}".removesuffix(".0") + f" {unit}"


def verdict_text(result: Result) -> str:
    """Returns the verdict, with the iterations that would settle it, and a remark if the output differs.

    A cell that does not count for the gate gets no such number, since the advised command does not wait for it.
    """
    text: str = result.verdict
    if result.verdict == "inconclusive" and result.counts and result.runs_needed:
        text += f" (about {result.runs_needed} iterations)"
    return f"{text}, output differs" if result.output == "differs" else text


def worst_first(results: Iterable[Result]) -> list[Result]:
    return sorted(results, key=lambda result: (WORST_FIRST.index(result.verdict), -result.extent))


def variant_text(variant: SideInfo) -> str:
    source = f"{variant.commit[:9]} ({variant.origin})" if variant.commit else variant.origin
    settings = [*(f"{name}={value}" for name, value in variant.env.items()), *variant.build_args]
    return " ".join([source, *settings]).strip()


def title(report: Report) -> str:
    variants = (*report.experiment.variants, *report.experiment.unaffected)
    names = [f"{variant.name} (uncommitted changes)" if variant.uncommitted else variant.name for variant in variants]
    return f"{', '.join(names[1:])} against {names[0]}" if report.baseline else ", ".join(names)


def answer(report: Report, variant: str) -> str:
    """Returns one line for a variant: 'pr1: 2 worse, 1 inconclusive, 9 same (12 results in 4 tests)'."""
    results = [result for result in report.judged if result.variant == variant]
    if not results:
        return f"{variant}: no results"
    cases = plural(len({result.case for result in results}), "test")
    text = f"{variant}: {tally(result.verdict for result in results)} ({plural(len(results), 'result')} in {cases})"
    if report.set_up_failed:
        return f"{text}; the baseline fails in the same way, so the set-up is at fault"
    differing = len({result.case for result in results if result.output == "differs"})
    return text + (f"; output differs in {plural(differing, 'test')}" if differing else "")


def tally(verdicts: Iterable[Verdict]) -> str:
    counts = Counter(verdicts)
    return ", ".join(f"{counts[verdict]} {verdict}" for verdict in WORST_FIRST if counts[verdict])


def _overall_text(overall: Overall) -> str:
    return f"{overall.metric} {percent(overall.estimate_pct)} {interval(overall.interval_pct)}".strip()


def overall_line(report: Report, variant: str) -> str:
    overalls = [overall for overall in report.overall if overall.variant == variant and overall.cases > 1]
    if not overalls:
        return ""
    if len({overall.cases for overall in overalls}) == 1:
        common = plural(overalls[0].cases, "common test")
        return f"Overall (geometric mean of {common}): {'; '.join(map(_overall_text, overalls))}"
    figures = (f"{_overall_text(overall)} over {plural(overall.cases, 'test')}" for overall in overalls)
    return f"Overall (geometric mean of the common tests): {'; '.join(figures)}"


def detectable_line(report: Report) -> str:
    """Returns a line with the smallest change that these runs could have shown, for each metric."""
    parts = []
    for metric in metrics_of(report, report.judged):
        limits = [
            result.detectable_pct
            for result in report.judged
            if result.metric == metric and result.detectable_pct is not None
        ]
        if limits and median(limits) < LARGEST_DETECTABLE_PCT:
            names_noisiest = median(limits) < max(limits) < LARGEST_DETECTABLE_PCT
            noisiest = f" (noisiest test {max(limits):.1f}%)" if names_noisiest else ""
            parts.append(f"{report.metrics[metric].title} {median(limits):.1f}%{noisiest}")
    return (
        f"The smallest change that these runs would reliably detect in a typical test: {'; '.join(parts)}"
        if parts
        else ""
    )


def skipped_lines(report: Report) -> list[str]:
    return [f"Skipped {test.name}: {test.skipped}" for test in report.tests if test.skipped]


def unsettled_lines(report: Report) -> list[str]:
    """Returns 'No verdict on ...' lines for the missing and inconclusive cells that more iterations would not settle.

    Cells that do not count for the gate are left out, and so are those that a failure or a warning explains.
    """
    if not report.baseline:
        return []
    cases: dict[tuple[str, str], dict[str, None]] = {}
    for result in report.judged:
        if result.verdict in ("missing", "inconclusive") and not (result.runs_needed or result.spiky):
            if result.is_withheld or result.is_minor or result.is_only_shown:
                continue
            label = str(result.case) if result.verdict == "missing" else f"{result.case} {result.metric}"
            cases.setdefault((result.variant, result.note), {})[label] = None
    return [f"No verdict on {name}: {listing(list(labels), most=5)} ({note})" for (name, note), labels in cases.items()]


def metrics_of(report: Report, results: Sequence[Result]) -> list[str]:
    present = {result.metric for result in results}
    return [metric for metric in report.metrics if metric in present]
