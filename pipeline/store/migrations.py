"""The forms that only earlier releases wrote, and what each becomes when it is loaded. No other module knows them."""

import json
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from pipeline.model.profilers import Profiler
from pipeline.model.runs import Run

RECORDER = Profiler("recorder", "an earlier release's sampler", rank=20, finds_exact_lines=False, splits_time=True)
"""The sampler that was built into earlier releases. A stored profile that names no profiler is from it."""
# The command that wrote a file of an old manifest, by how the file's name starts.
_WRITERS = (("bisect", "bisect"), (("workloads.html", "traces.html", "chrome_trace"), "view"))
_RunKey = tuple[object, ...]


def profile(document: Mapping[str, Any]) -> dict[str, Any]:
    return {"profiler": RECORDER.name, **document}


def manifest(content: list[str] | dict[str, str]) -> dict[str, str]:
    """Return an output folder's manifest as a mapping from each file to the command that wrote it.

    Earlier releases wrote only a list of files. For those, the command is inferred from the file's name.
    """
    if isinstance(content, dict):
        return content
    return {name: next((writer for start, writer in _WRITERS if name.startswith(start)), "report") for name in content}


class Doubts:
    """Converts the `doubts` that earlier releases stored with runs into notes.

    A doubt is a warning that holds only if every bare run of the side has it.
    """

    def __init__(self) -> None:
        self._of_run: dict[_RunKey, Sequence[str]] = {}

    def collect(self, line: bytes, runs: Sequence[Run]) -> None:
        """Note the doubts in a stored line. `runs` are the runs that were read from it."""
        if b'"doubts"' in line:
            for run, stored in zip(runs, json.loads(line), strict=True):
                self._of_run[_key(run)] = stored.get("doubts", ())

    def as_notes(self, runs: list[Run]) -> list[Run]:
        if not self._of_run:
            return runs
        doubts: dict[str, list[Sequence[str]]] = defaultdict(list)
        for run in runs:
            if run.kind == "bare":
                doubts[run.variant].append(self._of_run.get(_key(run), ()) if run.status == "ok" else ())
        held = {
            side: [text for text in per_run[0] if all(text in other for other in per_run)]
            for side, per_run in doubts.items()
        }
        return [replace(run, notes=(*run.notes, *held.get(run.variant, ()))) for run in runs]


def _key(run: Run) -> _RunKey:
    return run.case, run.variant, run.kind, run.round, run.session
