"""The stored form of an experiment and its runs.

These fields are the stored format: give a new field a default, and never remove one. A field that is renamed
keeps its stored key as an `alias` in its metadata, which the store reads and writes in place of the name.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal, NamedTuple

from pipeline.model.gate import Threshold
from pipeline.model.metrics import BUILT_IN, Metric
from pipeline.model.pairing import Choice, Pairing
from pipeline.model.traits import Trait

Size = int | float | None
Kind = str
"""How a run was made: `bare`, or the name of the instrument or other profiler under which it ran."""
OutsideWait = Literal["", "disk", "server"]
"""What a program waits for, if that is a disk or a server. A `Calibration` does not measure the speed of either."""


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
    """The machine on which an experiment was started."""

    name: str
    cpu: str = ""
    cores: int = 0
    system: str = ""
    cpu_limit: float | None = None
    """How many CPUs' worth of time the control group (cgroup) allows, if that is less than `cores`."""


@dataclass(frozen=True)
class SideInfo:
    """What is known of one side: the baseline, the branch or another variant."""

    name: str
    commit: str | None = None
    origin: str = ""
    """Where the side comes from, in words: for example 'merge-base with origin/develop', or a folder."""
    uncommitted: bool = False
    env: Mapping[str, str] = field(default_factory=dict)
    build_args: tuple[str, ...] = ()
    python: str = ""
    packages: Mapping[str, str] = field(default_factory=dict)
    code_digest: str = ""
    """A digest of the code that can affect a measurement; see `Build.code_digest`."""
    settings_digest: str = ""
    """A digest of the side's environment variables and build arguments as typed, before secrets were masked."""
    blobs: Mapping[str, str] = field(default_factory=dict)
    """The digest of each piece of content stored for this side, by role, such as 'changes'. See `Recording.blobs`."""
    installed: tuple[str, ...] = ()
    """The Python packages that were built from this side's source."""
    facts: tuple[Fact, ...] = ()


@dataclass(frozen=True)
class TestInfo:
    """What is stored about one test."""

    name: str
    sizes: tuple[Size, ...] = (None,)
    size_label: str = "Size"
    sizes_are_bytes: bool = False
    command: str = ""
    skipped: str = ""
    """Why the test was not run. It is empty if it was."""
    unchecked: str = ""
    """Why the test's output is not compared between the sides. Empty if the output is compared."""
    digests: Mapping[str, str] = field(default_factory=dict)
    """For each size, written as text, a digest of the test's definition and input."""
    unjudged: str = ""
    """Why the time and memory of the test's whole process are left out of the report. Empty if they are reported."""


@dataclass(frozen=True)
class Plan:
    """How many rounds were asked for, and the settings by which their results get verdicts."""

    iterations: int
    """The number of bare rounds. With `adaptive` it is an upper limit."""
    adaptive: bool = False
    """Whether a case stops getting rounds once its verdicts are decided."""
    scalene_iterations: int = 0
    """The number of profiled rounds. The field is named after its flag; code reads it as `profiled_rounds`."""
    threshold_pct: float = 5.0
    seed: int = 0
    additions: int = 0
    """How many times more rounds were added to the experiment after a report had been made."""
    earlier_looks: int = 0
    """How many times the results were examined before rounds were last added.

    Each time is a chance of a false alarm.
    """
    profiler: str = "auto"
    """The name of the instrument that the user chose, or 'auto'."""
    thresholds: tuple[Threshold, ...] = ()
    """Exceptions to `threshold_pct`."""
    gating: tuple[str, ...] = ()
    """The metrics that can trip the gate. If empty, every metric with the role `judged` can."""
    rate_share: float = 1.0
    """This experiment's share of the allowed false-alarm rate.

    Below 1 where experiments share the rate, as in `history`.
    """

    @property
    def profiled_rounds(self) -> int:
        """The number of rounds under each instrument that is used."""
        return self.scalene_iterations

    @property
    def profiler_in_use(self) -> str | None:
        """The value of --profiler, or None if there are no profiled rounds."""
        return self.profiler if self.profiled_rounds else None

    def without_profiles(self) -> "Plan":
        return replace(self, scalene_iterations=0)

    def only_shows(self, metric: str) -> bool:
        """Return whether the metric is shown in the report but cannot trip the gate."""
        return bool(self.gating) and metric not in self.gating

    def threshold_of(self, test: str, metric: str) -> float:
        """Return the threshold in percent, from the most specific entry that fits.

        An entry for a test wins over one for a metric alone, and also holds for the benchmarks inside that test: an
        entry for 'suite' covers 'suite/sort'.
        """
        fitting = [
            entry
            for entry in self.thresholds
            if entry.metric in ("", metric) and (entry.test in ("", test) or test.startswith(f"{entry.test}/"))
        ]
        return max(fitting, key=lambda entry: (len(entry.test), entry.metric)).pct if fitting else self.threshold_pct


