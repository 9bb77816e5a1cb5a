"""Work for a worker, as plain data, so that it can travel to another node."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from pipeline.instruments.protocol import Settings, WatchedProgram
from pipeline.measure.reach.watched import WatchedFile
from pipeline.model.hotspots import Profile
from pipeline.model.pairing import Choice, PairingRequest
from pipeline.model.runs import Case, Kind, Run
from pipeline.store.recordings import Blobs
from variants.build.origins import Origins
from variants.build.own_code import Bounds
from variants.system.files import copy_writable
from variants.system.process import Outcome

SCRATCH = "\0scratch\0"
"""A placeholder in a command, which is replaced by the path of each run's fresh folder."""


@dataclass(frozen=True)
class RunInput:
    """A file or folder that is put into the fresh folder of each run."""

    source: Path
    name: str
    """Its path inside the fresh folder."""
    link: bool = False
    """Whether it is linked rather than copied. A program is linked, so that it still finds its libraries."""
    is_named: bool = True
    """Whether the command line names this input. Stored runs are reused only if the named inputs are equal."""


def lay_out(inputs: Sequence[RunInput], folder: Path) -> None:
    """Copy or link the inputs into a run's folder."""
    for item in inputs:
        if item.link:
            (folder / item.name).parent.mkdir(parents=True, exist_ok=True)
            (folder / item.name).symlink_to(item.source)
        else:
            copy_writable(item.source, folder / item.name)


@dataclass(frozen=True)
class Profiling:
    """What the instruments need in order to watch a command."""

    program: WatchedProgram
    settings: Mapping[str, Settings]
    """The settings of each instrument that has been prepared to watch the command, by the instrument's name."""
    standalone: bool = False
    """Whether only the profile is wanted, as for `hotspots --label`.

    There is then no warm-up, and the program's output and sources are stored too.
    """
    bare_s: float | None = None
    """The median bare time of the slowest side, once it is known."""
    bare_cpu_s: float | None = None
    harness_namespace: str = ""
    """See `ProfiledRun`."""
    counted: Callable[[Profile, Path, Path], Profile] | None = None
    """For one benchmark of a suite, adds its number of iterations to the profile, and drops what is not timed.

    It is also given the run's fresh folder, and the file with its error output.
    """


class Benchmark(NamedTuple):
    """One benchmark of a harness, which a side is to run alone. The first two fields are those of `Selector`."""

    name: str
    takes_a_count: bool
    seconds: float
    """How long one iteration takes on this side."""
    slowest_s: float
    """How long it takes on the slowest side."""


@dataclass(frozen=True)
class WarmUpChecks:
    """What a side's warm-up needs to check that the side runs its own code, and to see which changed code it runs."""

    bounds: Bounds
    known: tuple[Path, ...]
    """The folders whose files are left out of the record of what a run used, such as the side's source and build.

    That record (`Ingredients`) later decides whether the stored runs may be reused.
    """
    is_build_checked: bool = True
    """Whether the side's build, if it has one, was observed and used no code but the side's own."""
    changes: tuple[WatchedFile, ...] = ()
    """The changed files to watch for. The warm-up notes how much of each one it runs."""
    origins: Origins | None = None
    """Which source files went into each file that the side's build made.

    None if unknown, or if no changed files are watched.
    """
    has_no_other_changes: bool = False
    """Whether `changes` are known to be all that sets the side apart: it has the same settings and packages."""


@dataclass(frozen=True)
class FinishedProcess:
    """A process that has ended, for a collector to read."""

    run: Run
    """The run with only what any process gives: its status and, if it succeeded, its times and peak memory."""
    outcome: Outcome
    scratch: Path
    stdout: Path
    blobs: Blobs
    shared: Path
    """A folder that outlasts the run, and that all sides of this worker see."""
    clean: Callable[[str], str] = str
    """Replaces this side's folders in a text by their placeholders."""


Collector = Callable[[FinishedProcess], list[Run]]
"""Turns a bare run into what is stored. It must be a module-level function, or a `partial` of one."""

Causes = tuple[tuple[str, str], ...]
"""Regular expressions for what a failed program prints, each with the likely cause and the fix."""


