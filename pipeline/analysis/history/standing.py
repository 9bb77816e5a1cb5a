"""The readings of one track that still count, after later ones have replaced or completed earlier ones."""

from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import replace

from pipeline.model.history import Pair, Reading
from pipeline.model.report import Result
from pipeline.model.runs import Case


class StandingReadings:
    """A new reading of a pair replaces the old one, with two exceptions.

    Checks of one pair may be about different cells, so they all stay. And a repeated link replaces only the cells that
    it was asked to settle, so that a noisy night cannot take back what an earlier night has decided.
    """

    def __init__(self, readings: Iterable[Reading] = ()) -> None:
        self.by_pair: dict[Pair, list[Reading]] = {}
        """Oldest first. No list is empty."""
        self.repeats: Counter[Pair] = Counter()
        """How often each link has been repeated, with or without success."""
        self._repeated_cells: dict[Pair, set[tuple[Case, str]]] = {}
        for reading in readings:
            self.add(reading)

    def add(self, reading: Reading) -> None:
        pair = reading.pair
        if reading.is_repeat:
            self._add_repeat(reading)
        elif pair.purpose in ("check", "code"):
            self.by_pair.setdefault(pair, []).append(reading)
        else:
            self.by_pair[pair] = [reading]
            self._repeated_cells.pop(pair, None)

    def keep_only(self, is_kept: Callable[[Reading], bool]) -> None:
        self.by_pair = {pair: kept for pair, own in self.by_pair.items() if (kept := list(filter(is_kept, own)))}

    def is_repeated(self, link: Pair, result: Result) -> bool:
        """Whether this cell of the link comes from a repeat."""
        return _cell(result) in self._repeated_cells.get(link, ())

    def _add_repeat(self, repeat: Reading) -> None:
        link = repeat.pair
        if link not in self.by_pair:
            # The reading that it completes is outdated or damaged, so the whole link is measured anew.
            return
        self.repeats[link] += 1
        fresh = {_cell(result): result for result in repeat.results if result.has_change}
        (earlier,) = self.by_pair[link]
        merged = tuple(fresh.get(_cell(result), result) for result in earlier.results)
        self.by_pair[link] = [replace(earlier, results=merged)]
        self._repeated_cells.setdefault(link, set()).update(fresh)
        # The checks so far have left these cells undecided. If the repeat finds a change, it needs a new check.
        check = link._replace(purpose="check")
        for reading in self.by_pair.pop(check, ()):
            if others := tuple(result for result in reading.results if _cell(result) not in fresh):
                self.add(replace(reading, results=others))


def _cell(result: Result) -> tuple[Case, str]:
    return result.case, result.metric
