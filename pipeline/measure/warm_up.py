"""The untimed first run of a side, in which we see what it really executes, loads and writes."""

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

from pipeline.measure.pairing.evidence import Attempt
from pipeline.measure.pairing.footprint import Footprint
from pipeline.measure.pairing.ways import RunRound, Supervisors, sequential
from pipeline.measure.reach.findings import reach_of
from pipeline.measure.reach.line_log import LineLog, LinesSeen
from pipeline.measure.reach.watched import WatchedFile
from pipeline.measure.work import Task, WarmUpChecks
from pipeline.model.changed_code import FileReach
from pipeline.model.runs import Run
from variants.build import own_code
from variants.build.ingredients import Ingredients
from variants.system.observation import Seen, observe
from variants.system.process import Launch, Outcome

# A run that timed out may have been held up by its neighbours, if it computed for this share of its time.
_COMPUTING_SHARE = 0.5


class FenceCrossedError(Exception):
    """A warm-up beside others was ended before it could disturb them. It needs the whole machine."""


class WarmUp(NamedTuple):
    runs: list[Run]
    footprint: Footprint = Footprint(gap="it was not run")
    code_checked: bool = False
    notes: Sequence[str] = ()
    reach: Mapping[str, FileReach] | None = None
    """What the side ran of each changed file, by the file's key. None if no changes were watched for."""
    compiled_outside: frozenset[str] = frozenset()
    """The paths of code that the side compiled from its files into a place that the other sides see too."""
    ingredients: Ingredients | None = None
    """The programs and files that the run used, if the side's command has checks."""
    unchanged_parts: frozenset[int] = frozenset()
    """For a rehearsal, the positions of the runs of which `Footprint.runs_no_change` is true."""
    has_lost_lines: bool = False
    """Whether logging the changed lines did not work, as when it makes the program fail."""
    wall_s: float = 0.0


class _Observed(NamedTuple):
    runs: list[Run]
    launch: Launch | None
    """None if the command was never started."""
    seen: Seen
    lines: LinesSeen

    @property
    def has_failed(self) -> bool:
        return _has_failed(self.runs)


def warm_up(
    attempt: Callable[[RunRound], Attempt],
    task: Task,
    side: str,
    folders: Sequence[Path],
    fenced_mb: float | None = None,
) -> WarmUp:
    """Run a side once under observation, and return what that shows.

    `attempt` runs the side in the way that it is given. `folders` are those that the worker made for this side. Raises
    WrongCodeError if the side uses code that is not its own, such as another side's.

    With `fenced_mb`, other programs run meanwhile. The side may then take that much memory, and change nothing outside
    `folders`. Otherwise it is ended in time, and this raises FenceCrossedError.
    """
    if fenced_mb is not None:
        attempt = partial(_fenced, attempt, folders, fenced_mb)
    checks = task.commands[side].warm_up_checks
    runs, launch, seen, lines = _with_lines_if_possible(attempt, folders[0], checks.changes if checks else ())
    if launch is None:
        return WarmUp(runs)
    bounds = _bounds(task, side, checks, folders) if checks else None
    notes = own_code.check(bounds, seen, launch.env, f"in {task.case}") if bounds else []
    if seen.hindrance and _has_failed(runs):
        runs, seen = attempt(sequential).runs, replace(seen, gap=seen.hindrance)
    peak_mb = max((run.values.get("peak_rss_mb", 0.0) for run in runs), default=0.0)
    footprint = replace(Footprint.of(seen, folders, _unshared_roots(task, side)), peak_mb=peak_mb)
    if checks is None or bounds is None:
        return WarmUp(runs, footprint)
    ingredients = Ingredients.of(seen, [*checks.known, *folders])
    reach = reach_of(checks.changes, lines, seen, checks.origins, bounds.roots) if checks.changes else None
    if seen.gap:
        unchecked = f"It was not checked that each version runs its own code, because {seen.gap}."
        return WarmUp(runs, footprint, False, [*notes, unchecked], reach, ingredients=ingredients)
    at_first, *in_each_run = lines.parts
    may_be_unchanged = _only_logged_lines_differ(checks, reach or {}) and not at_first
    return WarmUp(
        runs,
        replace(footprint, runs_no_change=may_be_unchanged and not any(in_each_run)),
        checks.is_build_checked and not notes,
        notes,
        reach,
        frozenset(own_code.remember_outside_products(bounds, seen)),
        ingredients,
        frozenset(place for place, ran in enumerate(in_each_run) if may_be_unchanged and not ran),
        lines.was_lost,
    )


