"""Profiles, and what they say about where the time goes. All times are seconds under the profiler."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Literal, NamedTuple

from pipeline.model.names import file_name
from pipeline.model.profilers import Profiler
from pipeline.model.runs import Case

TimeKind = Literal["python", "native", "system"]
Status = Literal["regressed", "improved", "new", "gone", "same"]
"""How a line's time changed. `same` means only that no change beyond the noise was found."""
Range = tuple[float, float]
PROFILE_ROLE, SOURCES_ROLE = "profile", "sources"
"""The keys in `Run.blobs` for a `Profile`, and for the text of its source files by their names."""
CONTEXT_LINES = 3
"""How many source lines are kept and shown on each side of a hotspot."""
MEGABYTE = 1 << 20
ALLOCATOR = "allocator"
"""The value of `Stack.inside` for compiled code that is allocating or releasing memory."""


def case_file_name(case: Case) -> str:
    return file_name(case.test if case.size is None else f"{case.test}@{case.size}")


class Frame(NamedTuple):
    file: str
    """The path, relative to the project's folder. For compiled code without debug information, the binary's name."""
    function: str
    """The function's name, which is empty if the binary is stripped."""
    line: int
    """The line number, which is 0 for compiled code without debug information."""

    @property
    def place(self) -> str:
        return f"{self.file}:{self.line}" if self.line else self.file


@dataclass(frozen=True)
class Stack:
    """The time spent in one call stack, including the libraries that its innermost line calls.

    `frames` holds only lines of the project, outermost first. Some profilers tell only work from waiting. Their work is
    stored as `python_s`, but reports never call it Python time. That of compiled code is stored as `native_s`.
    """

    frames: tuple[Frame, ...]
    python_s: float
    native_s: float
    system_s: float
    child_s: float = 0.0
    """The time spent waiting for a child process that the profiler could not see into."""
    idle_s: float = 0.0
    """The part of `system_s` without any use of the CPU: sleep, locks, or I/O."""
    inside: str = ""
    """What the innermost line was running: 'import', or a library's module such as 'yaml.scanner'."""
    called: str = ""
    """The library's function that the innermost line called, such as 'yaml.safe_load'."""
    deepest: str = ""
    """The innermost function that was running inside `called`."""
    is_await: bool = False
    """Whether this is idle time of an event loop, attributed to the line at which a task was suspended."""
    is_elsewhere: bool = False
    """Whether this is time in which the main thread waited for other threads, and one of them waited at this line."""
    held_mb: float = 0.0
    """In a profile of memory, what this stack had allocated and still held at the peak. The times are then zero."""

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
    """Source text by file and line number: the lines in the stacks, and the lines around the expensive ones."""
    args: tuple[str, ...] = ()
    interval_s: float = 0.01
    """The time between two samples."""
    looped: Mapping[str, tuple[int, ...]] = field(default_factory=dict)
    """The lines of the stacks that stand inside a loop, by file."""
    compiling_s: float = 0.0
    """The time spent on writing bytecode, which is left out of all the other times."""
    unseen_share: float = 0.0
    """The share of the run that was spent on no line of the project, as when the program waits in an event library.

    A profiler without `finds_exact_lines` takes no samples during that time, and spreads it over the lines that it saw.
    """
    awaits: tuple[Stack, ...] = ()
    """The places at which asyncio tasks were found suspended.

    Each `system_s` is the part of the event loop's idle time during which a task was suspended there.
    """
    gap: str = ""
    """If the profiler missed a large part of the run, sentences that say so, and why."""
    iterations: int = 0
    """For one benchmark of a suite, how many iterations the profile covers."""

    def moved(self, place: Callable[[Frame], Frame]) -> "Profile":
        """Returns the profile with `place` applied to each frame. `source` and `looped` stay as they are."""
        stacks, awaits = (
            tuple(replace(stack, frames=tuple(map(place, stack.frames))) for stack in group)
            for group in (self.stacks, self.awaits)
        )
        return replace(self, stacks=stacks, awaits=awaits)

    def scaled(self, factor: float) -> "Profile":
        """Returns the profile with all its times multiplied by `factor`."""
        times = ("python_s", "native_s", "system_s", "child_s", "idle_s")

        def scale(stack: Stack) -> Stack:
            return replace(stack, **{name: getattr(stack, name) * factor for name in times})

        return replace(
            self,
            elapsed_s=self.elapsed_s * factor,
            interval_s=self.interval_s * factor,
            stacks=tuple(map(scale, self.stacks)),
            awaits=tuple(map(scale, self.awaits)),
        )


