"""Compares the sides' outputs, to check that they did the same work."""

import bisect
import difflib
import io
import os
import unicodedata
from collections import defaultdict
from itertools import groupby, islice

from pipeline.model.names import plural
from pipeline.model.report import OutputCheck
from pipeline.model.runs import Case, Recording

_ONLY_NUMBERS = "it prints only the lines that hold its numbers"
_RUNS_THAT_SHOW_STEADY = 3
"""An output counts as steady if it was the same in this many runs."""
# The output has changed if this many of the variant's runs differ from the baseline's steady output. If both sides only
# varied now and then, and equally often, five odd runs would all be the variant's about one time in 32.
_RUNS_THAT_SHOW_A_CHANGE = 5
_DIFF_LINES = 14
_LINE_WIDTH = 200
_COMPARED_LINES = 400


def check_outputs(recording: Recording) -> list[OutputCheck]:
    """Returns a check for each case and variant of which both the variant and the baseline have a successful run."""
    experiment = recording.experiment
    if not experiment.has_baseline:
        return []
    digests_by_case: dict[Case, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    for run in recording.runs:
        if run.kind == "bare" and run.status == "ok" and "wall_s" in run.values:
            # Where the output is too large for a file, only some runs have a digest.
            digests_by_case[run.case][run.variant] += [run.blobs["output"]] if "output" in run.blobs else []
    with_numbers = {run.task_case.test for run in recording.runs if run.metrics}
    baseline, *others = experiment.side_names
    excuses = {test.name: test.unchecked for test in experiment.tests}
    for case, sides in digests_by_case.items():
        digests = {digest for side_digests in sides.values() for digest in side_digests}
        if case.test in with_numbers and len(digests) == 1 and not recording.blobs.get(digests.pop(), b"?").strip():
            excuses[case.test] = excuses.get(case.test) or _ONLY_NUMBERS
    return [
        OutputCheck(case, variant, "unchecked", excuses[case.test], is_excused=True)
        if excuses.get(case.test)
        else _check(recording, case, {name: sides[name] for name in (baseline, variant)})
        for case, sides in digests_by_case.items()
        for variant in others
        if baseline in sides and variant in sides
    ]


def _check(recording: Recording, case: Case, outputs: dict[str, list[str]]) -> OutputCheck:
    """Compares one case's outputs. `outputs` has the digests of the baseline's runs, and then of the variant's."""
    (baseline, before), (variant, after) = outputs.items()
    if absent := next((name for name, digests in outputs.items() if not digests), None):
        return OutputCheck(case, variant, "unchecked", f"the stored runs of {absent} do not have its output")
    is_steady = len(set(before)) == 1 and (len(before) >= _RUNS_THAT_SHOW_STEADY or len(set(after)) == 1)
    # A variant whose output varies has still changed it, if the baseline's never varies.
    changed = [digest for digest in after if digest != before[0]]
    if is_steady and len(changed) >= min(len(after), _RUNS_THAT_SHOW_A_CHANGE):
        return OutputCheck(case, variant, "differs", _diff(recording, before[0], changed[0], baseline, variant))
    for name, digests in outputs.items():
        first, *others = dict.fromkeys(digests)
        if others:
            example = _diff(recording, first, others[0], "one run", "another")
            detail = f"the output of {name} varies between runs; leave such lines out with ignore_output\n{example}"
            return OutputCheck(case, variant, "unchecked", detail)
    return OutputCheck(case, variant, "same")


def _diff(recording: Recording, old: str, new: str, old_name: str, new_name: str) -> str:
    texts = [recording.blobs.get(name) for name in (old, new)]
    if texts[0] is None or texts[1] is None:
        return "(the stored output is lost)"
    return _short_diff(texts[0], texts[1], old_name, new_name)


def _short_diff(old: bytes, new: bytes, old_name: str, new_name: str) -> str:
    """Returns the first differences as a diff. Only a window is compared, since difflib is quadratic on long texts."""
    places = range(min(len(old), len(new)))
    common_length = bisect.bisect_left(places, True, key=lambda place: not old.startswith(memoryview(new)[: place + 1]))
    first_line = old.count(b"\n", 0, common_length)
    # The diff starts one line before the first line that differs.
    start = old.rfind(b"\n", 0, max(old.rfind(b"\n", 0, common_length), 0)) + 1
    body = list(difflib.unified_diff(_window(old, start), _window(new, start), n=1, lineterm=""))[3:]
    old_count, new_count = (text.count(b"\n") for text in (old, new))
    lines = [
        f"--- {old_name} ({plural(old_count, 'line')})",
        f"+++ {new_name} ({plural(new_count, 'line')})",
        f"@@ from line {first_line + 1} @@",
    ]
    shown = zip(body[:_DIFF_LINES], _counterparts(body), strict=False)
    lines += ["..." if line.startswith("@@") else line[0] + _excerpt(line[1:], other) for line, other in shown]
    return "\n".join([*lines, "..."] if len(body) > _DIFF_LINES else lines)


def _counterparts(body: list[str]) -> list[str]:
    """Returns, for each line of a diff, the text of the line that replaces it or that it replaces, or else ''."""
    found: list[str] = []
    for _, group in groupby(body, lambda line: line[0] in "-+"):
        lines = list(group)
        removed, added = ([line[1:] for line in lines if line[0] == sign] for sign in "-+")
        padding = [""] * len(lines)
        found += [*added, *padding][: len(removed)] + [*removed, *padding][: len(lines) - len(removed)]
    return found


def _excerpt(line: str, other: str) -> str:
    """Returns the part of a line that shows how it differs from `other`. What would be invisible is spelled out."""
    common_length = len(os.path.commonprefix([line, other]))  # noqa: RUF071 (these are no paths)
    is_far = common_length > _LINE_WIDTH // 2 and max(len(line), len(other)) > _LINE_WIDTH
    start = common_length - _LINE_WIDTH // 4 if is_far else 0
    part, others_part = (text[start : start + _LINE_WIDTH] for text in (line, other))
    is_disguised = line and other and _appearance(part) == _appearance(others_part)
    return "…" * bool(start) + (ascii(part) if is_disguised else part) + "…" * (len(line) > start + _LINE_WIDTH)


def _appearance(text: str) -> str:
    return unicodedata.normalize("NFKC", "".join(filter(str.isprintable, "".join(text.split()))))


def _window(text: bytes, start: int) -> list[str]:
    stream = io.BytesIO(text)
    stream.seek(start)
    return [line.decode().removesuffix("\n") for line in islice(stream, _COMPARED_LINES + 1)]
