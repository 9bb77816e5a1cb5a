"""The table of every cell, for --full-table and for a report that has no baseline."""

from collections.abc import Iterator, Mapping, Sequence

from rich.cells import cell_len

from pipeline.model.report import Report, Result
from plots.terminal.columns import padded
from plots.wording import notes, words

STYLES = {
    "worse": "bold red",
    "failed": "bold red",
    "better": "bold green",
    "inconclusive": "dim",
    "missing": "yellow",
}
_NUMERIC = ("Baseline", "Value", "Change", "Interval")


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
        columns["Value"] = [
            "failed" if result.verdict == "failed" else words.number(result.value) for result in results
        ]
    if len({result.variant for result in report.results}) == 1:
        del columns["Variant"]
    return columns


def lines(results: Sequence[Result], report: Report, width: int | None) -> Iterator[tuple[str, str]]:
    """Yields the table's lines, each with its style.

    If the table is too wide, the test and the variant become headings above their rows. If it is still too wide, it
    loses the two columns of medians.
    """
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
        yield row, STYLES.get(result.verdict, "") if report.baseline or result.verdict == "failed" else ""


def _aligned(columns: Mapping[str, Sequence[str]]) -> list[str]:
    right = [place for place, name in enumerate(columns) if name in _NUMERIC]
    rows = [list(columns), *zip(*columns.values(), strict=True)]
    return [f" {line}".rstrip() for line in padded(rows, right, cell_len)]
