"""Prints the summary in the terminal: the answer, what changed and why, what is undecided, and then the notes."""

import sys
import textwrap
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from rich.cells import cell_len
from rich.console import Console
from rich.text import Text

from pipeline.model.report import Report, Result
from plots.terminal import kernels, table
from plots.terminal.columns import padded
from plots.wording import amounts, changed_code, measuring, notes, story, words
from plots.wording.hotspot_words import Cause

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
        kernels.lines(report, width or _WIDTH, in_full=full_table),
        _troubles(report),
        _open_questions(report),
        _notes(report, len(report.warnings) if full_table else _MOST_NOTES),
        _how_it_was_measured(report, full_table),
    )
    nonempty_lines = ([(text, style) for text, style in block if text] for block in blocks)
    for place, block in enumerate(filter(None, nonempty_lines)):
        if place:
            console.line()
        for text, style in block:
            console.print(Text(words.printable(text), style), soft_wrap=True)


def _more(count: int, noun: str) -> str:
    return f"The output folder has {words.plural(count, f'more {noun}')}." if count > 0 else ""


def _answers(report: Report) -> Iterator[_Line]:
    yield from ((f"{answer.variant}: {answer.sentence}", _STYLES[answer.tone]) for answer in story.answers(report))
    yield story.gate_line(report), "bold red" if report.tripped else ""
    yield from ((line, "yellow") for line in changed_code.gaps(report))


def _every_cell(report: Report, width: int | None, is_whole: bool) -> Iterator[_Line]:
    shown = report.judged if is_whole else report.judged[:_MOST_VALUES]
    if shown:
        yield from table.lines(shown, report, width)
    yield _more(len(report.judged) - len(shown), "result"), "dim"


def _changes(report: Report, width: int) -> Iterator[_Line]:
    all_rows = story.rows(report)
    rows = all_rows[:_MOST_ROWS]
    if not rows:
        return
    profilers = {cause.profiler for row in rows for cause in row.causes}
    heading = ""
    if profilers:
        heading = f"Cause (by {next(iter(profilers))})" if len(profilers) == 1 else "Cause"
    lines = [_Change("Test", story.subject(rows), "Change", heading, "bold")]
    lines += [line for row in rows for line in _lines_of(row, report, rows, names_profiler=len(profilers) > 1)]
    yield from _laid_out(lines, width)
    yield _more(len(all_rows) - len(rows), "changed test"), "dim"


class _Change(NamedTuple):
    """One line of the table of changes."""

    name: str
    values: str
    change: str
    cause: str
    style: str
    remarks: Sequence[str] = ()


def _lines_of(
    row: story.ChangedCase, report: Report, rows: Sequence[story.ChangedCase], *, names_profiler: bool
) -> Iterator[_Change]:
    def line(name: str, result: Result, cause: Cause | None) -> _Change:
        text = cause.text if cause else ""
        if cause and names_profiler:
            text += f" (by {cause.profiler})"
        figures = (amounts.before_and_after(result), story.change(result))
        remarks = cause.remarks_with_link if cause else ()
        return _Change(name, *figures, text, table.STYLES.get(result.verdict, ""), remarks)

    lead = row.lead
    name = f"{lead.case} on {lead.variant}" if len(report.compared) > 1 else str(lead.case)
    yield line(notes.one_line(", ".join(filter(None, (name, story.metric_label(lead, rows))))), lead, row.cause)
    for other in row.others:
        label = story.metric_label(other, rows) or other.definition.title
        yield line(f"  {label}", other, row.other_causes.get(other.metric))


def _laid_out(lines: Sequence[_Change], width: int) -> Iterator[_Line]:
    """Lays out the table of changes.

    If it is wider than `width`, each cause moves to a line below its row. If it is still too wide, each case's name
    moves to a line above.
    """
    for columns in (slice(0, 4), slice(0, 3), slice(1, 3)):
        texts = [text.rstrip() for text in padded([list(map(str, line[columns])) for line in lines], (), cell_len)]
        if max(map(cell_len, texts)) <= width:
            break
    is_name_above, is_cause_below = columns.start > 0, columns.stop < 4
    for line, text in zip(lines, texts, strict=True):
        if is_name_above:
            yield line.name, line.style
            yield f"    {text}", line.style
        else:
            yield text, line.style
        below = "; ".join(filter(None, [line.cause if is_cause_below else "", *line.remarks]))
        for part in textwrap.wrap(below, max(width - 4, 20), break_long_words=False, break_on_hyphens=False):
            yield f"    {part}", "bold" if line is lines[0] else ""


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
    all_notes = notes.general_first(report)
    yield from ((f"Note: {note}", "yellow") for note in all_notes[:most])
    yield _more(len(all_notes) - most, "note"), "yellow"


def _how_it_was_measured(report: Report, in_full: bool) -> Iterator[_Line]:
    sides = (*report.experiment.variants, *report.experiment.unaffected)
    width = max(len(side.name) for side in sides)
    lines = [f"{side.name:<{width}}  {words.variant_text(side)}" for side in sides]
    lines += [measuring.code_check_line(report), *changed_code.confirmations(report), *measuring.pairing_lines(report)]
    lines.append(amounts.about_approximate([cell for row in story.rows(report) for cell in (row.lead, *row.others)]))
    if in_full:
        lines += [words.detectable_line(report), *(words.overall_line(report, name) for name in report.compared)]
    return ((line, "dim") for line in lines)