@dataclass(frozen=True)
class Experiment:
    """What was measured, where and with which plan: everything about a comparison except its runs."""

    id: str
    started: str
    plan: Plan
    variants: tuple[SideInfo, ...]
    """All the sides that were measured. The baseline comes first, if there is one."""
    tests: tuple[TestInfo, ...]
    has_baseline: bool = True
    target: str = ""
    suite: str = ""
    host: Host | None = None
    executor: str = "local"
    command: tuple[str, ...] = ()
    tool_version: str = ""
    variables_digest: str = ""
    """A digest of the inherited variables that are known to change speed, such as OMP_NUM_THREADS."""
    run_settings_digest: str = ""
    """A digest of the time limits and of the user's arguments for the instruments."""
    warnings: tuple[str, ...] = ()
    finished: bool = False
    metrics: tuple[Metric, ...] = BUILT_IN
    purpose: str = ""
    """Empty for an ordinary comparison. Runs are reused and resumed only within one target and purpose."""
    unaffected: tuple[SideInfo, ...] = ()
    """The sides that were not run, because they differ from the baseline in nothing that could affect a measurement."""
    folder: str = ""
    """The working directory in which `command` was typed."""
    script: str = ""
    """The clone's run_perf_compare.py, if that was run in place of an installed command."""

    @property
    def side_names(self) -> list[str]:
        """The names of the sides that were measured. The baseline comes first, if there is one."""
        return [side.name for side in self.variants]


@dataclass(frozen=True, slots=True)
class Curve:
    """The values that one run reports for a range of sizes; NaN where it reports none."""

    sizes: tuple[int, ...]
    values: Mapping[str, tuple[float, ...]]
    layout: str = ""
    """The layout of the table that the values were read from. Values of different layouts may not mean the same."""


class Calibration(NamedTuple):
    """The time that a short, fixed piece of work took just after a round, on the round's CPU.

    It shows the machine's speed.
    """

    cpu_s: float
    elapsed_s: float
    """The wall time of the work: `cpu_s` plus the time spent waiting for the CPU."""


class Selector(NamedTuple):
    """What a benchmark harness must be told in order to run just one of its benchmarks."""

    name: str
    """The name as the harness spells it, with its arguments."""
    takes_a_count: bool = True
    """Whether the harness can be given a number of iterations. Google Benchmark before 1.8 takes only a time."""


