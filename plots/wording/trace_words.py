"""What the terminal and the page say about a trace, and about what changed between two."""

from collections.abc import Iterator, Mapping
from itertools import islice

from pipeline.model.traces import Change, Comparison, Summary, Trace, TraceViews
from plots.wording.gpu_quantities import counted, time_text
from plots.wording.words import percent

_NOUNS = {
    "kernel": ("kernel dispatch", "kernel dispatches"),
    "copy": ("copy", "copies"),
    "call": ("API call", "API calls"),
    "marker": ("marker", "markers"),
    "other": ("other event", "other events"),
}
_LINES = 5


def contents(trace: Trace, summary: Summary) -> str:
    """Returns a phrase such as '2 kernel dispatches, 1 copy'."""
    parts = [counted(count, *nouns) for kind, nouns in _NOUNS.items() if (count := summary.counts[kind])]
    if samples := sum(len(counter.values) for counter in trace.counters):
        parts.append(counted(samples, "counter sample"))
    return ", ".join(parts)


def headline(trace: Trace, summary: Summary, labels: Mapping[str, str]) -> str:
    """Returns the page's opening sentences: how busy the GPUs were, and which kernel took the most time."""
    sentences = []
    if work_ns := summary.work_ns[1] - summary.work_ns[0]:
        owner, busy_ns = max(summary.busy_ns.items(), key=lambda item: item[1])
        among = f", the busiest of {len(summary.busy_ns)}," if len(summary.busy_ns) > 1 else ""
        sentences.append(
            f"{trace.owner_name(owner)}{among} was busy for {busy_ns / work_ns:.1%} of the {time_text(work_ns)} "
            "from the first GPU work to the last."
        )
    if kernels_ns := _kernels_ns(summary):
        name, total = next(iter(summary.kernels.items()))
        sentences.append(f"{total.time_ns / kernels_ns:.1%} of the kernel time went to {labels.get(name, name)}.")
    return " ".join(sentences) or "This trace holds no GPU work that took any time."


def change_headline(views: TraceViews, comparison: Comparison) -> str:
    """Returns a sentence on the kernels' total time, or an empty string unless both traces have some."""
    before, after = (_kernels_ns(views.summaries[place]) for place in (0, comparison.trace))
    if not (before and after):
        return ""
    change = percent(100 * (after - before) / before)
    return f"The time of all kernels went from {time_text(before)} to {time_text(after)} ({change})."


def trace_lines(trace: Trace, summary: Summary, labels: Mapping[str, str]) -> Iterator[str]:
    """Yields the lines that the terminal shows for a trace."""
    yield f"{trace.name} ({trace.format}, {time_text(trace.length_ns)}): {contents(trace, summary)}"
    if work_ns := summary.work_ns[1] - summary.work_ns[0]:
        for owner, busy_ns in summary.busy_ns.items():
            yield (
                f"  {trace.owner_name(owner)}: busy for {time_text(busy_ns)} ({busy_ns / work_ns:.1%}) "
                f"of the {time_text(work_ns)} from the first GPU work to the last"
            )
    if summary.kernels:
        yield f"  {'Time':>10} {'Calls':>9}  Kernel"
    for name, total in islice(summary.kernels.items(), _LINES):
        yield f"  {time_text(total.time_ns):>10} {total.count:>9,}  {labels.get(name, name)}"
    yield from (f"  Note: {note}" for note in trace.notes)


def comparison_lines(views: TraceViews, comparison: Comparison, labels: Mapping[str, str]) -> Iterator[str]:
    """Yields the lines that the terminal shows for a later trace against the first."""
    yield f"{views.traces[comparison.trace].name} against {views.traces[0].name} (one run each, so no verdict):"
    if sentence := change_headline(views, comparison):
        yield f"  {sentence}"
    changed = [change for change in comparison.changes if change.before != change.after]
    if changed:
        yield f"  {'Change in time':>20} {'Count':>16}  What"
    elif comparison.changes:
        yield "  Counts and times are equal."
    yield from (_change_line(change, labels) for change in changed[:_LINES])
    yield from (f"  Note: {note}" for note in comparison.notes)


def _change_line(change: Change, labels: Mapping[str, str]) -> str:
    time = ("+" if change.change_ns >= 0 else "-") + time_text(abs(change.change_ns))
    if not change.before.count:
        share = "new"
    elif not change.after.count:
        share = "gone"
    else:
        share = percent(change.change_pct)
    counts = f"{change.before.count:,} -> {change.after.count:,}"
    return f"  {time:>10} {share:>9} {counts:>16}  {change.kind} {labels.get(change.name, change.name)}"


def _kernels_ns(summary: Summary) -> int:
    return sum(total.time_ns for total in summary.kernels.values())
