"""Find the files that may hold kernels, by their first bytes. This loads none of the libraries that read them."""

import os
from pathlib import Path

from variants.system.files import is_ours, is_third_party, start_of
from variants.system.text import storable

ELF = b"\x7fELF"
BUNDLE = b"__CLANG_OFFLOAD_BUNDLE__"
COMPRESSED_BUNDLE = b"CCOB"
OFFLOAD_BINARY = b"\x10\xff\x10\xad"
ARCHIVE = b"!<arch>\n"
LLVM_BITCODE, SPIR_V = b"BC\xc0\xde", b"\x03\x02\x23\x07"
# Files with these suffixes are not even opened, which keeps a large tree of sources and data quick.
_TEXT_AND_PICTURES = (
    *(".py", ".pyc", ".c", ".cc", ".cpp", ".h", ".hpp", ".cu", ".rs", ".go", ".js", ".d", ".cmake", ".make"),
    *(".txt", ".md", ".rst", ".csv", ".json", ".yaml", ".yml", ".toml", ".html", ".log", ".png", ".jpg", ".svg"),
)


def candidates_in(folder: Path) -> dict[str, Path]:
    """Return the files below a folder that may hold kernels, by their paths from it.

    A link to a file counts only if it leaves the folder, so that libfoo.so and libfoo.so.1 count once. The old
    versions of a library, which earlier builds left, are passed over.
    """
    found, real_folder = {}, folder.resolve()
    for parent, folders, names in os.walk(folder):
        inside = (Path(parent, name) for name in folders if name not in (".git", "__pycache__"))
        folders[:] = sorted(path.name for path in inside if not (is_ours(path) or is_third_party(path)))
        for name in sorted(name for name in names if not name.endswith(_TEXT_AND_PICTURES)):
            path = Path(parent, name)
            if may_hold_kernels(path) and not (path.is_symlink() and path.resolve().is_relative_to(real_folder)):
                found[storable(str(path.relative_to(folder)))] = path
    return {name: path for name, path in found.items() if not _is_superseded(path)}


def _is_superseded(path: Path) -> bool:
    """Whether this is libfoo.so.1.0, while the link libfoo.so beside it leads to another version."""
    stem, versioned, _ = path.name.partition(".so.")
    link = path.with_name(f"{stem}.so")
    return bool(versioned) and link.is_symlink() and link.exists() and not link.samefile(path)


def may_hold_kernels(path: Path) -> bool:
    return start_of(path, len(BUNDLE)).startswith((ELF, BUNDLE, COMPRESSED_BUNDLE, OFFLOAD_BINARY, ARCHIVE))