def _only_logged_lines_differ(checks: WarmUpChecks, reach: Mapping[str, FileReach]) -> bool:
    """Whether nothing sets this warm-up apart from those of the other sides, unless it logged a changed line."""
    return checks.has_no_other_changes and all(
        reach[file.key].is_complete and (file.witnesses or not reach[file.key].ran) for file in checks.changes
    )


def _fenced(
    attempt: Callable[[RunRound], Attempt], folders: Sequence[Path], memory_mb: float, way: RunRound
) -> Attempt:
    def behind_a_fence(launches: Sequence[Launch], supervisors: Supervisors) -> list[Outcome]:
        if way is sequential:
            # Only the tracer can keep a program behind a fence.
            raise FenceCrossedError
        fence = [str(folder) for folder in folders]
        [outcome] = way([replace(launch, fence=fence, most_memory_mb=memory_mb) for launch in launches], supervisors)
        if outcome.crossed_the_fence or (outcome.timed_out and outcome.cpu_s > _COMPUTING_SHARE * outcome.wall_s):
            raise FenceCrossedError
        return [outcome]

    return attempt(behind_a_fence)


def _with_lines_if_possible(
    attempt: Callable[[RunRound], Attempt], folder: Path, changes: Sequence[WatchedFile]
) -> _Observed:
    """Run the side while logging its changed lines, and again without the logging if that may have made it fail.

    Before Python 3.12, the logging slows a program and deepens its stack, which must not count as the side's failure.
    """
    watched = _observed(attempt, LineLog(folder, changes))
    if not (watched.has_failed and watched.lines.was_slowed):
        return watched
    plain = _observed(attempt, LineLog(folder, ()))
    timed_out = any(run.status == "timeout" for run in watched.runs)
    if plain.has_failed or timed_out or _observed(attempt, LineLog(folder, changes)).has_failed:
        return plain._replace(lines=replace(watched.lines, was_lost=True))
    # It worked at the second try with logging, so the logging was not the cause. Report the first failure.
    return watched


def _observed(attempt: Callable[[RunRound], Attempt], log: LineLog) -> _Observed:
    observed: list[tuple[Launch, Seen]] = []

    def observing(launches: Sequence[Launch], supervisors: Supervisors) -> list[Outcome]:
        results = [observe(supervisors(0), log.watching(launch)) for launch in launches]
        observed.extend((launch, seen) for launch, (_, seen) in zip(launches, results, strict=True))
        return [outcome for outcome, _ in results]

    runs = attempt(observing).runs
    return _Observed(runs, *observed[0], log.read()) if observed else _Observed(runs, None, Seen(), LinesSeen())


def _has_failed(runs: Sequence[Run]) -> bool:
    return any(run.status in ("failed", "timeout") for run in runs)


def _bounds(task: Task, side: str, checks: WarmUpChecks, folders: Sequence[Path]) -> own_code.Bounds:
    """Return which files the side may use: `checks.bounds`, with some more paths that all sides are allowed.

    Those are the worker's `folders`, the command's `shared` paths, and the linked inputs that the command names.
    """
    command = task.commands[side]
    named = [*command.shared, *(item.source for item in command.inputs if item.link and item.is_named)]
    owners = {**dict.fromkeys(map(os.path.realpath, (*named, *folders)), own_code.SHARED), **checks.bounds.owners}
    return replace(checks.bounds, owners=owners)


def _unshared_roots(task: Task, side: str) -> set[str]:
    """Return the side's source and build folders, without those that another side has too.

    Two sides have the same folders if they share a slot.
    """
    roots = {
        name: set(command.warm_up_checks.bounds.roots)
        for name, command in task.commands.items()
        if command.warm_up_checks
    }
    return roots.pop(side, set()).difference(*roots.values())
