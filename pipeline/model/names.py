"""The names of the output formats, and helpers that put names and counts into file names and sentences."""

import hashlib
import re
from collections.abc import Sequence

FORMATS = ("png", "txt", "csv", "json", "md", "html", "junit")


def file_name(name: str) -> str:
    """Returns a safe file name for any name. Two different names never give the same file name."""
    safe = re.sub(r"[^\w.+=@-]", "_", name).lstrip(".-").encode()[:100].decode(errors="ignore")
    # A name that already ends like one of our hashes gets a hash too, or it could collide with another name's file.
    if safe == name and safe and not re.search(r"-[0-9a-f]{6}$", name):
        return safe
    return f"{safe}-{hashlib.sha256(name.encode(errors='replace')).hexdigest()[:6]}"


def plural(count: int, noun: str, several: str = "") -> str:
    """Returns a count with its noun, as '1 case' or '2 cases'. `several` is for an irregular plural."""
    return f"{count} {noun if count == 1 else several or f'{noun}s'}"


def listing(names: Sequence[str], separator: str = ", ", most: int = 8) -> str:
    """Joins names for a sentence, and counts those beyond `most`: 'a, b and 3 more'."""
    return separator.join(names[:most]) + (f" and {len(names) - most} more" if len(names) > most else "")
