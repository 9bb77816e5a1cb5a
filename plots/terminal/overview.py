"""The summary in the terminal."""

import sys
from collections.abc import Iterator, Mapping, Sequence

from rich.cells import cell_len
from rich.console import Console
from rich.text import Text

from pipeline.model.report import Report, Result
from plots.exports import hotspots
from plots.terminal.columns import padded
from plots.wording import measuring, notes, words

_STYLES = {
    "worse": "bold red",
    "failed": "bold red",
    "better": "bold green",
    "inconclusive": "dim",
    "missing": "yellow",
}
_NUMERIC = ("Baseline", "Value", "Change", "Interval")
_MOST_ROWS = 40
_MOST_DETAILS = 5
_MOST_REASONS = 10


def show(report: Report) -> None:
    console = Console(highlight=False)

    def say(text: str, style: str = "") -> None:
        if text:
            console.print(Text(words.printable(text), style), soft_wrap=True)

    width = max(len(variant.name) for variant in report.experiment.variants)
    for variant in report.experiment.variants:
        say(f"{variant.name:<{width}}  {words.variant_text(variant)}")
    rows = _rows(report.judged)
    if rows:
        console.line()
        for line, style in _table(rows, report, console.width if sys.stdout.isatty() else None):
            say(line, style)
        console.line()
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
    unsettled = words.unsettled_lines(report)
    unsettled[_MOST_REASONS:] = [_more(len(unsettled[_MOST_REASONS:]), "such reason")]
    for line in (*hotspots.top_causes(report), *unsettled, *words.skipped_lines(report)):
        say(line)
    for warning in report.warnings:
        say(f"Note: {warning}", "yellow")
    for line in (measuring.code_check_line(report), *measuring.pairing_lines(report), words.detectable_line(report)):
        say(line, "dim")
    say(measuring.next_step(report))
    for name in report.compared:
        say(words.answer(report, name), "bold")
        say(words.overall_line(report, name))


def _more(count: int, noun: str) -> str:
    return f"The output folder has {words.plural(count, f'more {noun}')}." if count else ""


def _rows(results: Sequence[Result]) -> Sequence[Result]:
    if len(results) <= _MOST_ROWS:
        return results
    return [r for r in words.worst_first(results) if _is_news(r)][:_MOST_ROWS]


def _is_news(result: Result) -> bool:
    is_spare = result.is_minor and result.definition.follows
    return result.output == "differs" or not (result.verdict == "same" or is_spare)


def _columns(results: Sequence[Result], report: Report) -> dict[str, list[str]]:
    columns = {
        "Test": [notes.one_line(str(result.case)) for result in results],
        "Variant": [notes.one_line(result.variant) for result in results],
        "Metric": [result.metric for result in results],
        "Baseline": [words.marked(result.baseline, result) for result in results],
        "Value": [words.marked(result.value, result) for result in results],
        "Change": [words.percent(result.shown_pct) for result in results],
        "Interval": [words.interval(result.interval_pct) for result in results],
        "Verdict": [words.verdict_text(result) for result in results],
    }
    if not report.baseline:
        columns = {name: columns[name] for name in ("Test", "Variant", "Metric")}
        columns["Value"] = ["failed" if r.verdict == "failed" else words.number(r.value) for r in results]
    if len({result.variant for result in report.results}) == 1:
        del columns["Variant"]
    return columns


def _table(results: Sequence[Result], report: Report, width: int | None) -> Iterator[tuple[str, str]]:
    """Lines and their styles. What is too wide gets headings in place of its first columns, then loses the medians."""
    columns = _columns(results, report)
    labels = ("Test", "Variant")
    for left_out in ((), labels, (*labels, "Baseline", "Value") if report.baseline else labels):
        header, *rows = _aligned({name: cells for name, cells in columns.items() if name not in left_out})
        widest = max(map(cell_len, (header, *rows)))
        if width is None or widest <= width:
            break
    yield header, "bold"
    yield " " + "-" * (min(widest, width or widest) - 1), ""
    headings = [" on ".join(columns[name][row] for name in labels if name in columns) for row in range(len(rows))]
    for result, row, heading, above in zip(results, rows, headings, [None, *headings], strict=False):
        if left_out and heading != above:
            yield heading, ""
        yield row, _STYLES.get(result.verdict, "") if report.baseline or result.verdict == "failed" else ""


def _aligned(columns: Mapping[str, Sequence[str]]) -> list[str]:
    right = [place for place, name in enumerate(columns) if name in _NUMERIC]
    rows = [list(columns), *zip(*columns.values(), strict=True)]
    return [f" {line}".rstrip() for line in padded(rows, right, cell_len)]
