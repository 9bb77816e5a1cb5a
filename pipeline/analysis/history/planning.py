"""What one run of `history` measures, in which order, and which commits share an experiment."""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import get_args

from pipeline.analysis import intermittent
from pipeline.analysis.commit_groups import CommitGroup
from pipeline.analysis.history import repeats, rules, sampling
from pipeline.analysis.history.current_results import CurrentResults
from pipeline.analysis.history.state import MeasurementRequest, SeriesState
from pipeline.model.commits import PairResult, Purpose, TaskSeries
from pipeline.model.runs import Plan

# A commit that fails in some runs only is tried on later nights, until it has failed in this many experiments.
_MOST_FAILED_EXPERIMENTS = 3


class Planner:
    """Decides which commits to measure next.

    Call `next_groups`, measure the groups, `add` their results, and repeat until `next_groups` returns none.
    """

    def __init__(
        self,
        line: Sequence[str],
        all_series: Sequence[TaskSeries],
        stored: Sequence[PairResult],
        plan: Plan,
        most_commits: int,
        *,
        releases: Sequence[str] = (),
        retry: bool = False,
    ) -> None:
        """With `retry`, everything that failed or stayed undecided is measured again, without the usual limit."""
        self._line, self._releases, self._all_results = line, releases, list(stored)
        self._current: dict[TaskSeries, CurrentResults] = {}
        self._sampled: dict[TaskSeries, list[int]] = {}
        self._requested: set[MeasurementRequest] = set()
        """Measurements already requested in this run. One that failed is not requested again."""
        # The gaps and the undecided changes that earlier runs have left. They wait until `go_back` is called.
        self._in_gaps: dict[TaskSeries, list[int]] = {}
        self._repeats: list[MeasurementRequest] = []
        self._has_gone_back = False
        places, stored_of = {commit: place for place, commit in enumerate(line)}, _by_series(stored)
        for series in all_series:
            own = stored_of[series]
            rejudged = [rules.under_plan(result, plan) for result in own]
            current = self._current[series] = CurrentResults(filter(None, rejudged))
            before_dropping = list(current.by_pair)
            working = set(SeriesState(series, line, current).working)
            current.keep_only(_is_settled if retry else _is_believed(places, working, _worth_another_try(own)))
            outdated = [result.pair for result, again in zip(own, rejudged, strict=True) if again is None]
            measured_before = [*outdated, *(before_dropping if retry else current.by_pair)]
            self._sampled[series], self._in_gaps[series] = sampling.choose(places, measured_before, most_commits)
            # A link across a gap that is about to be filled needs no repeat.
            filled = SeriesState(series, line, current, [*self._sampled[series], *self._in_gaps[series]])
            self._repeats += repeats.requests(filled, None if retry else most_commits)

    def states(self) -> list[SeriesState]:
        """What is known of each series by now, for the conclusions."""
        results_of = _by_series(self._all_results)
        failures = {series: intermittent.across_experiments(results_of[series]) for series in self._current}
        return [
            SeriesState(series, self._line, current, self._sampled[series], failures[series])
            for series, current in self._current.items()
        ]

    def add(self, result: PairResult) -> None:
        self._current[result.pair.series].add(result)
        self._all_results.append(result)

    def go_back(self) -> None:
        """From now on, also plan for the gaps and the undecided changes that earlier runs have left."""
        self._has_gone_back = True
        for series, places in self._in_gaps.items():
            self._sampled[series] = sorted({*self._sampled[series], *places})

    def next_groups(self, most_commits: int) -> list[CommitGroup]:
        """Return the groups that can be measured now, at once or in any order. The list is empty when this run is done.

        New commits come first, so that a run with a time limit reaches them however much work earlier runs have left.
        """
        requests = self._open_requests()
        for purpose in get_args(Purpose):
            if own := [request for request in requests if request.pair.purpose == purpose]:
                self._requested.update(own)
                groups = _grouped(own, most_commits if purpose in ("link", "anchor") else 2)
                if purpose == "check":
                    shares = (rules.rate_share(self._all_results, number) for number in range(len(groups)))
                    return [replace(group, rate_share=share) for group, share in zip(groups, shares, strict=True)]
                if purpose == "drift":
                    return [replace(group, rate_share=rules.DRIFT_SHARE / len(groups)) for group in groups]
                return groups
        if self._has_gone_back:
            return []
        self.go_back()
        return self.next_groups(most_commits)

    def _open_requests(self) -> list[MeasurementRequest]:
        # These states are made without the intermittent failures. Finding those takes a pass over all results, and
        # would change no request.
        states = [SeriesState(series, self._line, own, self._sampled[series]) for series, own in self._current.items()]
        requests = [request for state in states for request in state.requests(self._releases)]
        requests += self._repeats if self._has_gone_back else []
        return [request for request in requests if request not in self._requested]


