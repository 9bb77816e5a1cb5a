"""What all instruments need to make a profile: names for its files, the text of its lines, and a check."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path

from pipeline.instruments.protocol import Instrument, NoProfileError, Observation, ProfiledRun
from pipeline.model.hotspots import CONTEXT_LINES, Frame, Profile
from pipeline.model.outline import MODULE, outline
from variants.system.text import decode, storable

SOURCE_LIMIT_BYTES = 16 << 20
RESULT_LIMIT_BYTES = 1 << 30
"""The most that an instrument may write in one run."""
# This many of the costliest lines are stored with the lines around them.
_WITH_CONTEXT = 40
_LONGEST_LINE = 200


def observed(instrument: Instrument, run: ProfiledRun, clean: Callable[[str], str]) -> Observation:
    """Read the result of a profiled run. Whatever is wrong with the instrument's file, this raises NoProfileError."""
    title = instrument.profiler.title
    try:
        if sum(path.stat().st_size for path in files_of(run.result)) > RESULT_LIMIT_BYTES:
            raise NoProfileError(
                f"{title} wrote over {RESULT_LIMIT_BYTES >> 30} GB, which is the limit. Give the test less work."
            )
        return instrument.read(run, clean)
    except OSError:
        raise NoProfileError(f"{title} wrote nothing, as when a program replaces itself with another.") from None
    except (ValueError, LookupError, TypeError):
        raise NoProfileError(f"{title} wrote no usable profile.") from None


def files_of(result: Path) -> list[Path]:
    """Return the files that an instrument has written for a run, given `ProfiledRun.result`."""
    return list(result.parent.glob(f"{result.name}*"))


def shown_name(path: str, root: str, clean: Callable[[str], str]) -> str:
    """Return a file's name in a profile: relative to the project's folder if it lies there."""
    return storable(clean(path.removeprefix(f"{root}/")))


def source_of(path: Path) -> str:
    """Return a source file's text, or an empty string if it is gone or too large."""
    try:
        return decode(path.read_bytes()) if path.is_file() and path.stat().st_size <= SOURCE_LIMIT_BYTES else ""
    except OSError:
        return ""


def checked(profile: Profile) -> Profile:
    """Return the profile, or raise `ValueError` if it has an impossible time or an empty stack."""
    times = [profile.elapsed_s, profile.interval_s]
    times += [
        value
        for stack in (*profile.stacks, *profile.awaits)
        for value in (stack.python_s, stack.native_s, stack.system_s, stack.child_s, stack.idle_s, stack.held_mb)
    ]
    if not all(math.isfinite(time) and 0 <= time < 1e9 for time in times):
        raise ValueError("a time is negative or too large")
    if not profile.interval_s:
        raise ValueError("the time between samples is zero")
    if not all(stack.frames for stack in (*profile.stacks, *profile.awaits)):
        raise ValueError("a stack is empty")
    return profile


def annotated(profile: Profile, sources: Mapping[str, str]) -> Profile:
    """Return the profile with the text of its lines, and with a note of which lines are inside loops.

    Python functions are also renamed from the source, so that their names do not depend on the version of Python.
    """
    frames = {frame: frame for stack in (*profile.stacks, *profile.awaits) for frame in stack.frames}
    is_python = profile.profiler.code == "python"
    if is_python:
        frames = {frame: _renamed(frame, sources.get(frame.file, "")) for frame in frames}
    cost: Counter[Frame] = Counter()
    for stack in profile.stacks:
        cost[stack.frames[-1]] += round(1000 * (stack.seen_s + stack.child_s + stack.held_mb))
    around = range(-CONTEXT_LINES, CONTEXT_LINES + 1)
    wanted = {(frame.file, frame.line) for frame in frames}
    wanted |= {(frame.file, frame.line + step) for frame, _ in cost.most_common(_WITH_CONTEXT) for step in around}
    lines = {file: text.split("\n") for file, text in sources.items() if text}
    source: dict[str, dict[int, str]] = defaultdict(dict)
    looped: dict[str, tuple[int, ...]] = defaultdict(tuple)
    for file, line in sorted(wanted):
        if 0 < line <= len(lines.get(file, ())):
            source[file][line] = lines[file][line - 1].rstrip()[:_LONGEST_LINE]
            if is_python and line in outline(sources[file]).looped:
                looped[file] += (line,)
    return replace(profile.moved(frames.__getitem__), source=dict(source), looped=dict(looped))


def _renamed(frame: Frame, text: str) -> Frame:
    """Return the frame with its function named from the source `text`.

    A method gets its class as a prefix, and a lambda or comprehension gets the name of the function around it.
    """
    reported = frame.function.replace(".<locals>", "")
    in_source, last = outline(text).function_at(frame.line), reported.rpartition(".")[2]
    if reported != MODULE and (
        in_source.rpartition(".")[2] == last or (last.startswith("<") and outline(text).functions)
    ):
        return frame._replace(function=in_source)
    return frame._replace(function=reported.partition(".<")[0] if not reported.startswith("<") else MODULE)
