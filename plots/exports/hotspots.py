"""Where the time goes, in words."""

from dataclasses import asdict
from pathlib import Path

from pipeline.model.report import Report


def top_causes(report: Report) -> list[str]:
    """For the terminal and the summary: the top line of each case that changed."""
    changed = {(r.case, r.variant) for r in report.judged if r.verdict in ("better", "worse")}
    return [
        f"Top line of {one.case} on {one.variant}: {top.file}:{top.line} in {top.function}, {top.value_s:.2f} s"
        for one in report.explanations
        for top in one.hotspots[:1]
        if (one.case, one.variant) in changed
    ]


def records(report: Report) -> list[dict[str, object]]:
    """For report.json."""
    return [
        {**one.case._asdict(), "variant": one.variant, **asdict(hotspot)}
        for one in report.explanations
        for hotspot in one.hotspots
    ]


def write(report: Report, folder: Path) -> None:
    lines = ["# Hotspots", "", "Times are profiled seconds."]
    for one in report.explanations:
        lines += ["", f"## {one.case} on {one.variant}", ""]
        lines += [f"- `{top.file}:{top.line}` {top.value_s:.2f} s, {top.kind}" for top in one.hotspots]
    if report.explanations:
        (folder / "hotspots.md").write_text("\n".join(lines) + "\n", encoding="utf-8")
