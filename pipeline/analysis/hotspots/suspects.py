"""Finds the edit that most likely caused a change in a line that was not itself edited.

This is a guess from the calls that led to the line and from the names that it uses, and reports say so.
"""

import keyword
import re
from collections.abc import Mapping, Sequence

from pipeline.analysis.hotspots.braces import has_braces
from pipeline.model.hotspots import Edit, Frame, Suspect
from pipeline.model.outline import MODULE

_NAME = re.compile(r"[^\W\d]\w*")
_SETS = re.compile(
    r"^(?:for\s+(.+?)\s+in\b|([\w.,\s]+?)(?:\[.*\])?(?::[^=]+)?[-+*/|&]?=(?!=)|(?:from \S+ )?import (.+))"
)
"""Matches a line that binds names, by `for`, an assignment or an import. The group that matches holds the names."""
_DEFINES = re.compile(
    r"^#\s*define\s+(\w+)|^(?!(?:if|for|while)\b).*?(\w+)(?:\[[^]]*\])?\s*(?::[^:=]+|:)?[-+*/|&]?=(?!=)"
)
"""The same for a line of C, C++, Rust or Go."""
_COMMON = frozenset({*keyword.kwlist, "self", "cls", "_"})
_FEW_EDITS = 3
_LINES_BEFORE = 3

_Source = Mapping[tuple[str, int], str]


def suspect_of(line: Frame, callers: Sequence[Frame], source: _Source, edits: Sequence[Edit]) -> Suspect | None:
    """Returns the edit with the strongest connection to the line.

    If no edit has a connection and there are only a few edits, returns the nearest one. `callers` are the calling lines
    through which the change came, the nearest first.
    """
    used = [_names_around(frame, source) for frame in (line, *callers)]
    scored = [(*link, edit) for edit in edits if (link := _link(edit, line, callers, used))]
    if scored:
        _, reason, edit = max(scored, key=lambda entry: (entry[0], not entry[2].removed, -_distance(entry[2], line)))
        return Suspect(edit, reason)
    if 0 < len(edits) <= _FEW_EDITS:
        nearest = min(
            edits,
            key=lambda edit: (edit.text.startswith(("import ", "from ", "#include", "use ")), _distance(edit, line)),
        )
        return Suspect(nearest, "is the only edit" if len(edits) == 1 else "is the nearest of the few edits")
    return None


def _distance(edit: Edit, line: Frame) -> float:
    return abs(edit.line - line.line) if edit.file == line.file else 1e9


def _names(text: str) -> set[str]:
    return set(_NAME.findall(text.partition("  #")[0])) - _COMMON


def _names_around(frame: Frame, source: _Source) -> tuple[set[str], set[str]]:
    """Returns the names on the frame's line, and the names on the few lines above it.

    The line's loop and its function's parameters are often on those lines.
    """
    before = (source.get((frame.file, frame.line - step), "") for step in range(1, _LINES_BEFORE + 1))
    return _names(source.get((frame.file, frame.line), "")), _names(" ".join(before))


def _link(
    edit: Edit, line: Frame, callers: Sequence[Frame], used: Sequence[tuple[set[str], set[str]]]
) -> tuple[float, str] | None:
    """Returns a score for how strongly the edit is connected to the line, and the reason in words. None if it is not.

    An edit that sets a name used on the line scores highest. Each step up the chain of callers takes 0.1 off the score.
    """
    binding = _DEFINES.search(edit.text) if has_braces(edit.file) else _SETS.match(edit.text)
    bound_names = _names(next(filter(None, binding.groups()))) if binding else set()
    function = edit.function.rpartition(".")[2]
    links = []
    for steps, (frame, (on_line, before)) in enumerate(zip((line, *callers), used, strict=True)):
        # An edit in compiled code knows only the last part of its function's name.
        plain_name = re.split(r"::|\.", frame.function)[-1] if has_braces(edit.file) else frame.function
        is_inside = (edit.file, edit.function) == (frame.file, plain_name)
        is_local = edit.function != MODULE and not edit.text.startswith(("self.", "cls."))
        visible = bound_names if is_inside or not is_local else set()
        user = "this line" if not steps else f"its caller {frame.file}:{frame.line}"
        if steps and (edit.file, edit.line) == (frame.file, frame.line) and not edit.removed:
            links.append((9 - steps / 10, "calls it"))
        links += [
            ((10 if not steps else 7) - steps / 10, f"sets {name}, used by {user}")
            for name in sorted(visible & on_line)
        ]
        links += [(6 - steps / 10, f"sets {name}, used just before {user}") for name in sorted(visible & before)]
        if is_inside and edit.function != MODULE:
            links.append(((5 if not steps else 4) - steps / 10, f"is in the function of {user}"))
        elif not is_inside and function in on_line | before:
            links.append((3 - steps / 10, f"is in {function}, used at or just before {user}"))
    return max(links, key=lambda link: link[0], default=None)
