"""The search for the commit that brought a change. Git and the measuring are handed in."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from pipeline.analysis import bisect_rules as rules
from pipeline.model.bisection import Commit, Line, Outcome, Step
from pipeline.model.report import Result


class Pair(NamedTuple):
    before: str
    after: str
    is_enough: Callable[[Result], bool]
    is_check: bool = False
    """It may become the answer, so it is profiled as well."""


@dataclass(frozen=True)
class Search:
    measure: Callable[[Pair], Result | str]
    """The followed cell, which has a change; or why there is none."""
    side_of: Callable[[str, str], tuple[Commit, Sequence[Commit]] | None]
    """For two parents of a merge: where they parted, and the line from there to the second, if it changes code."""

    def run(self, start: Commit, commits: Sequence[Commit], ends: Result) -> tuple[Outcome, list[Line], Line]:
        """The outcome, every line that was looked at, and the one that decided."""
        steps = [*map(Step, commits[:-1]), Step(commits[-1], "after", ends)]
        low, high = self._narrow(start, steps, ends)
        before = steps[low].result if low >= 0 else None
        level_pct = rules.centre_pct(before) if before else 0.0
        suspects = tuple(commits[low + 1 : high + 1])

        def is_weighed(result: Result) -> bool:
            return rules.weigh(result, ends, level_pct) != "unknown"

        check = self.measure(Pair(suspects[0].parents[0], suspects[-1].id, is_weighed, len(suspects) == 1))
        line = Line(start, tuple(steps), half_pct=rules.centre_pct(ends) * rules.HALF, suspects=suspects)
        if isinstance(check, str):
            return "inconclusive", [line], line
        line = replace(line, check=check, share_pct=rules.share(check, ends, level_pct).value * 100)
        weight = rules.weigh(check, ends, level_pct)
        if weight == "most" and len(suspects) == 1:
            return self._into_merge(line, check)
        partway = sum(rules.is_partway(rules.share(step.result, ends), ends) for step in steps if step.result)
        # One misread commit also leads to a small step, so it takes two signs to call the change gradual.
        if weight == "little" and partway + (check.verdict == ends.verdict) >= 2:
            return "gradual", [line], line
        return "blocked" if weight == "most" else "inconclusive", [line], line

    def _narrow(self, start: Commit, steps: list[Step], ends: Result) -> tuple[int, int]:
        """Fills in `steps`. Gives the last place without the change (-1 for the start), and the next with it."""
        while True:
            low = max((n for n, step in enumerate(steps) if step.state == "before"), default=-1)
            high = next(n for n in range(low + 1, len(steps)) if steps[n].state == "after")
            place = rules.next_place(low, high, [n for n, step in enumerate(steps) if step.state == "skipped"])
            if place is None:
                place = _untried_revert(steps, high)
            if place is None:
                return low, high
            commit = steps[place].commit
            result = self.measure(Pair(start.id, commit.id, lambda result: rules.is_placed(rules.share(result, ends))))
            if isinstance(result, str):
                steps[place] = Step(commit, "skipped", reason=result)
            else:
                steps[place] = Step(
                    commit, "after" if rules.share(result, ends).value >= rules.HALF else "before", result
                )

    def _into_merge(self, line: Line, check: Result) -> tuple[Outcome, list[Line], Line]:
        """A merge is the answer only if each side that it brings is shown not to have the change by itself."""
        commit = line.suspects[0]
        lines = [line]

        def is_enough(result: Result) -> bool:
            return rules.share(result, check).high < rules.HALF or rules.is_precise(result)

        for other in commit.parents[1:]:
            side = self.side_of(commit.parents[0], other)
            if side is None:
                continue
            start, commits = side
            ends = self.measure(Pair(start.id, other, is_enough))
            if (
                not isinstance(ends, str)
                and ends.verdict == check.verdict
                and rules.share(ends, check).value >= rules.MOST
            ):
                outcome, inner, decisive = self.run(start, commits, ends)
                first = replace(inner[0], merge=commit)
                return outcome, [*lines, first, *inner[1:]], first if decisive is inner[0] else decisive
            tip = (
                Step(commits[-1], "skipped", reason=ends)
                if isinstance(ends, str)
                else Step(commits[-1], "measured", ends)
            )
            lines.append(Line(start, (*map(Step, commits[:-1]), tip), commit))
            if isinstance(ends, str) or rules.share(ends, check).high >= rules.MOST:
                return "inconclusive", lines, lines[-1]
        return "found", lines, line


def _untried_revert(steps: Sequence[Step], place: int) -> int | None:
    """A commit that was taken back is not why the branch differs, if the change went with it."""
    commit = steps[place].commit.id
    reverts = (n for n in range(place + 1, len(steps)) if commit.startswith(steps[n].commit.reverts))
    return next((n for n in reverts if steps[n].state == "unmeasured"), None)
