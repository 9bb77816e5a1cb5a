"""Finds the benchmarks whose traits show that one name stands for different jobs on two sides.

A *job* here is the work that a benchmark measures, not a Slurm job. For traits, see `model/traits.py`. Many traits
differ between sides for harmless reasons: their folders, the names of their programs, a commit id in a log. So each
kind of trait has a separate rule.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import cache
from itertools import takewhile

from pipeline.model.runs import Case, Run
from pipeline.model.traits import TraitKind

_Subject = tuple[TraitKind, str]
_REASONS: dict[TraitKind, str] = {
    "label": "its label is '{old}' in one version and '{new}' in the other, so these may be different jobs",
    "parameter": "its parameter {key} is {old} in one version and {new} in the other, so these are different jobs",
    "setting": "it ran under '{key}: {old}' in one version and '{key}: {new}' in the other, so these are "
    "different jobs",
    "program": "it comes from {old} in one version and from {new} in the other, which seem to be different programs",
    "go_ending": (
        "its name ends with {old} in one version and {new} in the other, which may be a size and not GOMAXPROCS; "
        "run both versions with the same -cpu"
    ),
    "unit": (
        "it was printed with '{old}' in one version and '{new}' in the other, which may be different units; "
        "print it in "
        "one unit, or give the pattern a (?P<unit>...) group"
    ),
}


class OtherJobs:
    """Decides whether two sides ran different jobs under one benchmark name.

    It needs the traits of all runs. The other benchmarks of a task show whether a differing program path or setting
    marks another job, or merely describes the side.
    """

    def __init__(self, runs: Iterable[Run]) -> None:
        self._cases: dict[tuple[str, Case | None, _Subject], dict[str, set[Case]]] = defaultdict(
            lambda: defaultdict(set)
        )
        """For each side, task and `Trait.subject`: the benchmarks that have each value of the trait."""
        for run in runs:
            for trait in run.traits:
                if trait.kind in ("program", "setting"):
                    self._cases[run.variant, run.job, trait.subject][trait.value].add(run.case)
        self._is_other_program = cache(self._compare_programs)

    def reason(self, baseline: Sequence[Run], variant: Sequence[Run], metric: str) -> str:
        """Returns why the sides' runs of one case cannot be compared in this metric. Empty if they can."""
        if not (baseline and variant) or len({run.traits for run in (*baseline, *variant)}) == 1:
            return ""
        old_values, new_values = _values(baseline), _values(variant)
        for subject, old in old_values.items():
            (kind, key), new = subject, new_values.get(subject, [])
            if kind not in _REASONS or (kind == "unit" and key != metric) or not _differ_steadily(old, new):
                continue
            sides = (baseline[0].variant, baseline[0].job), (variant[0].variant, variant[0].job)
            if kind == "program" and not self._is_other_program(sides, old[0], new[0]):
                continue
            if kind == "setting" and not self._is_on_both_sides(sides, subject, old[0], new[0]):
                continue
            if_empty = "a known unit" if kind == "unit" else ""
            return _REASONS[kind].format(key=key, old=old[0] or if_empty, new=new[0] or if_empty)
        return ""

    def _is_on_both_sides(
        self, sides: tuple[tuple[str, Case | None], ...], subject: _Subject, old: str, new: str
    ) -> bool:
        """Returns whether either side's value of a setting also occurs on the other side.

        If neither does, the setting merely describes the side, as a commit id does.
        """
        old_side, new_side = (self._cases[side, task, subject] for side, task in sides)
        return old in new_side or new in old_side

    def _compare_programs(self, sides: tuple[tuple[str, Case | None], ...], old: str, new: str) -> bool:
        """Returns whether two paths lead to different programs, as opposed to each side's build of the same program."""
        old_side, new_side = (self._cases[side, task, ("program", "")] for side, task in sides)
        likeness = _common_ending(old, new)
        rivals = [*((old, path) for path in new_side), *((path, new) for path in old_side)]
        if any(_common_ending(*pair) > likeness for pair in rivals):
            return True
        if likeness:
            return False
        # Two builds of one program may have different names, such as bench_old and bench_new. That is assumed if the
        # sides have no program name in common, and the two programs hold mostly the same benchmarks.
        shares_a_name = any(_common_ending(first, second) for first in old_side for second in new_side)
        fewest = min(len(old_side[old]), len(new_side[new]))
        return shares_a_name or 2 * len(old_side[old] & new_side[new]) <= fewest


def _values(runs: Sequence[Run]) -> dict[_Subject, list[str]]:
    values: dict[_Subject, list[str]] = defaultdict(list)
    for run in runs:
        for trait in run.traits:
            values[trait.subject].append(trait.value)
    return values


def _differ_steadily(old: list[str], new: list[str]) -> bool:
    """Returns whether the sides have no value of a trait in common, although the values repeat within each side.

    A value that is new in every run is a measurement, and does not identify a job.
    """
    repeats = all(len(set(values)) <= max(len(values) // 2, 1) for values in (old, new))
    return bool(old and new) and repeats and set(old).isdisjoint(new)


def _common_ending(first: str, second: str) -> int:
    """Returns how many trailing parts the two paths have in common."""
    pairs = zip(reversed(first.split("/")), reversed(second.split("/")), strict=False)
    return len(list(takewhile(lambda pair: pair[0] == pair[1], pairs)))
