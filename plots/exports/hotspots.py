"""Where the time goes and what changed: hotspots.md, the top causes, and the entries of report.json."""

import shlex
from collections.abc import Iterable
from dataclasses import asdict
from pathlib import Path

from pipeline.model.hotspots import Explanation, Hotspot
from pipeline.model.report import Report, Result
from pipeline.model.runs import Case
from plots.exports import markdown
from plots.wording import hotspot_words, words
from plots.wording.hotspot_words import Code, Heading, Piece, ShellCommand, Table

_KEYS = (
    *("file", "function", "line", "baseline_s", "value_s", "status", "kind", "source", "change_s", "interval_s"),
    *("baseline_range_s", "range_s", "share_pct", "touched"),
)
# They would make the next run reuse this one, instead of measuring.
_REUSING = ("--skip-build", "--skip-baseline", "--skip-develop", "--skip-branch", "--resume")
_WORTH_A_LOOK = 0.03
_TIMES = ("wall_s", "cpu_s")


def changed_cases(report: Report) -> dict[tuple[Case, str], str]:
    """The verdict of each case and variant whose time changed, the worst first.

    A program's own number has the last word, and then wall time.
    """
    results = [r for r in report.judged if r.verdict in ("better", "worse") and (r.metric in _TIMES or _is_own(r))]
    deciding = {(r.case, r.variant): r for r in sorted(results, key=lambda r: (_is_own(r), r.metric == "wall_s"))}
    return {(r.case, r.variant): r.verdict for r in words.worst_first(deciding.values())}


def _is_own(result: Result) -> bool:
    return result.definition.is_own and result.definition.quantity != "bytes"


def top_causes(report: Report) -> list[str]:
    """A line for each case that changed, the worst first."""
    compared = {(one.case, one.variant): one for one in report.explanations if one.baseline}
    return [_why(one, verdict) for key, verdict in changed_cases(report).items() if (one := compared.get(key))]


def _why(one: Explanation, verdict: str) -> str:
    profiler = hotspot_words.cause(one, 1 if verdict == "worse" else -1).profiler
    return f"Why {one.case} is {verdict} on {one.variant} (by {profiler}): {_top_cause(one, verdict == 'worse')}."


def _top_cause(one: Explanation, is_worse: bool) -> str:
    sign = 1 if is_worse else -1
    if largest := hotspot_words.largest_change(one, sign):
        lines = sum(sign * (hotspot.change_s or 0) > 0 for hotspot in one.changes)
        return f"{largest}; {lines - 1} more in hotspots.md" if lines > 1 else largest
    text = f"no single line stands out from the noise of {words.plural(one.rounds, 'profiled round')}"
    nearest = max((*one.hotspots, *one.waits), key=lambda hotspot: sign * (hotspot.change_s or 0), default=None)
    if nearest and sign * (nearest.change_s or 0) > _WORTH_A_LOOK * one.elapsed_s:
        return (
            f"{text}; the nearest, which may be innocent, is {nearest.place}, {hotspot_words.change(nearest.change_s)}"
        )
    return text


def records(report: Report) -> list[dict[str, object]]:
    """For report.json."""
    return [
        {**one.case._asdict(), "variant": one.variant, **entry} for one in report.explanations for entry in entries(one)
    ]


def entries(one: Explanation) -> list[dict[str, object]]:
    listed = [(hotspot, hotspot in one.waits) for hotspot in (*one.hotspots, *one.waits)]
    listed.sort(key=lambda item: (0, *item[0].rank) if item[0].changed else (1, False, -(item[0].value_s or 0)))
    return [{**record(hotspot), "child_process": is_wait} for hotspot, is_wait in listed]


def record(hotspot: Hotspot) -> dict[str, object]:
    """Programs rely on these keys: add to them, and never rename or remove one."""
    named = {key: getattr(hotspot, key) for key in ("baseline_split", "split", "was", "through")}
    return {
        **{key: getattr(hotspot, key) for key in _KEYS},
        **{key: value and value._asdict() for key, value in named.items()},
        "advice": hotspot.advice and asdict(hotspot.advice),
        "profiler": hotspot.profiler.name,
        "kind_is_known": hotspot.kind_is_known,
        "caveat": hotspot.caveat or None,
        "library": [call._asdict() for call in hotspot.library],
        "likely_cause": hotspot.suspect and {**hotspot.suspect.edit._asdict(), "reason": hotspot.suspect.reason},
    }


def write(report: Report, folder: Path) -> None:
    if not report.explanations:
        return
    verdicts = changed_cases(report)
    parts = ["# Hotspots", hotspot_words.PROFILED, *(f"- {markdown.text(line)}" for line in top_causes(report))]
    for one in sorted(report.explanations, key=lambda one: ((one.case, one.variant) not in verdicts, not one.changes)):
        parts.append(f"## {markdown.text(f'{one.case}: {title(one)}')}")
        commands = [("Measure and profile this test again", _again(report, one.case))]
        parts.append(as_markdown(hotspot_words.pieces(one, commands), "###"))
    (folder / "hotspots.md").write_text("\n\n".join(parts) + "\n", encoding="utf-8")


def title(one: Explanation) -> str:
    return f"{one.variant} against {one.baseline}" if one.baseline else one.variant


def _again(report: Report, case: Case) -> str:
    command = report.experiment.command or ("perf-compare",)
    end = command.index("--") if "--" in command else len(command)
    ours = [
        word
        for before, word in zip(("", *command), command[:end], strict=False)
        if word not in _REUSING and "--tests" not in (before, word.partition("=")[0])
    ]
    # Bisect names its one test itself.
    chosen = () if command[1:2] == ("bisect",) else ("--tests", str(case))
    return shlex.join([*ours, *(command[end:] or chosen)])


def as_markdown(pieces: Iterable[Piece], level: str) -> str:
    def inline(part: str) -> str:
        if isinstance(part, Code):
            return markdown.code(part)
        return " " * part.startswith(" ") + markdown.text(part) + " " * (part.endswith(" ") and not part.isspace())

    text, in_list = "", False
    for piece in pieces:
        bullet = getattr(piece, "bullet", False)
        text += "\n" if bullet and in_list else "\n\n"
        in_list = bullet
        if isinstance(piece, Heading):
            text += f"{level} {piece.text}"
        elif isinstance(piece, ShellCommand):
            text += markdown.block(piece.text, "sh")
        elif isinstance(piece, Table):
            text += markdown.table(piece.header, [list(map(inline, row)) for row in piece.rows], piece.numbers)
        else:
            text += "- " * bullet + "".join(map(inline, piece.parts))
    return text.strip()
