"""The part of the terminal's summary that is about GPU kernels."""

import textwrap
from collections.abc import Iterator, Sequence

from rich.cells import cell_len

from pipeline.model.kernels import Assessed, Figures
from pipeline.model.names import plural
from pipeline.model.report import Report
from plots.terminal import table
from plots.terminal.columns import padded
from plots.wording import kernel_words
from plots.wording.notes import one_line

_MOST_FAMILIES, _MOST_OF_A_FAMILY, _MOST_LISTED = 10, 3, 20
_HEADINGS = ("VGPR", "AGPR", "SGPR", "Spills", "Scratch", "LDS", "Waves", "Code")
_INDENT = 9


def lines(report: Report, width: int, *, in_full: bool) -> Iterator[tuple[str, str]]:
    """Yields lines with their styles: the kernels that differ, or for a single build a table of its kernels."""
    if report.kernels is None:
        return
    if report.baseline:
        yield from _differences(report, width, in_full)
    elif report.is_only_about_kernels:
        for name, side in report.kernels.sides.items():
            yield (name if len(report.kernels.sides) > 1 else ""), "bold"
            yield from _listing(side, in_full)


def _differences(report: Report, width: int, in_full: bool) -> Iterator[tuple[str, str]]:
    assert report.kernels
    families = kernel_words.families(report.kernels.differing)
    shown = families if in_full else families[:_MOST_FAMILIES]

    def wrapped(text: str, style: str, label: str = "") -> Iterator[tuple[str, str]]:
        parts = textwrap.wrap(one_line(text), max(width - _INDENT, 30), break_long_words=False, break_on_hyphens=False)
        return ((f"{'' if place else label:<{_INDENT}}{part}", style) for place, part in enumerate(parts))

    for family in shown:
        count = len(family.findings) if in_full else _MOST_OF_A_FAMILY
        for finding in family.findings[:count]:
            change = finding.change
            variant = f"{change.variant}: " if len(report.compared) > 1 else ""
            yield from wrapped(
                variant + kernel_words.sentence(change), table.STYLES.get(change.status, ""), change.status
            )
            advice = kernel_words.next_level(change.latest) if change.status == "worse" else ""
            yield from wrapped(f"{kernel_words.whereabouts(finding)}. {advice}", "dim")
        yield from wrapped(kernel_words.rest_of(family, count), "dim")
    if left := sum(len(family.findings) for family in families[len(shown) :]):
        yield (
            f"{plural(left, 'more kernel differs', 'more kernels differ')}. See report.html, or add --full-table.",
            "dim",
        )
    yield (kernel_words.NO_CLAIM if shown else ""), "dim"


def _listing(side: Sequence[Assessed], in_full: bool) -> Iterator[tuple[str, str]]:
    shown = kernel_words.heaviest_first(side)[: None if in_full else _MOST_LISTED]
    rows = [["Arch", *_HEADINGS, "Limited by"]]
    for entry in shown:
        cells = [kernel_words.figure(entry, name) for name in Figures._fields]
        cells[3:5] = [f"{cells[3]}+{cells[4]}" if entry.kernel.sgpr_spills else cells[3]]
        rows.append([entry.kernel.arch, *cells, kernel_words.limited_by(entry)])
    # The names come last, since they may be far longer than a terminal is wide.
    names = ["Kernel", *(one_line(kernel_words.short_name(entry.kernel.name)) for entry in shown)]
    figures = padded(rows, range(1, 1 + len(_HEADINGS)), cell_len) if shown else []
    texts = map("{}  {}".format, figures, names)
    yield from ((text.rstrip(), "" if place else "bold") for place, text in enumerate(texts))
    if shown:
        yield "Spills are VGPRs + SGPRs. Scratch (per thread), LDS and code are in bytes. Waves are per SIMD.", "dim"
    if len(side) > len(shown):
        yield f"These spill most, or have the fewest waves. kernels.csv and report.html have all {len(side):,}.", "dim"