def _by_series(results: Sequence[PairResult]) -> Mapping[TaskSeries, list[PairResult]]:
    grouped = defaultdict(list)
    for result in results:
        grouped[result.pair.series].append(result)
    return grouped


def _worth_another_try(results: Sequence[PairResult]) -> set[str]:
    """Return the commits that fail only in some runs, and have not yet failed in too many experiments."""
    counts = Counter((failure.commit, failure.case) for failure in intermittent.across_experiments(results))
    given_up = {commit for (commit, _), count in counts.items() if count >= _MOST_FAILED_EXPERIMENTS}
    return {commit for commit, _ in counts} - given_up


def _is_believed(
    places: Mapping[str, int], working: set[int], may_run: Collection[str]
) -> Callable[[PairResult], bool]:
    """Return a filter that drops the stored failures which may not recur, so that their pairs are measured again.

    A failure may have been the machine's fault if no later commit has worked, or if the same commit worked at another
    time.
    """
    last_working = max(working, default=-1)

    def is_kept(result: PairResult) -> bool:
        _, purpose, _, after = result.pair
        if purpose == "code" or result.has_change:
            return True
        has_run = [places.get(commit) in working or commit in may_run for commit in result.failures]
        return purpose == "link" and places.get(after, -1) <= last_working and not (has_run and all(has_run))

    return is_kept


def _is_settled(result: PairResult) -> bool:
    """Whether --resume keeps a result. Undecided links and checks are kept, since the module `repeats` handles them."""
    has_failed = result.failures or any(cell.verdict == "failed" for cell in result.cells)
    is_open = result.pair.purpose in ("code", "drift") and any(map(rules.is_open, result.cells))
    return not (has_failed or is_open)


def _grouped(requests: Sequence[MeasurementRequest], most_commits: int) -> list[CommitGroup]:
    """Put requests that all have one purpose into groups of at most `most_commits` commits.

    A pair joins the previous group if its earlier commit is in that group, and both ask for the same series and cells.
    """
    by_commits: dict[tuple[str, str, bool], list[MeasurementRequest]] = defaultdict(list)
    for request in requests:
        by_commits[request.pair.before, request.pair.after, request.is_repeat].append(request)
    purpose = requests[0].pair.purpose
    groups: list[CommitGroup] = []
    for (before, after, is_repeat), own in by_commits.items():
        series = tuple(dict.fromkeys(request.pair.series for request in own))
        cells = frozenset(request.cell for request in own if request.cell)
        last = groups[-1] if groups else None
        is_alike = last and (last.series, last.cells, last.is_repeat) == (series, cells, is_repeat)
        if last and is_alike and before in last.commits and len({*last.commits, after}) <= most_commits:
            groups[-1] = replace(last, pairs=(*last.pairs, (before, after)))
        else:
            undecided = partial(rules.wanting_rounds, purpose, is_repeat=is_repeat)
            groups.append(CommitGroup(purpose, series, ((before, after),), undecided, cells, is_repeat=is_repeat))
    return groups
