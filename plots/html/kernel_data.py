"""Makes the data of the page's view of GPU kernels.

A library may have a hundred thousand kernels, so the table is stored by columns, and each text only once.
"""

from collections.abc import Sequence

from pipeline.model.kernel_names import template_of
from pipeline.model.kernels import WORST_FIRST, Assessed, Figures, KernelChange, diff_key
from pipeline.model.report import Report
from plots.html.page import Section
from plots.wording import kernel_words

SECTION = "compiled"
_MOST_IN_THE_SUMMARY = 50
Data = dict[str, object]


def section(report: Report, styles: Sequence[str]) -> Section:
    """The section's first part has the diffs, and its second the kernels that are the same."""
    assert report.kernels
    if report.baseline:
        first = report.kernels.differing
        same = [change for change in report.kernels.changes if change.status == "same"]
    else:
        first = kernel_words.heaviest_rows(report.kernels.sides)
        same = []
    diffs = {
        diff_key(change.baseline.kernel, change.value.kernel): change.diff._asdict()
        for change in first
        if change.diff and change.baseline and change.value
    }
    data = {
        "compares": bool(report.baseline),
        "statuses": WORST_FIRST,
        "figures": list(kernel_words.FIGURE_TITLES.items()),
        "no_claim": kernel_words.NO_CLAIM,
        "several_variants": len(report.kernels.sides) > 1 + bool(report.baseline),
        "same_count": len(same),
        "table": _table(first),
    }
    all_styles = (*styles, "report/compiled.css")
    return Section(SECTION, "GPU kernels", "report/compiled.js", data, all_styles, parts=[diffs, _table(same)])


def highlights(report: Report) -> Data | None:
    """Returns what the page's summary says about the kernels: the worst change of each template."""
    if report.kernels is None:
        return None
    rows = {id(change): row for row, change in enumerate(report.kernels.differing)}
    families = kernel_words.families(report.kernels.differing)
    items = [
        {
            "row": rows[id(change)],
            "variant": change.variant,
            "status": change.status,
            "name": kernel_words.short_name(change.latest.kernel.name),
            "text": f"on {change.latest.kernel.arch} {kernel_words.what_changed(change)}.",
            "remarks": [
                f"{kernel_words.whereabouts(family.findings[0])}.",
                kernel_words.next_level(change.latest) if change.status == "worse" else "",
                kernel_words.rest_of(family, 1),
            ],
        }
        for family in families[:_MOST_IN_THE_SUMMARY]
        for change in [family.findings[0].change]
    ]
    return {"section": SECTION, "items": items, "no_claim": kernel_words.NO_CLAIM}


def _table(changes: Sequence[KernelChange]) -> Data:
    texts: dict[str, int] = {}
    latest = [change.latest for change in changes]
    names = {entry.kernel.name for entry in latest}
    short = {name: kernel_words.short_name(name) for name in names}
    templates = {name: template_of(name) for name in names}
    worded: dict[str, Sequence[str]] = {
        "variant": [change.variant for change in changes],
        "status": [change.status for change in changes],
        "name": [entry.kernel.name for entry in latest],
        "short": [short[entry.kernel.name] for entry in latest],
        "template": [templates[entry.kernel.name] for entry in latest],
        "arch": [entry.kernel.arch for entry in latest],
        "file": [entry.kernel.file for entry in latest],
        "source": [entry.kernel.source for entry in latest],
        "limit": list(map(kernel_words.limited_by, latest)),
        "next_level": list(map(kernel_words.next_level, latest)),
        "change": ["" if change.status == "same" else kernel_words.what_changed(change) for change in changes],
        "diff": list(map(_diff_key, changes)),
    }
    columns = {name: [texts.setdefault(text, len(texts)) for text in cells] for name, cells in worded.items()}
    return {
        "length": len(changes),
        "texts": list(texts),
        "columns": columns,
        "values": _figures([change.value for change in changes]),
        "baselines": _figures([None if change.status == "same" else change.baseline for change in changes]),
        "dynamic_stack": [row for row, entry in enumerate(latest) if entry.kernel.has_dynamic_stack],
    }


def _diff_key(change: KernelChange) -> str:
    """Returns the key of the diff, which may not have been made. It is empty if the instructions are the same."""
    old, new = change.baseline, change.value
    return diff_key(old.kernel, new.kernel) if old and new and old.kernel.code != new.kernel.code else ""


def _figures(entries: Sequence[Assessed | None]) -> dict[str, Sequence[int | None]]:
    if not any(entries):
        return {}
    absent = (None,) * len(Figures._fields)
    rows = (entry.figures if entry else absent for entry in entries)
    return dict(zip(Figures._fields, zip(*rows, strict=True), strict=True))
