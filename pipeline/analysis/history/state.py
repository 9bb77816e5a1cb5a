"""What the results so far say about one series along a line of commits, and what is to be measured next.

All of it is worked out from the stored results, and nothing else is remembered. So a first run, one after a kill and
the next night's are the same code. A place is a commit's number on the line, from 0 for the start.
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
    """The commits that were measured or are to be, less the broken ones. Links join the neighbours in this list."""
    broken: list[int]
    """The commits that were tried, and gave no value for this case."""
    changes: dict[tuple[int, str], Result] = field(default_factory=dict)
    """By place and metric, the best figure for the change from the place before: a check's, or else the link's."""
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
        """By place and case, why a commit last failed that has also run well."""
        self._links = {
            (places[pair.before], places[pair.after]): own[-1]
            for pair, own in results.by_pair.items()
            if pair.purpose == "link" and pair.before in places and pair.after in places
        }
        links = self._links.values()
        self.failures = {places[commit]: reason for link in links for commit, reason in link.failures.items()}
        """By place, why a commit failed. It may have run at another time."""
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
        """The places of the two commits of each link that gave a change."""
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
        """By place, the results of the commits that were measured directly against the first one that runs."""
        return {
            place: result
            for place in self.working[1:]
            for purpose in ("anchor", "drift")
            if (result := self.results.latest(self.pair(purpose, self.working[0], place)))
        }

    def drift_pairs(self, releases: Sequence[str]) -> list[CommitPair]:
        """The last commit that runs against the first one, unless that is a link already, and against each release."""
        if not self.working:
            return []
        first, last = self._line[self.working[0]], self._line[self.working[-1]]
        since = dict.fromkeys([*([first] if len(self.working) > 2 else []), *releases])
        return [CommitPair(self.series, "drift", commit, last) for commit in since if commit != last]

    def requests(self, releases: Sequence[str]) -> list[MeasurementRequest]:
        """All that the series lacks. Which anchors and drifts it needs may change once the links are measured."""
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
        # As in one report, the CPU time of a commit that is shown to be slower cannot change the answer for it.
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
        """The newest commits, if they run at times but failed too often to be measured.

        No later commit is compared across them, so a slowdown that they have brought would otherwise go unnoticed.
        """
        last = state.places[-1]
        for place in self.intermittent_places(state.case):
            if place > last and (cells := self.link_cells(place, state.case)):
                yield last, place, rules.not_measured(cells[0], self.failures.get(place, cells[0].note))

    def _search_broken_ends(self, state: CaseState) -> None:
        """Between a broken end of the line and the nearest commit that runs, more commits may run. Look for them."""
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
        """Halve a link with a suspected change until it spans one commit, and then have that commit checked."""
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
        """Whether the cell has a verdict, or was suspect in the narrowest link around this one too.

        Among many cells, one always looks suspect by chance, and following each would measure every commit.
        """
        around = [ends for ends in self._links if ends[0] <= low and high <= ends[1] and ends != (low, high)]
        if has_changed(cell) or not around:
            return True
        narrowest = self._links[min(around, key=lambda ends: (ends[1] - ends[0], ends))]
        wider_cells = [wider for wider in narrowest.by_case.get(cell.case, ()) if wider.metric == cell.metric]
        return any(rules.is_suspect(wider) or not wider.has_change for wider in wider_cells)

    def _confirm(self, state: CaseState, low: int, high: int, suspect: Result) -> None:
        """Make a step of a link's suspect cell, if its check agrees. Until there is a check, it is undecided."""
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
        """The pair's newest result with the case and metric of `like`, and that cell of it.

        If there is none, it is requested, unless the pair has been tried and does not run.
        """
        for result in reversed(self.results.by_pair.get(pair, ())):
            for cell in result.by_case.get(like.case, ()):
                if cell.metric == like.metric:
                    return result, cell
        latest = self.results.latest(pair)
        if latest is None or latest.cells:
            state.requests.append(MeasurementRequest(pair, (like.case, like.metric)))
        return None