class Edit(NamedTuple):
    """A line of code that a variant added, changed or removed. A removed line is placed where it would have been."""

    file: str
    function: str
    line: int
    text: str
    removed: bool = False


@dataclass(frozen=True)
class Changes:
    """How a variant's source files differ from the baseline's. This is part of the stored format."""

    moves: Mapping[str, tuple[tuple[int, int, str, int], ...]] = field(default_factory=dict)
    """For each changed file of the baseline, where its lines are in the variant.

    Each entry is a block of consecutive lines: its first line in the baseline, its number of lines, and the file and
    line at which it starts in the variant.
    """
    touched: Mapping[str, tuple[tuple[int, int], ...]] = field(default_factory=dict)
    """For each file of the variant, the first and last line of each block that the variant added or edited."""
    files: Mapping[str, str] = field(default_factory=dict)
    """The new names of renamed files."""
    functions: tuple[tuple[str, str, str, str], ...] = ()
    """The functions that were renamed or moved to another file, each as old file, old name, new file and new name."""
    edits: tuple[Edit, ...] = ()


class Split(NamedTuple):
    """A time, divided into running Python, running native code, and the system (waiting included)."""

    python_s: float
    native_s: float
    system_s: float


class SourceLine(NamedTuple):
    line: int
    text: str
    touched: bool = False
    """Whether the variant added or changed the line."""


@dataclass(frozen=True)
class Advice:
    rule: str
    """The name of the rule that gave the advice, such as 'pure-python-yaml'. For general advice, the `TimeKind`."""
    text: str
    """The advice as plain text, without markup."""
    saves_s: float
    """The most time that following the advice could save."""


class LibraryCall(NamedTuple):
    """A library's function that a line calls, with all that runs below it."""

    name: str
    baseline_s: float | None
    value_s: float | None
    deepest: str
    """The function inside the call that takes the most time itself. Empty if none stands out, or if it is `name`."""


class Suspect(NamedTuple):
    """An edit that probably caused the change in a line that was not itself edited."""

    edit: Edit
    reason: str
    """Why the edit is suspected, as a clause that follows the word 'which'."""


@dataclass(frozen=True)
class Hotspot:
    """The time of a line or a whole function, including the libraries that it calls.

    The file and line are those in the variant, unless the status is `gone`.
    """

    file: str
    function: str
    line: int
    """The line's number. For a whole function, it is the line that changed most, or else that costs most."""
    baseline_s: float | None
    """The baseline's time: the median after IQR outlier removal. None means too little to be sampled, not zero."""
    value_s: float | None
    status: Status | None
    """How the time changed, or None if there is no baseline."""
    kind: TimeKind
    """The kind of time that dominates, or that changed most.

    If `kind_is_known` is false, `python` stands for any work and `system` for waiting.
    """
    profiler: Profiler
    """The profiler that found the line and its seconds."""
    source: str = ""
    """The line's text, without its indentation."""
    change_s: float | None = None
    interval_s: Range | None = None
    """The interval of the change, allowing for the spread across rounds, sampling error and the machine's noise."""
    baseline_range_s: Range | None = None
    range_s: Range | None = None
    """The shortest and the longest time among the rounds."""
    share_pct: float | None = None
    """The hotspot's share of the variant's elapsed time."""
    baseline_split: Split | None = None
    split: Split | None = None
    """The line's time by kind, from the profiler in `Explanation.split_by`, even if another profiler gave `value_s`."""
    kind_is_known: bool = True
    idle_s: float = 0.0
    """The part of the hotspot's system time in which no CPU was used."""
    touched: bool = False
    """Whether the variant added, changed or removed this line; for a function, any of its sampled lines."""
    was: Frame | None = None
    """The line's place in the baseline, if it has moved since."""
    context: tuple[SourceLine, ...] = ()
    """The line and those around it, with their indentation. Empty for a function."""
    advice: Advice | None = None
    through: Frame | None = None
    """For an unedited line whose time changed, the caller through which most of the change came."""
    through_touched: bool = False
    suspect: Suspect | None = None
    """For an unedited line whose time changed, the edit that most likely caused the change."""
    library: tuple[LibraryCall, ...] = ()
    caveat: str = ""
    """Why this may not be the line that does the work. A phrase in plain text, shown wherever the line is."""
    calls_extension: bool = False
    """Whether this Python line's time is in the project's compiled extension, whose own lines are listed too."""

    @property
    def changed(self) -> bool:
        return self.status not in (None, "same")

    @property
    def rank(self) -> tuple[bool, float]:
        """A sort key that puts the largest change first.

        An unedited wait with a caveat comes last, since it grows with whatever it waits for. So does a line that only
        calls the extension. In compiled code, a slow instruction is often sampled on a line that runs after it, so the
        change of an edited line counts double.
        """
        is_only_a_wait = bool(self.caveat) and not self.touched and self.kind == "system"
        weight = 2 if self.touched and self.profiler.code == "compiled" else 1
        return is_only_a_wait or self.calls_extension, -weight * abs(self.change_s or 0.0)

    @property
    def frame(self) -> Frame:
        return Frame(self.file, self.function, self.line)

    @property
    def place(self) -> str:
        return self.frame.place


