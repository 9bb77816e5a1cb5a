"""Which commits a run starts from, and how the pairs that it wants are put into experiments."""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import get_args

from pipeline.analysis.history import repeats, rules, sampling
from pipeline.analysis.history.failures import intermittent_failures
from pipeline.analysis.history.standing import StandingReadings
from pipeline.analysis.history.survey import Survey, Wish, by_track
from pipeline.analysis.verdicts.results import compare
from pipeline.model.history import Purpose, Reading, Track
from pipeline.model.report import Result
from pipeline.model.runs import Case, Plan, Recording

# A commit that fails in some runs only is tried on later nights, until it has failed in this many experiments.
_MOST_FAILED_EXPERIMENTS = 3


@dataclass
class Meeting:
    """Commits that take turns in one experiment. A commit in two pairs is then run only once per round."""

    purpose: Purpose
    tracks: tuple[Track, ...]
    pairs: list[tuple[str, str]]
    cells: frozenset[tuple[Case, str]] = field(default_factory=frozenset)
    """The cases and metrics that it is about; empty for all."""
    rate_share: float = 1.0
    is_repeat: bool = False
    """Whether its pairs are links that earlier runs have left undecided."""

    @property
    def commits(self) -> list[str]:
        return list(dict.fromkeys(commit for pair in self.pairs for commit in pair))

    def without(self, commits: Collection[str]) -> "Meeting":
        return replace(self, pairs=[pair for pair in self.pairs if not any(one in commits for one in pair)])

    def wanting_rounds(self, results: Sequence[Result]) -> list[Result]:
        return rules.wanting_rounds(self.purpose, results, is_repeat=self.is_repeat)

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
        """With `retry`, all that failed or stayed undecided is measured again, however much that is."""
        self._line, self._releases, self._all = line, releases, list(stored)
        self._standing: dict[Track, StandingReadings] = {}
        self._sampled: dict[Track, list[int]] = {}
        self._asked: set[Wish] = set()
        """Measurements already requested in this run. One that failed is not requested again."""
        self._in_gaps: dict[Track, list[int]] = {}
        self._repeats: list[Wish] = []
        """These two are what earlier runs have left open. They wait until `go_back` is called."""
        self._has_gone_back = False
        places, grouped = {commit: place for place, commit in enumerate(line)}, by_track(stored)
        for track in tracks:
            every = grouped.get(track, [])
            judged = [rules.under_plan(reading, plan) for reading in every]
            standing = self._standing[track] = StandingReadings(filter(None, judged))
            before_dropping = list(standing.by_pair)
            good = set(Survey(track, line, standing).measured)
            standing.keep_only(_is_settled if retry else _is_believed(places, good, _worth_another_try(every)))
            outdated = [reading.pair for reading, again in zip(every, judged, strict=True) if again is None]
            spanning = [*outdated, *(before_dropping if retry else standing.by_pair)]
            self._sampled[track], self._in_gaps[track] = sampling.choose(places, spanning, most_commits)
            # A link across a gap that is about to be filled needs no repeat.
            filled = Survey(track, line, standing, [*self._sampled[track], *self._in_gaps[track]])
            self._repeats += repeats.wishes(filled, None if retry else most_commits)

    def surveys(self) -> list[Survey]:
        grouped = by_track(self._all)
        return [
            Survey(track, self._line, standing, self._sampled[track], intermittent_failures(grouped.get(track, ())))
            for track, standing in self._standing.items()
        ]

    def add(self, reading: Reading) -> None:
        self._standing[reading.pair.track].add(reading)
        self._all.append(reading)

    def go_back(self) -> None:
        """From now on, also plan for the gaps and the undecided changes that earlier runs have left."""
        self._has_gone_back = True
        for track, places in self._in_gaps.items():
            self._sampled[track] = sorted({*self._sampled[track], *places})

    def next_meetings(self, most_commits: int) -> list[Meeting]:
        """All that can be measured now, at once or in any order. None are left when this run has done its part.

        The new commits come first, so that a night with a time limit gets to them however much is left from before.
        """
        wishes = [wish for survey in self._surveys_to_plan() for wish in survey.wishes(self._releases)]
        wishes += self._repeats if self._has_gone_back else []
        for purpose in get_args(Purpose):
            if own := [wish for wish in wishes if wish.pair.purpose == purpose and wish not in self._asked]:
                self._asked.update(own)
                meetings = _meetings(own, most_commits if purpose in ("link", "anchor") else 2)
                for place, meeting in enumerate(meetings):
                    if purpose == "check":
                        meeting.rate_share = rules.rate_share(self._all, place)
                    elif purpose == "drift":
                        meeting.rate_share = rules.DRIFT_SHARE / len(meetings)
                return meetings
        if self._has_gone_back:
            return []
        self.go_back()
        return self.next_meetings(most_commits)

    def _surveys_to_plan(self) -> list[Survey]:
        """Without the intermittent failures, which take a pass over all readings and change no wish."""
        return [Survey(track, self._line, own, self._sampled[track]) for track, own in self._standing.items()]


def _worth_another_try(readings: Sequence[Reading]) -> set[str]:
    """The commits that are known to run at times, and have not failed too often."""
    counts = Counter((failure.commit, failure.case) for failure in intermittent_failures(readings))
    given_up = {commit for (commit, _), count in counts.items() if count >= _MOST_FAILED_EXPERIMENTS}
    return {commit for commit, _ in counts} - given_up


def _is_believed(places: Mapping[str, int], good: set[int], may_run: Collection[str]) -> Callable[[Reading], bool]:
    """A failure may not recur if no later commit has run, or if the same one has run at another time."""
    last_good = max(good, default=-1)

    def is_kept(reading: Reading) -> bool:
        _, purpose, _, after = reading.pair
        if purpose == "code" or any(result.has_change for result in reading.results):
            return True
        has_run = [places.get(commit) in good or commit in may_run for commit in reading.troubles]
        return purpose == "link" and places.get(after, -1) <= last_good and not (has_run and all(has_run))

    return is_kept


def _is_settled(reading: Reading) -> bool:
    """An undecided link or check is kept here, since `repeats` measures just its undecided cells again."""
    has_failed = reading.troubles or any(result.verdict == "failed" for result in reading.results)
    is_open = reading.pair.purpose in ("code", "drift") and any(map(rules.is_open, reading.results))
    return not (has_failed or is_open)


def _meetings(wishes: Sequence[Wish], most_commits: int) -> list[Meeting]:
    grouped: dict[tuple[str, str, bool], list[Wish]] = defaultdict(list)
    for wish in wishes:
        grouped[wish.pair.before, wish.pair.after, wish.is_repeat].append(wish)
    meetings: list[Meeting] = []
    for (before, after, is_repeat), own in grouped.items():
        tracks = tuple(dict.fromkeys(wish.pair.track for wish in own))
        cells = frozenset(wish.cell for wish in own if wish.cell)
        last = meetings[-1] if meetings else None
        is_alike = last and (last.tracks, last.cells, last.is_repeat) == (tracks, cells, is_repeat)
        if last and is_alike and before in last.commits and len({*last.commits, after}) <= most_commits:
            last.pairs.append((before, after))
        else:
            meetings.append(Meeting(own[0].pair.purpose, tracks, [(before, after)], cells, is_repeat=is_repeat))
    return meetings
