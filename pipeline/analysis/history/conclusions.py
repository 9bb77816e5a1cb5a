"""A history as its reader gets it, from the surveys of its tracks."""

import math
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace

from pipeline.analysis.history import curve
from pipeline.analysis.history.survey import Survey, Trail
from pipeline.model.commits import Commit
from pipeline.model.history import Announced, Broken, Curve, Gap, History, Point, Span, Step
from pipeline.model.report import Result
from pipeline.model.runs import Case


def conclude(
    commits: Sequence[Commit],
    surveys: Sequence[Survey],
    releases: Mapping[str, Commit],
    announced: Collection[Announced],
) -> History:
    """`releases` go by the names that the user gave them."""
    trails = [(survey, trail) for survey in surveys for trail in survey.trails]
    steps = [
        Step(commits[one.high], commits[one.low], tuple(commits[one.low + 1 : one.high]), *one[2:])
        for _, trail in trails
        for one in trail.steps
    ]
    steps = [replace(step, is_new=step.key not in announced) for step in steps]
    undecided = [Span(commits[low], commits[high], one) for _, trail in trails for low, high, one in trail.undecided]
    gaps = _gaps(surveys, commits)
    with_values = {place for survey in surveys for place in survey.measured}
    links = [ends for survey in surveys for ends in survey.compared]
    # The start needs no earlier commit: it is what the others are compared with.
    compared = {high for _, high in links} | {low for low, _ in links if low == 0}
    return History(
        tuple(commits),
        frozenset(commits[place].id for place in compared).difference(
            commit.id for gap in gaps for commit in gap.commits
        ),
        tuple(sorted(steps, key=lambda step: _rank(step.result))),
        tuple(drift for survey in surveys for drift in _drifts(survey, commits, releases)),
        tuple(sorted(undecided, key=lambda span: -_extent(span.result))),
        tuple(_broken(surveys, commits)),
        tuple(one for survey in surveys for one in _curves(survey)),
        tuple(gaps),
        uncompared=frozenset(commits[place].id for place in with_values - compared - {0}),
    )


def _rank(step: Result) -> tuple[bool, bool, float]:
    return step.verdict != "worse", not step.counts, -_extent(step)


def _extent(result: Result) -> float:
    """A change from zero is larger than any percentage."""
    if result.shown_pct is None:
        return math.inf if result.difference else 0.0
    return abs(math.log1p(result.shown_pct / 100)) if result.shown_pct > -100 else math.inf


def _drifts(survey: Survey, commits: Sequence[Commit], releases: Mapping[str, Commit]) -> Iterator[Span]:
    names = {one.id: " = ".join(name for name in releases if releases[name] == one) for one in releases.values()}
    by_id = {commit.id: commit for commit in (*commits, *releases.values())}
    for pair in survey.drift_pairs(list(names)):
        if reading := survey.reading("drift", pair.before, pair.after):
            not_run = (one for trail in survey.trails for one in survey.results(reading, trail.case))
            for result in reading.results or not_run:
                yield Span(by_id[pair.before], by_id[pair.after], result, names.get(pair.before, ""))


def _gaps(surveys: Sequence[Survey], commits: Sequence[Commit]) -> list[Gap]:
    """Each test has its own: one that was added later is sampled where the others were measured whole."""
    cases: dict[tuple[int, int], list[Case]] = defaultdict(list)
    for survey in surveys:
        for ends in survey.gaps():
            cases[ends].append(survey.track.case)
    widest_first = sorted(cases, key=lambda ends: (ends[0] - ends[1], -ends[1]))
    return [Gap(tuple(commits[first : last + 1]), tuple(cases[first, last])) for first, last in widest_first]


def _broken(surveys: Sequence[Survey], commits: Sequence[Commit]) -> Iterator[Broken]:
    cases: dict[tuple[int, str, bool], dict[Case, None]] = defaultdict(dict)
    for survey in surveys:
        measured = set(survey.measured)
        for (place, case), reason in survey.intermittent.items():
            cases[place, reason, True][case] = None
        for trail in survey.trails:
            for place in sorted(set(trail.broken).difference(_intermittent(survey, trail))):
                if place not in measured:
                    reason = survey.troubles.get(place, "it gave no value")
                    cases[place, reason, False][survey.track.case] = None
                elif failed := [one for one in survey.link_results(place, trail.case) if one.verdict == "failed"]:
                    cases[place, failed[0].note, False][trail.case] = None
    for (place, reason, is_intermittent), own in sorted(cases.items(), key=lambda item: item[0]):
        yield Broken(commits[place], reason, tuple(own), is_intermittent)


def _intermittent(survey: Survey, trail: Trail) -> list[int]:
    """The places at which this case, or the whole command that yields it, failed in some runs only."""
    return sorted({place for place, case in survey.intermittent if case in (trail.case, survey.track.case)})


def _curves(survey: Survey) -> Iterator[Curve]:
    direct, measured = survey.direct(), set(survey.measured)
    for trail in survey.trails:
        posts = [post for post in trail.posts if post in measured]
        is_from_the_first = posts[:1] == survey.measured[:1]
        readings = {place: one.of.get(trail.case, ()) for place, one in direct.items() if is_from_the_first}
        yield from _curves_of(survey, trail, posts, readings)


def _curves_of(
    survey: Survey, trail: Trail, posts: Sequence[int], readings: Mapping[int, Sequence[Result]]
) -> Iterator[Curve]:
    by_metric: dict[str, dict[int, Result]] = defaultdict(dict)
    for (post, metric), result in trail.changes.items():
        if curve.has_ratio(result):
            by_metric[metric][post] = result
    intermittent, gaps = tuple(_intermittent(survey, trail)), tuple(survey.gaps())
    broken = tuple(place for place in trail.broken if place not in intermittent)
    for metric, links in by_metric.items():
        direct = {
            at: one for at, own in readings.items() for one in own if one.metric == metric and curve.has_ratio(one)
        }
        marks = [Point(at, one.estimate_pct or 0, one.interval_pct or (0, 0), False) for at, one in direct.items()]
        definition = next(iter(links.values())).definition
        points = tuple(curve.levels(posts, links, direct))
        undecided = tuple(high for _, high, result in trail.undecided if result.metric == metric and high in posts)
        yield Curve(trail.case, definition, points, tuple(marks), broken, intermittent, undecided, gaps)
