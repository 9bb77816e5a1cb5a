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
    workdir: Workdir
    slurm: SlurmSettings | None = None
    cpus: tuple[int, ...] = ()
    timeout_s: float | None = None
    """For one run, in place of each test's own limit."""
    instrument_args: Arguments = field(default_factory=dict)
    reference: Build | None = None
    """The build whose files are every side's input, if that is not the first side's."""
    judge: Callable[[Recording], Sequence[Result]] = compare
    """Gives the cells that decide how many rounds there are, and what is profiled."""
    undecided: stopping.Undecided = stopping.undecided
    """Which cells an adaptive plan goes on for."""
    unexplained: Callable[[Recording], Collection[Case]] | None = None
    """The cases in which no line stands out yet. With it, the others have fewer rounds that explain them."""
    spares_unchanged: bool = False
    """Whether a case that is shown to be unchanged has fewer profiled rounds, since there is nothing to explain."""
    resume: bool = False
    any_seed: bool = True
    """Whether an experiment with another seed may be resumed."""


@dataclass(frozen=True)
class Provenance:
    """What is only stored with the experiment, for its reader."""

    suite: str = ""
    command: tuple[str, ...] = ()
    has_baseline: bool = True
    warnings: tuple[str, ...] = ()
    unaffected: tuple[SideInfo, ...] = ()
