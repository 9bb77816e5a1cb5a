"""Says where saved files show that two sides ran on different hardware, or were built differently."""

from collections import defaultdict

from pipeline.model.names import listing
from pipeline.model.report import Report
from pipeline.model.runs import FactKind, SideInfo

_MOST_NAMED = 2


def clause(report: Report, variant: str) -> str:
    """Returns a clause for the variant's answer, such as 'it ran on other hardware (CPUs: 8 -> 16)'.

    It is empty if nothing is known to differ from the baseline.
    """
    sides = {side.name: _values(side) for side in report.experiment.variants}
    before, after = sides[report.experiment.variants[0].name], sides[variant]
    hardware: list[str] = []
    build: list[str] = []
    for (kind, label), old in before.items():
        new = after.get((kind, label), old)
        # Many machines report their clock rate of the moment. That says nothing unless it is steady on both sides.
        if new != old and (kind != "clock" or len(old) == len(new) == 1):
            change = f"{label}: {listing(old, ' and ', _MOST_NAMED)} -> {listing(new, ' and ', _MOST_NAMED)}"
            (build if kind == "build" else hardware).append(change)
    parts = [
        f"{words} ({listing(changes, ', ', _MOST_NAMED)})"
        for words, changes in (("on other hardware", hardware), ("with another build type", build))
        if changes
    ]
    return f"it ran {' and '.join(parts)}" if parts else ""


def _values(side: SideInfo) -> dict[tuple[FactKind, str], list[str]]:
    values: dict[tuple[FactKind, str], list[str]] = defaultdict(list)
    for kind, label, value in sorted(side.facts, key=lambda fact: (fact.kind == "clock", fact)):
        values[kind, label].append(value)
    return values
