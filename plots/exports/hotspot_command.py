"""Writes the files of the `hotspots` command, and shows its findings in the terminal."""

import json
import sys
from collections.abc import Sequence
from pathlib import Path

from pipeline.model.hotspots import Findings, Split
from plots.exports import hotspots, markdown
from plots.wording import hotspot_report, hotspot_words
from plots.wording.hotspot_report import Code, Heading, ShellCommand, TablePiece
from plots.wording.words import printable

FORMAT = 1


def write(findings: Findings, folder: Path, formats: Sequence[str]) -> None:
    explanation = findings.explanation
    if "json" in formats:
        (folder / "hotspots.json").write_text(_as_json(findings))
    if "md" in formats:
        parts = [f"# Hotspots of {markdown.text(hotspots.title(explanation))}", hotspot_words.PROFILED]
        parts += [f"**Note:** {markdown.text(warning)}" for warning in findings.warnings]
        parts.append(hotspots.as_markdown(hotspot_report.pieces(explanation, findings.commands), "##"))
        (folder / "hotspots.md").write_text("\n\n".join(parts) + "\n", encoding="utf-8")
    if "png" in formats and explanation.baseline:
        from plots.figures.hotspots import draw

        draw(explanation, hotspots.title(explanation), folder / "hotspots.png")


def show(findings: Findings, folder: Path, formats: Sequence[str]) -> None:
    """Prints the findings. If JSON is the only format that was asked for, stdout holds nothing but the JSON."""
    if set(formats) == {"json"}:
        sys.stdout.write(_as_json(findings))
        return
    from rich import box, table
    from rich.console import Console
    from rich.text import Text

    console = Console(width=None if sys.stdout.isatty() else 200, highlight=False)

    def styled(*parts: str) -> Text:
        return Text.assemble(*((printable(part), "cyan" if isinstance(part, Code) else "") for part in parts))

    for piece in hotspot_report.pieces(findings.explanation, findings.commands):
        if isinstance(piece, Heading):
            console.print(Text(f"\n{piece.text}", "bold"))
        elif isinstance(piece, ShellCommand):
            console.print(styled("  ", Code(piece.text)), soft_wrap=True)
        elif isinstance(piece, TablePiece):
            grid = table.Table(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False, collapse_padding=True)
            for column, name in enumerate(piece.header):
                is_number = column in piece.numbers
                grid.add_column(name, justify="right" if is_number else "left", overflow="fold", no_wrap=is_number)
            for row in piece.rows:
                grid.add_row(*map(styled, row))
            console.print(grid)
        else:
            console.print(styled("- " if piece.bullet else "", *piece.parts), soft_wrap=True)
    console.print(Text(f"\n{hotspot_words.PROFILED}", "dim"), soft_wrap=True)
    for warning in findings.warnings:
        console.print(Text(printable(f"Note: {warning}"), "yellow"), soft_wrap=True)
    console.print(styled(f"Results are in {folder}"), soft_wrap=True)


def _as_json(findings: Findings) -> str:
    explanation = findings.explanation

    def side(name: str, elapsed_s: float | None, split: Split | None, child_s: float | None) -> dict[str, object]:
        kinds = split._asdict() if split else dict.fromkeys(Split._fields)
        return {"name": name, "elapsed_s": elapsed_s, **kinds, "child_s": child_s}

    baseline = explanation.baseline and side(
        explanation.baseline, explanation.baseline_elapsed_s, explanation.baseline_split, explanation.baseline_child_s
    )
    document = {
        "format": FORMAT,
        "verdict": hotspot_words.verdict(explanation),
        "args": explanation.args,
        "profile": side(explanation.variant, explanation.elapsed_s, explanation.split, explanation.child_s),
        "profiler": explanation.profiler.name,
        "baseline": baseline,
        "elapsed_change_s": None
        if explanation.baseline_elapsed_s is None
        else explanation.elapsed_s - explanation.baseline_elapsed_s,
        "hotspots": hotspots.entries(explanation),
        "functions": [hotspots.record(function) for function in explanation.functions],
        "next_steps": [{"purpose": purpose, "command": command} for purpose, command in findings.commands],
        "warnings": findings.warnings,
    }
    return json.dumps(document, allow_nan=False, indent=1) + "\n"
