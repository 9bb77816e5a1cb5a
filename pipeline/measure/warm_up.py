"""The untimed first run of a side, in which we see what it really executes and loads."""

import os
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from platformdirs import user_cache_path

from pipeline.measure.pairing import RunRound, Supervisors, sequential
from pipeline.measure.trial import Attempt
from pipeline.measure.work import Command
from pipeline.model.runs import Case, Run
from variants.build import own_code
from variants.build.changes import opened, unopened
from variants.build.ingredients import Ingredients
from variants.system.observation import Seen, observe
from variants.system.process import Launch, Outcome


class WarmUp(NamedTuple):
    runs: list[Run]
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


def warm_up(attempt: Callable[[RunRound], Attempt], command: Command, case: Case, ingredients_file: Path) -> WarmUp:
    """Raises WrongCodeError if the side uses code that is not its own."""
    if command.watch is None or command.missing:
        return WarmUp(attempt(sequential).runs)
    observed: list[tuple[Launch, Seen]] = []

    def observing(launches: Sequence[Launch], supervisors: Supervisors) -> list[Outcome]:
        results = [observe(supervisors(0), launch) for launch in launches]
        observed.extend((launch, seen) for launch, (_, seen) in zip(launches, results, strict=True))
        return [outcome for outcome, _ in results]

    done = attempt(observing)
    if not observed:
        return WarmUp(done.runs)
    (launch, seen), bounds = observed[0], command.watch.bounds
    named = [*command.shared, *(item.source for item in command.inputs if item.link and item.is_named)]
    bounds = replace(bounds, owners={**dict.fromkeys(map(os.path.realpath, named), own_code.SHARED), **bounds.owners})
    notes = own_code.check(bounds, seen, launch.env, f"in {case}")
    has_failed = done.has_failed or any(run.status == "failed" for run in done.runs)
    if seen.hindrance and has_failed:
        done, seen = attempt(sequential), replace(seen, gap=seen.hindrance)
    Ingredients.of(seen, command.watch.known).save(ingredients_file)
    if seen.gap:
        return WarmUp(
            done.runs, False, [*notes, f"It was not checked that each side runs its own code, because {seen.gap}."]
        )
    changes = command.watch.changes and unopened(command.watch.changes, opened(seen))
    doubts = tuple(change.warning for change in changes)
    ours = tuple(f"{folder}/" for folder in command.watch.known if folder != user_cache_path())
    made = frozenset(path for path in seen.written & seen.executed if not path.startswith(ours))
    return WarmUp(done.runs, not notes, notes, doubts, made)
