"""Writes summary.md: the answer first, then what a reviewer must look at, and the rest folded away."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from pipeline.model.report import Report, Result
from pipeline.model.runs import Case
from plots.exports import kernels, markdown
from plots.exports.local_paths import without_local_paths
from plots.wording import amounts, changed_code, measuring, notes, story, words

LIMIT_BYTES = 60_000
"""The largest size of the file.

GitHub refuses a comment of over 65,536 characters, and whoever posts the summary may add to it.
"""
_MARKS = {"failed": "❌", "worse": "🔴", "warning": "⚠️", "inconclusive": "❔", "better": "🟢", "same": "✅"}
_IN_HEADLINE = story.MOST_NAMED


class _Limits(NamedTuple):
    """How much of each part of the summary is shown."""

    rows: int = 10
    """The rows of the main table."""
    items: int = 3
    """The entries of a list, such as the failures."""
    folded: int = 400
    """The rows of the table in the folded part."""
    characters: int = 400
    """The length of one text."""


_SHRINKING_LIMITS = (
    *(_Limits(folded=count) for count in (400, 200, 100, 50, 20)),
    _Limits(folded=5, characters=150),
    _Limits(rows=3, items=1, folded=1, characters=80),
)
"""Ever tighter limits, which are tried in order until the summary fits into LIMIT_BYTES."""


def write(report: Report, folder: Path) -> None:
    experiment = report.experiment
    with_paths = (*experiment.command, experiment.folder, str(folder), *(side.origin for side in experiment.variants))
    for limits in _SHRINKING_LIMITS:
        blocks = filter(None, _Summary(report, limits).blocks())
        content = without_local_paths("\n\n".join(blocks) + "\n", with_paths).encode()
        if len(content) <= LIMIT_BYTES:
            break
    (folder / "summary.md").write_bytes(content)


class _Summary:
    def __init__(self, report: Report, limits: _Limits) -> None:
        self._report = report
        self._limits = limits
        self._names_variants = len({result.variant for result in report.results}) > 1

    def blocks(self) -> Iterator[str]:
        """Yields the Markdown blocks in order. The caller drops the empty ones."""
        report, limits = self._report, self._limits
        answers = story.answers(report)
        yield f"## {_MARKS[answers[0].tone]} {markdown.text(story.headline(report)[: 2 * limits.characters])}"
        if len(answers) > 1:
            lines = [
                f"- {_MARKS[answer.tone]} {self._text(f'{answer.variant}: {answer.sentence}')}" for answer in answers
            ]
            yield "\n".join(lines[_IN_HEADLINE : limits.rows])
            yield _more(len(lines) - max(limits.rows, _IN_HEADLINE), "variants")
        yield f"**{story.gate_line(report)}**" if report.tripped else story.gate_line(report)
        yield from (markdown.text(line[: 3 * limits.characters]) for line in changed_code.gaps(report)[: limits.items])
        yield from self._changes() if report.baseline else self._values()
        yield from kernels.summary_blocks(report, limits.rows)
        yield from self._troubles()
        yield from self._list(list(story.undecided(report)), limits.items, "reasons")
        advice, _, command = story.settling(report).partition(": ")
        yield self._text(advice) + (":" if command else "")
        yield markdown.block(command, "sh") if command and len(command) < 10 * limits.characters else ""
        yield from self._list(
            [f"Note: {warning}" for warning in notes.general_first(report)], limits.items + 1, "notes"
        )
        yield from self._folded()

    def _changes(self) -> Iterator[str]:
        """Yields the table of the cases that changed."""
        all_rows = story.rows(self._report)
        rows = all_rows[: self._limits.rows]
        if not rows:
            return
        profilers = {cause.profiler for row in rows for cause in row.causes}
        cause = []
        if profilers:
            cause = [f"Cause (by {next(iter(profilers))})" if len(profilers) == 1 else "Cause"]
        header = [*self._label_header(), self._text(story.subject(rows)), "Change", *cause]
        yield markdown.table(header, (self._row(row, rows, len(profilers))[: len(header)] for row in rows))
        yield _more(len(all_rows) - len(rows), "changed tests")

    def _row(self, row: story.ChangedCase, shown: Sequence[story.ChangedCase], profilers: int) -> list[str]:
        values, changes = [], []
        for result in (row.lead, *row.others):
            label = story.metric_label(result, shown)
            if not label and result is not row.lead:
                label = result.definition.title
            prefix = f"{label}: " if label else ""
            values.append(self._text(prefix + amounts.before_and_after(result)))
            change = story.change(result)
            changes.append(change if result.verdict == "same" else f"{_MARKS[result.verdict]} **{change}**")
        causes = []
        for cause in row.causes:
            text = markdown.code(self._clipped(cause.text)) if cause.place else cause.text
            if profilers > 1:
                text += f" (by {cause.profiler})"
            causes += [text, *map(self._text, cause.remarks_with_link)]
        return [*self._labels(row.lead), *("<br>".join(lines) for lines in (values, changes, causes))]

    def _values(self) -> Iterator[str]:
        """Yields the table of values, for a report that has no baseline."""
        cells: dict[tuple[Case, str], dict[str, Result]] = {}
        for result in self._report.judged:
            cells.setdefault((result.case, result.variant), {})[result.metric] = result
        shown = list(cells.values())[: self._limits.rows]
        metrics = words.metrics_of(self._report, [result for row in shown for result in row.values()])
        header = [*self._label_header(), *(self._text(self._report.metrics[name].title) for name in metrics)]
        rows = (
            [*self._labels(next(iter(row.values()))), *(self._value(row.get(name)) for name in metrics)]
            for row in shown
        )
        yield markdown.table(header, rows) if shown else ""
        yield _more(len(cells) - len(shown), "rows")

    def _value(self, result: Result | None) -> str:
        if result and result.verdict == "failed":
            return "❌ **failed**"
        return self._text(amounts.quantity(result.value, result.definition)) if result else ""

    def _troubles(self) -> Iterator[str]:
        """Yields the failures and the outputs that differ."""
        report, most = self._report, self._limits.items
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
        """Yields the collapsed section, which says what was measured and has the figures of all cells."""
        report, limits = self._report, self._limits
        subject = f"What was measured{', and the figures' if report.baseline else ''}"
        yield f"<details>\n<summary>{'What was compared' if report.is_only_about_kernels else subject}</summary>"
        sides = [
            f"{variant.name}: {words.variant_text(variant)}"
            for variant in (*report.experiment.variants, *report.experiment.unaffected)
        ]
        yield from self._list([*self._setting(), *sides], limits.rows + 7, "variants")
        yield from self._list(measuring.pairing_lines(report), limits.rows, "pairings")
        if report.baseline and report.judged:
            header = ("Metric", "Baseline", "Value", "Change", "Interval", "Runs", "Verdict")
            labels = self._label_header()
            rows = map(self._figures, words.worst_first(report.judged)[: limits.folded])
            yield markdown.table([*labels, *header], rows, right=range(len(labels) + 1, len(labels) + 6))
            yield _more(len(report.judged) - limits.folded, "results")
            yield "The values are medians. The change comes from all runs, so it can differ from their ratio."
        yield from self._list(words.skipped_lines(report), limits.rows, "skipped tests")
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
            self._report.baseline
            and not self._report.is_only_about_kernels
            and f"threshold {experiment.plan.threshold_pct:g}%",
            host and host.cpu and f"on {host.cpu} ({words.plural(host.cores, 'core')})",
        ]
        lines = (
            ", ".join(fact for fact in facts if isinstance(fact, str) and fact),
            measuring.code_check_line(self._report),
            *changed_code.confirmations(self._report)[:_IN_HEADLINE],
            words.detectable_line(self._report),
            *(words.overall_line(self._report, name) for name in self._report.compared[:_IN_HEADLINE]),
        )
        return [line for line in lines if line]

    def _label_header(self) -> list[str]:
        return ["Test", "Variant"] if self._names_variants else ["Test"]

    def _labels(self, result: Result) -> list[str]:
        labels = [str(result.case), result.variant] if self._names_variants else [str(result.case)]
        return [self._text(label) for label in labels]

    def _list(self, lines: Sequence[str], most: int, what: str) -> Iterator[str]:
        yield "\n".join(f"- {self._text(line)}" for line in lines[:most])
        yield _more(len(lines) - most, what)

    def _text(self, content: str) -> str:
        return markdown.text(self._clipped(content))

    def _block(self, lines: Sequence[str], language: str) -> str:
        return markdown.block("\n".join(map(self._clipped, lines)), language) if lines else ""

    def _clipped(self, content: str) -> str:
        most = self._limits.characters
        return content if len(content) <= most else f"{content[: most - 1]}…"


def _more(count: int, what: str) -> str:
    return f"*More {what} in report.html: {count}.*" if count > 0 else ""
