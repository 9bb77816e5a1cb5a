"""The search for the commit that brought a change. The caller supplies the functions that measure and that ask git.

A *line* is a chain of commits after a start. A *place* is a commit's index on the line, and -1 is the start. A *side*
of a merge is a branch that it merged in. A *suspect* is a commit that seems to have brought the change.

The search follows one cell. `ends` is that cell for the last commit against the start. `searched` holds what is known
of each commit, and the methods that measure a commit update it.

The search halves the line by measuring its middle commit against the start, which takes about log2(N) pairs for N
commits. It then measures the suspect against its parent in new rounds. Halving assumes that the change came once and
stayed, but a change may have come, gone and come back. So the search also measures the commits after the suspect, those
that look like its revert, and the place where a change that is far larger than that of the ends came down again.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from pipeline.analysis.bisect import rules
from pipeline.analysis.search import MOST_SKIPPED, next_place, sample
from pipeline.analysis.shares import HALF, MOST, centre_pct, share
from pipeline.model.bisection import Line, SearchedCommit, SearchOutcome, Undoing
from pipeline.model.commits import Commit
from pipeline.model.report import Result


class Unmeasurable(NamedTuple):
    """Stands in for a result where a commit does not build or run. `reason` is for display; no code acts on it."""

    reason: str


class Probe(NamedTuple):
    """Two commits that the search wants measured."""

    before: str
    after: str
    is_enough: Callable[[Result], bool]
    """Whether the rounds so far answer the search's question."""
    is_check: bool = False
    """Whether the later commit may become the answer, in which case the pair is profiled as well."""


class SearchResult(NamedTuple):
    outcome: SearchOutcome
    lines: Sequence[Line]
    """Every line that was looked at, the searched one first."""
    decisive: Line


