"""Writes the result of `history` to files, and shows it in the terminal."""

import json
from collections.abc import Iterator, Sequence
from pathlib import Path

from pipeline.model.commits import Commit
from pipeline.model.history import CommitChange, History, Point, Step
from pipeline.model.report import Result
from plots.exports import markdown
from plots.terminal.columns import padded
from plots.wording import history_words as says
from plots.wording import words
from plots.wording.notes import one_line

FORMAT = 1
_RESULT_KEYS = ("test", "size", "metric", "verdict", "estimate_pct", "interval_pct", "baseline", "value", "runs")
# These limits hold in the terminal and in history.md. The page and the JSON have everything.
_MOST_STEPS, _MOST_OTHERS, _LONGEST_SUBJECT = 20, 5, 80


def write(history: History, folder: Path, formats: Sequence[str]) -> None:
    if "json" in formats:
        (folder / "history.json").write_text(json.dumps(_document(history), allow_nan=False, indent=1) + "\n")
    if "md" in formats:
        (folder / "history.md").write_text("\n\n".join(_markdown(history, formats)) + "\n", encoding="utf-8")
    if "png" in formats:
        from plots.figures import history_curves

        history_curves.draw(history, folder / "history.png")
    if "html" in formats:
        from plots.html import history_page

        history_page.write(history, folder)


def show(history: History, folder: Path) -> None:
    print("\n".join(map(words.printable, [*_text(history), f"Results are in {folder}"])))


def _subject(commit: Commit) -> str:
    subject = one_line(commit.subject)
    return subject if len(subject) <= _LONGEST_SUBJECT else f"{subject[: _LONGEST_SUBJECT - 12]}…{subject[-11:]}"


def _more(count: int, most: int) -> list[str]:
    return [f"And {count - most} more, in history.html."] if count > most else []


def _text(history: History) -> Iterator[str]:
    yield from (says.headline(history), says.extent(history))
    steps = says.steps(history)
    for step, row in steps[:_MOST_STEPS]:
        yield f"\n{'New: ' * step.is_new}{step.commit.short} {_subject(step.commit)}"
        yield f"  {row.label}  {row.values}  {row.change} {says.interval(row.result)}"
        yield from (f"  {text}" for text in (row.also, says.why(step)) if text)
    yield from _more(len(steps), _MOST_STEPS)
    yield from says.explained_marks(steps[:_MOST_STEPS])
    for title, spans, name in (
        ("Drift, measured directly:", says.drifts(history), says.from_and_to),
        ("Undecided:", says.undecided(history), says.between),
    ):
        cells = [(name(span), row.label, row.change, says.interval(row.result), row.also) for span, row in spans]
        yield from [f"\n{title}", *(f"  {line}".rstrip() for line in padded(cells[:_MOST_OTHERS]))] if cells else ()
        yield from (f"  {line}" for line in _more(len(cells), _MOST_OTHERS))
    yield from [f"  {says.settling(history)}"] if history.undecided else ()
    if gaps := list(map(says.gap_row, history.gaps)):
        yield "\nNot measured yet:"
        yield from (f"  {line}".rstrip() for line in (*padded(gaps[:_MOST_OTHERS]), *_more(len(gaps), _MOST_OTHERS)))
        yield f"  {says.FILLING}"
    for opening, intermittent in (("Failed in some runs:", True), ("Stepped over", False)):
        breakages = says.breakages(history, intermittent=intermittent)
        for commits, cases, reason in breakages[:_MOST_OTHERS]:
            yield f"{opening} {says.commit_list(commits)} ({cases}): {reason}"
        yield from _more(len(breakages), _MOST_OTHERS)
    yield from (f"Note: {warning}" for warning in history.warnings[:_MOST_OTHERS])


def _linked(history: History, commit: Commit) -> str:
    address, request = says.addresses(history, commit)
    name = f"[{commit.short}]({address})" if address else markdown.code(commit.short)
    return f"{name} {markdown.text(_subject(commit))}" + f" ([PR]({request}))" * bool(request)


