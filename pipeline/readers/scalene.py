"""Profiles: from the launcher's JSON, from Scalene's own JSON (1.5 and 2.x), and from the store."""

import json
import math
import posixpath
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ConfigDict, Field, TypeAdapter, ValidationError

from pipeline.model.hotspots import CONTEXT_LINES, Frame, Profile, Stack
from pipeline.model.outline import MODULE, outline
from variants.system.errors import UsageError
from variants.system.text import decode, read_text

KEY = "perf_compare"
"""Under this key of Scalene's JSON stands our own record of the same samples."""
LIMIT_MB = 512
SOURCE_LIMIT_BYTES = 2 << 20
_PROFILE = TypeAdapter(Profile)
_WITH_CONTEXT = 40
_LONGEST_LINE = 200
# Scalene's own intervals are random, which doubles the variance of the 0.01 s that it aims at.
_SCALENE_INTERVAL_S = 0.02


@dataclass(frozen=True)
class Saved:
    """A profile that stands alone."""

    profile: Profile
    sources: Mapping[str, str]
    """The text of those of its files that it holds whole."""
    flags: tuple[str, ...] = ()
    """With which the `hotspots` command would make it again."""
    is_ours: bool = True
    """False if Scalene was run directly."""


class _Strict(BaseModel):
    model_config = ConfigDict(allow_inf_nan=False)


class _Line(_Strict):
    lineno: int = Field(ge=0, le=1_000_000)
    line: str = ""
    n_cpu_percent_python: float = 0.0
    n_cpu_percent_c: float = 0.0
    n_sys_percent: float = 0.0


class _File(_Strict):
    lines: list[_Line]
    functions: list[_Line] = []


class _Document(_Strict):
    elapsed_time_sec: float = Field(gt=0, lt=1e9)
    files: dict[str, _File]
    filename: str | None = None
    program: str | None = None
    args: list[str] | None = None


@dataclass(frozen=True)
class _Extras:
    sources: Mapping[str, str] = field(default_factory=dict)
    flags: tuple[str, ...] = ()


def dump(profile: Profile) -> bytes:
    return _PROFILE.dump_json(profile, exclude_defaults=True)


def load(stored: bytes) -> Profile:
    return _checked(_PROFILE.validate_json(stored))


def from_launcher(document: Any, clean: Callable[[str], str]) -> tuple[Saved, dict[str, Any]]:
    """The profile with its source lines, and Scalene's own report. Raises ValueError unless the profile is whole."""
    record = document.get(KEY) if isinstance(document, dict) else None
    if not isinstance(record, dict) or not isinstance(root := record.get("root"), str):
        raise ValueError("not a profile")

    def named(text: str) -> str:
        # A file name that is not UTF-8 could not be stored.
        return clean(text.removeprefix(f"{root}/")).encode(errors="replace").decode()

    paths = {frame[0] for stack in record.get("stacks", ()) for frame in stack["frames"]}
    sources = {named(path): clean(source_of(Path(path))) for path in paths}
    document = _with_strings(document, named)
    profile = annotated(_checked(_PROFILE.validate_python(document.pop(KEY))), sources)
    return Saved(profile, sources), document


def source_of(path: Path) -> str:
    """Nothing for a file that is gone, or too large to have been written by hand."""
    try:
        return decode(path.read_bytes()) if path.is_file() and path.stat().st_size <= SOURCE_LIMIT_BYTES else ""
    except OSError:
        return ""


def saved_json(saved: Saved, report: Mapping[str, Any]) -> bytes:
    """Scalene's JSON, with all that `read` needs beside it."""
    record = {**json.loads(dump(saved.profile)), "sources": saved.sources, "flags": saved.flags}
    report = report or {"elapsed_time_sec": saved.profile.elapsed_s, "files": {}}
    return json.dumps({**report, KEY: record}, separators=(",", ":")).encode()


def read(path: Path) -> Saved:
    text = read_text(path, "a Scalene profile", LIMIT_MB)
    fix = "Profile again, with 'perf-compare hotspots --label NAME' or 'scalene run' (1.5: --json --outfile FILE)."
    try:
        document = json.loads(text)
    except (ValueError, RecursionError) as error:
        problem = "is empty" if not text.strip() else f"is not whole JSON ({error})"
        raise UsageError(f"{path} {problem}. {fix}") from None
    if document == {}:
        raise UsageError(f"{path} holds no samples: the program ended before Scalene took one. Profile a longer run.")
    try:
        if isinstance(document, dict) and KEY in document:
            extras = TypeAdapter(_Extras).validate_python(document[KEY])
            return Saved(_checked(_PROFILE.validate_python(document[KEY])), extras.sources, extras.flags)
        return _from_scalene(_Document.model_validate(document))
    except ValueError as error:
        first: Any = error.errors()[0] if isinstance(error, ValidationError) else {"loc": (), "msg": error}
        where = ".".join(map(str, first["loc"])) or "its content"
        raise UsageError(f"{path} is not a Scalene profile ({where}: {first['msg']}). {fix}") from None


