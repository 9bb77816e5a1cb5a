"""Writes the `view` command's output for traces: traces.html, a Chrome trace of each, and lines for the terminal."""

from dataclasses import asdict
from pathlib import Path

from pipeline.model.traces import TraceViews
from plots.exports import chrome_trace
from plots.html import page
from plots.html.trace_data import trace_data
from plots.html.trace_labels import labels_of
from plots.wording import trace_words
from plots.wording.words import printable

_STYLES = ("traces/traces.css",)


def write(views: TraceViews, folder: Path) -> list[str]:
    """Writes the files, and returns the lines for the terminal."""
    traces = views.traces
    suffixes = [""] + [f"-{number}" for number in range(2, len(traces) + 1)]
    labels = labels_of(views)
    sections = []
    lines: list[str] = []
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
            "comparisons": [
                {**asdict(comparison), "headline": trace_words.change_headline(views, comparison)}
                for comparison in views.comparisons
            ],
            "labels": list(labels.items()),
        }
        sections.append(page.Section("comparison", "Comparison", "traces/comparison.js", data, _STYLES))
    for trace, summary, suffix in zip(traces, views.summaries, suffixes, strict=True):
        chrome_trace.write(trace, folder / f"chrome_trace{suffix}.json")
        data = {**trace_data(trace, summary, labels), "timeline": f"timeline{suffix}"}
        group = trace.name if views.comparisons else ""
        for view, script in (("timeline", "traces/explorer.js"), ("summary", "traces/summary.js")):
            sections.append(page.Section(view + suffix, view.title(), script, data, _STYLES, group, shared=("range",)))
        lines += trace_words.trace_lines(trace, summary, labels)
    for comparison in views.comparisons:
        lines += trace_words.comparison_lines(views, comparison, labels)
    names = [trace.name for trace in traces]
    title = f"{', '.join(names[1:])} against {names[0]}" if views.comparisons else names[0]
    subtitle = "; ".join(
        f"{trace.format}, {len(trace.events):,} event{'s' * (len(trace.events) != 1)}" for trace in traces
    )
    page.write(folder / "traces.html", title, sections, subtitle)
    return [printable(line).replace("\n", " ") for line in lines]
