"""Histories of seeded numbers, searched and judged by the product's own planner, stopping rules and statistics."""

import math
import random
from dataclasses import dataclass, field, replace

from pipeline.analysis.history.conclusions import conclude
from pipeline.analysis.history.planning import Planner
from pipeline.analysis.verdicts.stopping import looks
from pipeline.model.commits import Commit, CommitPair, PairResult, TaskSeries
from pipeline.model.metrics import BUILT_IN, Metric
from pipeline.model.runs import Plan, Run
from tests.support.synthetic import recording

SERIES = TaskSeries("work", None, "")
PLAN = Plan(30, adaptive=True)


@dataclass
class World:
    """`times` has the seconds of the start and of each commit, or None for one that does not build."""

    times: list
    seed: int = 0
    pair_noise: float = 0.01
    """Of the ratio of two runs in one round."""
    speed: float = 1.0
    """Of the machine, now."""
    jolts: dict = field(default_factory=dict)
    """By the number of rounds so far, the factor by which the machine's speed then changes."""
    threshold_pct: float = 5.0
    metric: Metric = BUILT_IN[0]
    failing: set = field(default_factory=set)
    """Pairs of a purpose and a commit's place. In experiments for that purpose, the commit fails in its warm-up."""
    check_shares: list = field(default_factory=list)
    """The part of the false-alarm rate that each check was given."""
    results: list = field(default_factory=list)
    announced: set = field(default_factory=set)
    runs: int = 0
    rounds: int = 0

    def __post_init__(self):
        self.generator = random.Random(self.seed)

    def run(self, place):
        self.runs += 1
        return self.times[place] / self.speed * math.exp(self.generator.gauss(0, self.pair_noise / math.sqrt(2)))

    def night(self, last=None, most_commits=50, retry=False):
        """The history up to that commit, after measuring what the earlier nights lack."""
        line = [str(place) for place in range(len(self.times) if last is None else last + 1)]
        planner = Planner(
            line, [SERIES], self.results, replace(PLAN, threshold_pct=self.threshold_pct), most_commits, retry=retry
        )
        while groups := planner.next_groups(5):
            for result in [result for group in groups for result in self._measure(group)]:
                self.results.append(result)
                planner.add(result)
        history = conclude([Commit(commit, ()) for commit in line], planner.states(), {}, self.announced)
        self.announced.update(key for step in history.steps for key in step.keys)
        return history

    def _measure(self, group):
        broken = {commit: "does not build" for commit in group.commits if self.times[int(commit)] is None}
        for pair in group.pairs:
            if unbuilt := {commit: broken[commit] for commit in pair if commit in broken}:
                yield PairResult(CommitPair(SERIES, group.purpose, *pair), failures=unbuilt, is_repeat=group.is_repeat)
        group = group.without(broken)
        self.check_shares += [group.rate_share] * (group.purpose == "check")
        failures = [
            Run("work", None, commit, 0, "s", status="failed", reason="lost a race")
            for commit in group.commits
            if (group.purpose, int(commit)) in self.failing
        ]
        values = {commit: [] for commit in group.commits}
        for rounds in looks(PLAN) if group.pairs else ():
            while len(values[group.commits[0]]) < rounds:
                self.rounds += 1
                self.speed *= self.jolts.get(self.rounds, 1)
                for commit, own in values.items():
                    own.append(self.run(int(commit)))
            stored = recording(
                {"work": values},
                metric=self.metric.name,
                extra=failures,
                iterations=30,
                adaptive=True,
                rate_share=group.rate_share,
                threshold_pct=self.threshold_pct,
            )
            stored = replace(stored, experiment=replace(stored.experiment, metrics=(self.metric,)))
            results = {pair: group.cells_of(stored, *pair) for pair in group.pairs}
            if not group.undecided([cell for own in results.values() for cell in own]):
                break
        for pair in group.pairs:
            yield PairResult(
                CommitPair(SERIES, group.purpose, *pair),
                tuple(results[pair]),
                {run.variant: run.reason for run in failures if run.variant in pair},
                experiment=str(self.rounds),
                is_repeat=group.is_repeat,
            )


def stepped(changes, count=200):
    """Times from the factor by which each commit changes them."""
    times = [1.0]
    for place in range(1, count + 1):
        times.append(times[-1] * changes.get(place, 1))
    return times


def planted(seed, count=200, steps=5):
    """Steps of 5 to 30% either way, and the two commits at whose time the machine's speed changes by 30%."""
    generator = random.Random(f"planted {seed}")
    places = generator.sample(range(1, count + 1), steps)
    changes = {place: 1 + generator.choice((-1, 1)) * generator.uniform(0.05, 0.30) for place in places}
    jolts = {place: generator.choice((0.7, 1.3)) for place in generator.sample(range(1, count + 1), 2)}
    return changes, jolts


def searched(seed, *, nightly=False, pair_noise=0.01, steps=5):
    """A planted world and its history: from one sampled run, or from nights of ten commits."""
    changes, jolts = planted(seed, steps=steps)
    # The machine changes in the midst of our measuring too: 200 commits take over 65 rounds, or 350 by nights.
    by_round = {1 + place * (350 if nightly else 65) // 201: factor for place, factor in jolts.items()}
    world = World(stepped(changes), seed, pair_noise, jolts=by_round)
    for last in range(10, 200, 10) if nightly else ():
        world.night(last)
    return world, world.night()


def revisited(seed, *, steps, commits=10, noisy_nights=20):
    """Noisy nights that go back again and again to what is undecided, and then a quiet one.

    Gives the planted changes, the world, and the history after the first night and after the last.
    """
    changes, _ = planted(seed, commits, steps)
    world = World(stepped(changes, commits), seed, pair_noise=0.25)
    first, *_ = [world.night() for _ in range(noisy_nights)]
    world.pair_noise = 0.01
    return changes, world, first, world.night()


def found(history):
    """Whether each step's commit is slower."""
    return {int(step.commit.id): step.result.verdict == "worse" for step in history.steps}


def score(changes, named):
    """How many planted steps are named with their direction, and how many other commits are."""
    right = sum(named.get(place) == (factor > 1) for place, factor in changes.items())
    return right, len(named) - right
