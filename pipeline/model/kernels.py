"""What a compiler made of each GPU kernel, as a binary records it, and how that differs between the sides.

None of this is a measurement of time. `Kernel`, `Gap` and `CodeDiff` are stored: give a new field a default.
"""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal, NamedTuple

BLOB_ROLE = "kernels"
"""The role of a side's blob that holds its `Inventory`."""
PURPOSE = "kernels"
"""The purpose of an experiment that only compares kernels, and runs nothing."""

Status = Literal["worse", "better", "changed", "new", "gone", "same"]
WORST_FIRST: tuple[Status, ...] = ("worse", "better", "changed", "new", "gone", "same")
Resource = Literal["vgprs", "reserved", "sgprs", "lds", "workgroup"]
"""What can limit occupancy. `reserved` stands for registers that a kernel claims without using them."""


class Kernel(NamedTuple):
    """One kernel, for one architecture, in one file. A figure that the file does not tell is None."""

    symbol: str
    name: str
    """The demangled symbol, without the suffixes of link-time optimisation."""
    arch: str
    """The target, with its features if it has any, as in 'gfx90a:xnack-'."""
    file: str
    unit: int
    """The number of the code object within the file. Each source file usually gives one for each architecture."""
    code: str
    """A digest of the instructions of the kernel and of all that it calls. It does not depend on where they lie."""
    code_bytes: int
    vgprs: int | None
    agprs: int | None
    sgprs: int | None
    vgpr_spills: int | None
    sgpr_spills: int | None
    scratch_bytes: int
    lds_bytes: int
    has_dynamic_stack: bool
    """Whether it needs more scratch than `scratch_bytes`, by an amount that is unknown, as with recursion."""
    used_vector_registers: int | None
    """The VGPRs and AGPRs together, counted as the register file counts them."""
    reserved_vector_registers: int
    """The number that the hardware is told to set aside. An attribute such as amdgpu_waves_per_eu can raise it."""
    reserved_sgprs: int
    workgroup_size: int
    """The most threads that a workgroup may have."""
    is_size_fixed: bool
    """Whether every workgroup must have exactly that size."""
    wave_size: int
    spans_two_units: bool
    """Whether a workgroup may spread over both compute units of a workgroup processor."""
    llvm: int
    """The major version of the compiler, or 0 if the file does not tell."""
    source: str = ""
    """The source file and line, as in 'src/reduce.hip:12', if debug information gave them."""


class Figures(NamedTuple):
    """A kernel's figures under the names that report.json and kernels.csv give them."""

    vgprs: int | None
    agprs: int | None
    sgprs: int | None
    vgpr_spills: int | None
    sgpr_spills: int | None
    scratch_bytes: int | None
    lds_bytes: int | None
    occupancy: int | None
    code_bytes: int | None


class Occupancy(NamedTuple):
    """How many waves of a kernel fit on a SIMD, and what keeps more from fitting."""

    waves: int
    limits: tuple[Resource, ...] = ()
    """The resources that allow no more. It is empty if the SIMD is full."""
    next_waves: int = 0
    """The next level that using less would reach, or 0 if there is none."""
    savings: tuple[tuple[Resource, int], ...] = ()
    """How many registers or bytes of each resource must go, all of them, to reach `next_waves`."""


class Assessed(NamedTuple):
    """A kernel with its occupancy, which is None for an unknown architecture."""

    kernel: Kernel
    occupancy: Occupancy | None

    @property
    def figures(self) -> Figures:
        kernel = self.kernel
        return Figures(
            kernel.vgprs,
            kernel.agprs,
            kernel.sgprs,
            kernel.vgpr_spills,
            kernel.sgpr_spills,
            kernel.scratch_bytes,
            kernel.lds_bytes,
            self.occupancy.waves if self.occupancy else None,
            kernel.code_bytes,
        )


class CodeDiff(NamedTuple):
    """How the instructions of a kernel changed, or why that cannot be shown."""

    lines: tuple[str, ...] = ()
    """A unified diff without its header."""
    is_cut: bool = False
    mix: tuple[tuple[str, int, int], ...] = ()
    """Each kind of instruction, with the number that the baseline has and the number that the variant has."""
    lacking: str = ""
    """Why there is no diff, in a sentence."""


class Gap(NamedTuple):
    """A file whose kernels could not be read."""

    file: str
    message: str


@dataclass(frozen=True)
class Inventory:
    """The kernels of one side."""

    kernels: tuple[Kernel, ...] = ()
    gaps: tuple[Gap, ...] = ()
    unlinked: tuple[str, ...] = ()
    """The files that hold kernels only as bitcode, and from which nothing on this side was linked."""
    diffs: Mapping[str, CodeDiff] = field(default_factory=dict)
    """The diffs from the baseline, by `diff_key`."""


def diff_key(baseline: Kernel, value: Kernel) -> str:
    return f"{baseline.code}-{value.code}"


class KernelChange(NamedTuple):
    """One kernel of a variant, beside the same kernel of the baseline."""

    variant: str
    status: Status
    baseline: Assessed | None
    value: Assessed | None
    diff: CodeDiff | None = None

    @property
    def latest(self) -> Assessed:
        """The variant's kernel, or the baseline's if it is gone."""
        latest = self.value or self.baseline
        assert latest
        return latest


@dataclass(frozen=True)
class KernelReport:
    sides: Mapping[str, tuple[Assessed, ...]]
    """The kernels of each side whose build could be read."""
    changes: tuple[KernelChange, ...] = ()
    """Every kernel of every variant that was compared, the worst first. It includes those that are the same."""
    doubts: tuple[str, ...] = ()
    """Why some kernels could not be compared, in sentences. A gate on kernels cannot pass while there are any."""

    @cached_property
    def differing(self) -> list[KernelChange]:
        return [change for change in self.changes if change.status != "same"]

    @cached_property
    def counts(self) -> Mapping[str, Counter[Status]]:
        """For each variant that was compared, the number of kernels with each status."""
        counts: dict[str, Counter[Status]] = {}
        for (variant, status), count in Counter(change[:2] for change in self.changes).items():
            counts.setdefault(variant, Counter())[status] = count
        return counts

    def has_none_in_common(self, variant: str) -> bool:
        """Return whether the baseline has kernels and the variant has none of them, so that none could be compared."""
        counts = self.counts.get(variant, Counter())
        return counts["gone"] > 0 and counts["gone"] + counts["new"] == counts.total()
