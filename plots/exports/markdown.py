"""Builds GitHub Markdown in which users' text stays text: no HTML, links, images, mentions or broken tables."""

import re
from collections.abc import Iterable, Sequence

from plots.wording.words import printable

# The characters to escape. An underscore inside a word is no markup, and is left alone so that the file is also easy to
# read as plain text.
_MARKUP = re.compile(r"[\\`*\[\]|~$]|(?<![^\W_])_|_(?![^\W_])|^[#>=]|^[-+](?= |-|$)")
_LIST_NUMBER = re.compile(r"^(\d+)([.)])(?= |$)")
# GitHub turns mentions, issue references, URLs and emoji codes into links or pictures even if they are escaped. Only an
# invisible word joiner (&NoBreak;) inside them prevents that.
_LINKED = re.compile(r"@(?=[\w.+-])|#(?=\d)|:(?=//|[\w+-]+:)|\bwww(?=\.)|\bGH(?=-\d)", re.IGNORECASE)


def text(content: str) -> str:
    """Escapes text for a paragraph, a heading or a table cell. Line breaks become spaces."""
    content = _one_line(content).strip().replace("&", "&amp;").replace("<", "&lt;")
    content = _LINKED.sub(r"\g<0>&NoBreak;", _MARKUP.sub(r"\\\g<0>", content))
    return _LIST_NUMBER.sub(r"\1\\\2", content)


def code(content: str) -> str:
    """Returns the text as inline code, which may also stand in a table cell."""
    content = _one_line(content)
    if not content.strip():
        return ""
    ticks = _fence(content, 1)
    padding = " " if content[0] in "` " or content[-1] in "` " else ""
    return f"{ticks}{padding}{content}{padding}{ticks}"


def block(content: str, language: str = "") -> str:
    """Returns the text as a fenced block, which must be put at the start of a line."""
    content = printable(content.replace("\r\n", "\n")).strip("\n")
    ticks = _fence(content, 3)
    return f"{ticks}{language}\n{content}\n{ticks}"


def table(header: Sequence[str], rows: Iterable[Sequence[str]], right: Sequence[int] = ()) -> str:
    """Returns a table. `right` lists the columns that are aligned to the right.

    The cells must be Markdown already, so pass users' text through `text` or `code`.
    """
    rule = ["---:" if column in right else "---" for column in range(len(header))]
    return "\n".join(f"| {' | '.join(map(_cell, row))} |" for row in (header, rule, *rows))


def _cell(content: str) -> str:
    # A table takes one backslash off each bar before it reads the cell, even inside inline code.
    return _one_line(content).replace("\\|", "\0").replace("|", "\\|").replace("\0", "\\|")


def _one_line(content: str) -> str:
    return printable(re.sub(r"\r\n|[\r\n\t\u2028\u2029]", " ", content))


def _fence(content: str, shortest: int) -> str:
    """Returns a row of backticks that is longer than any in the content."""
    return "`" * max([shortest, *(len(run) + 1 for run in re.findall("`+", content))])
