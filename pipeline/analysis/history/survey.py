"""From the readings so far: what is known of one case along a line of commits, and what is to be measured next.

Nothing else is remembered, so a first run, a killed one and the next night's are all the same.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise
from typing import NamedTuple

from pipeline.analysis.bisect.rules import has_changed
from pipeline.analysis.history import rules
from pipeline.analysis.history.standing import StandingReadings
from pipeline.analysis.search import next_place
from pipeline.model.history import IntermittentFailure, Origin, Pair, Purpose, Reading, Track
from pipeline.model.report import Result
from pipeline.model.runs import Case

ANCHOR_EVERY = 10


class Wish(NamedTuple):
    pair: Pair
    cell: tuple[Case, str] | None = None
    """The case and metric that it is about; None for all."""
    is_repeat: bool = False


class Found(NamedTuple):
    low: int
    high: int
    result: Result
    check: Reading
    origin: Origin


@dataclass
class Trail:
    """Of one case. Commits go by their place on the line."""

    case: Case
    posts: list[int]
    """The commits that were measured or are to be, less the broken ones."""
    broken: list[int]
    changes: dict[tuple[int, str], Result] = field(default_factory=dict)
    """By post and metric: the best figure for its change from the post before."""
    steps: list[Found] = field(default_factory=list)
    undecided: list[tuple[int, int, Result]] = field(default_factory=list)
    wishes: list[Wish] = field(default_factory=list)


class Survey:
    """Of one track."""

    def __init__(
        self,
        track: Track,
        line: Sequence[str],
        standing: StandingReadings,
        sampled: Sequence[int] = (),
        intermittent: Sequence[IntermittentFailure] = (),
    ) -> None:
        self.track, self.standing, self._line, self._sampled = track, standing, line, sampled
        places = {commit: place for place, commit in enumerate(line)}
        self.intermittent = {
            (places[failure.commit], failure.case): failure.reason
            for failure in intermittent
            if failure.commit in places
        }
        """By place and case, why a commit last failed that has also run well."""
        self._readings = standing.by_pair
        self._links = {
            (places[pair.before], places[pair.after]): self._readings[pair][-1]
            for pair in self._readings
            if pair.purpose == "link" and pair.before in places and pair.after in places
        }
        self.troubles = {places[one]: why for link in self._links.values() for one, why in link.troubles.items()}
        """By place, why a commit failed. It may have run at another time."""
        self._unbuilt = {places[one] for link in self._links.values() if not link.results for one in link.troubles}
        self._tried = {place for ends, link in self._links.items() if link.results for place in ends} | self._unbuilt
        self._good: dict[Case, set[int]] = defaultdict(set)
        self._first_results: dict[Case, Result] = {}
        for (low, high), link in self._links.items():
            for result in link.results:
                self._first_results.setdefault(result.case, result)
                for place, value in ((low, result.baseline), (high, result.value)):
                    if value is not None:
                        self._good[result.case].add(place)
        self.measured = sorted(set().union(*self._good.values()))
        self.compared = {ends for ends, link in self._links.items() if any(cell.has_change for cell in link.results)}
        """The places of the two commits of each link that gave a change."""
        self.trails = [self._trail(case) for case in self._good or [Case(track.test, track.size)]]

    def reading(self, purpose: Purpose, before: str, after: str) -> Reading | None:
        return self._readings.get(Pair(self.track, purpose, before, after), [None])[-1]

    def gaps(self) -> list[tuple[int, int]]:
        """The first and the last place of each stretch of commits after the start that were not tried."""
        edges = sorted({0, *self._tried, len(self._line)})
        return [(low + 1, high - 1) for low, high in pairwise(edges) if high - low > 1]

    def results(self, reading: Reading, case: Case) -> Sequence[Result]:
        """Where a pair did not run at all, one that says why."""
        if reading.results or case not in self._first_results:
            return reading.of.get(case, ())
        return [rules.not_measured(self._first_results[case], " ".join(dict.fromkeys(reading.troubles.values())))]

    def link_results(self, place: int, case: Case) -> Iterator[Result]:
        return (one for ends, link in self._links.items() if place in ends for one in link.of.get(case, ()))

    def direct(self) -> dict[int, Reading]:
        """By place, the readings against the first commit that runs."""
        return {
            place: reading
            for place in self.measured[1:]
            for purpose in ("anchor", "drift")
            if (reading := self.reading(purpose, self._line[self.measured[0]], self._line[place]))
        }

    def drift_pairs(self, releases: Sequence[str]) -> list[Pair]:
        if not self.measured:
            return []
        first, last = (self._line[self.measured[at]] for at in (0, -1))
        since = dict.fromkeys([*([first] if len(self.measured) > 2 else []), *releases])
        return [Pair(self.track, "drift", commit, last) for commit in since if commit != last]

    def wishes(self, releases: Sequence[str]) -> list[Wish]:
        """Those of later purposes may change once the earlier ones are met."""
        direct, anchors, since = self.direct(), [], 0
        for place in self.measured[1 : -ANCHOR_EVERY // 2]:
            since = 0 if place in direct else since + 1
            if since == ANCHOR_EVERY:
                anchors.append(self.pair("anchor", self.measured[0], place))
                since = 0
        whole = [Wish(pair) for pair in (*anchors, *self.drift_pairs(releases)) if pair not in self._readings]
        return [*(wish for trail in self.trails for wish in trail.wishes), *whole]

    def pair(self, purpose: Purpose, low: int, high: int) -> Pair:
        return Pair(self.track, purpose, self._line[low], self._line[high])

    def _trail(self, case: Case) -> Trail:
        broken = self._tried - self._good.get(case, set())
        posts = sorted({*self._sampled, *self._tried} - broken)
        trail = Trail(case, posts, sorted(broken))
        for low, high in pairwise(posts):
            if link := self._links.get((low, high)):
                self._follow(trail, low, high, self.results(link, case))
            else:
                self._wish_links(trail, low, high)
        # As in one report, the CPU time of a commit that is shown to be slower cannot change the answer for it.
        worse = {
            (step.high, step.result.metric)
            for step in trail.steps
            if step.result.verdict == "worse" and step.result.counts
        }
        trail.undecided = [
            (low, high, result)
            for low, high, result in trail.undecided
            if (high, result.definition.part_of) not in worse
        ]
        trail.undecided += self._unknown_at_the_end(trail)
        if posts:
            # Between a broken end of the line and the nearest commit that runs, more may run.
            head = max((place for place in broken if place < posts[0]), default=posts[0])
            tail = min((place for place in broken if place > posts[-1]), default=posts[-1])
            if middle := next_place(head, posts[0], ()):
                self._wish_links(trail, middle, posts[0])
            if middle := next_place(posts[-1], tail, ()):
                self._wish_links(trail, posts[-1], middle)
        return trail

    def _unknown_at_the_end(self, trail: Trail) -> Iterator[tuple[int, int, Result]]:
        """The newest commits, if they run at times but failed too often to be measured.

        No later commit is compared across them, so a slowdown that they have brought would otherwise go unnoticed.
        """
        for place in trail.broken:
            runs_at_times = any((place, case) in self.intermittent for case in (trail.case, self.track.case))
            if runs_at_times and trail.posts and place > trail.posts[-1]:
                for result in list(self.link_results(place, trail.case))[:1]:
                    yield trail.posts[-1], place, rules.not_measured(result, self.troubles.get(place, result.note))

    def _wish_links(self, trail: Trail, *places: int) -> None:
        trail.wishes += [Wish(self.pair("link", *ends)) for ends in pairwise(places) if ends not in self._links]

    def _follow(self, trail: Trail, low: int, high: int, results: Sequence[Result]) -> None:
        middle, pair = next_place(low, high, trail.broken), self.pair("link", low, high)
        for link in results:
            trail.changes[high, link.metric] = link
            if middle is not None and rules.is_suspect(link) and self._goes_on(low, high, link):
                self._wish_links(trail, low, middle, high)
            elif middle is None and rules.deserves_check(link, is_repeated=self.standing.is_repeated(pair, link)):
                self._confirm(trail, low, high, link)
            elif rules.is_open(link) or link.verdict in ("failed", "missing"):
                trail.undecided.append((low, high, link))

    def _goes_on(self, low: int, high: int, link: Result) -> bool:
        """Among many cells, one always looks suspect by chance. Such a lead is followed only while it holds."""
        wider = [(b - a, a, b) for a, b in self._links if a <= low and high <= b and b - a > high - low]
        if has_changed(link) or not wider:
            return True
        around = self._links[min(wider)[1:]].of.get(link.case, ())
        return any(one.metric == link.metric and (rules.is_suspect(one) or not one.has_change) for one in around)

    def _confirm(self, trail: Trail, low: int, high: int, link: Result) -> None:
        checked = self._answer(trail, self.pair("check", low, high), link)
        if checked is None:
            trail.undecided.append((low, high, replace(link, verdict="inconclusive")))
            return
        check, result = checked
        if result.has_change:
            trail.changes[high, link.metric] = result
        if rules.confirms(result, link):
            is_mixed = check.packages and not check.only_packages
            alone = self._answer(trail, self.pair("code", low, high), link) if is_mixed else None
            trail.steps.append(Found(low, high, result, check, rules.origin(check, result, alone and alone[1])))
        elif result.verdict != "same" and not result.is_minor:
            trail.undecided.append((low, high, result))

    def _answer(self, trail: Trail, pair: Pair, link: Result) -> tuple[Reading, Result] | None:
        """The newest one for this cell; or else it is wished for, unless the pair does not run."""
        for reading in reversed(self._readings.get(pair, ())):
            for result in reading.of.get(link.case, ()):
                if result.metric == link.metric:
                    return reading, result
        latest = self.reading(*pair[1:])
        if latest is None or latest.results:
            trail.wishes.append(Wish(pair, (link.case, link.metric)))
        return None


def by_track(readings: Sequence[Reading]) -> Mapping[Track, list[Reading]]:
    grouped = defaultdict(list)
    for reading in readings:
        grouped[reading.pair.track].append(reading)
    return grouped