@dataclass(frozen=True)
class Command:
    """One side's way to run one case."""

    argv: tuple[str, ...]
    cwd: str = SCRATCH
    env: Mapping[str, str] = field(default_factory=dict)
    """The variables that are set in addition to those inherited from the worker."""
    inputs: tuple[RunInput, ...] = ()
    setup: tuple[str, ...] = ()
    """A command that runs once, untimed. Every run then starts with a copy of what it wrote to its folder."""
    setup_timeout_s: float = 0.0
    """The time limit of the `setup` command. It applies only if it is longer than the task's."""
    after_setup: Callable[[Path], None] | None = None
    """Called with the folder that `setup` wrote, to put its files where `argv` expects them."""
    fork_server: tuple[str, ...] = ()
    """A command that imports what `argv` needs, and can then do the work of `argv` in a fork. See `fork_servers`."""
    is_script: bool = False
    """Whether argv is an interpreter, a script or `-m` and a module, and their arguments."""
    is_go_benchmark: bool = False
    is_profiled: bool = True
    """False if a profile of the process would not explain its results, as when it times work on a GPU."""
    single_benchmark: "Callable[[Command, Profiling, Benchmark], Command | None] | None" = None
    """For a harness, which is never profiled as a whole: returns the command that runs one benchmark, if it can."""
    only_benchmarks: "Callable[[Command, Sequence[str]], Command | None] | None" = None
    """For a harness: returns the command that times only the benchmarks with these names, if it can."""
    with_counters: "Callable[[Command, Sequence[str]], Command] | None" = None
    """For a command that traces GPU kernels: returns the command that collects the counters of the named ones."""
    profiling: Profiling | None = None
    profiled_argv: tuple[str, ...] = ()
    """What runs under a profiler in place of `argv`, if a profile needs a longer run."""
    paths: Mapping[str, str] = field(default_factory=dict)
    """This side's folders, each with the placeholder, such as {source}, that replaces it in the output."""
    collect: Collector | None = None
    """Reads the results that the program reports itself. With None, only its process is measured."""
    failure_hint: str = ""
    """The advice for a failure that matches none of the `causes`."""
    causes: Causes = ()
    warning: str = ""
    """A warning that the work is not quite what the test says. Stored runs must have the same one to be reused."""
    missing: str = ""
    """Why this side does not have the test. It is empty if the side has it."""
    warm_up_checks: WarmUpChecks | None = None
    shared: tuple[Path, ...] = ()
    """The files and folders that all sides are meant to share. The check that a side runs its own code allows them."""

    def can_run(self, kind: Kind) -> bool:
        return kind == "bare" or bool(self.profiling and kind in self.profiling.settings)

    def is_under_an_instrument(self, kind: Kind) -> bool:
        """Whether a run of this kind is started and read by an instrument, and not by `argv` and `collect`."""
        return kind != "bare" and self.profiling is not None

    @property
    def server_key(self) -> Hashable:
        """Commands with the same key can be forked from one server."""
        return self.fork_server, self.cwd, self.inputs, *self.env.items()

    @property
    def is_standalone(self) -> bool:
        return bool(self.profiling and self.profiling.standalone)


@dataclass(frozen=True)
class Task:
    """One case, with the command that each side runs for it."""

    case: Case
    commands: Mapping[str, Command]
    """The commands by side. A side whose runs are all reused has none."""
    timeout_s: float
    check_output: bool = True
    ignore_output: tuple[str, ...] = ()
    """Regular expressions for the lines that are left out when outputs are compared."""
    pairing: PairingRequest = PairingRequest()  # noqa: RUF009 (it is a tuple)
    warms_up: bool = True
    profiles_only_changes: bool = False
    """Whether the case is profiled only after its verdict shows a change."""

    @property
    def has_single_benchmarks(self) -> bool:
        return any(command.single_benchmark for command in self.commands.values())


@dataclass(frozen=True)
class Round:
    """One run of each side in `order`, for one task. The runs happen on one host, and are stored all or none."""

    task: Task
    kind: Kind
    number: int
    order: tuple[str, ...]
    """The sides, in the order in which they start."""
    earlier_choice: Choice | None = None
    """Whether the task's last stored round ran in lockstep or sequentially, and why."""
    follows_own_time: bool = False
    """Whether stored runs of its task have wall times that leave out the wait for a CPU."""


@dataclass(frozen=True)
class ExperimentContext:
    """What a worker needs to know about an experiment: where to store runs, where to work, the seed and the CPUs."""

    store: Path
    experiment_id: str
    scratch: Path
    pycache: Path
    seed: int
    cpus: tuple[int, ...] = ()
    retries_failures: bool = False
    jobs: int | None = 1
    """How many cases may run at the same time. With None, there is one for each core."""


Work = Mapping[ExperimentContext, Sequence[Round]]
"""The rounds of each experiment."""

Executor = Callable[[Work], None]
"""Runs rounds, and returns when they are stored."""
