"""Read the JSON reports of Scalene 1.5 and 2.x as profiles.

A line's seconds are the elapsed time multiplied by the percentages that `scalene view` shows for that line.
"""

import posixpath
import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from pydantic import BaseModel, ConfigDict, Field

from pipeline.instruments.profiles import annotated, checked, shown_name, source_of
from pipeline.model.hotspots import Frame, Profile, Stack
from pipeline.model.outline import MODULE, outline
from pipeline.model.profilers import Profiler

SCALENE = Profiler("scalene", "Scalene", rank=30, finds_exact_lines=False, splits_time=True, runs_inside=True)
KEY = "perf_compare"
"""The key under which perf-compare adds its data to Scalene's JSON."""
_USUAL_INTERVAL_S = 0.01
# Scalene's intervals are random, and each sample weighs as much as its interval. That doubles the variance.
_VARIANCE_FACTOR = 2
_AWAIT = "[await] "
_CALLER = re.compile(r"(.*) (\S+):(\d+);")


class _Strict(BaseModel):
    model_config = ConfigDict(allow_inf_nan=False)


class _ScaleneLine(_Strict):
    lineno: int = Field(ge=0, le=1_000_000)
    line: str = ""
    n_cpu_percent_python: float = 0.0
    n_cpu_percent_c: float = 0.0
    n_sys_percent: float = 0.0
    n_async_await_percent: float = 0.0
    n_async_concurrency_mean: float = 0.0


class _ScaleneFile(_Strict):
    lines: list[_ScaleneLine]
    functions: list[_ScaleneLine] = []


class _Document(_Strict):
    elapsed_time_sec: float = Field(gt=0, lt=1e9)
    files: dict[str, _ScaleneFile]
    filename: str | None = None
    program: str | None = None
    args: list[str] | None = None


class Foreign(NamedTuple):
    """The content of a report that the user made by running Scalene directly, without perf-compare.

    `root` is our guess at the project's folder, which was taken off the file names. `program` is the profiled script,
    or empty if the report does not name it.
    """

    profile: Profile
    sources: dict[str, str]
    """The text of each source file of which the report has every line, by the file's name in the profile."""
    root: str
    program: str


def from_own_command(content: object) -> Foreign:
    """Read a report from a direct run of Scalene. Raise `ValueError` unless it is a whole profile."""
    document = _Document.model_validate(content)
    folders = [posixpath.dirname(path) for path in document.files if path.startswith("/")]
    root = document.filename or ""
    if not root.startswith("/") or not any(f"{folder}/".startswith(f"{root}/") for folder in folders):
        root = posixpath.commonpath(folders) if folders else ""
    names = {
        path: posixpath.normpath(path).removeprefix(f"{root.rstrip('/')}/" if root else "") for path in document.files
    }
    sources, whole = {}, {}
    for path, file in document.files.items():
        texts = {line.lineno: _unescaped(line.line).rstrip("\r\n") for line in file.lines}
        sources[names[path]] = "\n".join(texts.get(number, "") for number in range(1, max(texts, default=0) + 1))
        # A report may lack most lines of a file. Parsing such a text would give functions wrong extents, so only
        # complete files count as sources.
        if max(texts, default=0) <= len(texts):
            whole[names[path]] = sources[names[path]]
    profile = _profile(document, names, whole, _USUAL_INTERVAL_S)
    if not profile.stacks:
        raise ValueError("no line has any time")
    args = tuple(word for word in profile.args if word != "---")
    return Foreign(annotated(replace(profile, args=args), sources), whole, root, document.program or "")


def from_launcher(content: Any, clean: Callable[[str], str]) -> tuple[Profile, dict[str, str], dict[str, Any]]:
    """Read the report of a run that our launcher started.

    Return the profile, the text of its source files, and a copy of the report for Scalene's viewer, with the paths as
    the profile has them. The copy is empty if the report lists no file.
    """
    added, document = content.pop(KEY), _Document.model_validate(content)
    callers = [(list(_places(chain)), figures["cpu_samples"]) for chain, figures in content.get("stacks", ())]
    awaited = [
        ([(entry["filename_or_module"], entry["line"]) for entry in chain], hits)
        for chain, hits in content.get("combined_stacks", ())
        if chain[-1]["display_name"].startswith(_AWAIT)
    ]
    paths = {*document.files, *(path for places, _ in (*callers, *awaited) for path, _ in places)}
    names = {path: shown_name(str(Path(path).resolve()), added["root"], clean) for path in paths}
    sources = {names[path]: clean(source_of(Path(path))) for path in paths}
    profile = _profile(document, names, sources, added["interval_s"])

    def frames(places: list[tuple[str, int]]) -> tuple[Frame, ...]:
        return tuple(Frame(names[path], outline(sources[names[path]]).function_at(line), line) for path, line in places)

    # Scalene's table has only the outermost await of a task. Its flame graph goes down to the innermost.
    all_hits = sum(hits for _, hits in awaited) / (sum(stack.system_s for stack in profile.awaits) or 1)
    profile = replace(
        profile,
        stacks=tuple(_with_callers(profile.stacks, [(frames(places), weight) for places, weight in callers])),
        awaits=tuple(Stack(frames(places), 0.0, 0.0, hits / all_hits) for places, hits in awaited) or profile.awaits,
        args=tuple(map(clean, profile.args)),
        unseen_share=round(max(1 - added["sampled_s"] / profile.elapsed_s, 0.0), 3),
    )
    if not content.get("files"):
        return annotated(profile, sources), sources, {}
    report = _with_strings(_without_native_frames(content), lambda text: shown_name(text, added["root"], clean))
    return annotated(profile, sources), sources, report


