"""Exports what the profiles say: hotspots.md, the top causes, and the entries of report.json."""

import shlex
from collections.abc import Iterable
from dataclasses import asdict
from pathlib import Path

from pipeline.model.hotspots import Explanation, Hotspot, Suspect
from pipeline.model.pairing import ALL_REUSING_FLAGS
from pipeline.model.report import Report, Result
from pipeline.model.runs import Case
from plots.exports import markdown
from plots.wording import hotspot_report, hotspot_words, memory_words, words
from plots.wording.hotspot_report import Code, Heading, Piece, ShellCommand, TablePiece

_KEYS = (
    *("file", "function", "line", "baseline_s", "value_s", "status", "kind", "source", "change_s", "interval_s"),
    *("baseline_range_s", "range_s", "share_pct", "touched"),
)
_WORTH_A_LOOK = 0.03
"""A line within the noise is still mentioned if it changed by more than this share of the elapsed time."""
_TIMES = ("wall_s", "cpu_s")


def changed_cases(report: Report) -> dict[tuple[Case, str], str]:
    """Returns the verdict of each case and variant whose speed changed, the worst first.

    If several metrics changed, the verdict is that of a metric that the program reports itself, or else of wall time,
    or else of CPU time.
    """
    results = [
        result
        for result in report.judged
        if result.verdict in ("better", "worse") and (result.metric in _TIMES or _is_own_speed(result))
    ]
    deciding = {
        (result.case, result.variant): result
        for result in sorted(results, key=lambda result: (_is_own_speed(result), result.metric == "wall_s"))
    }
    return {(result.case, result.variant): result.verdict for result in words.worst_first(deciding.values())}


def _is_own_speed(result: Result) -> bool:
    """Returns whether the program reports this metric itself, and it is not an amount of memory."""
    return result.definition.is_self_reported and result.definition.quantity != "bytes"


def top_causes(report: Report) -> list[str]:
    """Returns a sentence on the cause for each profiled case that changed, the worst first."""
    sentences = [
        _why(case, explanation, verdict)
        for (case, variant), verdict in changed_cases(report).items()
        if (explanation := report.comparison_of.get((case, variant)))
    ]
    return [*sentences, *memory_causes(report)]


def memory_causes(report: Report) -> list[str]:
    """Returns a sentence on the cause for each profiled case whose peak memory changed, the worst first."""
    sentences = []
    for result in words.worst_first(result for result in report.judged if result.metric == "peak_rss_mb"):
        if result.verdict in ("better", "worse") and (memory := report.memory_of.get((result.case, result.variant))):
            cause = memory_words.cause(memory, 1 if result.verdict == "worse" else -1)
            subject = f"the peak memory of {result.case} is {result.verdict} on {result.variant}"
            sentences.append(f"Why {subject} (by {cause.profiler}): {', '.join([cause.text, *cause.remarks])}.")
    return sentences


def _why(case: Case, explanation: Explanation, verdict: str) -> str:
    profiler = hotspot_words.cause(explanation, 1 if verdict == "worse" else -1).profiler
    cause = _top_cause(explanation, verdict == "worse")
    return f"Why {case} is {verdict} on {explanation.variant} (by {profiler}): {cause}."


def _top_cause(explanation: Explanation, is_worse: bool) -> str:
    sign = 1 if is_worse else -1
    if largest := hotspot_words.largest_change(explanation, sign):
        lines = sum(sign * (hotspot.change_s or 0) > 0 for hotspot in explanation.changes)
        return f"{largest}; {lines - 1} more in hotspots.md" if lines > 1 else largest
    text = f"no single line stands out from the noise of {words.plural(explanation.rounds, 'profiled round')}"
    nearest = max(
        (*explanation.hotspots, *explanation.waits), key=lambda hotspot: sign * (hotspot.change_s or 0), default=None
    )
    if nearest and sign * (nearest.change_s or 0) > _WORTH_A_LOOK * explanation.elapsed_s:
        return (
            f"{text}; the nearest, which may be innocent, is {nearest.place}, {hotspot_words.change(nearest.change_s)}"
        )
    return text


def records(report: Report) -> list[dict[str, object]]:
    """Returns the hotspots of all cases, as entries for report.json."""
    return [
        {**explanation.case._asdict(), "variant": explanation.variant, **entry}
        for explanation in report.explanations
        for entry in entries(explanation)
    ]


def memory_records(report: Report) -> list[dict[str, object]]:
    """Returns the lines whose memory changed, as entries for report.json. Programs rely on these keys."""
    return [
        {
            **explanation.case._asdict(),
            "variant": explanation.variant,
            **hotspot.frame._asdict(),
            "baseline_mb": hotspot.baseline_mb,
            "value_mb": hotspot.value_mb,
            "change_mb": hotspot.change_mb,
            "profiler": explanation.profiler.name,
            "source": hotspot.source,
            "touched": hotspot.touched,
            "allocated_in": hotspot.called or None,
            "caveat": hotspot.caveat or None,
            "likely_cause": _likely_cause(hotspot.suspect),
        }
        for explanation in report.memory_explanations
        for hotspot in explanation.hotspots
    ]


