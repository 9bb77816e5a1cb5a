"""The cause of a change in a GPU kernel's time: how often it ran, what the compiler made of it, and its counters."""

from collections.abc import Iterator, Sequence

from pipeline.model.kernel_times import COUNTERS, DISPATCHES, PER_DISPATCH, Counters, KernelCause, Move
from pipeline.model.kernels import KernelChange
from pipeline.model.profilers import TRACER
from pipeline.model.report import Report, Result
from plots.wording import amounts, kernel_words
from plots.wording.hotspot_words import Cause
from plots.wording.workload_words import BOUND_LABELS

_MOST_ARCHITECTURES = 2


def cause(report: Report, found: KernelCause) -> Cause:
    cells = {
        result.metric: result
        for result in report.results_of[found.case.test]
        if (result.case, result.variant) == (found.case, found.variant)
    }
    remarks = list(_compiled(found.compiled))
    link = ""
    if found.counters:
        remarks += _counted(found.counters)
        link = "#gpu-comparison?a={}&b={}".format(*found.counters.workloads)
    text = _dispatches(cells.get(DISPATCHES), cells.get(PER_DISPATCH))
    return Cause("", text, tuple(remarks), TRACER, found.case, link=link)


def _dispatches(count: Result | None, each: Result | None) -> str:
    """Tells a changed number of dispatches from a changed time per dispatch."""
    if not (count and each and count.baseline and count.value):
        return "the time of one dispatch"
    times = amounts.before_and_after(each)
    if count.baseline == count.value:
        return f"the time per dispatch: {times}, in {count.value:,.0f} as before"
    number = f"{count.baseline:,.0f} → {count.value:,.0f}"
    if each.verdict == "same":
        return f"the number of dispatches: {number}, and each takes as long as before"
    if count.verdict == "same":
        return f"the time per dispatch: {times}, in about as many dispatches ({number})"
    if each.verdict == "inconclusive":
        return f"the number of dispatches: {number}; the time of each is undecided ({times})"
    return f"both the number of dispatches ({number}) and the time of each ({times})"


def _compiled(changes: Sequence[KernelChange]) -> Iterator[str]:
    differing = [finding.change for finding in kernel_words.findings(changes) if finding.change.status != "same"]
    if changes and not differing:
        yield "its compiled code is the same as on the baseline"
    for change in differing[:_MOST_ARCHITECTURES]:
        kernel = change.latest.kernel
        source = f" ({kernel.source})" if kernel.source else ""
        yield f"as compiled for {kernel.arch}, it {kernel_words.what_changed(change)}{source}"


def _counted(counters: Counters) -> Iterator[str]:
    moves = ", ".join(map(_move, counters.moves)) or "no main metric moved"
    yield f"in one profile of each version by {COUNTERS}: {moves}"
    if (bound := counters.bound) and bound.kind != "unknown":
        yield f"it is now {BOUND_LABELS[bound.kind].lower()}. {bound.reason.rstrip('.')}"
    elif bound:
        yield f"what bounds it cannot be told. {bound.reason.rstrip('.')}"


def _move(move: Move) -> str:
    before, after = (f"{value:,.0f}" if value >= 1000 else f"{value:.3g}" for value in (move.baseline, move.value))
    unit = "%" if move.unit.lower() in ("pct", "percent", "%") else f" {move.unit}".rstrip()
    return f"{move.name} {before} → {after}{unit}"
