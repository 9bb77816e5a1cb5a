"""Give each kernel its status, and make the part of a report that is about kernels."""

from collections.abc import Iterator, Mapping, Sequence

from pipeline.analysis.kernels import matching
from pipeline.analysis.kernels.occupancy import occupancy
from pipeline.model.kernels import (
    WORST_FIRST,
    Assessed,
    Inventory,
    Kernel,
    KernelChange,
    KernelReport,
    Status,
    diff_key,
)
from pipeline.model.names import listing


def kernel_report(inventories: Mapping[str, Inventory], sides: Sequence[str], *, has_baseline: bool) -> KernelReport:
    """Compare every variant with the first of `sides`. A side without an inventory is one whose build was not read."""
    changes: list[KernelChange] = []
    for side in sides[1:] if has_baseline else ():
        if _is_known(inventories.get(sides[0])) and _is_known(inventories.get(side)):
            changes += compare(inventories[sides[0]], inventories[side], side)
    assessed = {
        side: tuple(assess(kernel, kernel.llvm) for kernel in inventory.kernels)
        for side, inventory in inventories.items()
    }
    return KernelReport(assessed, tuple(worst_first(changes)), tuple(doubts(inventories, sides)))


def doubts(inventories: Mapping[str, Inventory], sides: Sequence[str]) -> list[str]:
    """Say, in sentences, why some kernels cannot be compared."""
    reasons = [gap.message for inventory in inventories.values() for gap in inventory.gaps]
    if unread := [side for side in sides if side not in inventories]:
        reasons.append(
            f"The GPU kernels of {listing(unread)} are not known, since there is neither a build nor a stored list of "
            "them. Run once with every version built."
        )
    reasons += [
        f"{side} holds kernels only as bitcode, in {listing(list(inventory.unlinked), most=3)}. Kernels exist "
        "after the link, so compare the program or the library that is linked from it."
        for side, inventory in inventories.items()
        if inventory.unlinked
    ]
    return list(dict.fromkeys(reasons))


def _is_known(inventory: Inventory | None) -> bool:
    """Whether a side's kernels were read. Those that are still bitcode must not be called gone."""
    return inventory is not None and bool(inventory.kernels or not inventory.unlinked)


def assess(kernel: Kernel, llvm: int) -> Assessed:
    return Assessed(kernel, occupancy(kernel, llvm))


def compare(baseline: Inventory, variant: Inventory, name: str) -> Iterator[KernelChange]:
    """Yield every kernel of the two sides. A file that either side could not read is left out of both."""
    unread = {gap.file for gap in (*baseline.gaps, *variant.gaps)}
    old, new = ([kernel for kernel in side.kernels if kernel.file not in unread] for side in (baseline, variant))
    for before, after in matching.pairs(old, new):
        if before and after:
            # Compilers count occupancy in different ways, so one rule serves both sides.
            pair = assess(before, after.llvm), assess(after, after.llvm)
            yield KernelChange(name, _status(*pair), *pair, variant.diffs.get(diff_key(before, after)))
        elif after:
            yield KernelChange(name, "new", None, assess(after, after.llvm))
        elif before:
            yield KernelChange(name, "gone", assess(before, before.llvm), None)


def _status(baseline: Assessed, value: Assessed) -> Status:
    costs = _added_costs(baseline, value)
    if max(costs) > 0:
        return "worse"
    if min(costs) < 0:
        return "better"
    old, new = baseline.kernel, value.kernel
    is_same = matching.identity(old) == matching.identity(new) and old.sgprs == new.sgprs
    return "same" if is_same else "changed"


def _added_costs(baseline: Assessed, value: Assessed) -> tuple[int, int, int, int]:
    """Return the growth in spills of each kind and in scratch, and the loss of occupancy. What is unknown is 0."""
    old, new = baseline.kernel, value.kernel
    # A stack of unknown size counts as more scratch than any known amount.
    scratch = (new.has_dynamic_stack - old.has_dynamic_stack) or new.scratch_bytes - old.scratch_bytes
    lost_waves = baseline.occupancy.waves - value.occupancy.waves if baseline.occupancy and value.occupancy else 0
    return _growth(old.vgpr_spills, new.vgpr_spills), _growth(old.sgpr_spills, new.sgpr_spills), scratch, lost_waves


def _growth(old: int | None, new: int | None) -> int:
    return 0 if old is None or new is None else new - old


def worst_first(changes: Sequence[KernelChange]) -> list[KernelChange]:
    """Sort by status, and then by how much changed: VGPR spills, occupancy, scratch, SGPR spills and code size."""

    def order(change: KernelChange) -> tuple[int, ...]:
        rank = WORST_FIRST.index(change.status)
        if change.status == "same" or not (change.baseline and change.value):
            return (rank,)
        vgpr_spills, sgpr_spills, scratch, lost_waves = _added_costs(change.baseline, change.value)
        sign = 1 if change.status == "better" else -1
        code = abs(change.value.kernel.code_bytes - change.baseline.kernel.code_bytes)
        return (rank, sign * vgpr_spills, sign * lost_waves, sign * scratch, sign * sgpr_spills, -code)

    return sorted(changes, key=order)
