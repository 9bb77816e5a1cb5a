"""Profiles, and what they say about where the time goes. All times are profiled seconds."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from pipeline.model.runs import Case

TimeKind = Literal["python", "native", "system"]
Status = Literal["regressed", "improved", "new", "gone", "same"]


class Frame(NamedTuple):
    file: str
    """Relative to the project's folder."""
    function: str
    line: int


@dataclass(frozen=True)
class Stack:
    """The time spent at one chain of the project's own lines, outermost first, libraries below it included."""

    frames: tuple[Frame, ...]
    python_s: float
    native_s: float
    system_s: float
    child_s: float = 0.0
    """Waiting for a child process, whose work Scalene cannot see."""


@dataclass(frozen=True)
class Profile:
    """One run under Scalene. This is part of the stored format."""

    elapsed_s: float
    stacks: tuple[Stack, ...]
    source: Mapping[str, Mapping[int, str]] = field(default_factory=dict)
    """The text of the lines in the stacks, by file and number."""
    args: tuple[str, ...] = ()
    interval_s: float = 0.01
    """Between samples."""


@dataclass(frozen=True)
class Hotspot:
    file: str
    function: str
    line: int
    baseline_s: float | None
    """None is below what sampling can see, not zero."""
    value_s: float | None
    status: Status | None
    """None without a baseline."""
    kind: TimeKind
    source: str = ""


@dataclass(frozen=True)
class Explanation:
    """Where one variant spends the time of one case."""

    case: Case
    variant: str
    elapsed_s: float
    hotspots: tuple[Hotspot, ...]
