"""The untimed first run of a side, in which we see what it really executes, loads and writes."""

import os
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from platformdirs import user_cache_path

from pipeline.measure.pairing.evidence import Attempt
from pipeline.measure.pairing.footprint import Footprint
from pipeline.measure.pairing.ways import RunRound, Supervisors, sequential
from pipeline.measure.work import Task, Watch
from pipeline.model.runs import Run
from variants.build import own_code
from variants.build.changes import opened, unopened
from variants.build.ingredients import Ingredients
from variants.system.observation import Seen, observe
from variants.system.process import Launch, Outcome


class WarmUp(NamedTuple):
    runs: list[Run]
    footprint: Footprint = Footprint(gap="it was not run")
    code_checked: bool = False
    notes: Sequence[str] = ()
    doubts: tuple[str, ...] = ()
    made_and_ran: frozenset[str] = frozenset()
    """The programs outside its own folders that it wrote and then executed."""
    wall_s: float = 0.0


def clash(one: WarmUp, other: WarmUp) -> list[str]:
    """A warning if the warm-ups of two sides built a program in the same place."""
    return [
        f"Several sides wrote and ran {path}. Unless every run writes it anew, they were all measured on the last "
        "one's. Give each side its own place, with {build} or {scratch}."
        for path in sorted(one.made_and_ran & other.made_and_ran)[:1]
    ]


def warm_up(
    attempt: Callable[[RunRound], Attempt],
    task: Task,
    side: str,
    folders: Sequence[Path],
    ingredients_file: Path | None,
) -> WarmUp:
    """`folders` are those that the worker made for this side. Raises WrongCodeError if it uses code of another."""
    observed: list[tuple[Launch, Seen]] = []

    def observing(launches: Sequence[Launch], supervisors: Supervisors) -> list[Outcome]:
        results = [observe(supervisors(0), launch) for launch in launches]
        observed.extend((launch, seen) for launch, (_, seen) in zip(launches, results, strict=True))
        return [outcome for outcome, _ in results]

    done = attempt(observing)
    if not observed:
        return WarmUp(done.runs)
    (launch, seen), watch = observed[0], task.commands[side].watch
    notes = _check_code(task, side, watch, seen, launch) if watch else []
    if seen.hindrance and any(run.status in ("failed", "timeout") for run in done.runs):
        done, seen = attempt(sequential), replace(seen, gap=seen.hindrance)
    footprint = Footprint.of(seen, [*folders, *_unshared_roots(task, side)])
    if watch is None:
        return WarmUp(done.runs, footprint)
    if ingredients_file:
        Ingredients.of(seen, [*watch.known, *folders]).save(ingredients_file)
    if seen.gap:
        unchecked = f"It was not checked that each side runs its own code, because {seen.gap}."
        return WarmUp(done.runs, footprint, False, [*notes, unchecked])
    changes = watch.changes and unopened(watch.changes, opened(seen))
    doubts = tuple(change.warning for change in changes)
    ours = tuple(f"{folder}/" for folder in (*watch.known, *folders) if folder != user_cache_path())
    made = frozenset(path for path in seen.written & seen.executed if not path.startswith(ours))
    return WarmUp(done.runs, footprint, not notes, notes, doubts, made)


def _check_code(task: Task, side: str, watch: Watch, seen: Seen, launch: Launch) -> list[str]:
    command = task.commands[side]
    named = [*command.shared, *(item.source for item in command.inputs if item.link and item.is_named)]
    owners = {**dict.fromkeys(map(os.path.realpath, named), own_code.SHARED), **watch.bounds.owners}
    return own_code.check(replace(watch.bounds, owners=owners), seen, launch.env, f"in {task.case}")


def _unshared_roots(task: Task, side: str) -> set[str]:
    """A side's source and build folders, unless another side has them too, as a variant with other variables does."""
    roots = {name: set(command.watch.bounds.roots) for name, command in task.commands.items() if command.watch}
    return roots.pop(side, set()).difference(*roots.values())
