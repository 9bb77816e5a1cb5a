"""Writes the result of `bisect` to files, and shows it in the terminal."""

import json
from collections.abc import Sequence
from pathlib import Path

from pipeline.model.bisection import Bisection, Line
from pipeline.model.commits import Commit
from pipeline.model.report import Result
from plots import formats as renderers
from plots.exports import hotspots, markdown
from plots.terminal.columns import padded
from plots.wording import bisect_words as says
from plots.wording import hotspot_words, words

FORMAT = 1
_COLUMNS = ("Commit", "Subject", "Change", "Rounds", "Reading")
_RESULT_KEYS = ("baseline", "value", "change_pct", "estimate_pct", "interval_pct", "verdict", "runs", "pairing")
_MOST_HOTSPOTS = 5


def write(found: Bisection, folder: Path, formats: Sequence[str]) -> None:
    folder = _home(found, folder)
    folder.mkdir(exist_ok=True)
    texts = {
        "txt": lambda: "\n".join(map(words.printable, _text(found))),
        "md": lambda: _markdown(found, formats),
        "json": lambda: json.dumps(_document(found), allow_nan=False, indent=1),
    }
    for suffix in texts.keys() & formats:
        (folder / f"bisect.{suffix}").write_text(texts[suffix]() + "\n", encoding="utf-8")
    if "png" in formats:
        from plots.figures import bisect_history

        bisect_history.draw(found, folder / "bisect.png")
    if found.report:
        (folder / _subfolder(found)).mkdir()
        renderers.write(found.report, folder / _subfolder(found), formats)


def show(found: Bisection, folder: Path) -> None:
    print("\n".join(map(words.printable, [*_text(found), f"Results are in {_home(found, folder)}"])))


def _home(found: Bisection, folder: Path) -> Path:
    """Returns the folder to write to. An interrupted search gets a subfolder, so that it replaces no finished one."""
    return folder if found.finished else folder / "bisect-partial"


def _subfolder(found: Bisection) -> str:
    """Returns the name of the folder for the report that compares the commit that was found with its parent.

    The name includes the commit, so that the report is not mistaken for the result of another search.
    """
    assert found.commit
    return f"bisect-{found.commit.short}"


def _rows(found: Bisection, line: Line) -> list[tuple[str, ...]]:
    return [
        (
            entry.commit.short,
            entry.commit.subject if len(entry.commit.subject) <= 50 else f"{entry.commit.subject[:47]}...",
            says.change(entry.result) if entry.result else "-",
            str(entry.result.runs) if entry.result else "-",
            says.state_text(entry, found),
        )
        for entry in line.commits
        if entry.state != "unmeasured"
    ]


def _hotspot_rows(found: Bisection) -> list[tuple[str, str, str, str]]:
    """Returns the place, function, change in profiled seconds and source of the source lines that changed most."""
    changes = (
        [spot for explanation in found.report.explanations for spot in explanation.changes] if found.report else []
    )
    return [
        (spot.place, hotspot_words.function_name(spot.function), hotspot_words.in_short(spot), spot.source)
        for spot in changes[:_MOST_HOTSPOTS]
    ]


def _nearest_causes(found: Bisection) -> list[str]:
    """Returns a sentence on each cause that `_hotspot_rows` does not show: those of memory, or all if it is empty."""
    if not found.report:
        return []
    return hotspots.memory_causes(found.report) if _hotspot_rows(found) else hotspots.top_causes(found.report)


def _text(found: Bisection) -> list[str]:
    said = []
    for line in found.lines:
        if rows := _rows(found, line):
            said += [says.line_title(line), *(f"  {row}".rstrip() for row in padded([_COLUMNS, *rows])), ""]
    said += [f"Note: {warning}" for warning in found.warnings]
    said += [says.headline(found), *(f"  {sentence}" for sentence in says.findings(found))]
    if spots := _hotspot_rows(found):
        said.append("Its hotspots, in profiled seconds:")
        said += [f"  {place} in {function}: {change}\n      {source}" for place, function, change, source in spots]
    return [*said, *_nearest_causes(found)]


def _markdown(found: Bisection, formats: Sequence[str]) -> str:
    text, code = markdown.text, markdown.code
    parts = [f"# {text(says.headline(found))}", "\n".join(f"- {text(sentence)}" for sentence in says.findings(found))]
    if spots := _hotspot_rows(found):
        cells = [(code(place), code(function), text(change), code(source)) for place, function, change, source in spots]
        parts += ["## Its hotspots", markdown.table(("Line", "Function", "Profiled time", "Source"), cells)]
    parts += map(text, _nearest_causes(found))
    if found.report and (found.report.explanations or found.report.memory_explanations):
        parts.append(f"All hotspots, with advice: [hotspots.md]({_subfolder(found)}/hotspots.md)")
    if "png" in formats:
        parts.append("![The commits measured](bisect.png)")
    for line in found.lines:
        if rows := _rows(found, line):
            table = markdown.table(_COLUMNS, [[text(cell) for cell in row] for row in rows], right=(2, 3))
            parts += [f"## {text(says.line_title(line))}", table]
    parts += [f"Note: {text(warning)}" for warning in found.warnings]
    return "\n\n".join(parts)


def _document(found: Bisection) -> dict[str, object]:
    """Returns the content of bisect.json. Programs rely on its keys: add to them, and never rename or remove one."""
    ends, decisive = found.ends, found.decisive
    return {
        "format": FORMAT,
        "outcome": found.outcome,
        "commit": found.commit and found.commit.id,
        "summary": says.headline(found),
        "test": ends.test if ends else found.test,
        "size": ends and ends.size,
        "metric": ends and ends.metric,
        "ends": _result(ends),
        "confirmation": _result(decisive.check) if decisive else None,
        "share_pct": decisive and decisive.share_pct,
        "candidates": [commit.id for commit in decisive.suspects] if decisive and found.outcome == "blocked" else [],
        "lines": [
            {
                "start": _commit(line.start),
                "merge": line.merge and line.merge.id,
                "commits": [
                    {
                        **_commit(entry.commit),
                        "state": entry.state,
                        "result": _result(entry.result),
                        "reason": entry.reason,
                    }
                    for entry in line.commits
                ],
            }
            for line in found.lines
        ],
        "intermittent": [{"commit": commit, "reason": reason} for commit, reason in found.intermittent.items()],
        "hotspots": hotspots.records(found.report) if found.report else [],
        "warnings": found.warnings,
    }


def _commit(commit: Commit) -> dict[str, object]:
    return {"commit": commit.id, "subject": commit.subject, "author": commit.author, "date": commit.date}


def _result(result: Result | None) -> dict[str, object] | None:
    return {key: getattr(result, key) for key in _RESULT_KEYS} if result else None
