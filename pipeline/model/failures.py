"""What a failed program said, in one line."""

import re

from pipeline.model.runs import Run

_ERROR = re.compile(r"^\W*(ERROR|FATAL|CRITICAL)\b|\w(Error|Exception)\b|\b[Ee]rror\b")
_LEVEL = re.compile(r"^\W*(ERROR|FATAL|CRITICAL)\b[\s:\]]*")
_NUMBER = re.compile(r"\b(0x[0-9a-f]+|\d+)\b")
_LONGEST = 300


def names_an_error(text: str) -> bool:
    return any(map(_ERROR.search, text.splitlines()))


def last_words(text: str) -> str:
    """Its last logged errors, of which the very last often only sums up; or else its last line that names one."""
    lines = [line.strip() for line in text.splitlines() if line.strip()]
    logged = [_LEVEL.sub("", line) for line in lines if _LEVEL.match(line)][-2:]
    named = [line for line in lines if _ERROR.search(line)]
    return " ".join(logged or named[-1:] or lines[-1:])[:_LONGEST]


def signature(run: Run) -> str:
    """Equal for runs that failed alike. Process ids, addresses and times differ between any two."""
    ending = "" if run.status == "timeout" else run.reason.partition(". ")[0]
    return f"{ending} {_NUMBER.sub('', last_words(run.stderr))}"


def has_crashed(run: Run) -> bool:
    """As opposed to ending with a message of its own."""
    return run.was_killed or bool(re.search(r'(?m)^Traceback |^ +File ".*", line', run.stderr))
