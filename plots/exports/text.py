"""Writes heatmap_summary.txt and per_test/<test>.txt, which have rocSHMEM's tables and then the verdicts."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from pipeline.model.names import file_name, plural
from pipeline.model.report import Report, Result, Series
from pipeline.model.runs import Case, TestInfo
from plots.exports import curve_tables
from plots.wording import changed_code, measuring, story, words
from plots.wording.notes import notes_by_test, one_line


def write(report: Report, folder: Path) -> None:
    if report.compared:
        _save(folder / "heatmap_summary.txt", _summary(report))
    notes = notes_by_test(report)
    details: dict[str, list[str]] = defaultdict(list)
    for name, lines in _details(report):
        details[name] += lines
    for test in report.tests:
        if report.results_of[test.name]:
            lines = [
                *_per_test(report, test, details[test.name]),
                *(f"\nNote: {note}" for note in notes.get(test.name, ())),
            ]
            _save(folder / "per_test" / f"{file_name(test.name)}.txt", lines)


def _save(path: Path, lines: Iterable[str]) -> None:
    path.parent.mkdir(exist_ok=True)
    path.write_text(words.printable("".join(f"{line.rstrip()}\n" for line in lines)), encoding="utf-8")


def _summary(report: Report) -> Iterator[str]:
    of_curves = [result for result in report.results if result.definition.of_curve]
    timed = [result for result in report.results if not result.definition.of_curve]
    if of_curves:
        yield from (*curve_tables.summary(report, of_curves), "")
    yield from ("=" * 80, f"{'VERDICTS' if of_curves else 'SUMMARY'}: {words.title(report)}", "=" * 80)
    yield from (f"{variant.name}: {words.variant_text(variant)}" for variant in report.experiment.variants)
    yield ""
    yield story.headline(report)
    for name in report.compared:
        yield from filter(None, (words.answer(report, name), words.overall_line(report, name)))
    yield from filter(
        None,
        [
            *changed_code.gaps(report),
            *changed_code.confirmations(report),
            measuring.code_check_line(report),
            *measuring.pairing_lines(report),
            words.detectable_line(report),
            measuring.next_step(report),
        ],
    )
    if timed:
        yield from ("", *_values(report, timed))
    yield from ("", "Verdicts, worst first", "-" * 80)
    yield from _verdicts(words.worst_first(report.judged))
    yield from (line for _, lines in _details(report) for line in lines)
    yield ""
    yield from (*words.skipped_lines(report), *words.unsettled_lines(report))
    yield from (f"Note: {warning}" for warning in report.warnings)


def _per_test(report: Report, test: TestInfo, details: Sequence[str]) -> Iterator[str]:
    results = report.results_of[test.name]
    yield from (f"Test: {one_line(test.name)}", "=" * 72, test.command, "Salient Metrics", "-" * 40)
    if all(result.definition.of_curve for result in results):
        yield from curve_tables.of_test(report, test)
    else:
        yield from _values(report, results)
    if report.compared:
        yield from ("", "Verdicts", "-" * 40)
        yield from _verdicts(results)
        yield from measuring.pairing_lines(report, test.name)
    yield from details
    for variant in report.experiment.variants:
        yield from _filtering(
            test, [series for series in report.series_of[test.name] if series.variant == variant.name]
        )


def _values(report: Report, results: Sequence[Result]) -> Iterator[str]:
    names = report.compared or report.experiment.side_names
    rows: dict[tuple[Case, str], list[Result]] = {}
    for result in results:
        rows.setdefault((result.case, result.metric), []).append(result)
    table = [["Test", "Metric", report.baseline or "", *(cell for name in names for cell in (name, ""))]]
    for (case, metric), cells in rows.items():
        row = [str(case), metric, words.marked(cells[0].baseline, cells[0]) if report.baseline else ""]
        for result in cells:
            absent = result.verdict if report.baseline else ""
            row += [
                words.marked(result.value, result),
                absent if result.change_pct is None else words.percent(result.change_pct),
            ]
        table.append(row)
    return aligned(table, text_columns=2)


def _verdicts(results: Sequence[Result]) -> Iterator[str]:
    table = [["Test", "Variant", "Metric", "Verdict", "Change", "Interval", "Runs", "Outliers", "Output"]]
    table += [
        [
            *(str(result.case), result.variant, result.metric, words.verdict_text(result)),
            *(
                words.percent(result.shown_pct),
                words.interval(result.interval_pct),
                str(result.runs),
                str(result.outliers),
                result.output,
            ),
        ]
        for result in results
    ]
    return aligned(table, text_columns=4)


def _details(report: Report) -> Iterator[tuple[str, list[str]]]:
    """Yields a test's name and the lines to print, for each failure and each output that is not the same."""
    for failure in report.failures:
        yield failure.case.test, ["", f"FAILED {failure.case}: {failure.variant} {failure.reason}", failure.stderr]
    for check in report.outputs:
        if check.status != "same":
            yield check.case.test, ["", f"Output of {check.case} on {check.variant}: {check.status}", check.detail]


def _filtering(test: TestInfo, all_series: Sequence[Series]) -> Iterator[str]:
    """Yields a table of what the IQR outlier filter kept, for each series.

    Curves, and the metrics that are computed from them, are left to `curve_tables`.
    """
    for series in all_series:
        if not series.definition.of_curve and series.definition.role != "curve":
            yield from (
                "",
                f"IQR Filtering — {series.variant}, {series.metric} ({plural(len(series.rounds), 'sample')} per size)",
            )
            table = [["size", "n_total", "n_kept", "low_fence", "high_fence", "median"]]
            for column, size in enumerate(series.sizes):
                counts = (sum(map(math.isfinite, series.values[:, column])), series.kept[:, column].sum())
                figures = (series.low_fence[column], series.high_fence[column], series.median[column])
                shown = (words.number(value) if math.isfinite(value) else "-" for value in figures)
                table.append([words.size_text(size, test.sizes_are_bytes), *map(str, counts), *shown])
            yield from aligned(table, text_columns=0)


def aligned(table: Sequence[Sequence[str]], text_columns: int) -> Iterator[str]:
    """Yields a table's lines, with a rule under the header.

    The first `text_columns` columns are aligned left, and the others right.
    """
    table = [[cell if cell.isprintable() else one_line(cell) for cell in row] for row in table]
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    form = "  ".join(f"{{:{'<' if place < text_columns else '>'}{width or 1}}}" for place, width in enumerate(widths))
    yield form.format(*table[0])
    yield "-" * (sum(widths) + 2 * len(widths) - 2)
    yield from (form.format(*row) for row in table[1:])