def _markdown(history: History, formats: Sequence[str]) -> Iterator[str]:
    text = markdown.text

    def figures(row: says.ChangeRow) -> list[str]:
        change = "; ".join(filter(None, (f"{row.change} {says.interval(row.result)}", row.also)))
        return [text(row.label), text(row.values), text(change)]

    yield from (f"## {text(says.headline(history))}", text(says.extent(history)))
    if steps := says.steps(history):
        rows = [
            (
                "**New** " * step.is_new + _linked(history, step.commit),
                *figures(row),
                text(says.why(step)),
            )
            for step, row in steps[:_MOST_STEPS]
        ]
        yield markdown.table(("Commit", "Test", "Before and after", "Change", "Cause"), rows)
        yield from _more(len(steps), _MOST_STEPS)
    if "png" in formats and history.curves:
        yield "![Each test along the branch](history.png)"
    for title, heading, spans, name in (
        ("Drift, measured directly", "Commits", says.drifts(history), says.from_and_to),
        ("Undecided", "Commits", says.undecided(history), says.between),
    ):
        if spans:
            cells = [(markdown.code(name(span)), *figures(row)) for span, row in spans[:_MOST_STEPS]]
            yield from (f"### {title}", markdown.table((heading, "Test", "Before and after", "Change"), cells))
            yield from _more(len(spans), _MOST_STEPS)
    yield from [text(says.settling(history))] if history.undecided else ()
    if history.gaps:
        gaps = [list(map(text, says.gap_row(gap))) for gap in history.gaps[:_MOST_STEPS]]
        yield from ("### Not measured yet", markdown.table(("Commits", "Number", "Test"), gaps))
        yield from (*_more(len(history.gaps), _MOST_STEPS), text(says.FILLING))
    for title, intermittent in (("Failed in some runs", True), ("Stepped over", False)):
        if breakages := says.breakages(history, intermittent=intermittent):
            shown = breakages[:_MOST_STEPS]
            cells = [(says.commit_list(commits), text(cases), text(why)) for commits, cases, why in shown]
            yield from (f"### {title}", markdown.table(("Commits", "Test", "Reason"), cells))
            yield from _more(len(breakages), _MOST_STEPS)
    yield from map(text, says.explained_marks([*steps, *says.drifts(history), *says.undecided(history)]))
    yield from (f"Note: {text(warning)}" for warning in history.warnings[:_MOST_OTHERS])


def _document(history: History) -> dict[str, object]:
    """Returns the content of history.json. Programs rely on its keys: add to them, and never rename or remove one."""

    def point(level: Point) -> dict[str, object]:
        return {
            "commit": history.commits[level.place].id,
            "level_pct": level.level_pct,
            "interval_pct": level.interval_pct,
        }

    return {
        "format": FORMAT,
        "summary": says.headline(history),
        "finished": history.finished,
        "steps": [_step(step, history) for step in history.steps],
        "drift": [_span(span) | {"name": span.name} for span in history.drifts],
        "undecided": [_span(span) for span in history.undecided],
        "broken": [
            {
                "commit": broken.commit.id,
                "reason": broken.reason,
                **case._asdict(),
                "intermittent": broken.is_intermittent,
            }
            for broken in history.broken
            for case in broken.cases
        ],
        "gaps": [
            {"first": gap.commits[0].id, "last": gap.commits[-1].id, "count": len(gap.commits), **case._asdict()}
            for gap in history.gaps
            for case in gap.cases
        ],
        "commits": [_commit(commit) | {"measured": commit.id in history.measured} for commit in history.commits],
        "curves": [
            {**curve.case._asdict(), "metric": curve.definition.name, "points": list(map(point, curve.points))}
            for curve in history.curves
        ],
        "warnings": history.warnings,
    }


def _commit(commit: Commit) -> dict[str, object]:
    about = {"commit": commit.id, "subject": commit.subject, "author": commit.author, "date": commit.date}
    return {**about, "pull_request": says.pull_request(commit)}


def _result(result: Result) -> dict[str, object]:
    return {key: getattr(result, key) for key in _RESULT_KEYS}


def _span(span: CommitChange) -> dict[str, object]:
    return {"since": span.before.id, "commit": span.after.id, **_result(span.result)}


def _step(step: Step, history: History) -> dict[str, object]:
    return {
        **_commit(step.commit),
        **_result(step.result),
        "since": step.before.id,
        "candidates": [commit.id for commit in step.candidates],
        "new": step.is_new,
        "origin": step.origin,
        "packages": step.check.packages,
        "cause": step.cause,
        "comparison": step.check.comparison if step.check.comparison in history.comparisons else None,
    }
