"""What is stored. These fields are the stored format: add to them with a default, and never rename or remove one."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal, NamedTuple

from pipeline.model.gate import Threshold
from pipeline.model.metrics import BUILT_IN, Metric
from pipeline.model.pairing import Choice, Pairing

Size = int | float | None
Kind = str
"""How a run was made: `bare`, or the name of the instrument under which it ran."""
OutsideWait = Literal["", "disk", "server"]
"""What a program waits for, if the length of that wait depends on something that no calibration measures."""


class Case(NamedTuple):
    """A test at one size: one row of the heatmap."""

    test: str
    size: Size = None

    def __str__(self) -> str:
        return self.test if self.size is None else f"{self.test} [{self.size}]"


FactKind = Literal["hardware", "clock", "build"]


class Fact(NamedTuple):
    """Something that a saved file says about the machine or the build, such as the name of its GPU."""

    kind: FactKind
    label: str
    value: str


@dataclass(frozen=True)
class Host:
    name: str
    cpu: str = ""
    cores: int = 0
    system: str = ""
    cpu_limit: float | None = None
    """The CPUs' worth of time that its control group allows, if that is less than `cores`."""


@dataclass(frozen=True)
class SideInfo:
    """What is known of one side: the baseline, the branch or another variant."""

    name: str
    commit: str | None = None
    origin: str = ""
    """In words: 'merge-base with origin/develop', or a folder."""
    uncommitted: bool = False
    env: Mapping[str, str] = field(default_factory=dict)
    build_args: tuple[str, ...] = ()
    python: str = ""
    packages: Mapping[str, str] = field(default_factory=dict)
    code_digest: str = ""
    settings_digest: str = ""
    """Of its variables and build arguments as they were typed, before secrets were masked."""
    blobs: Mapping[str, str] = field(default_factory=dict)
    """Stored content by its role; see `Recording.blobs`."""
    installed: tuple[str, ...] = ()
    """The Python packages that were built from its own source."""
    facts: tuple[Fact, ...] = ()


@dataclass(frozen=True)
class TestInfo:
    name: str
    sizes: tuple[Size, ...] = (None,)
    size_label: str = "Size"
    sizes_are_bytes: bool = False
    command: str = ""
    skipped: str = ""
    """Why it was not run."""
    unchecked: str = ""
    """Why its output is not compared."""
    digests: Mapping[str, str] = field(default_factory=dict)
    """Of its definition and its input, by size as text."""
    unjudged: str = ""
    """Why the time and memory of its process are left out of the report."""


@dataclass(frozen=True)
class Plan:
    """How many rounds were asked for, and how they are judged."""

    iterations: int
    """The number of bare rounds; with `adaptive`, the most."""
    adaptive: bool = False
    scalene_iterations: int = 0
    """Named after its flag. Read it as `profiled_rounds`."""
    threshold_pct: float = 5.0
    seed: int = 0
    additions: int = 0
    """How often rounds were added after a report."""
    earlier_looks: int = 0
    """How often the results were looked at before the last addition."""
    profiler: str = "auto"
    """The name of the instrument that the user chose, if any."""
    thresholds: tuple[Threshold, ...] = ()
    """Exceptions to `threshold_pct`."""
    gating: tuple[str, ...] = ()
    """The metrics that can trip the gate; without any, all that are judged."""
    rate_share: float = 1.0
    """Its part of the false-alarm rate, where it is one of many that share it."""

    @property
    def profiled_rounds(self) -> int:
        """The number of rounds under each instrument that is used."""
        return self.scalene_iterations

    def without_profiles(self) -> "Plan":
        return replace(self, scalene_iterations=0)

    def only_shows(self, metric: str) -> bool:
        return bool(self.gating) and metric not in self.gating

    def threshold_of(self, test: str, metric: str) -> float:
        """A test's own goes first, and holds for the benchmarks inside it too."""
        fitting = [
            one
            for one in self.thresholds
            if one.metric in ("", metric) and (one.test in ("", test) or test.startswith(f"{one.test}/"))
        ]
        return max(fitting, key=lambda one: (len(one.test), one.metric)).pct if fitting else self.threshold_pct


@dataclass(frozen=True)
class Experiment:
    id: str
    started: str
    plan: Plan
    variants: tuple[SideInfo, ...]
    """The baseline first, where there is one."""
    tests: tuple[TestInfo, ...]
    has_baseline: bool = True
    target: str = ""
    suite: str = ""
    host: Host | None = None
    executor: str = "local"
    command: tuple[str, ...] = ()
    tool_version: str = ""
    variables_digest: str = ""
    """Of the inherited variables that are known to change speed."""
    run_settings_digest: str = ""
    """Of the time limits and the user's arguments for the instruments."""
    warnings: tuple[str, ...] = ()
    finished: bool = False
    metrics: tuple[Metric, ...] = BUILT_IN
    purpose: str = ""
    """Empty for an ordinary comparison. Runs are reused and resumed only within one target and purpose."""
    unaffected: tuple[SideInfo, ...] = ()
    """The sides that were not run, since nothing that they are made of differs from the baseline's."""
    folder: str = ""
    """Where `command` was typed."""
    script: str = ""
    """The clone's run_perf_compare.py, if that was run in place of an installed command."""


