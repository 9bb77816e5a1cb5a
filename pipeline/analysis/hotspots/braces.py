"""Finds the function around a line in a language with braces, such as C, C++, Rust or Go, from its indentation.

This is a guess, as git's is for the heading of a diff. It only helps to say which edit probably caused a change.
"""

import re
from collections.abc import Sequence

from pipeline.model.outline import MODULE

COMMENT_STARTS = ("//", "/*", "* ", "*/")
_SUFFIXES = re.compile(r"\.(?:[ch](?:c|h|pp|xx|\+\+)?|[it]pp|in[cl]|cuh?|hip|cl|rs|go)$")
_NAME_AND_BRACKET = re.compile(r"(\w+)\s*(?:<[^()]*>)?\s*\(")
_STATEMENT = re.compile(r"[}\s]*(?:if|else|for|while|do|switch|match|loop|case|catch|return|let|go|defer)\b|.*\s=\s")
_NO_NAMES = ("func", "pub", "__attribute__", "__launch_bounds__", "decltype", "noexcept", "alignas")
_FURTHEST = 2000


def has_braces(file: str) -> bool:
    return bool(_SUFFIXES.search(file))


def function_at(lines: Sequence[str], number: int) -> str:
    """Returns the plain name of the function that holds line `number`, or whose heading it is."""
    depth = None
    for text in reversed(lines[max(number - _FURTHEST, 0) : number]):
        code = text.strip()
        if not code or code.startswith(("#", *COMMENT_STARTS)) or code.endswith(":"):
            continue
        indentation = len(text) - len(text.lstrip())
        if depth is not None and indentation >= depth:
            continue
        names = [name for name in _NAME_AND_BRACKET.findall(code) if name not in _NO_NAMES]
        is_heading = code.endswith("{") or (depth is not None and not code.endswith(";"))
        if names and is_heading and not _STATEMENT.match(code.partition("(")[0]):
            return str(names[0])
        # A brace or a bracket at the start of a line belongs to a heading above, which is indented alike.
        depth = indentation + code.startswith(("{", ")", "where"))
    return MODULE
