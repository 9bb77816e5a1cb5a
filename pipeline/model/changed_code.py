"""What a variant changes, and how much of that its tests ran. All but the last two types are stored."""

from dataclasses import dataclass
from typing import NamedTuple

CHANGES_ROLE = "changed code"
"""In `SideInfo.blobs`, for a `ChangedCode`."""
REACH_ROLE = "reach"
"""In `Run.blobs`, for a `FileReach` by the key of each file that the side's warm-up watched."""


class Span(NamedTuple):
    """Some lines of one Python scope. The scope tells the `def` line of a function from a body on that same line."""

    scope: str
    """The name of a function or class without those around it, or `<module>`."""
    first: int
    last: int


@dataclass(frozen=True)
class ChangedLine:
    """A Python statement that was added, edited or deleted. One that spans several lines counts once."""

    function: str
    witness: Span
    """The change has run if one of these lines has."""
    on_baseline: bool = False
    """Whether the witness is in the baseline's file, as for a function that was deleted."""
    is_declaration: bool = False
    """Whether it is a `class` line, or an import that no unchanged code uses. Loading the file is enough to run it."""
    may_be_compiled: bool = False
    """Whether a decorator such as `triton.jit` may run it without the interpreter."""


@dataclass(frozen=True)
class ChangedFile:
    name: str
    """From the project's folder."""
    key: str
    """Of the name and of both versions, so that what was seen in one comparison is never taken for another's."""
    lines: tuple[ChangedLine, ...] = ()
    """Empty where only the whole file can be told."""
    old_name: str = ""
    """The baseline's name for it, if the baseline has it."""
    is_deleted: bool = False
    is_python: bool = False
    is_compiled: bool = False
    names_packages: bool = False
    """Whether it lists the requirements. No run reads it, but it decides which packages a side has."""
    is_incidental: bool = False
    """Whether its name says that it is no code of the product, as that of a document or a unit test does.

    Such a file counts only if a test used it and a verdict changed, since its name was then misleading.
    """


@dataclass(frozen=True)
class ChangedCode:
    baseline_digest: str
    """The `code_digest` of the side that it was compared with."""
    files: tuple[ChangedFile, ...]
    is_built: bool = False
    """Whether a build step or a package's build ran for the side."""


class FileReach(NamedTuple):
    """What one warm-up did with one changed file."""

    ran: tuple[int, ...] = ()
    """Positions in `ChangedFile.lines`; for a whole file, 0."""
    is_loaded: bool = False
    """Whether Python ran any of it, changed or not."""
    is_complete: bool = True
    """Whether all else is known not to have run."""


class FileCoverage(NamedTuple):
    name: str
    changed: int
    """Its changed lines, or 1 for a whole file."""
    ran: int
    unknown: int
    """How many of the others may have run unseen."""
    is_by_line: bool
    unreached: tuple[str, ...] = ()
    """The functions that have a changed line which no test ran."""


class Coverage(NamedTuple):
    """Of one variant's changes by all its tests."""

    variant: str
    files: tuple[FileCoverage, ...]
    """Empty if it differs from the baseline only in what does not count, such as comments."""
    lacks_a_build: bool = False
    """Whether it changes compiled code, and nothing compiles that."""

    @property
    def is_untested(self) -> bool:
        return bool(self.files) and not any(file.ran or file.unknown for file in self.files)
