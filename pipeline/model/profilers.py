"""What the analysis and the reports may know of the tool that made a profile."""

from typing import Literal, NamedTuple

TRACER = "rocprofv3"
"""The tool that times GPU kernels. --profiler takes its name, but it is no instrument: its runs get verdicts."""


class Profiler(NamedTuple):
    name: str
    """The profiler's name as it is typed after --profiler, stored and exported."""
    title: str
    """The name as it is written in a sentence."""
    rank: int = 0
    """The profiler's priority. If several profiled a case, the hotspots come from the one with the lowest rank.

    So a more exact profiler should have a lower rank. One that samples from outside the process has 10.
    """
    finds_exact_lines: bool = True
    """Whether the profiler attributes time to the line that really ran.

    False for a sampler inside Python, which sees only the places where the interpreter handles signals.
    """
    splits_time: bool = False
    """Whether the profiler tells Python, native and system time apart. Other profilers tell only work from waiting.

    Only one instrument may set this, since the times are stored under fixed names: `PROFILED_TIME`, `python_s` and so
    on.
    """
    runs_inside: bool = False
    """Whether the profiler is a part of the program's process, and so needs no other CPU to sample from."""
    code: Literal["python", "compiled"] = "python"
    """The code whose lines the profiler sees. One for compiled code sees only work on a CPU, and no waiting."""
    quantity: Literal["time", "bytes"] = "time"
    """What the profiler measures: where the time goes, or what holds the memory at the peak."""