@dataclass(frozen=True)
class Search:
    measure: Callable[[Probe], Result | Unmeasurable]
    """Measures a pair, and gives the followed cell."""
    side_of: Callable[[str, str], tuple[Commit, Sequence[Commit]] | Unmeasurable]
    """Given two parents of a merge, gives the commit where they forked, and the commits from there to the second."""
    possible_reverts: Callable[[Commit, Sequence[Commit]], Sequence[Commit]]
    """Given a suspect and the later commits, gives those that undo some of the suspect's edits, the likeliest first."""
    most_later: int
    """The most commits after a suspect that are measured to check that the suspect's change is still there."""

    def run(self, start: Commit, commits: Sequence[Commit], ends: Result) -> SearchResult:
        searched = [*map(SearchedCommit, commits[:-1]), SearchedCommit(commits[-1], "after", ends)]
        try:
            while True:
                low, high = self._narrow(start, searched, ends)
                answer = self._confirm(_line(start, searched, ends), low, high, ends)
                if answer.outcome == "interrupted":
                    return answer
                undone = self._undone(answer, searched, high, ends)
                if answer.outcome in ("found", "blocked"):
                    self._look_later(start, searched, high, ends)
                if not any(entry.state == "before" for entry in searched[high:]):
                    break
        except KeyboardInterrupt:
            line = _line(start, searched, ends)
            return SearchResult("interrupted", [line], line)
        line = replace(answer.lines[0], commits=tuple(searched), undone=undone)
        decisive = line if undone or answer.decisive is answer.lines[0] else answer.decisive
        return SearchResult("inconclusive" if undone else answer.outcome, [line, *answer.lines[1:]], decisive)

    def _narrow(self, start: Commit, searched: list[SearchedCommit], ends: Result) -> tuple[int, int]:
        """Bisect the line as far as possible. Return the last place without the change, and the next place with it."""
        while True:
            low = max((place for place, entry in enumerate(searched) if entry.state == "before"), default=-1)
            place = _next_after(low, searched)
            if place is None and (peak := _last_peak(searched, ends)) > low:
                # A commit had far more than the ends' change, so a later one undid some of it, and perhaps all. Search
                # after that peak too.
                place = _next_after(peak, searched)
            if place is None:
                return low, _first_with_change(low, searched)
            searched[place] = self._classify(start, searched[place].commit, ends)

    def _look_later(self, start: Commit, searched: list[SearchedCommit], high: int, ends: Result) -> None:
        """Measure a sample of the commits after the suspect, newest first, and stop if one lacks the change.

        Such a commit shows that the suspect's change went away, and that a later commit brought it again.
        """
        later = range(high + 1, len(searched))
        for place in reversed(sample(later, self.most_later + 1)):
            if any(entry.state == "before" for entry in searched[high:]):
                return
            if searched[place].state == "unmeasured":
                searched[place] = self._classify(start, searched[place].commit, ends)

    def _classify(self, start: Commit, commit: Commit, ends: Result) -> SearchedCommit:
        """Measure a commit against the start, to tell whether it comes before or after the change."""
        result = self.measure(Probe(start.id, commit.id, lambda result: rules.is_placed(share(result, ends))))
        if isinstance(result, Unmeasurable):
            return SearchedCommit(commit, "skipped", reason=result.reason)
        return SearchedCommit(commit, "after" if share(result, ends).value >= HALF else "before", result)

    def _confirm(self, line: Line, low: int, high: int, ends: Result) -> SearchResult:
        """Measure the step from `low` to `high` in new rounds, and decide what the search has found."""
        before = line.commits[low].result if low >= 0 else None
        level_pct = centre_pct(before) if before else 0.0
        suspects = tuple(entry.commit for entry in line.commits[low + 1 : high + 1])

        def is_weighed(result: Result) -> bool:
            return rules.weigh(result, ends, level_pct) != "unknown"

        check = self.measure(Probe(suspects[0].parents[0], suspects[-1].id, is_weighed, len(suspects) == 1))
        line = replace(line, suspects=suspects)
        if isinstance(check, Unmeasurable):
            return SearchResult("inconclusive", [line], line)
        part = share(check, ends, level_pct)
        line = replace(line, check=check, share_pct=part.value * 100, overshoots=rules.overshoots(part, ends))
        weight = rules.weigh(check, ends, level_pct)
        if weight == "most" and len(suspects) == 1:
            return self._into_merge(line, check)
        partway = sum(rules.is_partway(share(entry.result, ends), ends) for entry in line.commits if entry.result)
        # A small step can also result from one commit that noise put on the wrong side. So the change is called gradual
        # only on two signs. Each commit with part of the change is one, and so is a check with the ends' verdict.
        if weight == "little" and partway + (check.verdict == ends.verdict) >= 2:
            return SearchResult("gradual", [line], line)
        return SearchResult("blocked" if weight == "most" else "inconclusive", [line], line)

    def _into_merge(self, line: Line, check: Result) -> SearchResult:
        """Search the branches that the suspect merged in, if it is a merge.

        The suspect itself is the answer only if no such branch has the change by itself.
        """
        merge = line.suspects[0]
        lines = [line]

        def is_enough(result: Result) -> bool:
            return rules.shares_of_side(result, check)[1].high < HALF or rules.is_precise(result)

        for other in merge.parents[1:]:
            side = self.side_of(merge.parents[0], other)
            start, commits = (
                (Commit(merge.parents[0], ()), [Commit(other, ())]) if isinstance(side, Unmeasurable) else side
            )
            if not commits:
                continue
            ends = side if isinstance(side, Unmeasurable) else self.measure(Probe(start.id, other, is_enough))
            untried = tuple(map(SearchedCommit, commits[:-1]))
            if isinstance(ends, Unmeasurable):
                lines.append(Line(start, (*untried, SearchedCommit(commits[-1], "skipped", reason=ends.reason)), merge))
                return SearchResult("inconclusive", lines, lines[-1])
            lesser, greater = rules.shares_of_side(ends, check)
            # If the side's change is far larger than the merge's, the first parent already had much of it, as after a
            # cherry-pick. That part is not to blame, so the side is not searched.
            overshoots = rules.overshoots(lesser, check)
            if ends.verdict == check.verdict and greater.value >= MOST and not overshoots:
                outcome, inner, decisive = self.run(start, commits, ends)
                first = replace(inner[0], merge=merge)
                return SearchResult(outcome, [*lines, first, *inner[1:]], first if decisive is inner[0] else decisive)
            lines.append(
                Line(start, (*untried, SearchedCommit(commits[-1], "measured", ends)), merge, overshoots=overshoots)
            )
            if max(lesser.high, greater.high) >= MOST:
                return SearchResult("inconclusive", lines, lines[-1])
        return SearchResult("found", lines, line)

    def _undone(self, answer: SearchResult, searched: list[SearchedCommit], high: int, ends: Result) -> Undoing | None:
        """Return the later commit that undid the suspect's change, if any.

        The suspect is then not why the ends differ.
        """
        line = answer.lines[0]
        suspect, commits = (answer.decisive.suspects or line.suspects)[-1], [entry.commit for entry in searched]
        brought = (line.share_pct or 0) / 100

        def is_enough(result: Result) -> bool:
            left = rules.left_after(result, ends, brought)
            return left.low > HALF or left.high < MOST

        candidates = list(self.possible_reverts(suspect, commits[high + 1 :])[: rules.MOST_POSSIBLE_REVERTS])
        if line.overshoots and (peak := _last_peak(searched, ends)) >= high:
            candidates.append(commits[peak + 1])
        for commit in dict.fromkeys(candidates):
            place = commits.index(commit)
            backwards, onwards = range(place - 1, high - 1, -1), range(place, len(searched))
            result = self.measure(Probe(commit.parents[0], commit.id, is_enough))
            if isinstance(result, Unmeasurable):
                before, after = (self._nearest(line.start, searched, places, ends) for places in (backwards, onwards))
                result = self.measure(Probe(before.id, after.id, is_enough)) if before and after else result
            if isinstance(result, Unmeasurable) or not rules.has_stayed(rules.left_after(result, ends, brought)):
                # Classify the first measurable commit from here on. If it lacks the change, the search goes on after
                # it.
                self._nearest(line.start, searched, onwards, ends)
                return Undoing(suspect, commit, None if isinstance(result, Unmeasurable) else result)
        return None

    def _nearest(self, start: Commit, searched: list[SearchedCommit], places: range, ends: Result) -> Commit | None:
        """The first commit at these places that can be measured."""
        for place in places[:MOST_SKIPPED]:
            if searched[place].state == "unmeasured":
                searched[place] = self._classify(start, searched[place].commit, ends)
            if searched[place].state != "skipped":
                return searched[place].commit
        return None


def _line(start: Commit, searched: Sequence[SearchedCommit], ends: Result) -> Line:
    return Line(start, tuple(searched), half_pct=centre_pct(ends) * HALF)


def _first_with_change(low: int, searched: Sequence[SearchedCommit]) -> int:
    return next(place for place in range(low + 1, len(searched)) if searched[place].state == "after")


def _next_after(low: int, searched: Sequence[SearchedCommit]) -> int | None:
    """Return the place to measure next, between `low` and the next commit with the change. None if there is none."""
    skipped = [place for place, entry in enumerate(searched) if entry.state == "skipped"]
    return next_place(low, _first_with_change(low, searched), skipped)


def _last_peak(searched: Sequence[SearchedCommit], ends: Result) -> int:
    """The last place that has far more than the ends' change, or -1."""
    parts = ((place, share(entry.result, ends)) for place, entry in enumerate(searched) if entry.result)
    return max((place for place, part in parts if rules.overshoots(part, ends)), default=-1)
