"""A seeded simulation that drives the product's own analysis and stopping code."""

import math
import random
from dataclasses import dataclass, replace
from functools import lru_cache
from statistics import fmean

from pipeline.analysis.verdicts import stopping
from pipeline.analysis.verdicts.results import compare
from pipeline.engine.resume import continued
from pipeline.measure.schedule import turn_order
from pipeline.model.report import Result
from pipeline.model.runs import Case, Experiment, Plan, Recording, Run, SideInfo

SIDES = ("baseline", "branch")
AUTO = Plan(30, adaptive=True)
ROCSHMEM_CUT_PCT = 5
# The orders take a fifth of a simulation's time, and all worlds have the same ones.
_turn_order = lru_cache(100_000)(turn_order)


@dataclass(frozen=True)
class World:
    """One run in twenty is 10 to 70% slow, and the machine slows by `drift` from the first run to the last."""

    plan: Plan
    noises: tuple[float, ...] = (0.02,) * 60
    drift: float = 0.10
    slowdown: float = 0.0
    """Of the first cell."""
    every: int = 1
    """The slowdown is in every so many rounds."""
    interleaved: bool = True
    added: tuple[int, ...] = ()
    """The numbers of rounds that it is resumed to, in turn, for as long as nothing is called a change."""

    def reading(self, generator: random.Random, cell: int, side: str, number: int, progress: float) -> float:
        value = math.exp(generator.gauss(0, self.noises[cell])) * (1 + self.drift * progress)
        value *= generator.uniform(1.1, 1.7) if generator.random() < 0.05 else 1
        return value * (1 + self.slowdown if cell == 0 and side == "branch" and number % self.every == 0 else 1)


def simulate(world: World, seed: int) -> list[Result]:
    """The results of one report."""
    generator = random.Random(seed)
    cases = [Case(f"{cell:04d}") for cell in range(len(world.noises))]
    experiment = Experiment("", "", world.plan, tuple(map(SideInfo, SIDES)), ())
    # An adaptive run has no known end, so it gets the whole drift within as many runs as ten rounds have.
    length = 2 * len(cases) * (10 if world.plan.adaptive else world.plan.iterations)
    runs: list[Run] = []
    done = dict.fromkeys(cases, 0)
    results: list[Result] = []
    added = iter(world.added)
    while True:
        plan = experiment.plan
        wanted = stopping.next_rounds(cases, runs, results, plan)
        if wanted == done:
            if any(result.verdict in ("better", "worse") for result in results) or not (more := next(added, 0)):
                return results
            experiment = replace(experiment, plan=continued(plan, replace(plan, iterations=more)))
            continue
        turns = [
            (number, cell, side)
            for number in range(1, max(wanted.values()) + 1)
            for cell, case in enumerate(cases)
            if done[case] < number <= wanted[case]
            for side in _turn_order(SIDES, seed, case, "bare", number)
        ]
        for number, cell, side in turns if world.interleaved else sorted(turns, key=lambda turn: turn[2]):
            values = {"wall_s": world.reading(generator, cell, side, number, len(runs) / length)}
            runs.append(Run(*cases[cell], side, number, "" if world.interleaved else side, values=values))
        done = wanted
        results = compare(Recording(experiment, tuple(runs)))


@dataclass(frozen=True)
class Rates:
    false_alarms: float
    """The share of reports with a `better` or `worse` on an unchanged cell."""
    found: float
    same: float
    """The share in which the first cell is `same`; `found` is that in which it is `worse`."""
    mean_rounds: float


def rates(world: World, reports: int, *, rocshmem: bool = False) -> Rates:
    """rocSHMEM's method measures one side after the other, and colours whatever differs by 5%."""

    def verdict(result: Result) -> str:
        change = result.change_pct or 0
        by_cut = "same" if abs(change) < ROCSHMEM_CUT_PCT else "worse" if change > 0 else "better"
        return by_cut if rocshmem else result.verdict

    world = replace(world, interleaved=False) if rocshmem else world
    made = [simulate(world, seed) for seed in range(reports)]
    unchanged = [results[bool(world.slowdown) :] for results in made]
    return Rates(
        fmean(any(verdict(result) in ("better", "worse") for result in results) for results in unchanged),
        fmean(verdict(results[0]) == "worse" for results in made),
        fmean(verdict(results[0]) == "same" for results in made),
        fmean(result.runs for results in unchanged for result in results),
    )


def unchanged_worlds() -> dict[str, World]:
    mixed = tuple(0.01 + 0.09 * cell / 59 for cell in range(60))
    worlds = {}
    for name, plan in (("5", Plan(5)), ("10", Plan(10)), ("auto", AUTO)):
        worlds[f"{name} iterations"] = World(plan)
        worlds[f"{name}, noise 1 to 10%"] = World(plan, mixed)
        worlds[f"{name}, unpaired, no drift"] = World(plan, drift=0, interleaved=False)
        worlds[f"{name}, 6 cells at 10%, 54 at 1%"] = World(plan, (0.1,) * 6 + (0.01,) * 54)
        worlds[f"{name}, 3 cells only"] = World(plan, (0.02,) * 3)
        worlds[f"{name}, lockstep's noise, threshold 1%"] = World(
            replace(plan, threshold_pct=1), (0.005,) * 60, drift=0
        )
    worlds["5 resumed to 8, 12 and 20, 6 cells at 10%, 54 at 1%"] = replace(
        worlds["5, 6 cells at 10%, 54 at 1%"], added=(8, 12, 20)
    )
    return worlds


SLOWED_WORLDS = {
    "25% at 5 iterations": World(Plan(5), slowdown=0.25),
    "10% at 10 iterations": World(Plan(10), slowdown=0.10),
    "7% with auto": World(AUTO, slowdown=0.07),
    "5%, the threshold, with auto": World(AUTO, slowdown=0.05),
    "6 times in every third round, auto": World(AUTO, (0.02,) * 3, slowdown=5, every=3),
}