@dataclass(frozen=True, slots=True)
class Curve:
    """The values that one run reports for a range of sizes; NaN where it reports none."""

    sizes: tuple[int, ...]
    values: Mapping[str, tuple[float, ...]]
    layout: str = ""
    """Of the table that it was read from. Values of different layouts may not mean the same."""


class Calibration(NamedTuple):
    """What a short, fixed piece of work took, just after a round and on its CPU."""

    cpu_s: float
    elapsed_s: float
    """Longer than `cpu_s` by the wait for the CPU."""


@dataclass(frozen=True, slots=True)
class Run:
    test: str
    size: Size
    variant: str
    round: int
    """From 1. A failed warm-up is round 0."""
    sitting: str
    """One worker on one host without a break. Runs are a pair only if sitting and round are equal."""
    kind: Kind = "bare"
    status: Literal["ok", "failed", "timeout", "missing"] = "ok"
    values: Mapping[str, float] = field(default_factory=dict)
    curve: Curve | None = None
    job: Case | None = None
    """The case of the task that gave this run, where one command yields several tests."""
    reason: str = ""
    stderr: str = ""
    notes: tuple[str, ...] = ()
    """Warnings for the report."""
    host: str = ""
    started_at: float = 0.0
    blobs: Mapping[str, str] = field(default_factory=dict)
    pairing: Pairing = "sequential"
    pairing_reason: str = ""
    code_checked: bool = False
    """Whether its warm-up was observed, and used nothing of the user's checkout or of another side."""
    outlived_s: float = 0.0
    """For how long processes that it started went on after it."""
    unfinished: tuple[str, ...] = ()
    """The names of those that had to be killed."""
    metrics: tuple[Metric, ...] = ()
    """Definitions that its collector made. They hold for the whole recording, so one run of a command may bear all."""
    steps: Mapping[str, float] = field(default_factory=dict)
    """For values that were printed rounded, the worth of their last digit."""
    units: Mapping[str, str] = field(default_factory=dict)
    """For values that could not be converted to their metric's unit, the unit in which they were printed."""
    namesakes: Mapping[str, int] = field(default_factory=dict)
    """By metric, how many results of its process had its name, where there were several that only order tells apart."""
    full_case: Case | None = None
    """Its case with the part that is left out of the name unless it is needed, such as the program that holds it."""
    is_timed_by_main_thread: bool = False
    """Whether the CPU time that it reports leaves the other threads out."""
    looks_like: str = ""
    """The format of the harness that it seems to be, though its test names none."""
    is_unmatched: bool = False
    """Whether it is missing because --tests matches none of its benchmarks."""
    was_killed: bool = False
    """Whether a signal ended it."""
    pairing_choice: Choice | None = None
    """What `pairing` and `pairing_reason` say, for the code to act on."""
    growth: tuple[float, float] | None = None
    """In lockstep, the least and the most by which the trial found the times of its side lengthened."""
    is_own_time: bool = False
    """Whether it ran alone, but was timed as in lockstep."""
    queued_s: float = 0.0
    """The part of its wall time in which its first thread waited for a CPU."""
    calibration: Calibration | None = None
    """Of the runs that one process gave, only the first has it."""
    waits_for: OutsideWait = ""

    @property
    def case(self) -> Case:
        return Case(self.test, self.size)

    @property
    def task_case(self) -> Case:
        return self.job or self.case

    @property
    def stops_task(self) -> bool:
        """A command that failed is not run again: its cell is `failed` whatever follows, and a hang is costly."""
        return self.status != "ok" and self.task_case == self.case

    @property
    def leaves_out_queueing(self) -> bool:
        """Whether its wall time is its CPU time and its own waiting, without the wait for a CPU."""
        return self.pairing == "lockstep" or self.is_own_time


@dataclass(frozen=True)
class Recording:
    """All that a report is made from."""

    experiment: Experiment
    runs: tuple[Run, ...]
    blobs: Mapping[str, bytes] = field(default_factory=dict)
    """Outputs, profiles and the like, by digest; read when asked for."""
    warnings: tuple[str, ...] = ()
    """From reading it."""

    @cached_property
    def metrics(self) -> Mapping[str, Metric]:
        """By name, in the order of a report. A value that has no definition gets a stand-in, so it is never lost.

        So does one whose definitions disagree, since a verdict on it could point the wrong way.
        """
        own: dict[str, Metric] = {}
        for metric in (metric for run in self.runs for metric in run.metrics):
            first = own.setdefault(metric.name, metric)
            if (first.unit, first.lower_is_better) != (metric.unit, metric.lower_is_better):
                own[metric.name] = replace(first, role="undefined")
        defined = own | {metric.name: metric for metric in self.experiment.metrics if metric.name not in own}
        used = {name for run in self.runs for name in (*run.values, *(run.curve.values if run.curve else ()))}
        return defined | {name: Metric(name, name, name, "undefined") for name in sorted(used.difference(defined))}