def _likely_cause(suspect: Suspect | None) -> dict[str, object] | None:
    return {**suspect.edit._asdict(), "reason": suspect.reason} if suspect else None


def entries(explanation: Explanation) -> list[dict[str, object]]:
    """Returns the hotspots, including waits for child processes, as JSON entries.

    Those that changed come first, in the order of `Hotspot.rank`. The others follow, the most expensive first.
    """
    listed = [(hotspot, hotspot in explanation.waits) for hotspot in (*explanation.hotspots, *explanation.waits)]
    listed.sort(key=lambda item: (0, *item[0].rank) if item[0].changed else (1, False, -(item[0].value_s or 0)))
    return [{**record(hotspot), "child_process": is_wait} for hotspot, is_wait in listed]


def record(hotspot: Hotspot) -> dict[str, object]:
    """Returns one hotspot for JSON. Programs rely on these keys: add to them, and never rename or remove one."""
    named = {key: getattr(hotspot, key) for key in ("baseline_split", "split", "was", "through")}
    return {
        **{key: getattr(hotspot, key) for key in _KEYS},
        **{key: value and value._asdict() for key, value in named.items()},
        "advice": hotspot.advice and asdict(hotspot.advice),
        "profiler": hotspot.profiler.name,
        "kind_is_known": hotspot.kind_is_known,
        "caveat": hotspot.caveat or None,
        "library": [call._asdict() for call in hotspot.library],
        "likely_cause": _likely_cause(hotspot.suspect),
    }


def write(report: Report, folder: Path) -> None:
    if not (report.explanations or report.memory_explanations):
        return
    verdicts = changed_cases(report)
    parts = ["# Hotspots", hotspot_words.PROFILED, *(f"- {markdown.text(line)}" for line in top_causes(report))]
    # The cases with a verdict of `better` or `worse` come first, and then those in which a line changed.
    ordered = sorted(
        report.explanations,
        key=lambda explanation: ((explanation.case, explanation.variant) not in verdicts, not explanation.changes),
    )
    for explanation in ordered:
        parts.append(f"## {markdown.text(f'{explanation.case}: {title(explanation)}')}")
        commands = [("Measure and profile this test again", _again(report, explanation.case))]
        parts.append(as_markdown(hotspot_report.pieces(explanation, commands), "###"))
    for memory in report.memory_explanations:
        parts.append(f"## {markdown.text(f'{memory.case}: memory of {memory.variant} against {memory.baseline}')}")
        parts.append(as_markdown(memory_words.pieces(memory), "###"))
    (folder / "hotspots.md").write_text("\n\n".join(parts) + "\n", encoding="utf-8")


def title(explanation: Explanation) -> str:
    return f"{explanation.variant} against {explanation.baseline}" if explanation.baseline else explanation.variant


def _again(report: Report, case: Case) -> str:
    """Returns the user's command, changed so that it measures only this case, and reuses nothing."""
    command = report.experiment.command or ("perf-compare",)
    end = command.index("--") if "--" in command else len(command)
    kept = [
        word
        for before, word in zip(("", *command), command[:end], strict=False)
        if word not in ALL_REUSING_FLAGS and "--tests" not in (before, word.partition("=")[0])
    ]
    # The command line of `bisect` already names its one test.
    chosen = () if command[1:2] == ("bisect",) else ("--tests", str(case))
    return shlex.join([*kept, *(command[end:] or chosen)])


def as_markdown(pieces: Iterable[Piece], level: str) -> str:
    """Renders the pieces as Markdown. `level` is the mark of their headings, such as '##'."""

    def inline(part: str) -> str:
        if isinstance(part, Code):
            return markdown.code(part)
        # markdown.text strips the spaces that separate this part from its neighbours.
        before = " " if part.startswith(" ") else ""
        after = " " if part.endswith(" ") and not part.isspace() else ""
        return before + markdown.text(part) + after

    text, in_list = "", False
    for piece in pieces:
        bullet = getattr(piece, "bullet", False)
        text += "\n" if bullet and in_list else "\n\n"
        in_list = bullet
        if isinstance(piece, Heading):
            text += f"{level} {piece.text}"
        elif isinstance(piece, ShellCommand):
            text += markdown.block(piece.text, "sh")
        elif isinstance(piece, TablePiece):
            text += markdown.table(piece.header, [list(map(inline, row)) for row in piece.rows], piece.numbers)
        else:
            text += ("- " if bullet else "") + "".join(map(inline, piece.parts))
    return text.strip()
