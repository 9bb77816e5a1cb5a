"""Turns the profiles of one case into its hotspots: by line and by function, in seconds, against the baseline."""

from collections.abc import Sequence
from dataclasses import replace
from statistics import median_low

from pipeline.analysis.hotspots.best_profiles import best_profiles
from pipeline.analysis.hotspots.call_tree import call_tree
from pipeline.analysis.hotspots.comparison import ProfileComparison
from pipeline.analysis.hotspots.extensions import with_extension
from pipeline.analysis.hotspots.line_noise import centre
from pipeline.analysis.hotspots.sums import all_stacks, seen, split_of, totals, waited
from pipeline.model.hotspots import Changes, Explanation, Profile
from pipeline.model.runs import Case


def explain(
    case: Case,
    variant: tuple[str, Sequence[Profile]],
    baseline: tuple[str, Sequence[Profile]] | None = None,
    changes: Changes | None = None,
    threshold_pct: float = 5.0,
) -> Explanation:
    """Returns where the variant spends its time, and how that differs from the baseline.

    Each side is given as its name and its profiles. The lines come from one profiler, and their division into Python,
    native and system time may come from another. A Python program's compiled extension has a profiler of its own.
    """
    by_code = []
    for code in ("python", "compiled"):
        old, new = (
            [profile for profile in side if profile.profiler.code == code]
            for side in (baseline[1] if baseline else (), variant[1])
        )
        if new and (old or not baseline):
            before, after = _for_equal_iterations(old, new)
            by_code.append(
                _explain(case, (variant[0], after), baseline and (baseline[0], before), changes, threshold_pct)
            )
    if len(by_code) > 1:
        return with_extension(*by_code)
    return by_code[0] if by_code else explain(case, variant)


def _for_equal_iterations(old: Sequence[Profile], new: Sequence[Profile]) -> tuple[list[Profile], list[Profile]]:
    """Scales the profiles of a single benchmark to the same number of iterations. Other profiles stay as they are."""
    common = median_low(profile.iterations for profile in (*old, *new))

    def scaled(profile: Profile) -> Profile:
        if profile.iterations in (0, common):
            return profile
        return replace(profile.scaled(common / profile.iterations), iterations=common)

    return list(map(scaled, old)), list(map(scaled, new))


def _explain(
    case: Case,
    variant: tuple[str, Sequence[Profile]],
    baseline: tuple[str, Sequence[Profile]] | None,
    changes: Changes | None,
    threshold_pct: float,
) -> Explanation:
    old, new = best_profiles(baseline[1] if baseline else (), variant[1])
    sides = ProfileComparison(old, new, changes or Changes(), threshold_pct)
    explanation = Explanation(
        case,
        variant[0],
        elapsed_s=sides.elapsed_s,
        hotspots=sides.lines(seen),
        functions=sides.functions(),
        waits=sides.lines(waited),
        child_s=centre(totals(all_stacks(sides.after), waited)),
        split=split_of(all_stacks(new.kinds)) if new.kinds else None,
        split_by=sides.split_by,
        profiler=sides.profiler,
        unplaced_share=centre([profile.unseen_share for profile in new.lines])
        if sides.profiler.finds_exact_lines
        else 0.0,
        rounds=len(new.lines),
        tree=call_tree(sides.before, sides.after, sides.noise),
        args=new.lines[0].args,
        iterations=new.lines[0].iterations,
        gap=sides.gap,
        edited_call=sides.edited_call(),
    )
    if not baseline:
        return explanation
    return replace(
        explanation,
        baseline=baseline[0],
        baseline_elapsed_s=centre([profile.elapsed_s for profile in old.lines]),
        baseline_child_s=centre(totals(all_stacks(sides.before), waited)),
        baseline_split=split_of(all_stacks(old.kinds)) if old.kinds else None,
        baseline_rounds=len(old.lines),
    )
