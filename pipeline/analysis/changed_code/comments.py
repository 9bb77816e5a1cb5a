"""Whether two versions of a file differ only in comments and blank lines, in any language that Pygments knows."""

import re
from collections.abc import Iterator
from itertools import zip_longest
from pathlib import PurePath
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pygments.lexer import Lexer

_READ_AS = {".hip": "x.cpp", ".cuh": "x.cpp", ".cl": "x.c", ".inc": "x.cpp", ".ipp": "x.cpp", ".inl": "x.cpp"}
# Go and Fortran give instructions to their compilers in comments, and cgo even takes C code from them.
_DIRECTIVE = re.compile(r"//go:|// ?\+build|[!cC*]\$|!dir\$", re.IGNORECASE)
_USES_CGO = 'import "C"'


def differ_only_in_comments(name: str, old: str, new: str) -> bool:
    from pygments.lexers import find_lexer_class_for_filename

    lexer_class = find_lexer_class_for_filename(_READ_AS.get(PurePath(name).suffix, name))
    if lexer_class is None or lexer_class.name == "Text only" or _USES_CGO in new:
        return False
    versions = (_lines_of_code(lexer_class(), text) for text in (old, new))
    return all(before == after for before, after in zip_longest(*versions))


def _lines_of_code(lexer: "Lexer", text: str) -> Iterator[str]:
    """Yields the text's lines without comments and blank lines.

    They are produced lazily, since lexing is slow and the caller stops at the first difference.
    """
    from pygments.token import Comment, String, is_token_subtype

    line = ""
    for kind, value in lexer.get_tokens(text):
        is_instruction = kind in (Comment.Preproc, Comment.PreprocFile, Comment.Hashbang) or _DIRECTIVE.match(value)
        is_comment = (is_token_subtype(kind, Comment) or kind is String.Doc) and not is_instruction
        *finished, line = (line + ("\n" * value.count("\n") if is_comment else value)).split("\n")
        yield from (done.rstrip() for done in finished if done.strip())
