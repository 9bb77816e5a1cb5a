"""Text files as people and their editors save them."""

import codecs
from pathlib import Path

from variants.system.errors import UsageError


def read_text(path: Path, what: str, limit_mb: int) -> str:
    """The file's text with plain newlines. `what` names the kind of file in errors, as 'a log'."""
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


def decode(data: bytes) -> str:
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        text = data.decode("utf-16", errors="replace")
    else:
        data = data.removeprefix(codecs.BOM_UTF8)
        try:
            text = data.decode()
        except UnicodeDecodeError:
            text = data.decode("cp1252", errors="replace")
    return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text


def storable(name: str) -> str:
    """A path's text without the bytes that are not UTF-8, which no JSON file can hold."""
    return name.encode(errors="replace").decode()
