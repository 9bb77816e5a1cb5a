"""The summary in the terminal."""

import sys
from collections.abc import Sequence

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from pipeline.model.report import Report, Result
from plots import notes, words
from plots.exports import hotspots

_STYLES = {
    "worse": "bold red",
    "failed": "bold red",
    "better": "bold green",
    "inconclusive": "dim",
    "missing": "yellow",
}
_MOST_ROWS = 40
_MOST_DETAILS = 5


def show(report: Report) -> None:
    console = Console(width=None if sys.stdout.isatty() else 160, highlight=False)

    def say(text: str, style: str = "") -> None:
        if text:
            console.print(Text(words.printable(text), style), soft_wrap=True)

    width = max(len(variant.name) for variant in report.experiment.variants)
    for variant in report.experiment.variants:
        say(f"{variant.name:<{width}}  {words.variant_text(variant)}")
    rows = _rows(report.judged)
    if rows:
        console.print(_table(rows, report))
    say(_more(len(report.judged) - len(rows), "cell"), "dim")
    failures, left = notes.failures(report, _MOST_DETAILS)
    for failure in failures:
        say(f"FAILED {failure.case}: {failure.variant} {failure.reason}", "bold red")
        say(failure.stderr)
    say(_more(left, "failure"), "bold red")
    checks, left = notes.differing_outputs(report, _MOST_DETAILS)
    for check in checks:
        say(f"Output differs in {check.case} on {check.variant}:", "bold yellow")
        say(check.detail)
    say(_more(left, "differing output"), "bold yellow")
    for line in (*hotspots.top_causes(report), *words.unsettled_lines(report), *words.skipped_lines(report)):
        say(line)
    for warning in report.warnings:
        say(f"Note: {warning}", "yellow")
    say(words.detectable_line(report), "dim")
    for name in report.compared:
        say(words.answer(report, name), "bold")
        say(words.overall_line(report, name))


def _more(count: int, noun: str) -> str:
    return f"The output folder has {words.plural(count, f'more {noun}')}." if count else ""


def _rows(results: Sequence[Result]) -> Sequence[Result]:
    if len(results) <= _MOST_ROWS:
        return results
    return [r for r in words.worst_first(results) if r.verdict != "same" or r.output == "differs"][:_MOST_ROWS]


def _table(results: Sequence[Result], report: Report) -> Table:
    columns = {
        "Test": [str(result.case) for result in results],
        "Variant": [result.variant for result in results],
        "Metric": [result.metric for result in results],
        "Baseline": [words.number(result.baseline) for result in results],
        "Value": [words.number(result.value) for result in results],
        "Change": [words.percent(result.change_pct) for result in results],
        "Interval": [words.interval(result.interval_pct) for result in results],
        "Verdict": [words.verdict_text(result) for result in results],
    }
    if not report.baseline:
        columns = {name: columns[name] for name in ("Test", "Variant", "Metric")}
        columns["Value"] = ["failed" if r.verdict == "failed" else words.number(r.value) for r in results]
    elif len(report.compared) == 1:
        del columns["Variant"]
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True)
    for name in columns:
        numeric = name in ("Baseline", "Value", "Change", "Interval")
        table.add_column(name, justify="right" if numeric else "left", overflow="fold", no_wrap=name == "Change")
    for result, *cells in zip(results, *columns.values(), strict=True):
        style = _STYLES.get(result.verdict, "") if report.baseline or result.verdict == "failed" else ""
        table.add_row(*(Text(words.printable(cell)) for cell in cells), style=style)
    return table