@dataclass(frozen=True, slots=True)
class Run:
    """The result of one side on one case in one round. A process that reports many benchmarks gives a run for each."""

    test: str
    size: Size
    variant: str
    """The name of the side, which may be the baseline."""
    round: int
    """Rounds are numbered from 1. A failed warm-up is stored as round 0."""
    session: str = field(metadata={"alias": "sitting"})
    """The id of the worker that made the run, on one host without a break.

    Two runs are a pair only if their session and their round are equal.
    """
    kind: Kind = "bare"
    status: Literal["ok", "failed", "timeout", "missing"] = "ok"
    values: Mapping[str, float] = field(default_factory=dict)
    """The measured values, by the name of their metric."""
    curve: Curve | None = None
    job: Case | None = None
    """For a benchmark inside a test, such as 'suite/sort', the case of the task that ran it, such as 'suite'.

    This has nothing to do with a Slurm job.
    """
    reason: str = ""
    """Why the status is not 'ok'. For a profiled run that is 'ok', it is the profile's `gap`."""
    stderr: str = ""
    notes: tuple[str, ...] = ()
    """Warnings for the report."""
    host: str = ""
    started_at: float = 0.0
    blobs: Mapping[str, str] = field(default_factory=dict)
    """The digest of each piece of content stored for this run, by role, such as 'output'. See `Recording.blobs`."""
    pairing: Pairing = "sequential"
    pairing_reason: str = ""
    code_checked: bool = False
    """Whether the side's warm-up was observed, and used nothing from the user's checkout or from another side."""
    outlived_s: float = 0.0
    """For how long the program's child processes kept running after the program had exited."""
    unfinished: tuple[str, ...] = ()
    """The names of the child processes that were left running and had to be killed."""
    metrics: tuple[Metric, ...] = ()
    """The definitions of metrics that were found while reading this run's results.

    They apply to the whole recording, so it is enough that one run carries them.
    """
    steps: Mapping[str, float] = field(default_factory=dict)
    """By metric, the step to which the program rounded the value that it printed: 0.01 for '1.25'."""
    units: Mapping[str, str] = field(default_factory=dict)
    """For values that could not be converted to their metric's unit, the unit in which they were printed."""
    namesakes: Mapping[str, int] = field(default_factory=dict)
    """By metric, how many results of the process shared this benchmark's name, so that only order tells them apart."""
    full_case: Case | None = None
    """The run's case under the benchmark's full name, which may include the program that holds the benchmark.

    The short name is used unless the full one is needed to tell benchmarks apart.
    """
    traits: tuple[Trait, ...] = ()
    """What the output says about this benchmark besides its name, such as its parameters."""
    is_timed_by_main_thread: bool = False
    """Whether the CPU time that the benchmark reports covers only its main thread."""
    looks_like: str = ""
    """The format of the benchmark harness that the program seems to be. Set only if its test names no format."""
    is_unmatched: bool = False
    """Whether the status is 'missing' because --tests matches none of the test's benchmarks."""
    was_killed: bool = False
    """Whether a signal ended the process."""
    pairing_choice: Choice | None = None
    """The same as `pairing` and `pairing_reason`, as a typed value that code can act on."""
    growth: tuple[float, float] | None = None
    """The smallest and the largest factor by which lockstep lengthened this side's times in the trial."""
    is_own_time: bool = False
    """Whether the side ran alone but was timed as in lockstep: without the time spent waiting for a CPU."""
    queued_s: float = 0.0
    """The part of the wall time in which the program's first thread waited for a CPU."""
    calibration: Calibration | None = None
    """The machine's speed just after the round. If one process gave several runs, only the first has it."""
    waits_for: OutsideWait = ""
    intermittent_case: Case | None = None
    """Set if this side has both worked and failed in a case: either this run's case, or the case of its task.

    `reason` says how it failed.
    """
    does_not_only_compute: bool = False
    """Whether a benchmark's real time went beyond the CPU time of its thread, as when it waits or hands work over."""
    selector: Selector | None = None
    """For a benchmark inside a harness, what it takes to run it alone; for a GPU kernel, its full name.

    Only the first round has it.
    """

    @property
    def case(self) -> Case:
        return Case(self.test, self.size)

    @property
    def task_case(self) -> Case:
        """The case of the task that gave this run. It differs from `case` for a benchmark inside a test."""
        return self.job or self.case

    @property
    def stops_task(self) -> bool:
        """Whether the whole command failed or is missing, so that this side gets no more rounds of the task.

        More rounds could not change the verdict, and a command that hangs would cost its time limit each time.
        """
        return self.status != "ok" and self.task_case == self.case

    @property
    def leaves_out_queueing(self) -> bool:
        """Whether the run's wall time is *own time*: CPU time plus waiting, without the wait for a CPU."""
        return self.pairing == "lockstep" or self.is_own_time


@dataclass(frozen=True)
class Recording:
    """All that a report is made from."""

    experiment: Experiment
    runs: tuple[Run, ...]
    blobs: Mapping[str, bytes] = field(default_factory=dict)
    """Stored content such as outputs and profiles, by digest. Each item is read only when it is asked for."""
    warnings: tuple[str, ...] = ()
    """Warnings that arose while the recording was read, for example about damaged lines."""

    def without(self, kind: Kind) -> "Recording":
        return replace(self, runs=tuple(run for run in self.runs if run.kind != kind))

    @cached_property
    def metrics(self) -> Mapping[str, Metric]:
        """The definition of every metric, by name, in the order of a report.

        A value without a definition gets a stand-in with the role 'undefined', so that it is never lost. A metric whose
        definitions disagree gets that role too, since a verdict on it could point the wrong way.
        """
        from_runs: dict[str, Metric] = {}
        for metric in (metric for run in self.runs for metric in run.metrics):
            first = from_runs.setdefault(metric.name, metric)
            if (first.unit, first.lower_is_better) != (metric.unit, metric.lower_is_better):
                from_runs[metric.name] = replace(first, role="undefined")
        defined = from_runs | {
            metric.name: metric for metric in self.experiment.metrics if metric.name not in from_runs
        }
        used = {name for run in self.runs for name in (*run.values, *(run.curve.values if run.curve else ()))}
        return defined | {name: Metric(name, name, name, "undefined") for name in sorted(used.difference(defined))}
