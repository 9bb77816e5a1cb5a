"""What a variant changes, and how much of that change its tests ran.

All types here except `FileCoverage` and `Coverage` are part of the stored format.
"""

from dataclasses import dataclass
from typing import NamedTuple

CHANGES_ROLE = "changed code"
"""The key in `SideInfo.blobs` under which a side's `ChangedCode` is stored."""
REACH_ROLE = "reach"
"""The key in `Run.blobs` for what the warm-up observed: a `FileReach` for each `ChangedFile.key`."""


class Span(NamedTuple):
    """A range of lines within one Python scope.

    The scope is needed for code such as `def f(): return 1`, where the definition and the body share a line.
    """

    scope: str
    """The name of a function or class, without the names of enclosing ones; or `<module>`."""
    first: int
    last: int


@dataclass(frozen=True)
class ChangedLine:
    """A Python statement that was added, edited or deleted. One that spans several lines counts once."""

    function: str
    witness: Span
    """The lines that prove that the change was tested: it counts as run if any of them ran."""
    on_baseline: bool = False
    """Whether the witness is in the baseline's file, as for a function that was deleted."""
    is_declaration: bool = False
    """Whether the statement is a `class` line, or an import that no unchanged code uses.

    Merely loading the file runs such a statement.
    """
    may_be_compiled: bool = False
    """Whether a decorator such as `triton.jit` may compile the statement, so that it runs without the interpreter."""


@dataclass(frozen=True)
class ChangedFile:
    name: str
    """The file's path, relative to the project's folder."""
    key: str
    """A digest of the file's name and of both versions of its content.

    Observations are stored under this key, so that those of one comparison are never used for another.
    """
    lines: tuple[ChangedLine, ...] = ()
    """The changed statements. Empty if the file is tracked only as a whole, as any file that is not Python is."""
    old_name: str = ""
    """The file's name in the baseline. Empty if the baseline does not have the file."""
    is_deleted: bool = False
    is_python: bool = False
    is_compiled: bool = False
    names_packages: bool = False
    """Whether the file lists the project's requirements. No run reads it, but it decides which packages a side has."""
    is_incidental: bool = False
    """Whether the file's name suggests that it is not product code, as with a document or a unit test.

    Such a file counts as changed code only if a test used it and the variant got a verdict of `better` or `worse`.
    """


@dataclass(frozen=True)
class ChangedCode:
    baseline_digest: str
    """The `code_digest` of the baseline against which these changes were found."""
    files: tuple[ChangedFile, ...]
    is_built: bool = False
    """Whether a build step or a package's build ran for the side."""


class FileReach(NamedTuple):
    """What one warm-up did with one changed file."""

    ran: tuple[int, ...] = ()
    """The indexes in `ChangedFile.lines` of the statements that ran.

    For a file tracked as a whole, 0 if it was used.
    """
    is_loaded: bool = False
    """Whether Python ran any line of the file, changed or not."""
    is_complete: bool = True
    """Whether the observation missed nothing, so that whatever is not in `ran` is known not to have run."""


class FileCoverage(NamedTuple):
    name: str
    changed: int
    """The number of changed statements, or 1 for a file that is tracked only as a whole."""
    ran: int
    unknown: int
    """The number of changed statements that were not seen to run, but may have run unobserved."""
    is_by_line: bool
    unreached: tuple[str, ...] = ()
    """The functions that have a changed line which no test ran."""


class Coverage(NamedTuple):
    """How much of one variant's changed code was run by all its tests together."""

    variant: str
    files: tuple[FileCoverage, ...]
    """The changed files.

    Empty if the variant differs from the baseline only in ways that do not count, as in comments.
    """
    lacks_a_build: bool = False
    """Whether the variant changes compiled code that no test ran, and no build step ran for the variant."""

    @property
    def is_untested(self) -> bool:
        return bool(self.files) and not any(file.ran or file.unknown for file in self.files)
