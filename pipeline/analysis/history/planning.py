"""Which commits a run starts from, and how the pairs that it wants are put into experiments."""

from collections import defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import get_args

from pipeline.analysis.history import rules
from pipeline.analysis.history.survey import Survey, Wish, by_track
from pipeline.analysis.search import sample
from pipeline.analysis.verdicts.results import compare
from pipeline.model.history import Pair, Purpose, Reading, Track
from pipeline.model.report import Result
from pipeline.model.runs import Case, Plan, Recording


@dataclass
class Meeting:
    """Commits that take turns in one experiment. A commit in two pairs is then run only once per round."""

    purpose: Purpose
    tracks: tuple[Track, ...]
    pairs: list[tuple[str, str]]
    cells: frozenset[tuple[Case, str]] = field(default_factory=frozenset)
    """The cases and metrics that it is about; empty for all."""
    rate_share: float = 1.0

    @property
    def commits(self) -> list[str]:
        return list(dict.fromkeys(commit for pair in self.pairs for commit in pair))

    def without(self, commits: Collection[str]) -> "Meeting":
        return replace(self, pairs=[pair for pair in self.pairs if not any(one in commits for one in pair)])

    def cells_of(self, recording: Recording, before: str, after: str) -> list[Result]:
        """The results of one pair, given by the names of its sides."""
        sides = {side.name: side for side in recording.experiment.variants}
        experiment = replace(recording.experiment, variants=(sides[before], sides[after]))
        runs = tuple(run for run in recording.runs if run.variant in (before, after))
        results = compare(replace(recording, experiment=experiment, runs=runs))
        return [one for one in results if one.gates and (not self.cells or (one.case, one.metric) in self.cells)]


class Planner:
    def __init__(
        self,
        line: Sequence[str],
        tracks: Sequence[Track],
        stored: Sequence[Reading],
        plan: Plan,
        most_commits: int,
        *,
        releases: Sequence[str] = (),
        retry: bool = False,
    ) -> None:
        """With `retry`, whatever failed or stayed undecided is measured again."""
        self._line, self._releases, self._all = line, releases, list(stored)
        self._readings: dict[Track, list[Reading]] = {}
        self._sampled: dict[Track, list[int]] = {}
        self._asked: set[Wish] = set()
        """Whatever comes of a wish, one run tries it once."""
        places, grouped = {commit: place for place, commit in enumerate(line)}, by_track(stored)
        for track in tracks:
            every = grouped.get(track, [])
            judged = [rules.under_plan(reading, plan) for reading in every]
            latest = _latest([reading for reading in judged if reading])
            good = Survey(track, line, latest, ()).measured
            is_kept: Callable[[Reading], bool] = _is_settled if retry else _is_believed(places, set(good))
            self._readings[track] = list(filter(is_kept, latest))
            outdated = [reading for reading, again in zip(every, judged, strict=True) if again is None]
            spanning = [*outdated, *(latest if retry else self._readings[track])]
            self._sampled[track] = _sampled(places, spanning, most_commits)

    def surveys(self) -> list[Survey]:
        return [Survey(track, self._line, own, self._sampled[track]) for track, own in self._readings.items()]

    def add(self, reading: Reading) -> None:
        self._readings[reading.pair.track].append(reading)
        self._all.append(reading)

    def next_meetings(self, most_commits: int) -> list[Meeting]:
        """All that can be measured now, at once or in any order. None are left when the history is whole."""
        wishes = [wish for survey in self.surveys() for wish in survey.wishes(self._releases)]
        for purpose in get_args(Purpose):
            if own := [wish for wish in wishes if wish.pair.purpose == purpose and wish not in self._asked]:
                self._asked.update(own)
                meetings = _meetings(own, most_commits if purpose in ("link", "anchor") else 2)
                for place, meeting in enumerate(meetings):
                    shares = {"check": rules.rate_share(self._all, place), "drift": rules.DRIFT_SHARE / len(meetings)}
                    meeting.rate_share = shares.get(purpose, 1.0)
                return meetings
        return []


def _latest(readings: Sequence[Reading]) -> list[Reading]:
    """Without those that were measured again. Checks of one pair may be about different cells, so all stay."""
    last = {reading.pair: reading for reading in readings}
    return [one for one in readings if one is last[one.pair] or one.pair.purpose in ("check", "code")]


def _is_believed(places: Mapping[str, int], good: set[int]) -> Callable[[Reading], bool]:
    """A failure may have been the machine's if no later commit has run, or if the same one has run at another time."""
    last_good = max(good, default=-1)

    def is_kept(reading: Reading) -> bool:
        _, purpose, _, after = reading.pair
        if purpose == "code" or any(one.has_change for one in reading.results):
            return True
        has_run = bool(reading.troubles) and all(places.get(commit) in good for commit in reading.troubles)
        return purpose == "link" and places.get(after, -1) <= last_good and not has_run

    return is_kept


def _is_settled(reading: Reading) -> bool:
    is_link = reading.pair.purpose == "link"
    still_open = [one for one in reading.results if rules.is_open(one) and not (is_link and rules.is_suspect(one))]
    has_failed = reading.troubles or any(one.verdict == "failed" for one in reading.results)
    return not has_failed and (reading.pair.purpose == "anchor" or not still_open)


def _sampled(places: Mapping[str, int], readings: Sequence[Reading], most: int) -> list[int]:
    """The first commit, those of earlier links, and a sample of those that no link spans."""
    spans = [
        (places[pair.before], places[pair.after])
        for pair in (reading.pair for reading in readings)
        if pair.purpose == "link" and pair.before in places and pair.after in places
    ]
    covered = {place for low, high in spans for place in range(low + 1, high + 1)} if len(places) - 1 > most else ()
    lacking = [place for place in range(1, len(places)) if place not in covered]
    return sorted({0, *(place for span in spans for place in span), *sample(lacking, most)})


def _meetings(wishes: Sequence[Wish], most_commits: int) -> list[Meeting]:
    cells: dict[Pair, set[tuple[Case, str]]] = defaultdict(set)
    for wish in wishes:
        cells[wish.pair].update([wish.cell] if wish.cell else [])
    tracks: dict[tuple[str, str], list[Pair]] = defaultdict(list)
    for pair in cells:
        tracks[pair.before, pair.after].append(pair)
    meetings: list[Meeting] = []
    for ends, pairs in tracks.items():
        own = tuple(pair.track for pair in pairs)
        last = meetings[-1] if meetings else None
        if last and last.tracks == own and ends[0] in last.commits and len({*last.commits, *ends}) <= most_commits:
            last.pairs.append(ends)
        else:
            asked = frozenset(cell for pair in pairs for cell in cells[pair])
            meetings.append(Meeting(pairs[0].purpose, own, [ends], asked))
    return meetings
