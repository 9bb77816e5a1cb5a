"""Finds the cause of a failure in what the program printed."""

import re

from pipeline.model.runs import Run

_ERROR = re.compile(r"^\W*(ERROR|FATAL|CRITICAL)\b|\w(Error|Exception)\b|\b[Ee]rror\b")
_LEVEL = re.compile(r"^\W*(ERROR|FATAL|CRITICAL)\b[\s:\]]*")
_NUMBER = re.compile(r"\b(0x[0-9a-f]+|\d+)\b")
_LONGEST = 300


def names_an_error(text: str) -> bool:
    return any(map(_ERROR.search, text.splitlines()))


def error_summary(text: str) -> str:
    """Returns one line that says why a program failed, given the program's output.

    The line joins the last two errors that the program logged, since the very last often only sums up. If it logged
    none, this is the last line that mentions an error, or else the last line of the output.
    """
    lines = [line.strip() for line in text.splitlines() if line.strip()]
    logged = [_LEVEL.sub("", line) for line in lines if _LEVEL.match(line)][-2:]
    named = [line for line in lines if _ERROR.search(line)]
    return " ".join(logged or named[-1:] or lines[-1:])[:_LONGEST]


def failure_of(run: Run) -> str:
    """Why a run failed, in one line that can follow the name of its side."""
    return f"{run.reason} {error_summary(run.stderr)}".strip()


def signature(run: Run) -> str:
    """Returns a text that is equal for runs that failed in the same way.

    Numbers are left out of the message, since process ids, addresses and times differ between any two runs.
    """
    ending = "" if run.status == "timeout" else run.reason.partition(". ")[0]
    return f"{ending} {_NUMBER.sub('', error_summary(run.stderr))}"


def has_crashed(run: Run) -> bool:
    """Returns whether a signal or a Python traceback ended the run, as opposed to an error message of its own."""
    return run.was_killed or bool(re.search(r'(?m)^Traceback |^ +File ".*", line', run.stderr))
