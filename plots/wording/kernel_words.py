"""The sentences about what the compiler made of each GPU kernel. None of them is a claim about time."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import lru_cache
from typing import NamedTuple

from pipeline.model.kernel_names import shortened, template_of, without_parameters
from pipeline.model.kernels import WORST_FIRST, Assessed, Kernel, KernelChange, KernelReport, Occupancy, Resource
from pipeline.model.names import listing, plural

NO_CLAIM = "These figures come from the compiler. They are not a measurement of time."
FIGURE_TITLES = {
    "vgprs": "VGPRs",
    "agprs": "AGPRs",
    "sgprs": "SGPRs",
    "vgpr_spills": "VGPR spills",
    "sgpr_spills": "SGPR spills",
    "scratch_bytes": "Scratch bytes",
    "lds_bytes": "LDS bytes",
    "occupancy": "Occupancy",
    "code_bytes": "Code bytes",
}
_LONGEST_NAME = 100
_LIMITS: dict[Resource, str] = {
    "vgprs": "VGPRs",
    "reserved": "the registers that it reserves",
    "sgprs": "SGPRs",
    "lds": "LDS",
    "workgroup": "its workgroup size",
}


class Finding(NamedTuple):
    """A kernel that differs, with every file that has this same change."""

    change: KernelChange
    files: tuple[str, ...]


class Family(NamedTuple):
    """The instances and architectures of one kernel or template that have the same status, the worst first."""

    template: str
    findings: Sequence[Finding]


@lru_cache(maxsize=1 << 15)
def short_name(name: str) -> str:
    """Returns 'reduce<float>' for 'void reduce<float>(float*, int)'. A very long name is cut."""
    return shortened(without_parameters(name), _LONGEST_NAME)


def tally(kernels: KernelReport, variant: str) -> str:
    """Returns a variant's part of the answer, such as 'GPU kernels: 1 worse, 5 same'."""
    counts = kernels.counts.get(variant)
    if not counts:
        return "GPU kernels not compared" if kernels.doubts else "no GPU kernels"
    text = ", ".join(f"{counts[status]:,} {status}" for status in WORST_FIRST if counts[status])
    if counts["same"] == counts.total():
        text = f"no change in {counts.total():,}"
    elif kernels.has_none_in_common(variant):
        text += ", so none could be compared"
    return f"GPU kernels: {text}" + (", and some could not be compared" if kernels.doubts else "")


def inventory(side: Sequence[Assessed]) -> str:
    """Returns the answer for a single build, such as '12 GPU kernels for gfx90a; 2 spill registers'."""
    architectures = listing(sorted({entry.kernel.arch for entry in side}), most=4)
    spilling = sum(bool(entry.kernel.vgpr_spills or entry.kernel.sgpr_spills) for entry in side)
    count = f"{len(side):,} GPU kernel{'s' * (len(side) != 1)}"
    spills = f"{spilling:,} {'spills' if spilling == 1 else 'spill'} registers" if spilling else "none spills registers"
    return f"{count} for {architectures}; {spills}" if side else "no GPU kernels"


def heaviest_rows(sides: Mapping[str, Sequence[Assessed]]) -> list[KernelChange]:
    """Returns the rows for kernels that are listed and not compared, with the heaviest of each side first."""
    return [KernelChange(name, "same", None, entry) for name, side in sides.items() for entry in heaviest_first(side)]


def heaviest_first(side: Iterable[Assessed]) -> list[Assessed]:
    """Orders the kernels of one build: the most spills first, then the most scratch, then the lowest occupancy."""

    def order(entry: Assessed) -> tuple[int, ...]:
        kernel, waves = entry.kernel, entry.occupancy.waves if entry.occupancy else 99
        return -(kernel.vgpr_spills or 0), -kernel.scratch_bytes, -(kernel.sgpr_spills or 0), waves

    return sorted(side, key=order)


def findings(changes: Iterable[KernelChange]) -> list[Finding]:
    """Joins the copies of a change, such as those in a library and in its installed copy. The order is kept."""
    copies = defaultdict(list)
    for change in changes:
        latest = change.latest.kernel
        versions = [(side.kernel.code, side.figures) if side else None for side in (change.baseline, change.value)]
        copies[(change.variant, latest.name, latest.arch, *versions)].append(change)
    return [
        Finding(alike[0], tuple(dict.fromkeys(change.latest.kernel.file for change in alike)))
        for alike in copies.values()
    ]


def families(changes: Iterable[KernelChange]) -> list[Family]:
    grouped = defaultdict(list)
    for finding in findings(changes):
        change = finding.change
        grouped[change.variant, change.status, template_of(change.latest.kernel.name)].append(finding)
    return [Family(shortened(template, _LONGEST_NAME), members) for (_, _, template), members in grouped.items()]


def rest_of(family: Family, shown: int) -> str:
    """Returns a sentence on the members of a family beyond the first few, or an empty string if there are none."""
    rest = [finding.change for finding in family.findings[shown:]]
    if not rest:
        return ""
    architectures = listing(sorted({change.latest.kernel.arch for change in rest}), most=4)
    count = plural(len(rest), "more instance")
    return f"{count} of {family.template} {'is' if len(rest) == 1 else 'are'} {rest[0].status} too, on {architectures}."


def sentence(change: KernelChange) -> str:
    """Returns, for example, 'reduce<float> on gfx90a now spills 87 registers (was 5); occupancy 8 → 4 waves ...'."""
    kernel = change.latest.kernel
    return f"{short_name(kernel.name)} on {kernel.arch} {what_changed(change)}."


