"""The one place where bytes become text."""

import logging
import re
import sys
from pathlib import Path
from typing import Any

from variants.system.errors import UsageError

# UnicodeDammit takes an empty file for one that it failed to decode, and would log a warning.
logging.getLogger("bs4.dammit").setLevel(logging.ERROR)


def read_text(path: Path, what: str, limit_mb: int) -> str:
    """Returns the file's text with plain newlines. `what` names the kind of file in errors, such as 'a log'."""
    try:
        with path.open("rb") as stream:
            size, limit = path.stat().st_size, limit_mb << 20
            # A pipe does not tell its size.
            data = b"" if size > limit else stream.read(size or limit + 1)
            if max(size, len(data)) > limit:
                raise UsageError(f"{path} is too large: the limit for {what} is {limit_mb} MB. Is it the right file?")
            return decode(data)
    except OSError as error:
        raise UsageError(f"Cannot read {path} as {what}: {error.strerror}. Check the path.") from None


def read_toml(path: Path, what: str, limit_mb: int) -> dict[str, Any]:
    # Imported here, because --help must work before the dependencies are installed.
    if sys.version_info >= (3, 11):
        import tomllib
    else:
        import tomli as tomllib

    text = read_text(path, what, limit_mb)
    try:
        return tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        # The faulty line is shown escaped, since the usual culprits are curly quotes and no-break spaces, which look
        # right.
        lines = [ascii(text.split("\n")[int(number) - 1][:200]) for number in re.findall(r"at line (\d+)", str(error))]
        where = f" The line reads {lines[0]}." if lines else ""
        raise UsageError(f"{path} is not valid TOML: {error}.{where} Use plain spaces and straight quotes.") from None


def read_commented_json(path: Path, what: str, limit_mb: int) -> dict[str, Any]:
    """Reads a JSON object that may have comments and trailing commas, as asv's configuration may."""
    import json5

    try:
        content = json5.loads(read_text(path, what, limit_mb))
    except (ValueError, RecursionError) as error:
        reason = str(error).replace("<string>:", "line ")
        raise UsageError(f"{path} is not valid JSON: {reason}. Use plain spaces and straight quotes.") from None
    if not isinstance(content, dict):
        raise UsageError(f"{path} is not {what}: it must hold one object, in braces. Is it the right file?")
    return content


def decode(data: bytes) -> str:
    """Decodes a file in any of the encodings that editors and spreadsheets commonly save, with plain newlines."""
    text = _decoded(data)[0]
    return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text


def encoding_of(start: bytes) -> str:
    """Returns a file's encoding, judged by its first bytes. `start` must end with a whole character."""
    return _decoded(start)[1]


def decode_output(data: bytes) -> str:
    """Decodes a program's output. Bytes that are not UTF-8 become escapes, so different outputs stay different."""
    return data.decode(errors="backslashreplace")


def _decoded(data: bytes) -> tuple[str, str]:
    """Returns the text and its encoding.

    A byte-order mark decides the encoding. Without one, it is the first of UTF-8, Windows-1252 and Latin-1 that fits.
    """
    from bs4 import UnicodeDammit

    found = UnicodeDammit(data, user_encodings=["utf-8", "windows-1252", "latin-1"])
    return found.unicode_markup or "", found.original_encoding or "utf-8"


def storable(name: str) -> str:
    """Returns the text with '?' for each byte that was not UTF-8. A path may hold such bytes, but JSON cannot."""
    return name.encode(errors="replace").decode()
