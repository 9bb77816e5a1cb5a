"""The summary in the terminal: the answer, what changed and why, what is open, and then the notes."""

import sys
import textwrap
from collections.abc import Iterator, Sequence

from rich.cells import cell_len
from rich.console import Console
from rich.text import Text

from pipeline.model.report import Report
from plots.terminal import table
from plots.terminal.columns import padded
from plots.wording import amounts, measuring, notes, story, words

_Line = tuple[str, str]
"""A text and its style."""
_STYLES = {**table.STYLES, "warning": "bold yellow", "inconclusive": "bold", "same": "bold"}
_WIDTH = 100
_MOST_ROWS = 20
_MOST_VALUES = 40
_MOST_DETAILS = 5
_MOST_NOTES = 6


def show(report: Report, *, full_table: bool = False) -> None:
    console = Console(highlight=False)
    width = console.width if sys.stdout.isatty() else None
    blocks = (
        _answers(report),
        _every_cell(report, width, full_table) if full_table or not report.baseline else (),
        _changes(report, width or _WIDTH),
        _troubles(report),
        _open_questions(report),
        _notes(report, len(report.warnings) if full_table else _MOST_NOTES),
        _how_it_was_measured(report, full_table),
    )
    for place, block in enumerate(filter(None, ([line for line in block if line[0]] for block in blocks))):
        if place:
            console.line()
        for text, style in block:
            console.print(Text(words.printable(text), style), soft_wrap=True)


def _more(count: int, noun: str) -> str:
    return f"The output folder has {words.plural(count, f'more {noun}')}." if count > 0 else ""


def _answers(report: Report) -> Iterator[_Line]:
    yield from ((f"{one.variant}: {one.sentence}", _STYLES[one.tone]) for one in story.answers(report))
    yield story.gate_line(report), "bold red"


def _every_cell(report: Report, width: int | None, is_whole: bool) -> Iterator[_Line]:
    shown = report.judged if is_whole else report.judged[:_MOST_VALUES]
    if shown:
        yield from table.lines(shown, report, width)
    yield _more(len(report.judged) - len(shown), "cell"), "dim"


def _changes(report: Report, width: int) -> Iterator[_Line]:
    found = story.rows(report)
    rows = found[:_MOST_ROWS]
    if not rows:
        return
    profilers = {row.cause.profiler for row in rows if row.cause}
    heading = "" if not profilers else f"Cause (by {next(iter(profilers))})" if len(profilers) == 1 else "Cause"
    cells = [["Case", story.subject(rows), "Change", heading], *_cells(report, rows, len(profilers) > 1)]
    starts = [line.rstrip() for line in padded([[*line[:3], ""] for line in cells], (), cell_len)]
    indent = max(map(cell_len, starts)) + 2
    is_beside = indent + max(cell_len(line[3]) for line in cells) <= width
    yield starts[0] + (" " * (indent - cell_len(starts[0])) + heading if is_beside and heading else ""), "bold"
    lines = iter(zip(starts[1:], cells[1:], strict=True))
    for row in rows:
        start, (*_, cause) = next(lines)
        yield (
            start + (" " * (indent - cell_len(start)) + cause if is_beside and cause else ""),
            table.STYLES[row.lead.verdict],
        )
        below = "; ".join(filter(None, [cause * (not is_beside), *(row.cause.remarks if row.cause else ())]))
        yield from ((next(lines)[0], table.STYLES.get(other.verdict, "")) for other in row.others)
        for text in textwrap.wrap(below, max(width - 4, 20), break_long_words=False, break_on_hyphens=False):
            yield f"    {text}", ""
    if not is_beside and len(profilers) == 1:
        yield f"The causes are by {next(iter(profilers))}.", "dim"
    yield _more(len(found) - len(rows), "changed case"), "dim"


def _cells(report: Report, rows: Sequence[story.Row], names_profiler: bool) -> Iterator[list[str]]:
    for lead, others, cause in rows:
        name = f"{lead.case} on {lead.variant}" if len(report.compared) > 1 else str(lead.case)
        label = story.metric_label(lead, rows)
        text = (cause.text + f" (by {cause.profiler})" * names_profiler) if cause else ""
        name = notes.one_line(f"{name}, {label}" if label else name)
        yield [name, amounts.before_and_after(lead), story.change(lead), text]
        for other in others:
            label = story.metric_label(other, rows) or amounts.title(other.definition)
            yield [f"  {label}", amounts.before_and_after(other), story.change(other), ""]


def _troubles(report: Report) -> Iterator[_Line]:
    failures, left = notes.failures(report, _MOST_DETAILS)
    for failure in failures:
        yield f"FAILED {failure.case}: {failure.variant} {failure.reason}", "bold red"
        yield failure.stderr, ""
    yield _more(left, "failure"), "bold red"
    checks, left = notes.differing_outputs(report, _MOST_DETAILS)
    for check in checks:
        yield f"Output differs in {check.case} on {check.variant}:", "bold yellow"
        yield check.detail, ""
    yield _more(left, "differing output"), "bold yellow"


def _open_questions(report: Report) -> Iterator[_Line]:
    for lines, noun in ((list(story.undecided(report)), "such reason"), (words.skipped_lines(report), "skipped test")):
        yield from ((line, "") for line in lines[:_MOST_DETAILS])
        yield _more(len(lines) - _MOST_DETAILS, noun), ""
    yield story.settling(report), "bold"


def _notes(report: Report, most: int) -> Iterator[_Line]:
    found = notes.general_first(report)
    yield from ((f"Note: {note}", "yellow") for note in found[:most])
    yield _more(len(found) - most, "note"), "yellow"


def _how_it_was_measured(report: Report, in_full: bool) -> Iterator[_Line]:
    sides = (*report.experiment.variants, *report.experiment.unaffected)
    width = max(len(side.name) for side in sides)
    lines = [f"{side.name:<{width}}  {words.variant_text(side)}" for side in sides]
    lines += [measuring.code_check_line(report), *measuring.pairing_lines(report)]
    if in_full:
        lines += [words.detectable_line(report), *(words.overall_line(report, name) for name in report.compared)]
    return ((line, "dim") for line in lines)