def what_changed(change: KernelChange) -> str:
    """Returns the sentence's predicate."""
    old, new = change.baseline, change.value
    if new is None:
        return "is gone"
    if old is None:
        return f"is new, with {_description(new)}"
    if change.status == "same":
        return f"is the same, with {_description(new)}"
    clauses = list(_costs(old.kernel, new.kernel))
    if old.occupancy and new.occupancy and old.occupancy.waves != new.occupancy.waves:
        limit = f", limited by {limited_by(new)}" if new.occupancy.limits else ""
        waves = f"{old.occupancy.waves} → {plural(new.occupancy.waves, 'wave')} per SIMD{limit}"
        unchanged = "spills as before" if new.kernel.vgpr_spills or new.kernel.sgpr_spills else "still has no spills"
        clauses = [*(clauses or [unchanged] * (new.kernel.vgpr_spills is not None)), f"occupancy {waves}"]
    others = [
        f"{FIGURE_TITLES[name]} {before:,} → {after:,}"
        for name in ("vgprs", "agprs", "sgprs", "lds_bytes", "code_bytes")
        for before, after in [(getattr(old.kernel, name), getattr(new.kernel, name))]
        if before != after and None not in (before, after)
    ]
    if clauses:
        return "; ".join(clauses)
    if old.kernel.code == new.kernel.code:
        return f"has other figures: {', '.join(others)}" if others else "reserves other registers"
    return f"has other instructions: {', '.join(others)}" if others else "has other instructions, and the same figures"


def _costs(old: Kernel, new: Kernel) -> Iterator[str]:
    """Yields a clause for the spills if they changed, and one for the scratch if the spills do not account for it."""
    spills = []
    for noun, before, after in (
        ("register", old.vgpr_spills, new.vgpr_spills),
        ("scalar register", old.sgpr_spills, new.sgpr_spills),
    ):
        if before is not None and after is not None and before != after:
            spills.append(f"{plural(after, noun)} (was {before})")
    if spills:
        yield f"now spills {' and '.join(spills)}"
    follows_spills = ((new.vgpr_spills or 0) - (old.vgpr_spills or 0)) * (new.scratch_bytes - old.scratch_bytes) > 0
    if old.has_dynamic_stack != new.has_dynamic_stack:
        yield f"{'now needs' if new.has_dynamic_stack else 'no longer needs'} a stack of unknown size"
    elif old.scratch_bytes != new.scratch_bytes and not follows_spills:
        yield f"now uses {new.scratch_bytes:,} bytes of scratch per thread (was {old.scratch_bytes:,})"


def _description(entry: Assessed) -> str:
    kernel = entry.kernel
    spills = (kernel.vgpr_spills or 0) + (kernel.sgpr_spills or 0)
    parts = [
        f"{kernel.vgprs} VGPRs" if kernel.vgprs is not None else "",
        plural(spills, "spill") if spills else "",
        f"{kernel.scratch_bytes:,} bytes of scratch" if kernel.scratch_bytes else "",
        f"{plural(entry.occupancy.waves, 'wave')} per SIMD" if entry.occupancy else "an unknown occupancy",
    ]
    return ", ".join(filter(None, parts))


def limited_by(entry: Assessed) -> str:
    """Returns what limits the occupancy, such as 'VGPRs and LDS'. It is empty if the SIMD is full."""
    if entry.occupancy is None:
        return ""
    return _limits(entry.occupancy.limits, bool(entry.kernel.agprs))


@lru_cache(maxsize=64)
def _limits(limits: tuple[Resource, ...], has_agprs: bool) -> str:
    return " and ".join("VGPRs with AGPRs" if name == "vgprs" and has_agprs else _LIMITS[name] for name in limits)


def next_level(entry: Assessed) -> str:
    """Returns a sentence such as 'With 30 fewer VGPRs, 5 waves would fit.' It is empty if no saving would help."""
    if not (entry.occupancy and entry.occupancy.savings):
        return ""
    # A kernel that spills holds more values than it has registers, so holding a few less would free none.
    spills = entry.kernel.vgpr_spills if "vgprs" in entry.occupancy.limits else 0
    remark = f" That is on top of the {spills} that it spills." if spills else ""
    return _next_level(entry.occupancy, bool(entry.kernel.agprs)) + remark


@lru_cache(maxsize=1 << 12)
def _next_level(occupancy: Occupancy, has_agprs: bool) -> str:
    nouns = {"vgprs": "vector register" if has_agprs else "VGPR", "sgprs": "SGPR", "lds": "byte"}
    savings = [
        f"{count:,} fewer {nouns[name]}{'s' * (count != 1)}{' of LDS' * (name == 'lds')}"
        for name, count in occupancy.savings
    ]
    return f"With {' and '.join(savings)}, {occupancy.next_waves} waves would fit."


def whereabouts(finding: Finding) -> str:
    """Returns, for example, 'src/reduce.hip:12, in libops.so'."""
    source = finding.change.latest.kernel.source
    return f"{source}, in {listing(finding.files, most=2)}" if source else f"In {listing(finding.files, most=2)}"


def figure(entry: Assessed | None, name: str) -> str:
    value = getattr(entry.figures, name) if entry else None
    if value is None:
        return "-"
    return f"{value:,}+" if name == "scratch_bytes" and entry and entry.kernel.has_dynamic_stack else f"{value:,}"


def before_and_after(change: KernelChange, name: str) -> str:
    """Returns '5 → 87' for a figure that changed, and otherwise the figure alone."""
    texts = [figure(side, name) for side in (change.baseline, change.value) if side]
    return " → ".join(dict.fromkeys(texts))
