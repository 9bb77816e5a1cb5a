"""The search for the commit that brought a change. Git and the measuring are handed in."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from pipeline.analysis.bisect import rules as rules
from pipeline.analysis.search import MOST_SKIPPED, next_place, sample
from pipeline.model.bisection import Line, Outcome, Step, Undoing
from pipeline.model.commits import Commit
from pipeline.model.report import Result


class Pair(NamedTuple):
    before: str
    after: str
    is_enough: Callable[[Result], bool]
    is_check: bool = False
    """It may become the answer, so it is profiled as well."""


class Answer(NamedTuple):
    outcome: Outcome
    lines: Sequence[Line]
    """Every line that was looked at, the searched one first."""
    decisive: Line


@dataclass(frozen=True)
class Search:
    measure: Callable[[Pair], Result | str]
    """The followed cell, which has a change; or why there is none."""
    side_of: Callable[[str, str], tuple[Commit, Sequence[Commit]] | str]
    """For two parents of a merge: where they parted and the line from there to the second; or why that is unknown."""
    undoers: Callable[[Commit, Sequence[Commit]], Sequence[Commit]]
    """Of the later commits, those that take back lines of a suspect, the likeliest first."""
    most_later: int
    """How many of the commits after a suspect are measured, to see that its change has stayed."""

    def run(self, start: Commit, commits: Sequence[Commit], ends: Result) -> Answer:
        steps = [*map(Step, commits[:-1]), Step(commits[-1], "after", ends)]
        try:
            while True:
                low, high = self._narrow(start, steps, ends)
                answer = self._confirm(_line(start, steps, ends), low, high, ends)
                if answer.outcome == "interrupted":
                    return answer
                undone = self._undone(answer, steps, high, ends)
                if answer.outcome in ("found", "blocked"):
                    self._look_later(start, steps, high, ends)
                if not any(step.state == "before" for step in steps[high:]):
                    break
        except KeyboardInterrupt:
            line = _line(start, steps, ends)
            return Answer("interrupted", [line], line)
        line = replace(answer.lines[0], steps=tuple(steps), undone=undone)
        decisive = line if undone or answer.decisive is answer.lines[0] else answer.decisive
        return Answer("inconclusive" if undone else answer.outcome, [line, *answer.lines[1:]], decisive)

    def _narrow(self, start: Commit, steps: list[Step], ends: Result) -> tuple[int, int]:
        """Fills in `steps`. Gives the last place without the change (-1 for the start), and the next with it."""
        while True:
            low = max((n for n, step in enumerate(steps) if step.state == "before"), default=-1)
            place = _next_after(low, steps)
            if place is None and (peak := _last_peak(steps, ends)) > low:
                # What rose far above the branch came down again, and perhaps all the way.
                place = _next_after(peak, steps)
            if place is None:
                return low, _first_with_change(low, steps)
            steps[place] = self._step(start, steps[place].commit, ends)

    def _look_later(self, start: Commit, steps: list[Step], high: int, ends: Result) -> None:
        """A change may have gone and come back in any lines. Fills in `steps`, back to the last commit without it."""
        later = range(high + 1, len(steps))
        for place in reversed(sample(later, self.most_later + 1)):
            if any(step.state == "before" for step in steps[high:]):
                return
            if steps[place].state == "unmeasured":
                steps[place] = self._step(start, steps[place].commit, ends)

    def _step(self, start: Commit, commit: Commit, ends: Result) -> Step:
        result = self.measure(Pair(start.id, commit.id, lambda result: rules.is_placed(rules.share(result, ends))))
        if isinstance(result, str):
            return Step(commit, "skipped", reason=result)
        return Step(commit, "after" if rules.share(result, ends).value >= rules.HALF else "before", result)

    def _confirm(self, line: Line, low: int, high: int, ends: Result) -> Answer:
        before = line.steps[low].result if low >= 0 else None
        level_pct = rules.centre_pct(before) if before else 0.0
        suspects = tuple(step.commit for step in line.steps[low + 1 : high + 1])

        def is_weighed(result: Result) -> bool:
            return rules.weigh(result, ends, level_pct) != "unknown"

        check = self.measure(Pair(suspects[0].parents[0], suspects[-1].id, is_weighed, len(suspects) == 1))
        line = replace(line, suspects=suspects)
        if isinstance(check, str):
            return Answer("inconclusive", [line], line)
        part = rules.share(check, ends, level_pct)
        line = replace(line, check=check, share_pct=part.value * 100, overshoots=rules.overshoots(part, ends))
        weight = rules.weigh(check, ends, level_pct)
        if weight == "most" and len(suspects) == 1:
            return self._into_merge(line, check)
        partway = sum(rules.is_partway(rules.share(step.result, ends), ends) for step in line.steps if step.result)
        # One misread commit also leads to a small step, so it takes two signs to call the change gradual.
        if weight == "little" and partway + (check.verdict == ends.verdict) >= 2:
            return Answer("gradual", [line], line)
        return Answer("blocked" if weight == "most" else "inconclusive", [line], line)

    def _into_merge(self, line: Line, check: Result) -> Answer:
        """A merge is the answer only if each side that it brings is shown not to have the change by itself."""
        merge = line.suspects[0]
        lines = [line]

        def is_enough(result: Result) -> bool:
            return rules.shares_of_side(result, check)[1].high < rules.HALF or rules.is_precise(result)

        for other in merge.parents[1:]:
            side = self.side_of(merge.parents[0], other)
            start, commits = (Commit(merge.parents[0], ()), [Commit(other, ())]) if isinstance(side, str) else side
            if not commits:
                continue
            ends = side if isinstance(side, str) else self.measure(Pair(start.id, other, is_enough))
            untried = tuple(map(Step, commits[:-1]))
            if isinstance(ends, str):
                lines.append(Line(start, (*untried, Step(commits[-1], "skipped", reason=ends)), merge))
                return Answer("inconclusive", lines, lines[-1])
            lesser, greater = rules.shares_of_side(ends, check)
            # Then the first parent has much of the side's change too, as after a cherry-pick, and that is not to blame.
            overshoots = rules.overshoots(lesser, check)
            if ends.verdict == check.verdict and greater.value >= rules.MOST and not overshoots:
                outcome, inner, decisive = self.run(start, commits, ends)
                first = replace(inner[0], merge=merge)
                return Answer(outcome, [*lines, first, *inner[1:]], first if decisive is inner[0] else decisive)
            lines.append(Line(start, (*untried, Step(commits[-1], "measured", ends)), merge, overshoots=overshoots))
            if max(lesser.high, greater.high) >= rules.MOST:
                return Answer("inconclusive", lines, lines[-1])
        return Answer("found", lines, line)

    def _undone(self, answer: Answer, steps: list[Step], high: int, ends: Result) -> Undoing | None:
        """A commit that was taken back is not why the branch differs, if its change went with it."""
        line = answer.lines[0]
        suspect, commits = (answer.decisive.suspects or line.suspects)[-1], [step.commit for step in steps]
        brought = (line.share_pct or 0) / 100

        def is_enough(result: Result) -> bool:
            left = rules.left_after(result, ends, brought)
            return left.low > rules.HALF or left.high < rules.MOST

        candidates = list(self.undoers(suspect, commits[high + 1 :])[: rules.MOST_UNDOERS])
        if line.overshoots and (peak := _last_peak(steps, ends)) >= high:
            candidates.append(commits[peak + 1])
        for commit in dict.fromkeys(candidates):
            place = commits.index(commit)
            backwards, onwards = range(place - 1, high - 1, -1), range(place, len(steps))
            result = self.measure(Pair(commit.parents[0], commit.id, is_enough))
            if isinstance(result, str):
                before, after = (self._nearest(line.start, steps, places, ends) for places in (backwards, onwards))
                result = self.measure(Pair(before.id, after.id, is_enough)) if before and after else result
            if isinstance(result, str) or not rules.has_stayed(rules.left_after(result, ends, brought)):
                # If the change is gone there, the search goes on behind it.
                self._nearest(line.start, steps, onwards, ends)
                return Undoing(suspect, commit, None if isinstance(result, str) else result)
        return None

    def _nearest(self, start: Commit, steps: list[Step], places: range, ends: Result) -> Commit | None:
        """The first commit at these places that can be measured. Fills in `steps`."""
        for place in places[:MOST_SKIPPED]:
            if steps[place].state == "unmeasured":
                steps[place] = self._step(start, steps[place].commit, ends)
            if steps[place].state != "skipped":
                return steps[place].commit
        return None


def _line(start: Commit, steps: Sequence[Step], ends: Result) -> Line:
    return Line(start, tuple(steps), half_pct=rules.centre_pct(ends) * rules.HALF)


def _first_with_change(low: int, steps: Sequence[Step]) -> int:
    return next(n for n in range(low + 1, len(steps)) if steps[n].state == "after")


def _next_after(low: int, steps: Sequence[Step]) -> int | None:
    """The place to try between this one and the next that has the change."""
    skipped = [n for n, step in enumerate(steps) if step.state == "skipped"]
    return next_place(low, _first_with_change(low, steps), skipped)


def _last_peak(steps: Sequence[Step], ends: Result) -> int:
    """The last place that has far more than the ends' change, or -1."""
    parts = ((n, rules.share(step.result, ends)) for n, step in enumerate(steps) if step.result)
    return max((n for n, part in parts if rules.overshoots(part, ends)), default=-1)
