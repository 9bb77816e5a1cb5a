"""Tell code from data, by a file's name and its first bytes."""

import os
import re
from pathlib import Path

from variants.system.files import start_of

_CODE_SUFFIX = re.compile(
    r"\.(py[cwxi]?|pxd|pth|(ba|z|k|c)?sh|p[lm]|rb|[cm]?[jt]s|lua|tcl|R|jl|php|awk|jar|class|whl|egg|wasm|so[.\d]*|a|o"
    r"|c|cc|[ch]pp|[ch]xx|h|hh|inc|cuh?|hip|cl|hsaco|co|[fF](90)?|rs|go|java|mk|cmake)$"
)
# A Rust source may start with `#![allow(...)]`, which names no interpreter.
_RUNNABLE_START = re.compile(rb"\x7fELF|#!(?!\[)")
_SYSTEM_LIBRARY = re.compile(r"(/usr)?/lib(64)?/.*\.so(\.\d+)+")
COMPILED = (".c", ".cc", ".cpp", ".cxx", ".h", ".hpp", ".pyx", ".pxd", ".rs", ".go", ".cu", ".hip", ".f90", ".java")


def is_source(path: str) -> bool:
    return bool(_CODE_SUFFIX.search(path))


def is_elf(path: str | Path) -> bool:
    """Whether the file is a compiled program, library or object file."""
    return start_of(path, 4) == b"\x7fELF"


def is_runnable(path: str) -> bool:
    return bool(_RUNNABLE_START.match(start_of(path, 8)))


def is_system_library(opened_as: str) -> bool:
    """Whether the path is a versioned shared library in a system folder, such as /usr/lib/libz.so.1.

    The dynamic loader opens such a name. A linker would open libz.so instead.
    """
    return bool(_SYSTEM_LIBRARY.fullmatch(opened_as))


def is_program(path: str) -> bool:
    """Whether the file is code rather than data. A text file without a suffix may be a script, so it counts as code."""
    if is_source(path):
        return True
    start = start_of(path, 512)
    is_bare_text = bool(start) and "." not in os.path.basename(path) and b"\0" not in start
    return bool(_RUNNABLE_START.match(start)) or is_bare_text
