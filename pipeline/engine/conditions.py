"""How an experiment is run, apart from its sides, its tests and its plan."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field

from pipeline.analysis.verdicts import stopping
from pipeline.analysis.verdicts.results import compare
from pipeline.instruments.choosing import Arguments
from pipeline.measure.slurm.cluster import SlurmSettings
from pipeline.model.report import Result
from pipeline.model.runs import Case, Recording, SideInfo
from variants.build.builds import Build
from variants.system.cache import Workdir


@dataclass(frozen=True)
class Conditions:
    """Where the rounds run, under which limits, and how the engine decides whether more rounds are needed."""

    workdir: Workdir
    slurm: SlurmSettings | None = None
    """The settings of the Slurm jobs, or None to run the rounds on this host."""
    cpus: tuple[int, ...] = ()
    """The CPUs to which the runs are pinned. If it is empty, they are not pinned."""
    jobs: int | None = 1
    """How many cases may run at the same time on this host. With None, there is one for each core."""
    timeout_s: float | None = None
    """The time limit of one run. If it is set, it replaces each test's own limit."""
    instrument_args: Arguments = field(default_factory=dict)
    reference: Build | None = None
    """The build from which all sides take their input files. With None, it is the first side's build."""
    judge: Callable[[Recording], Sequence[Result]] = compare
    """Computes the verdicts so far, which decide how many rounds there are and which cases are profiled.

    These verdicts are not stored. The report computes its own from the stored runs.
    """
    undecided: stopping.Undecided = stopping.undecided
    """Picks the results for which an adaptive plan runs more rounds."""
    unexplained: Callable[[Recording], Collection[Case]] | None = None
    """Finds the changed cases in which no source line stands out yet.

    If it is given, an instrument that is called in for a changed case starts with a few rounds, and only the cases that
    are still unexplained get the rest.
    """
    profiles_unchanged_cases_less: bool = False
    """Whether a case that is shown to be unchanged has fewer profiled rounds, since there is nothing to explain."""
    retries_failures: bool = False
    """Whether a warm-up or a round that fails is run again; see `measure/retries.py`."""
    resume: bool = False
    any_seed: bool = True
    """Whether `resume` may continue a stored experiment whose seed differs from the plan's."""


@dataclass(frozen=True)
class Provenance:
    """Facts about how the experiment came about, which are stored with it for the report."""

    suite: str = ""
    command: tuple[str, ...] = ()
    has_baseline: bool = True
    warnings: tuple[str, ...] = ()
    unaffected: tuple[SideInfo, ...] = ()
    """The sides that --skip-unchanged left out, because their files and settings equal the baseline's."""
