"""Writes kernels.csv, and makes the parts of report.json and summary.md that are about GPU kernels."""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from pathlib import Path

from pipeline.model.kernels import Assessed, Figures, KernelChange, KernelReport
from pipeline.model.report import Report
from plots.exports import markdown, tables
from plots.wording import kernel_words

_MARKS = {"worse": "🔴 ", "better": "🟢 "}
_IN_THE_SUMMARY = ("vgprs", "vgpr_spills", "sgpr_spills", "scratch_bytes", "lds_bytes", "occupancy")
_MOST_OF_A_FAMILY = 3


def write(report: Report, folder: Path) -> None:
    if report.kernels:
        tables.save(folder / "kernels.csv", _rows(report.kernels))


def _rows(kernels: KernelReport) -> Iterator[Sequence[object]]:
    as_text = lru_cache(maxsize=None)(tables.as_text)
    yield ("variant", "name", "symbol", "arch", "file", *Figures._fields, "limited_by", "source")
    for side, entries in kernels.sides.items():
        for entry in entries:
            kernel = entry.kernel
            texts = map(as_text, (side, kernel.name, kernel.symbol, kernel.arch, kernel.file))
            limits = " ".join(entry.occupancy.limits) if entry.occupancy else ""
            yield (*texts, *entry.figures, limits, as_text(kernel.source))


def records(report: Report) -> list[dict[str, object]]:
    """Returns the entries of `kernels` in report.json."""
    return [_record(change) for change in report.kernels.differing] if report.kernels else []


def _record(change: KernelChange) -> dict[str, object]:
    kernel, occupancy = change.latest.kernel, change.value and change.value.occupancy
    return {
        "variant": change.variant,
        **{key: getattr(kernel, key) for key in ("name", "symbol", "arch", "file")},
        "status": change.status,
        "baseline": change.baseline and change.baseline.figures._asdict(),
        "value": change.value and change.value.figures._asdict(),
        "source": kernel.source or None,
        "limited_by": occupancy.limits if occupancy else [],
        "next_level": {"occupancy": occupancy.next_waves, "save": dict(occupancy.savings)}
        if occupancy and occupancy.savings
        else None,
        "sentence": kernel_words.sentence(change),
    }


def summary_blocks(report: Report, most_rows: int) -> Iterator[str]:
    """Yields the Markdown about the kernels that differ, or for a single build about its heaviest kernels."""
    if report.kernels is None or not (report.baseline or report.is_only_about_kernels):
        return
    if report.baseline:
        families = kernel_words.families(report.kernels.differing)
        findings = [finding for family in families for finding in family.findings[:_MOST_OF_A_FAMILY]][:most_rows]
        changes = [finding.change for finding in findings]
        left = sum(len(family.findings) for family in families) - len(changes)
        if changes and changes[0].status == "worse":
            worst = changes[0].latest
            name = markdown.code(kernel_words.short_name(worst.kernel.name))
            rest = f"on {worst.kernel.arch} {kernel_words.what_changed(changes[0])}. {kernel_words.next_level(worst)}"
            yield f"{name} {markdown.text(rest)}"
    else:
        heaviest = kernel_words.heaviest_rows(report.kernels.sides)
        changes = heaviest[:most_rows]
        left = len(heaviest) - len(changes)
    if changes:
        yield _table(changes, has_status=bool(report.baseline), has_variants=len(report.compared) > 1)
        more = f" More kernels in report.html: {left:,}." if left else ""
        yield f"*{kernel_words.NO_CLAIM} Occupancy is in waves per SIMD.{more}*"


def _table(changes: Sequence[KernelChange], *, has_status: bool, has_variants: bool) -> str:
    labels = ["GPU kernel", *["Variant"] * has_variants, "Arch", *["Status"] * has_status]
    rows = (
        [
            _name(change.latest),
            *[markdown.text(change.variant)] * has_variants,
            markdown.text(change.latest.kernel.arch[:60]),
            *[_MARKS.get(change.status, "") + change.status] * has_status,
            *(_cell(change, name) for name in _IN_THE_SUMMARY),
        ]
        for change in changes
    )
    header = [*labels, *(kernel_words.FIGURE_TITLES[name] for name in _IN_THE_SUMMARY)]
    return markdown.table(header, rows, right=range(len(labels), len(header)))


def _name(entry: Assessed) -> str:
    name, source = markdown.code(kernel_words.short_name(entry.kernel.name)), entry.kernel.source
    return f"{name}<br>{markdown.text(source[-100:])}" if source else name


def _cell(change: KernelChange, name: str) -> str:
    text = kernel_words.before_and_after(change, name)
    return f"**{text}**" if "→" in text else text
