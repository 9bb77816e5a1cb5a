"""The errors that reach the user as one message and exit status 2."""

import difflib
from collections.abc import Iterable


class UsageError(Exception):
    """Bad input, or a machine or project that is not ready for use. The message names the cause and the fix."""


class BuildError(UsageError):
    """One revision could not be made ready to run; another one may."""


class SideError(UsageError):
    """One side cannot run a test; the other sides may."""

    def __init__(self, side: str, message: str) -> None:
        super().__init__(message)
        self.side = side


def did_you_mean(word: str, known: Iterable[str]) -> str:
    """Returns a sentence that suggests the closest known word, or an empty string if none is close."""
    close = difflib.get_close_matches(word, list(known), n=1)
    return f" Did you mean '{close[0]}'?" if close else ""
