"""history.html: the steps, a chart for each case, and every commit."""

from collections import defaultdict
from pathlib import Path

from pipeline.model.commits import Commit
from pipeline.model.history import History, LevelCurve, Point, Step
from plots.html import page
from plots.wording import amounts
from plots.wording import history_words as says

FILE = "history.html"


def write(history: History, folder: Path) -> None:
    data, styles = _data(history), ("history/history.css",)
    sections = [
        page.Section("steps", "Steps", "history/steps.js", data, styles),
        page.Section("commits", "Commits", "history/commits.js", data, styles),
    ]
    page.write(folder / FILE, history.title, sections, "History")


def _data(history: History) -> dict[str, object]:
    places = {commit.id: place for place, commit in enumerate(history.commits)}
    ranks = {id(curve): rank for rank, curve in enumerate(says.leading_curves(history))}
    steps, broken = defaultdict(list), defaultdict(list)
    for step in history.steps:
        steps[step.result.case, step.result.metric].append(step)
    for failure in history.broken:
        cases = ", ".join(map(str, failure.cases)) + " failed in some runs" * failure.is_intermittent
        broken[failure.commit.id].append(f"{cases}: {failure.reason}")

    def breakages(*, intermittent: bool) -> list[dict[str, object]]:
        return [
            {"place": places[commit.id], "cases": cases, "reason": reason}
            for commits, cases, reason in says.breakages(history, intermittent=intermittent)
            for commit in commits
        ]

    def comparison(step: Step) -> str:
        return history.comparisons.get(step.check.comparison, "")

    def curve_data(curve: LevelCurve) -> dict[str, object]:
        return {
            "name": str(curve.case),
            "metric": curve.definition.name,
            "title": curve.definition.title,
            "better": "lower" if curve.definition.lower_is_better else "higher",
            "isMain": id(curve) in ranks,
            "stretches": [list(map(_point, stretch)) for stretch in curve.stretches],
            "bridges": [list(map(_point, ends)) for ends in curve.bridges],
            "direct": list(map(_point, curve.direct)),
            "broken": curve.broken,
            "intermittent": curve.intermittent,
            "undecided": curve.undecided,
            "gaps": curve.gaps,
            "steps": [
                {"place": places[step.commit.id], "verdict": step.result.verdict, "change": says.change(step.result)}
                | {"comparison": comparison(step), "suspects": _suspects(step)}
                for step in steps[curve.case, curve.definition.name]
                if places[step.commit.id] >= curve.points[0].place
            ],
        }

    return {
        "headline": says.headline(history),
        "extent": says.extent(history),
        "commits": [_commit(history, commit) | {"broken": "\n".join(broken[commit.id])} for commit in history.commits],
        "steps": [
            _row(row)
            | {"place": places[step.commit.id], "isNew": step.is_new, "why": says.why(step)}
            | {"comparison": comparison(step), "suspects": _suspects(step)}
            | {"candidates": [places[commit.id] for commit in step.candidates]}
            for step, row in says.steps(history)
        ],
        "drifts": [
            _row(row) | {"since": says.since(span), "start": says.start_of(span), "place": places[span.after.id]}
            for span, row in says.drifts(history)
        ],
        "releases": list(says.release_labels(history).items()),
        "undecided": [
            _row(row) | {"span": says.between(span), "place": places[span.after.id]}
            for span, row in says.undecided(history)
        ],
        "marks": {
            "steps": says.explained_marks(says.steps(history)),
            "drifts": says.explained_marks(says.drifts(history)),
            "undecided": says.explained_marks(says.undecided(history)),
        },
        "settling": says.settling(history),
        "gaps": [dict(zip(("commits", "count", "cases"), says.gap_row(gap), strict=True)) for gap in history.gaps],
        "filling": says.FILLING,
        "intermittent": breakages(intermittent=True),
        "breakages": breakages(intermittent=False),
        "curves": [
            curve_data(curve) for curve in sorted(history.curves, key=lambda curve: ranks.get(id(curve), len(ranks)))
        ],
        "warnings": history.warnings,
    }


def _suspects(step: Step) -> str:
    return f"from {says.suspects(step)}" if step.candidates else ""


def _commit(history: History, commit: Commit) -> dict[str, object]:
    address, request = says.addresses(history, commit)
    return {
        "id": commit.id,
        "short": commit.short,
        "subject": commit.subject,
        "author": commit.author,
        "date": commit.date,
        "address": address,
        "request": says.pull_request(commit),
        "requestAddress": request,
        "state": _state(history, commit),
    }


def _state(history: History, commit: Commit) -> str:
    if commit.id in history.uncompared:
        return f"runs, {says.UNCOMPARED}"
    return "measured" if commit.id in history.measured else "not measured yet"


def _row(row: says.ChangeRow) -> dict[str, object]:
    result = row.result
    return {
        "label": row.label,
        "values": row.values,
        "change": row.change,
        "also": row.also,
        "interval": says.interval(result),
        "percent": result.shown_pct,
        "loss": amounts.loss(result),
        "verdict": result.verdict,
    }


def _point(point: Point) -> list[float]:
    return [point.place, *(round(value, 2) for value in (point.level_pct, *point.interval_pct))]
