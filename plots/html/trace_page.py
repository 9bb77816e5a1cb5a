"""Writes the `view` command's output for traces: traces.html, a Chrome trace of each, and lines for the terminal."""

from dataclasses import asdict
from itertools import islice
from pathlib import Path

from pipeline.model.traces import Comparison, Summary, Trace, TraceViews
from plots.exports import chrome_trace
from plots.html import page
from plots.html.trace_data import trace_data
from plots.html.trace_labels import labels_of
from plots.wording.words import percent, printable

_STYLES = ("traces/traces.css",)
_NOUNS = {"call": "API calls", "marker": "markers", "kernel": "kernels", "copy": "copies", "other": "others"}
_LINES = 5


def write(views: TraceViews, folder: Path) -> list[str]:
    """Writes the files, and returns the lines for the terminal."""
    traces = views.traces
    suffixes = [""] + [f"-{number}" for number in range(2, len(traces) + 1)]
    labels = labels_of(views)
    sections, lines = [], []
    if views.comparisons:
        data = {
            "traces": [
                {
                    "name": trace.name,
                    "timeline": f"timeline{suffix}",
                    "notes": [f"{trace.name}: {note}" for note in trace.notes],
                }
                for trace, suffix in zip(traces, suffixes, strict=True)
            ],
            "comparisons": [asdict(comparison) for comparison in views.comparisons],
            "labels": list(labels.items()),
        }
        sections.append(page.Section("comparison", "Comparison", "traces/comparison.js", data, _STYLES))
    for trace, summary, suffix in zip(traces, views.summaries, suffixes, strict=True):
        chrome_trace.write(trace, folder / f"chrome_trace{suffix}.json")
        data = {**trace_data(trace, summary, labels), "timeline": f"timeline{suffix}"}
        group = trace.name if views.comparisons else ""
        for view, script in (("timeline", "traces/explorer.js"), ("summary", "traces/summary.js")):
            sections.append(page.Section(view + suffix, view.title(), script, data, _STYLES, group, shared=("range",)))
        lines += _trace_lines(trace, summary, labels)
    for comparison in views.comparisons:
        lines += _comparison_lines(views, comparison, labels)
    names = [trace.name for trace in traces]
    title = f"{', '.join(names[1:])} against {names[0]}" if views.comparisons else names[0]
    subtitle = "; ".join(
        f"{trace.format}, {len(trace.events):,} event{'s' * (len(trace.events) != 1)}" for trace in traces
    )
    page.write(folder / "traces.html", title, sections, subtitle)
    return [printable(line).replace("\n", " ") for line in lines]


def _trace_lines(trace: Trace, summary: Summary, labels: dict[str, str]) -> list[str]:
    counts = {_NOUNS[kind]: count for kind, count in summary.counts.items()}
    counts["counter samples"] = sum(len(counter.values) for counter in trace.counters)
    length_ns = trace.window_ns[1] - trace.window_ns[0]
    held = ", ".join(f"{noun} {count:,}" for noun, count in counts.items() if count)
    lines = [f"{trace.name} ({trace.format}, {_time(length_ns)}): {held}"]
    if work_ns := summary.work_ns[1] - summary.work_ns[0]:
        lines += [
            f"  {trace.owner_name(owner)}: busy for {_time(busy_ns)} ({100 * busy_ns / work_ns:.1f}%) "
            f"of the {_time(work_ns)} from the first GPU work to the last"
            for owner, busy_ns in summary.busy_ns.items()
        ]
    for name, total in islice(summary.kernels.items(), _LINES):
        lines.append(f"  {_time(total.time_ns):>10} {total.count:>9,} × {labels.get(name, name)}")
    return lines + [f"  Note: {note}" for note in trace.notes]


def _comparison_lines(views: TraceViews, comparison: Comparison, labels: dict[str, str]) -> list[str]:
    lines = [f"{views.traces[comparison.trace].name} against {views.traces[0].name} (one run each, so no verdict):"]
    changed = [change for change in comparison.changes if change.before != change.after]
    for change in changed[:_LINES]:
        time = ("+" if change.change_ns >= 0 else "-") + _time(abs(change.change_ns))
        if not change.before.count:
            share = "new"
        elif not change.after.count:
            share = "gone"
        else:
            share = percent(change.change_pct)
        counts = f"{change.before.count:,} -> {change.after.count:,}"
        lines.append(f"  {time:>10} {share:>9} {counts:>16} × {change.kind} {labels.get(change.name, change.name)}")
    if comparison.changes and not changed:
        lines.append("  Counts and times are equal.")
    return lines + [f"  Note: {note}" for note in comparison.notes]


def _time(ns: int) -> str:
    units = (("s", 10**9), ("ms", 10**6), ("us", 10**3))
    unit, factor = next(((unit, factor) for unit, factor in units if ns >= factor), ("ns", 1))
    return f"{ns / factor:,.0f} {unit}" if ns >= 1000 * factor else f"{ns / factor:.4g} {unit}"
