"""Chooses the profiler whose profiles give a case's hotspots, where several profilers ran on the case."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from pipeline.model.hotspots import Profile
from pipeline.model.profilers import Profiler


class Profiles(NamedTuple):
    """One side's profiles, a profile for each round."""

    lines: Sequence[Profile]
    """The profiles from which the lines and their seconds are taken."""
    kinds: Sequence[Profile]
    """The profiles that split the time into Python, native and system time. They may be the same as `lines`."""


def best_profiles(old: Sequence[Profile], new: Sequence[Profile]) -> tuple[Profiles, Profiles]:
    """Returns each side's profiles from the best profiler that ran on both sides.

    If no profiler ran on both, each side gets the profiles from the best one that it has.
    """
    profilers = {profile.profiler for profile in (*old, *new)}
    # A profiler that missed much of the run, on either side, gives way to one that saw it all.
    ranked = sorted(profilers, key=lambda profiler: (bool(gap_of(old, new, profiler)), profiler.rank))
    shared = [profiler for profiler in ranked if _first_of(new, [profiler]) and (_first_of(old, [profiler]) or not old)]
    splitting = [profiler for profiler in ranked if profiler.splits_time]
    has_kinds = all(_first_of(side, splitting) for side in (old, new) if side)
    if shared and not shared[0].splits_time:
        # A sampler inside the process takes no samples while all threads wait for a lock. Its profiles are then empty,
        # which must not be read as times of zero.
        has_kinds &= any(profile.stacks for profile in _first_of(new, splitting))
    before, after = (
        Profiles(_first_of(side, [*shared, *ranked]), _first_of(side, splitting) if has_kinds else [])
        for side in (old, new)
    )
    return before, after


def gap_of(old: Sequence[Profile], new: Sequence[Profile], profiler: Profiler) -> str:
    """Returns the `Profile.gap` that most of one side's profiles by this profiler have, or else an empty string."""
    for side in (new, old):
        gaps = [profile.gap for profile in _first_of(side, [profiler])]
        if 2 * sum(map(bool, gaps)) > len(gaps):
            return max(gaps)
    return ""


def _first_of(side: Sequence[Profile], profilers: Iterable[Profiler]) -> list[Profile]:
    """Returns the side's profiles by the first of these profilers that has any."""
    for profiler in profilers:
        if profiles := [profile for profile in side if profile.profiler == profiler]:
            return profiles
    return []
