"""Profiles, and what they say about where the time goes. All times are profiled seconds."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Literal, NamedTuple

from pipeline.model.names import file_name
from pipeline.model.profilers import Profiler
from pipeline.model.runs import Case

TimeKind = Literal["python", "native", "system"]
Status = Literal["regressed", "improved", "new", "gone", "same"]
"""`same` means that no change was shown beyond the noise, not that there is none."""
Range = tuple[float, float]
PROFILE_ROLE, SOURCES_ROLE = "profile", "sources"
"""In `Run.blobs`, for a `Profile`, and for the text of its files by their names."""
CONTEXT_LINES = 3
"""Kept and shown on each side of a hotspot."""


def case_file_name(case: Case) -> str:
    return file_name(case.test if case.size is None else f"{case.test}@{case.size}")


class Frame(NamedTuple):
    file: str
    """Relative to the project's folder."""
    function: str
    line: int


@dataclass(frozen=True)
class Stack:
    """The time spent at one chain of the project's own lines, outermost first, libraries below it included.

    If the profiler tells only work from waiting, the work is kept as `python_s`, and is never shown under that name.
    """

    frames: tuple[Frame, ...]
    python_s: float
    native_s: float
    system_s: float
    child_s: float = 0.0
    """Waiting for a child process whose own lines were not seen."""
    idle_s: float = 0.0
    """The part of `system_s` without any use of the CPU: sleep, locks, or I/O."""
    inside: str = ""
    """What the innermost line was running: 'import', or a library's module such as 'yaml.scanner'."""
    called: str = ""
    """The library's function that the innermost line called, such as 'yaml.safe_load'."""
    deepest: str = ""
    """The function that was running below that one."""
    is_await: bool = False
    """Its time is that of an event loop with nothing to do, while a task was suspended here."""
    is_elsewhere: bool = False
    """Its time is that of the main thread's waiting for others, while one of them waited here."""

    @property
    def seen_s(self) -> float:
        return self.python_s + self.native_s + self.system_s


@dataclass(frozen=True)
class Profile:
    """One profiled run. This is part of the stored format."""

    elapsed_s: float
    stacks: tuple[Stack, ...]
    profiler: Profiler
    source: Mapping[str, Mapping[int, str]] = field(default_factory=dict)
    """The text of the lines in the stacks, and of those around the expensive ones, by file and number."""
    args: tuple[str, ...] = ()
    interval_s: float = 0.01
    """Between samples."""
    looped: Mapping[str, tuple[int, ...]] = field(default_factory=dict)
    """The lines of the stacks that stand inside a loop, by file."""
    compiling_s: float = 0.0
    """Spent on writing bytecode, and left out of all the other times."""
    unseen_share: float = 0.0
    """The part of the run that was on no line of the project, as when the program waits in an event library.

    A profiler that does not find exact lines took no sample in that part, and spreads it over the lines that it saw.
    """
    awaits: tuple[Stack, ...] = ()
    """Where tasks were found suspended. Each `system_s` is the part of the loop's idle time in which one was."""

    def moved(self, place: Callable[[Frame], Frame]) -> "Profile":
        """With each frame at another place. `source` and `looped` stay as they are."""
        stacks, awaits = (
            tuple(replace(stack, frames=tuple(map(place, stack.frames))) for stack in group)
            for group in (self.stacks, self.awaits)
        )
        return replace(self, stacks=stacks, awaits=awaits)


class Edit(NamedTuple):
    """A line of code that a variant added or changed; or one that it removed, at the place where it would stand."""

    file: str
    function: str
    line: int
    text: str
    removed: bool = False


@dataclass(frozen=True)
class Changes:
    """How a variant's Python files differ from the baseline's. This is part of the stored format."""

    moves: Mapping[str, tuple[tuple[int, int, str, int], ...]] = field(default_factory=dict)
    """For each changed file of the baseline: first line, number of lines, and the file and line where they are now."""
    touched: Mapping[str, tuple[tuple[int, int], ...]] = field(default_factory=dict)
    """The first and last line of each stretch that the variant added or edited."""
    files: Mapping[str, str] = field(default_factory=dict)
    """The new names of renamed files."""
    functions: tuple[tuple[str, str, str, str], ...] = ()
    """File and name, before and after, of the functions that have another of either."""
    edits: tuple[Edit, ...] = ()


class Split(NamedTuple):
    python_s: float
    native_s: float
    system_s: float


class SourceLine(NamedTuple):
    line: int
    text: str
    touched: bool = False
    """Added or changed by the variant."""


@dataclass(frozen=True)
class Advice:
    rule: str
    """A fixed name such as 'yaml-loader'; the kind of time where no rule applies."""
    text: str
    """Plain text."""
    saves_s: float
    """The most that following it could save."""


class LibraryCall(NamedTuple):
    """A library's function that a line calls, with all that runs below it."""

    name: str
    baseline_s: float | None
    value_s: float | None
    deepest: str
    """The function below it that takes the most time itself, if that is another."""


