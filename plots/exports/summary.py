"""summary.md: the answer first, then what a reviewer must look at, and the rest folded away."""

from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from pipeline.model.report import Report, Result
from pipeline.model.runs import Case
from plots.exports import hotspots, markdown
from plots.wording import measuring, notes, words

LIMIT_BYTES = 60_000
"""GitHub refuses a comment of over 65,536 characters; the rest is room for whoever posts it."""
_MARKS = {"failed": "❌", "worse": "🔴", "better": "🟢", "missing": "➖", "inconclusive": "❔"}  # noqa: RUF001


class _Room(NamedTuple):
    """How much of each part is shown."""

    rows: int = 10
    items: int = 3
    folded: int = 400
    characters: int = 400


_ROOMS = (
    *(_Room(folded=count) for count in (400, 200, 100, 50, 20)),
    _Room(folded=5, characters=150),
    _Room(rows=3, items=1, folded=1, characters=80),
)


def write(report: Report, folder: Path) -> None:
    for room in _ROOMS:
        content = ("\n\n".join(filter(None, _Summary(report, room).blocks())) + "\n").encode()
        if len(content) <= LIMIT_BYTES:
            break
    (folder / "summary.md").write_bytes(content)


def _headline(report: Report) -> str:
    counts = Counter(result.verdict for result in report.judged if not result.is_minor)
    found = ["❌ a test failed"] if report.failures else []
    if not report.baseline:
        found = found or ["one build, no comparison"]
    elif counts["worse"]:
        found.append("🔴 worse in places, better in others" if counts["better"] else "🔴 worse")
    elif counts["better"]:
        found.append("🟢 better in places, ❔ inconclusive in others" if counts["inconclusive"] else "🟢 better")
    if any(check.status == "differs" for check in report.outputs):
        found.insert(len(found) if counts["worse"] or report.failures else 0, "⚠️ output differs")
    if not found and counts["same"] and not counts["inconclusive"]:
        is_partial = counts["missing"] or words.skipped_lines(report) or not report.experiment.finished
        common = " in the tests that ran on both sides" if is_partial else ""
        found = [f"✅ no change beyond {report.experiment.plan.threshold_pct:g}%{common}"]
    headline = "; ".join(found) or ("❔ inconclusive" if counts["inconclusive"] else "❔ nothing to compare")
    return headline if report.experiment.finished else f"{headline} (interrupted)"


