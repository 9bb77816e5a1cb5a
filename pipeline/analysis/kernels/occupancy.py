"""How many waves of a kernel fit on a SIMD, what limits that, and how much must go to reach the next level.

A binary does not store the occupancy. It follows from the kernel's registers, LDS and workgroup size, by the rules
that the compiler applies for its own remarks.
"""

from bisect import bisect_left
from collections.abc import Callable
from functools import lru_cache
from typing import NamedTuple

from pipeline.model.architectures import Architecture, architecture_of
from pipeline.model.kernels import Kernel, Occupancy, Resource

_WAVES_BY_SGPRS = ((80, 10), (88, 9), (100, 8))
_WAVES_WITH_MORE_SGPRS = 7
_COUNTS_IN_BLOCKS_FROM = 23
"""From this version, LLVM rounds LDS and SGPRs up to whole blocks. Each wave gets one more for the trap handler."""
_SGPR_FILE, _SGPR_BLOCK = 800, 16
_BARRIERS_PER_UNIT = 16
_ASSUMES_THE_LARGEST_WORKGROUP = range(16, 20)
"""These versions of LLVM state the occupancy for the largest workgroup that a kernel allows.

The others state the best that its largest or its smallest workgroup gives. Before version 16, the compiler's own
figure is also wrong for a kernel that LDS limits, and is not followed in that.
"""


class _Needs(NamedTuple):
    architecture: Architecture
    used_registers: int
    reserved_registers: int
    sgprs: int
    reserved_sgprs: int | None
    """None for the versions of LLVM that go by the SGPRs that are used."""
    lds_block: int
    lds_bytes: int
    workgroup_waves: tuple[int, ...]
    """The sizes of workgroup that are considered, in waves."""
    wave_size: int
    spans_two_units: bool


def occupancy(kernel: Kernel, llvm: int) -> Occupancy | None:
    """Return the occupancy by the rules of this version of LLVM, or None if the architecture is unknown."""
    architecture = architecture_of(kernel.arch)
    if architecture is None:
        return None
    largest = -(-kernel.workgroup_size // kernel.wave_size)
    only_largest = kernel.is_size_fixed or llvm in _ASSUMES_THE_LARGEST_WORKGROUP
    reserved = kernel.reserved_vector_registers
    needs = _Needs(
        architecture,
        reserved if kernel.used_vector_registers is None else min(kernel.used_vector_registers, reserved),
        reserved,
        kernel.sgprs or 0,
        kernel.reserved_sgprs if llvm >= _COUNTS_IN_BLOCKS_FROM else None,
        architecture.lds_block if llvm >= _COUNTS_IN_BLOCKS_FROM else 1,
        kernel.lds_bytes,
        (largest,) if only_largest else (largest, 1),
        kernel.wave_size,
        kernel.spans_two_units,
    )
    return _occupancy(needs)


@lru_cache(maxsize=1 << 16)
def _occupancy(needs: _Needs) -> Occupancy:
    # For each resource that a programmer can save: how much is used, and how many waves any amount would allow.
    resources: dict[Resource, tuple[int, Callable[[int], int]]] = {
        "vgprs": (needs.used_registers, lambda count: _by_vector_registers(needs, count)),
        "sgprs": (needs.sgprs, lambda count: _by_sgprs(needs, count)),
        "lds": (needs.lds_bytes, lambda size: _by_workgroups(needs, size)),
    }
    allowed: dict[Resource, int] = {name: waves_with(amount) for name, (amount, waves_with) in resources.items()}
    if allowed["lds"] == _by_workgroups(needs, 0):
        allowed["workgroup"] = allowed.pop("lds")
    by_reserved = min(
        _by_vector_registers(needs, needs.reserved_registers), _by_sgprs(needs, needs.reserved_sgprs or 0)
    )
    if by_reserved < min(allowed.values()):
        allowed["reserved"] = by_reserved
    waves = min(allowed.values())
    if waves >= needs.architecture.most_waves:
        return Occupancy(waves)
    limits = tuple(name for name, count in allowed.items() if count == waves)
    if "workgroup" in limits or "reserved" in limits:
        return Occupancy(waves, limits)
    savings = {name: _saving(*resources[name], waves) for name in limits}
    after = allowed | {name: resources[name][1](resources[name][0] - saved) for name, saved in savings.items()}
    return Occupancy(waves, limits, min(after.values()), tuple(savings.items()))


def _saving(amount: int, waves_with: Callable[[int], int], waves: int) -> int:
    """Return the least by which the amount must shrink to allow more than `waves`."""
    return bisect_left(range(amount + 1), True, key=lambda saved: waves_with(amount - saved) > waves)


def _by_vector_registers(needs: _Needs, count: int) -> int:
    architecture, scale = needs.architecture, 64 // needs.wave_size
    block = architecture.vgpr_block * scale
    allocated = max(-(-count // block), 1) * block
    return min(max(architecture.vgpr_file * scale // allocated, 1), architecture.most_waves)


def _by_sgprs(needs: _Needs, count: int) -> int:
    if needs.architecture.is_rdna:
        return needs.architecture.most_waves
    if needs.reserved_sgprs is None:
        waves = next((waves for most, waves in _WAVES_BY_SGPRS if count <= most), _WAVES_WITH_MORE_SGPRS)
    else:
        waves = _SGPR_FILE // ((-(-count // _SGPR_BLOCK) + 1) * _SGPR_BLOCK)
    return min(waves, needs.architecture.most_waves)


def _by_workgroups(needs: _Needs, lds_bytes: int) -> int:
    """Return the waves per SIMD that whole workgroups give. Each takes its share of LDS, and one of the barriers."""
    architecture, units = needs.architecture, 2 if needs.spans_two_units else 1
    simds = 2 * units if architecture.is_rdna else 4
    by_lds = architecture.lds_bytes * units // max(-(-lds_bytes // needs.lds_block) * needs.lds_block, 1)

    def resident_waves(waves_in_a_group: int) -> int:
        groups = min(architecture.most_waves * simds // waves_in_a_group, by_lds)
        # A workgroup of one wave needs no barrier.
        return waves_in_a_group * (groups if waves_in_a_group == 1 else min(groups, _BARRIERS_PER_UNIT * units))

    return min(max(-(-max(map(resident_waves, needs.workgroup_waves)) // simds), 1), architecture.most_waves)