def _profile(document: _Document, names: Mapping[str, str], sources: Mapping[str, str], interval_s: float) -> Profile:
    """Convert Scalene's percentages for each line into seconds, as stacks of a single frame."""
    stacks, awaits = [], []
    for path, file in document.files.items():
        shape = outline(sources.get(names[path], ""))
        starts = sorted((entry.lineno, entry.line) for entry in file.functions)
        for line in file.lines:
            shares = (line.n_cpu_percent_python, line.n_cpu_percent_c, line.n_sys_percent)
            python_s, native_s, system_s = (max(share, 0) * document.elapsed_time_sec / 100 for share in shares)
            if not (python_s or native_s or system_s or line.n_async_await_percent):
                continue
            nearest = next((function for start, function in reversed(starts) if start <= line.lineno), MODULE)
            frames = (Frame(names[path], shape.function_at(line.lineno) if shape.functions else nearest, line.lineno),)
            if python_s or native_s or system_s:
                stacks.append(Stack(frames, python_s, native_s, system_s, idle_s=system_s))
            if line.n_async_await_percent > 0:
                awaits.append(
                    Stack(frames, 0.0, 0.0, line.n_async_await_percent / 100 * max(line.n_async_concurrency_mean, 1))
                )
    profile = Profile(document.elapsed_time_sec, tuple(stacks), SCALENE, awaits=tuple(awaits))
    return checked(replace(profile, args=tuple(document.args or ())[1:], interval_s=_VARIANCE_FACTOR * interval_s))


def _without_native_frames(report: dict[str, Any]) -> dict[str, Any]:
    """Return the report with only Python frames in its flame graph, and with the whole timeline dropped.

    The native frames and the timeline make up most of Scalene's file.
    """
    merged: dict[str, list[Any]] = {}
    for chain, hits in report.get("combined_stacks", ()):
        if python_frames := [entry for entry in chain if entry["kind"] == "py"]:
            merged.setdefault(repr(python_frames), [python_frames, 0])[1] += hits
    return {**report, "combined_stacks": list(merged.values()), "combined_stacks_timeline": []}


def _places(chain: list[str]) -> Iterator[tuple[str, int]]:
    return ((match[1], int(match[3])) for text in chain if (match := _CALLER.fullmatch(text)))


def _with_callers(stacks: tuple[Stack, ...], chains: list[tuple[tuple[Frame, ...], float]]) -> Iterator[Stack]:
    """Share each line's time among the chains of calls through which Scalene saw its function run."""
    weights: dict[tuple[str, str], dict[tuple[Frame, ...], float]] = defaultdict(lambda: defaultdict(float))
    for frames, weight in chains:
        if frames and weight > 0:
            weights[frames[-1][:2]][frames[:-1]] += weight
    for stack in stacks:
        callers = weights.get(stack.frames[0][:2], {(): 1.0})
        total = sum(callers.values())
        for above, weight in callers.items():
            times = (seconds * weight / total for seconds in (stack.python_s, stack.native_s, stack.system_s))
            python_s, native_s, system_s = (round(seconds, 6) for seconds in times)
            yield Stack((*above, *stack.frames), python_s, native_s, system_s, idle_s=system_s)


def _unescaped(text: str) -> str:
    for escape, character in (("\\u003c", "<"), ("\\u003e", ">"), ("\\u0026", "&")):
        text = text.replace(escape, character)
    return text


def _with_strings(value: Any, change: Callable[[str], str]) -> Any:
    """Apply `change` to each string in a JSON value, and to each key that contains a slash.

    Applying it to the JSON text instead could match across the end of one string and the start of the next.
    """
    if isinstance(value, str):
        return change(value)
    if isinstance(value, list):
        return [_with_strings(item, change) for item in value]
    if isinstance(value, dict):
        return {change(key) if "/" in key else key: _with_strings(item, change) for key, item in value.items()}
    return value