@dataclass(frozen=True)
class CallNode:
    """A box of a flame graph: one function under one chain of callers, with all that it calls.

    The children's times never add up to more than their parent's, on either side, so both can be used as widths.
    """

    name: str
    file: str
    """The function's file. It is empty for the root, and for the wait for child processes."""
    line: int
    """The function's most expensive line, or 0 where there is no file."""
    baseline_s: float | None
    """The time in the baseline, or None if there is no baseline or the function was never sampled there."""
    value_s: float | None
    status: Status | None
    children: tuple["CallNode", ...] = ()
    """The functions that it calls, the largest first. Small ones are left out, and their time stays with the parent."""


@dataclass(frozen=True)
class Explanation:
    """Where one variant spends the time of one case, and how that differs from the baseline.

    Each profiled variant gets an explanation. The baseline gets one for itself only if no variant was profiled.
    """

    case: Case
    variant: str
    elapsed_s: float
    profiler: Profiler
    """The profiler that gave the lines, the elapsed times and the tree."""
    hotspots: tuple[Hotspot, ...]
    """The lines that changed, the largest change first, and then the most expensive of the others."""
    functions: tuple[Hotspot, ...] = ()
    """The hotspots by function. A function's time leaves out the project's other functions that it calls."""
    waits: tuple[Hotspot, ...] = ()
    """The lines that wait for a child process.

    No profiler saw inside the child, and `hotspots` leaves this time out.
    """
    child_s: float = 0.0
    """The total time spent waiting for child processes."""
    split: Split | None = None
    """The whole run's time by kind. None if no profiler that splits the time gave a profile that can be trusted."""
    split_by: Profiler | None = None
    unplaced_share: float = 0.0
    """The part of the run that was found on no line of the project."""
    rounds: int = 1
    baseline: str | None = None
    """The name of the side that the variant is compared with. The `baseline_` fields are set only if there is one."""
    baseline_elapsed_s: float | None = None
    baseline_child_s: float | None = None
    baseline_split: Split | None = None
    baseline_rounds: int = 0
    tree: CallNode | None = None
    """The call tree for the flame graph, with at most 300 nodes."""
    args: tuple[str, ...] = ()
    """The arguments of the profiled program."""
    iterations: int = 0
    """For one benchmark of a suite, the number of iterations that the times are for, on both sides."""
    gap: str = ""
    """See `Profile.gap`."""
    edited_call: Hotspot | None = None
    """The innermost edited line through which most of the change came. Its times include all that it calls."""
    rows: tuple[Case, ...] = ()
    """The results that the program reports itself, if it was profiled as a whole and they have no profile each."""

    @property
    def changes(self) -> list[Hotspot]:
        """The lines and waits that changed, the largest change first."""
        changed = [hotspot for hotspot in (*self.hotspots, *self.waits) if hotspot.changed]
        return sorted(changed, key=lambda hotspot: hotspot.rank)

    @property
    def is_explained(self) -> bool:
        """Whether a line, or an edited call, changed by more than the noise.

        A profile of compiled code has many small lines, so there the changed lines, or the changed functions, must
        also account for half of the whole change.
        """
        if self.edited_call:
            return True
        if self.profiler.code == "python" or not self.changes:
            return bool(self.changes)
        found_s = (
            sum(part.change_s or 0 for part in parts if part.changed) for parts in (self.hotspots, self.functions)
        )
        return max(map(abs, found_s)) >= abs(self.elapsed_s - (self.baseline_elapsed_s or 0)) / 2


@dataclass(frozen=True)
class Findings:
    """What the `hotspots` command found, for one profile or two."""

    explanation: Explanation
    commands: tuple[tuple[str, str], ...] = ()
    """What to do next: each purpose with its shell command."""
    warnings: tuple[str, ...] = ()
