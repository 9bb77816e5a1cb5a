"""What a failed program said, in one line."""

import re

_ERROR = re.compile(r"^\W*(ERROR|FATAL|CRITICAL)\b|\w(Error|Exception)\b|\b[Ee]rror\b")
_LEVEL = re.compile(r"^\W*(ERROR|FATAL|CRITICAL)\b[\s:\]]*")
_LONGEST = 300


def names_an_error(text: str) -> bool:
    return any(map(_ERROR.search, text.splitlines()))


def last_words(text: str) -> str:
    """Its last logged errors, of which the very last often only sums up; or else its last line that names one."""
    lines = [line.strip() for line in text.splitlines() if line.strip()]
    logged = [_LEVEL.sub("", line) for line in lines if _LEVEL.match(line)][-2:]
    named = [line for line in lines if _ERROR.search(line)]
    return " ".join(logged or named[-1:] or lines[-1:])[:_LONGEST]
