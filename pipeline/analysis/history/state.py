"""What the results so far say about one task series along a line of commits, and what is to be measured next.

All of this is worked out from the stored results, and nothing else is remembered. So the same code serves a first run,
a run after a kill, and the next night's run. The package's docstring defines the words used here: place, line, link,
check, step, anchor and drift.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise
from typing import NamedTuple

from pipeline.analysis.history import rules
from pipeline.analysis.history.current_results import CurrentResults
from pipeline.analysis.search import next_place
from pipeline.analysis.shares import has_changed
from pipeline.model.commits import CommitPair, IntermittentFailure, PairResult, Purpose, TaskSeries
from pipeline.model.history import Origin
from pipeline.model.report import Result
from pipeline.model.runs import Case

ANCHOR_EVERY = 10


class MeasurementRequest(NamedTuple):
    """A pair of commits that should be measured."""

    pair: CommitPair
    cell: tuple[Case, str] | None = None
    """The case and metric that are asked about, or None for all."""
    is_repeat: bool = False


class ConfirmedStep(NamedTuple):
    """A change between the places `low` and `high` that a check has confirmed."""

    low: int
    high: int
    cell: Result
    check: PairResult
    origin: Origin


@dataclass
class CaseState:
    """What is known of one case of a series."""

    case: Case
    places: list[int]
    """The places that were or will be measured, except the broken ones. Each link joins two neighbours in this list."""
    broken: list[int]
    """The places of the commits that were tried, and gave no value for this case."""
    changes: dict[tuple[int, str], Result] = field(default_factory=dict)
    """By place and metric, the change from the previous place: as a check measured it, or else as the link did."""
    steps: list[ConfirmedStep] = field(default_factory=list)
    undecided: list[tuple[int, int, Result]] = field(default_factory=list)
    """The two places and the cell of each change that is neither a step nor within the threshold."""
    requests: list[MeasurementRequest] = field(default_factory=list)


class SeriesState:
    """What is known of one series, with a `CaseState` for each case that its command yields."""

    def __init__(
        self,
        series: TaskSeries,
        line: Sequence[str],
        results: CurrentResults,
        sampled: Sequence[int] = (),
        intermittent: Sequence[IntermittentFailure] = (),
    ) -> None:
        """`sampled` are the places that this run is to measure, whether or not a change is suspected there."""
        self.series, self.results, self._line, self._sampled = series, results, line, sampled
        places = {commit: place for place, commit in enumerate(line)}
        self.intermittent = {
            (places[failure.commit], failure.case): failure.reason
            for failure in intermittent
            if failure.commit in places
        }
        """By place and case, the reason for the last failure of a commit that has worked in other runs."""
        self._links = {
            (places[pair.before], places[pair.after]): own[-1]
            for pair, own in results.by_pair.items()
            if pair.purpose == "link" and pair.before in places and pair.after in places
        }
        links = self._links.values()
        self.failures = {places[commit]: reason for link in links for commit, reason in link.failures.items()}
        """By place, why a commit failed. The same commit may have worked at another time."""
        unbuilt = {places[commit] for link in links if not link.cells for commit in link.failures}
        self._tried = {place for ends, link in self._links.items() if link.cells for place in ends} | unbuilt
        self._working: dict[Case, set[int]] = defaultdict(set)
        self._first_cells: dict[Case, Result] = {}
        for (low, high), link in self._links.items():
            for cell in link.cells:
                self._first_cells.setdefault(cell.case, cell)
                for place, value in ((low, cell.baseline), (high, cell.value)):
                    if value is not None:
                        self._working[cell.case].add(place)
        self.working = sorted(set().union(*self._working.values()))
        """The places of the commits that gave a value in any case."""
        self.compared = {ends for ends, link in self._links.items() if link.has_change}
        """The two places of each link in which both commits gave comparable values."""
        self.cases = [self._case_state(case) for case in self._working or [series.case]]

    def pair(self, purpose: Purpose, low: int, high: int) -> CommitPair:
        return CommitPair(self.series, purpose, self._line[low], self._line[high])

    def gaps(self) -> list[tuple[int, int]]:
        """The first and the last place of each stretch of commits after the start that were not tried."""
        edges = sorted({0, *self._tried, len(self._line)})
        return [(low + 1, high - 1) for low, high in pairwise(edges) if high - low > 1]

    def cells(self, result: PairResult, case: Case) -> Sequence[Result]:
        """A pair's cells for this case. A pair that did not run at all gets one failed cell, which says why."""
        if result.cells or case not in self._first_cells:
            return result.by_case.get(case, ())
        return [rules.not_measured(self._first_cells[case], " ".join(dict.fromkeys(result.failures.values())))]

    def link_cells(self, place: int, case: Case) -> list[Result]:
        """This case's cells in all the links that have this commit."""
        return [cell for ends, link in self._links.items() if place in ends for cell in link.by_case.get(case, ())]

    def intermittent_places(self, case: Case) -> list[int]:
        """The places at which this case, or the whole command that yields it, failed in some runs only."""
        return sorted({place for place, failed in self.intermittent if failed in (case, self.series.case)})

    def direct(self) -> dict[int, PairResult]:
        """Return, by place, the results of the commits that were compared directly with the first working commit."""
        return {
            place: result
            for place in self.working[1:]
            for purpose in ("anchor", "drift")
            if (result := self.results.latest(self.pair(purpose, self.working[0], place)))
        }

    def drift_pairs(self, releases: Sequence[str]) -> list[CommitPair]:
        """Return the pairs that measure drift: the last working commit against the first, and against each release.

        The pair with the first commit is left out if only two commits work, since a link then compares the same two.
        """
        if not self.working:
            return []
        first, last = self._line[self.working[0]], self._line[self.working[-1]]
        since = dict.fromkeys([*([first] if len(self.working) > 2 else []), *releases])
        return [CommitPair(self.series, "drift", commit, last) for commit in since if commit != last]

    def requests(self, releases: Sequence[str]) -> list[MeasurementRequest]:
        """Return all measurements that the series still lacks.

        These are the links and checks of its cases, and the direct comparisons with the first commit or a release (the
        anchors and drifts). The direct ones depend on which commits work, so they may change once the links have been
        measured.
        """
        direct, anchors, since_direct = self.direct(), [], 0
        for place in self.working[1 : -ANCHOR_EVERY // 2]:
            since_direct = 0 if place in direct else since_direct + 1
            if since_direct == ANCHOR_EVERY:
                anchors.append(self.pair("anchor", self.working[0], place))
                since_direct = 0
        lacking = [pair for pair in (*anchors, *self.drift_pairs(releases)) if pair not in self.results.by_pair]
        return [*(request for state in self.cases for request in state.requests), *map(MeasurementRequest, lacking)]

    def _case_state(self, case: Case) -> CaseState:
        broken = self._tried - self._working.get(case, set())
        state = CaseState(case, sorted({*self._sampled, *self._tried} - broken), sorted(broken))
        for low, high in pairwise(state.places):
            if link := self._links.get((low, high)):
                self._follow_link(state, low, high, self.cells(link, case))
            else:
                self._request_links(state, low, high)
        # If a commit has a confirmed step for the worse in wall time, its undecided CPU time cannot change the answer,
        # and is dropped. The same holds for any metric that is part of another, as in an ordinary report.
        worse = {
            (step.high, step.cell.metric) for step in state.steps if step.cell.verdict == "worse" and step.cell.counts
        }
        state.undecided = [
            (low, high, cell) for low, high, cell in state.undecided if (high, cell.definition.part_of) not in worse
        ]
        if state.places:
            state.undecided += self._unknown_at_the_end(state)
            self._search_broken_ends(state)
        return state

    def _unknown_at_the_end(self, state: CaseState) -> Iterator[tuple[int, int, Result]]:
        """Yield an undecided change for each intermittently failing commit that comes after the last measured one.

        Such a commit has worked at times, but failed too often to be measured. No later commit is compared across it,
        so a slowdown that it brought would otherwise go unnoticed.
        """
        last = state.places[-1]
        for place in self.intermittent_places(state.case):
            if place > last and (cells := self.link_cells(place, state.case)):
                yield last, place, rules.not_measured(cells[0], self.failures.get(place, cells[0].note))

    def _search_broken_ends(self, state: CaseState) -> None:
        """Request links to the untried commits between a broken end of the line and the nearest commit that works.

        Some of those commits may work too.
        """
        first, last = state.places[0], state.places[-1]
        broken_before = max((place for place in state.broken if place < first), default=first)
        broken_after = min((place for place in state.broken if place > last), default=last)
        if middle := next_place(broken_before, first, ()):
            self._request_links(state, middle, first)
        if middle := next_place(last, broken_after, ()):
            self._request_links(state, last, middle)

    def _request_links(self, state: CaseState, *places: int) -> None:
        lacking = [ends for ends in pairwise(places) if ends not in self._links]
        state.requests += [MeasurementRequest(self.pair("link", *ends)) for ends in lacking]

    def _follow_link(self, state: CaseState, low: int, high: int, cells: Sequence[Result]) -> None:
        """Record a link's cells, and request what they call for.

        A link with a suspected change is halved until it spans one commit, and then that commit is checked.
        """
        middle, pair = next_place(low, high, state.broken), self.pair("link", low, high)
        for cell in cells:
            state.changes[high, cell.metric] = cell
            if middle is not None and rules.is_suspect(cell) and self._suspicion_holds(low, high, cell):
                self._request_links(state, low, middle, high)
            elif middle is None and rules.deserves_check(cell, is_repeated=self.results.is_repeated(pair, cell)):
                self._confirm(state, low, high, cell)
            elif rules.is_open(cell) or cell.verdict in ("failed", "missing"):
                state.undecided.append((low, high, cell))

    def _suspicion_holds(self, low: int, high: int, cell: Result) -> bool:
        """Whether a suspected change is worth following by halving its link.

        A cell that is `worse` or `better` always is. Any other is followed only if the narrowest link around this one
        was suspect too or had no value, or if there is no such link. Among many cells, some always look suspect by
        chance, and following them all would measure every commit.
        """
        around = [ends for ends in self._links if ends[0] <= low and high <= ends[1] and ends != (low, high)]
        if has_changed(cell) or not around:
            return True
        narrowest = self._links[min(around, key=lambda ends: (ends[1] - ends[0], ends))]
        wider_cells = [wider for wider in narrowest.by_case.get(cell.case, ()) if wider.metric == cell.metric]
        return any(rules.is_suspect(wider) or not wider.has_change for wider in wider_cells)

    def _confirm(self, state: CaseState, low: int, high: int, suspect: Result) -> None:
        """Record a link's suspected change as a step, if its check agrees. Until there is a check, it is undecided."""
        checked = self._find_or_request(state, self.pair("check", low, high), suspect)
        if checked is None:
            state.undecided.append((low, high, replace(suspect, verdict="inconclusive")))
            return
        check, cell = checked
        if cell.has_change:
            state.changes[high, suspect.metric] = cell
        if rules.confirms(cell, suspect):
            is_mixed = check.packages and not check.only_packages
            code_alone = self._find_or_request(state, self.pair("code", low, high), suspect) if is_mixed else None
            origin = rules.origin(check, cell, code_alone and code_alone[1])
            state.steps.append(ConfirmedStep(low, high, cell, check, origin))
        elif cell.verdict != "same" and not cell.is_minor:
            state.undecided.append((low, high, cell))

    def _find_or_request(self, state: CaseState, pair: CommitPair, like: Result) -> tuple[PairResult, Result] | None:
        """Return the pair's newest result that has the case and metric of `like`, together with that cell.

        If there is none, return None and request the measurement, unless the pair has been tried and does not run.
        """
        for result in reversed(self.results.by_pair.get(pair, ())):
            for cell in result.by_case.get(like.case, ()):
                if cell.metric == like.metric:
                    return result, cell
        latest = self.results.latest(pair)
        if latest is None or latest.cells:
            state.requests.append(MeasurementRequest(pair, (like.case, like.metric)))
        return None