class _Summary:
    def __init__(self, report: Report, room: _Room) -> None:
        self._report = report
        self._room = room
        self._names_variants = len({result.variant for result in report.results}) > 1

    def blocks(self) -> Iterator[str]:
        report, room = self._report, self._room
        yield f"## perf-compare: {_headline(report)}"
        for name in report.compared[: room.rows]:
            overall = self._text(words.overall_line(report, name))
            yield f"**{self._text(words.answer(report, name))}**" + (f"<br>{overall}" if overall else "")
        yield _more(len(report.compared) - room.rows, "variants")
        yield from self._overview()
        yield from self._list(hotspots.top_causes(report), room.items, "causes", "hotspots.md")
        yield from self._troubles()
        yield from self._list(words.unsettled_lines(report), room.items, "reasons")
        yield from self._list([f"Note: {warning}" for warning in notes.general_first(report)], 2 * room.items, "notes")
        yield from self._folded()

    def _overview(self) -> Iterator[str]:
        """A row for each case that is not simply the same."""
        report = self._report
        cells: dict[tuple[Case, str], dict[str, Result]] = {}
        for result in words.worst_first(report.judged) if report.baseline else report.judged:
            cells.setdefault((result.case, result.variant), {})[result.metric] = result
        rows = [
            row for row in cells.values() if any(r.verdict != "same" or r.output == "differs" for r in row.values())
        ]
        shown = rows[: self._room.rows]
        metrics = words.metrics_of(report, [result for row in shown for result in row.values()])
        if shown:
            yield markdown.table(
                [*self._label_header(), *map(self._text, metrics)], (self._row(row, metrics) for row in shown)
            )
        yield _more(len(rows) - len(shown), "such rows" if report.baseline else "rows")
        if report.rounds_needed:
            yield "❔ Too few or too noisy runs to tell. The figures below say how many iterations would settle it."
            yield self._text(measuring.next_step(report))

    def _row(self, cells: dict[str, Result], metrics: Sequence[str]) -> list[str]:
        first = next(iter(cells.values()))
        labels = self._labels(first)
        if first.output == "differs":
            labels[0] += " ⚠️ output differs"
        return [*labels, *(self._cell(cells[metric]) if metric in cells else "" for metric in metrics)]

    def _cell(self, result: Result) -> str:
        if not self._report.baseline and result.value is not None:
            return words.number(result.value)
        change = "" if result.shown_pct is None else f"{words.percent(result.shown_pct)} "
        text = f"{change or words.from_zero(result)}{result.verdict}"
        text = f"**{text}**" if result.verdict in ("worse", "better", "failed") else text
        return f"{_MARKS.get(result.verdict, '')} {text}".strip()

    def _troubles(self) -> Iterator[str]:
        report, most = self._report, self._room.items
        failures, left = notes.failures(report, most)
        for failure in failures:
            yield f"❌ {self._text(f'{failure.case}: {failure.variant} {failure.reason}')}"
            yield self._block(failure.stderr.splitlines()[-8:], "text")
        yield _more(left, "failures")
        checks, left = notes.differing_outputs(report, most)
        for check in checks:
            yield f"⚠️ {self._text(f'Output differs in {check.case} on {check.variant}:')}"
            yield self._block(check.detail.splitlines()[:20], "diff")
        yield _more(left, "differing outputs")

    def _folded(self) -> Iterator[str]:
        report, room = self._report, self._room
        yield f"<details>\n<summary>What was measured{', and the figures' if report.baseline else ''}</summary>"
        sides = [f"{variant.name}: {words.variant_text(variant)}" for variant in report.experiment.variants]
        yield from self._list([*self._setting(), *sides], room.rows + 4, "variants")
        yield from self._list(measuring.pairing_lines(report), room.rows, "pairings")
        if report.baseline and report.judged:
            header = ("Metric", "Baseline", "Value", "Change", "Interval", "Runs", "Verdict")
            labels = self._label_header()
            rows = map(self._figures, words.worst_first(report.judged)[: room.folded])
            yield markdown.table([*labels, *header], rows, right=range(len(labels) + 1, len(labels) + 6))
            yield _more(len(report.judged) - room.folded, "cells")
        yield from self._list(words.skipped_lines(report), room.rows, "skipped tests")
        yield "</details>"

    def _figures(self, result: Result) -> list[str]:
        numbers = [words.marked(value, result) for value in (result.baseline, result.value)]
        rest = (markdown.text(words.interval(result.interval_pct)), str(result.runs), words.verdict_text(result))
        return [*self._labels(result), self._text(result.metric), *numbers, words.percent(result.shown_pct), *rest]

    def _setting(self) -> list[str]:
        experiment = self._report.experiment
        host = experiment.host
        facts = [
            experiment.target,
            experiment.suite and f"suite {experiment.suite}",
            self._report.baseline and f"threshold {experiment.plan.threshold_pct:g}%",
            host and host.cpu and f"on {host.cpu} ({words.plural(host.cores, 'core')})",
        ]
        lines = (
            ", ".join(fact for fact in facts if isinstance(fact, str) and fact),
            measuring.code_check_line(self._report),
            words.detectable_line(self._report),
        )
        return [line for line in lines if line]

    def _label_header(self) -> list[str]:
        return ["Test", "Variant"] if self._names_variants else ["Test"]

    def _labels(self, result: Result) -> list[str]:
        return [self._text(label) for label in (str(result.case), result.variant)[: 1 + self._names_variants]]

    def _list(self, lines: Sequence[str], most: int, what: str, where: str = "report.html") -> Iterator[str]:
        yield "\n".join(f"- {self._text(line)}" for line in lines[:most])
        yield _more(len(lines) - most, what, where)

    def _text(self, content: str) -> str:
        return markdown.text(self._clipped(content))

    def _block(self, lines: Sequence[str], language: str) -> str:
        return markdown.block("\n".join(map(self._clipped, lines)), language) if lines else ""

    def _clipped(self, content: str) -> str:
        most = self._room.characters
        return content if len(content) <= most else f"{content[: most - 1]}…"


def _more(count: int, what: str, where: str = "report.html") -> str:
    return f"*More {what} in {where}: {count}.*" if count > 0 else ""