def _from_scalene(document: _Document) -> Saved:
    folders = [posixpath.dirname(path) for path in document.files if path.startswith("/")]
    root = document.filename or ""
    if not root.startswith("/") or not any(f"{folder}/".startswith(f"{root}/") for folder in folders):
        root = posixpath.commonpath(folders) if folders else ""
    stacks, sources, whole = [], {}, {}
    for path, file in document.files.items():
        name = path.removeprefix(f"{root.rstrip('/')}/") if root else path
        texts = {line.lineno: _unescaped(line.line).rstrip("\r\n") for line in file.lines}
        sources[name] = "\n".join(texts.get(number, "") for number in range(1, max(texts, default=0) + 1))
        if max(texts, default=0) <= len(texts):
            whole[name] = sources[name]
        # A reduced profile lacks most lines; if it parses at all, its functions reach too far.
        shape, starts = outline(whole.get(name, "")), sorted((entry.lineno, entry.line) for entry in file.functions)
        for line in file.lines:
            shares = (line.n_cpu_percent_python, line.n_cpu_percent_c, line.n_sys_percent)
            python_s, native_s, system_s = (max(share, 0) * document.elapsed_time_sec / 100 for share in shares)
            if python_s or native_s or system_s:
                nearest = next((function for start, function in reversed(starts) if start <= line.lineno), MODULE)
                frame = Frame(name, shape.function_at(line.lineno) if shape.functions else nearest, line.lineno)
                stacks.append(Stack((frame,), python_s, native_s, system_s, idle_s=system_s))
    if not stacks:
        raise ValueError("no line has any time")
    args = [word for word in (document.args or ())[1:] if word != "---"]
    profile = Profile(document.elapsed_time_sec, tuple(stacks), args=tuple(args), interval_s=_SCALENE_INTERVAL_S)
    flags = ("--entry", document.program) if document.program else ()
    return Saved(annotated(_checked(profile), sources), whole, flags, is_ours=False)


def _unescaped(text: str) -> str:
    for escape, character in (("\\u003c", "<"), ("\\u003e", ">"), ("\\u0026", "&")):
        text = text.replace(escape, character)
    return text


def _checked(profile: Profile) -> Profile:
    times = [profile.elapsed_s, profile.interval_s]
    times += [value for s in profile.stacks for value in (s.python_s, s.native_s, s.system_s, s.child_s, s.idle_s)]
    if not all(math.isfinite(time) and 0 <= time < 1e9 for time in times):
        raise ValueError("a time is negative or too large")
    if not profile.interval_s:
        raise ValueError("the time between samples is zero")
    if not all(stack.frames for stack in profile.stacks):
        raise ValueError("a stack is empty")
    return profile


def _with_strings(value: Any, change: Callable[[str], str]) -> Any:
    """Each string by itself: a pattern applied to the JSON text could reach from one into the next."""
    if isinstance(value, str):
        return change(value)
    if isinstance(value, list):
        return [_with_strings(item, change) for item in value]
    if isinstance(value, dict):
        return {change(key) if "/" in key else key: _with_strings(item, change) for key, item in value.items()}
    return value


def annotated(profile: Profile, sources: Mapping[str, str]) -> Profile:
    """With the text of its lines, their loops, and the same names for functions under every version of Python."""
    frames = {frame: _renamed(frame, sources.get(frame.file, "")) for s in profile.stacks for frame in s.frames}
    cost: Counter[Frame] = Counter()
    for stack in profile.stacks:
        cost[stack.frames[-1]] += round(1000 * (stack.seen_s + stack.child_s))
    around = range(-CONTEXT_LINES, CONTEXT_LINES + 1)
    wanted = {(frame.file, frame.line) for frame in frames}
    wanted |= {(frame.file, frame.line + step) for frame, _ in cost.most_common(_WITH_CONTEXT) for step in around}
    lines = {file: text.split("\n") for file, text in sources.items() if text}
    source: dict[str, dict[int, str]] = defaultdict(dict)
    looped: dict[str, tuple[int, ...]] = defaultdict(tuple)
    for file, line in sorted(wanted):
        if 0 < line <= len(lines.get(file, ())):
            source[file][line] = lines[file][line - 1].rstrip()[:_LONGEST_LINE]
            if line in outline(sources[file]).looped:
                looped[file] += (line,)
    stacks = tuple(replace(stack, frames=tuple(frames[frame] for frame in stack.frames)) for stack in profile.stacks)
    return replace(profile, stacks=stacks, source=dict(source), looped=dict(looped))


def _renamed(frame: Frame, text: str) -> Frame:
    """Comprehensions and lambdas belong to their function, and methods carry their class."""
    given = frame.function.replace(".<locals>", "")
    found, last = outline(text).function_at(frame.line), given.rpartition(".")[2]
    if given != MODULE and (found.rpartition(".")[2] == last or (last.startswith("<") and outline(text).functions)):
        return frame._replace(function=found)
    return frame._replace(function=given.partition(".<")[0] if not given.startswith("<") else MODULE)