class Suspect(NamedTuple):
    edit: Edit
    reason: str
    """Follows the word 'which'."""


@dataclass(frozen=True)
class Hotspot:
    """A line, or a whole function, with the libraries that it calls. Its place is the variant's unless `gone`."""

    file: str
    function: str
    line: int
    """For a function, its most expensive line."""
    baseline_s: float | None
    """The median after IQR outlier removal. None is below what sampling can see, not zero."""
    value_s: float | None
    status: Status | None
    """None without a baseline."""
    kind: TimeKind
    """Unless `kind_is_known`, `python` stands for any work and `system` for waiting."""
    profiler: Profiler
    """The one that found the line and its seconds."""
    source: str = ""
    """The line's text, without its indentation."""
    change_s: float | None = None
    interval_s: Range | None = None
    """Of the change, allowing for the spread across rounds, sampling error and the machine's noise."""
    baseline_range_s: Range | None = None
    range_s: Range | None = None
    """The least and the most of the rounds."""
    share_pct: float | None = None
    """Of the variant's elapsed time."""
    baseline_split: Split | None = None
    split: Split | None = None
    """The figures of the explanation's `split_by` for the line, whichever profiler gave `value_s`."""
    kind_is_known: bool = True
    idle_s: float = 0.0
    """The part of its system time without any use of the CPU."""
    touched: bool = False
    """The variant added, changed or removed this line; for a function, one of its sampled lines."""
    was: Frame | None = None
    """Its place in the baseline, where that is another."""
    context: tuple[SourceLine, ...] = ()
    """The line and those around it, with their indentation. Empty for a function."""
    advice: Advice | None = None
    through: Frame | None = None
    """For a changed line that the variant did not touch, the caller through which most of the change came."""
    through_touched: bool = False
    suspect: Suspect | None = None
    """For a changed line that the variant did not touch, the edit that most likely caused the change."""
    library: tuple[LibraryCall, ...] = ()
    caveat: str = ""
    """Why this may not be the line that does the work. A phrase in plain text, shown wherever the line is."""

    @property
    def changed(self) -> bool:
        return self.status not in (None, "same")

    @property
    def rank(self) -> tuple[bool, float]:
        """The largest change first. An untouched wait comes last, since it grows with whatever it waits for."""
        return bool(self.caveat) and not self.touched and self.kind == "system", -abs(self.change_s or 0.0)

    @property
    def place(self) -> str:
        return f"{self.file}:{self.line}"


@dataclass(frozen=True)
class CallNode:
    """A box of a flame graph: one function under one chain of callers, with all that it calls.

    The children's times never add up to more than their parent's, on either side, so both can be used as widths.
    """

    name: str
    file: str
    """Empty for the root and for the wait for child processes."""
    line: int
    """Its most expensive line; 0 where there is no file."""
    baseline_s: float | None
    """None without a baseline, or where it was never sampled."""
    value_s: float | None
    status: Status | None
    children: tuple["CallNode", ...] = ()
    """The largest first. Small ones are left out, and their time stays with the parent."""


@dataclass(frozen=True)
class Explanation:
    """Where one variant spends the time of one case, and how that differs from the baseline.

    With a baseline, there is one for each other variant. The baseline has its own only where no other was profiled.
    """

    case: Case
    variant: str
    elapsed_s: float
    profiler: Profiler
    """The one that gave the lines, the elapsed times and the tree."""
    hotspots: tuple[Hotspot, ...]
    """The lines that changed, the largest change first, and then the most expensive of the others."""
    functions: tuple[Hotspot, ...] = ()
    """The same by function, without the project's other functions that it calls."""
    waits: tuple[Hotspot, ...] = ()
    """The lines that wait for a child process. No profiler saw into this time, and no other line has any of it."""
    child_s: float = 0.0
    """All the waiting for child processes."""
    split: Split | None = None
    """For the whole run. None if no profiler that splits the time gave a profile that can be trusted."""
    split_by: Profiler | None = None
    unplaced_share: float = 0.0
    """The part of the run that was found on no line of the project."""
    rounds: int = 1
    baseline: str | None = None
    """The name of what it is compared with. The `baseline_` fields are set only with it."""
    baseline_elapsed_s: float | None = None
    baseline_child_s: float | None = None
    baseline_split: Split | None = None
    baseline_rounds: int = 0
    tree: CallNode | None = None
    """At most 300 nodes."""
    args: tuple[str, ...] = ()
    """Of the profiled program."""

    @property
    def changes(self) -> list[Hotspot]:
        """The lines and waits that changed, the largest change first."""
        changed = [hotspot for hotspot in (*self.hotspots, *self.waits) if hotspot.changed]
        return sorted(changed, key=lambda hotspot: hotspot.rank)


@dataclass(frozen=True)
class Findings:
    """What the `hotspots` command found, for one profile or two."""

    explanation: Explanation
    commands: tuple[tuple[str, str], ...] = ()
    """What to do next: each purpose with its shell command."""
    warnings: tuple[str, ...] = ()
