"""Combines the states of all task series into the `History` that reports show."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace

from pipeline.analysis.history import curve
from pipeline.analysis.history.state import CaseState, SeriesState
from pipeline.model.commits import Commit
from pipeline.model.history import Announced, Broken, CommitChange, Gap, History, LevelCurve, Point, Step
from pipeline.model.report import Result
from pipeline.model.runs import Case


def conclude(
    commits: Sequence[Commit],
    states: Sequence[SeriesState],
    releases: Mapping[str, Commit],
    announced: Collection[Announced],
) -> History:
    """Return the history that the states of all series add up to.

    `releases` is keyed by the names that the user gave. `announced` has the steps that earlier runs have reported.
    """
    case_states = [case_state for state in states for case_state in state.cases]
    steps = [
        Step(commits[high], commits[low], tuple(commits[low + 1 : high]), cell, check, origin)
        for case_state in case_states
        for low, high, cell, check, origin in case_state.steps
    ]
    steps = [replace(step, is_new=step.key not in announced) for step in steps]
    undecided = [
        CommitChange(commits[low], commits[high], cell)
        for case_state in case_states
        for low, high, cell in case_state.undecided
    ]
    gaps = _gaps(states, commits)
    working = {place for state in states for place in state.working}
    links = [ends for state in states for ends in state.compared]
    # The start needs no earlier commit: it is what the others are compared with.
    compared = {high for _, high in links} | {low for low, _ in links if low == 0}
    in_gaps = {commit.id for gap in gaps for commit in gap.commits}
    return History(
        commits=tuple(commits),
        measured=frozenset(commits[place].id for place in compared) - in_gaps,
        steps=tuple(sorted(steps, key=lambda step: _rank(step.result))),
        drifts=tuple(drift for state in states for drift in _drifts(state, commits, releases)),
        undecided=tuple(sorted(undecided, key=lambda change: -change.result.extent)),
        broken=tuple(_broken(states, commits)),
        curves=tuple(level_curve for state in states for level_curve in _curves(state)),
        gaps=tuple(gaps),
        uncompared=frozenset(commits[place].id for place in working - compared - {0}),
    )


def _rank(step: Result) -> tuple[bool, bool, float]:
    return step.verdict != "worse", not step.counts, -step.extent


def _drifts(state: SeriesState, commits: Sequence[Commit], releases: Mapping[str, Commit]) -> Iterator[CommitChange]:
    names = {
        release.id: " = ".join(name for name in releases if releases[name] == release) for release in releases.values()
    }
    by_id = {commit.id: commit for commit in (*commits, *releases.values())}
    for pair in state.drift_pairs(list(names)):
        if result := state.results.latest(pair):
            not_run = (cell for case_state in state.cases for cell in state.cells(result, case_state.case))
            for cell in result.cells or not_run:
                yield CommitChange(by_id[pair.before], by_id[pair.after], cell, names.get(pair.before, ""))


def _gaps(states: Sequence[SeriesState], commits: Sequence[Commit]) -> list[Gap]:
    """Return the ranges of unmeasured commits, the widest first, each with the cases that lack it.

    Gaps differ between tests: a test that was added later may have only a sample of the commits that others have in
    full.
    """
    cases: dict[tuple[int, int], list[Case]] = defaultdict(list)
    for state in states:
        for ends in state.gaps():
            cases[ends].append(state.series.case)
    widest_first = sorted(cases, key=lambda ends: (ends[0] - ends[1], -ends[1]))
    return [Gap(tuple(commits[first : last + 1]), tuple(cases[first, last])) for first, last in widest_first]


def _broken(states: Sequence[SeriesState], commits: Sequence[Commit]) -> Iterator[Broken]:
    """One entry for each commit and reason, with all the cases that failed for that reason."""
    cases: dict[tuple[int, str, bool], dict[Case, None]] = defaultdict(dict)
    for state in states:
        working = set(state.working)
        for (place, case), reason in state.intermittent.items():
            cases[place, reason, True][case] = None
        for case_state in state.cases:
            case = case_state.case
            for place in sorted(set(case_state.broken).difference(state.intermittent_places(case))):
                if place not in working:
                    cases[place, state.failures.get(place, "it gave no value"), False][state.series.case] = None
                elif failed := [cell for cell in state.link_cells(place, case) if cell.verdict == "failed"]:
                    cases[place, failed[0].note, False][case] = None
    for (place, reason, is_intermittent), own in sorted(cases.items(), key=lambda item: item[0]):
        yield Broken(commits[place], reason, tuple(own), is_intermittent)


def _curves(state: SeriesState) -> Iterator[LevelCurve]:
    direct, working = state.direct(), set(state.working)
    for case_state in state.cases:
        places = [place for place in case_state.places if place in working]
        # The direct results are against the series' first working commit. They do not apply to a benchmark that was
        # added later, whose curve starts at another commit.
        usable = direct if places[:1] == state.working[:1] else {}
        cells = [(place, cell) for place, result in usable.items() for cell in result.by_case.get(case_state.case, ())]
        yield from _curves_of(state, case_state, places, cells)


def _curves_of(
    state: SeriesState, case_state: CaseState, places: Sequence[int], direct_cells: Sequence[tuple[int, Result]]
) -> Iterator[LevelCurve]:
    """A curve for each metric of one case."""
    links_by_metric: dict[str, dict[int, Result]] = defaultdict(dict)
    for (place, metric), cell in case_state.changes.items():
        if curve.has_ratio(cell) or curve.is_around_zero(cell):
            links_by_metric[metric][place] = cell
    intermittent, gaps = tuple(state.intermittent_places(case_state.case)), tuple(state.gaps())
    broken = tuple(place for place in case_state.broken if place not in intermittent)
    for metric, links in links_by_metric.items():
        direct = {place: cell for place, cell in direct_cells if cell.metric == metric and curve.has_ratio(cell)}
        marks = tuple(
            Point(place, cell.estimate_pct or 0, cell.interval_pct or (0, 0), False) for place, cell in direct.items()
        )
        definition = next(iter(links.values())).definition
        points = tuple(curve.levels(places, links, direct))
        if len(points) < 2:
            continue
        drawn = {point.place for point in points}
        undecided = tuple(high for _, high, cell in case_state.undecided if cell.metric == metric and high in drawn)
        yield LevelCurve(case_state.case, definition, points, marks, broken, intermittent, undecided, gaps)
