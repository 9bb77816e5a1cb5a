"""The results of one series that still count, after later ones have replaced or completed earlier ones."""

from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import replace

from pipeline.model.commits import CommitPair, PairResult
from pipeline.model.report import Result
from pipeline.model.runs import Case


class CurrentResults:
    """The results that still count for each pair of commits. A pair's new result replaces its old one.

    There are two exceptions. Results with the purpose `check` or `code` are all kept, since they may be about different
    cells. And a repeated link replaces only the cells that it was asked to settle, so that a noisy night cannot
    overturn what an earlier night decided.
    """

    def __init__(self, results: Iterable[PairResult] = ()) -> None:
        self.by_pair: dict[CommitPair, list[PairResult]] = {}
        """Each pair's results, oldest first. No list is empty."""
        self.repeats: Counter[CommitPair] = Counter()
        """How often each link has been repeated, with or without success."""
        self._repeated_cells: dict[CommitPair, set[tuple[Case, str]]] = {}
        for result in results:
            self.add(result)

    def add(self, result: PairResult) -> None:
        pair = result.pair
        if result.is_repeat:
            self._add_repeat(result)
        elif pair.purpose in ("check", "code"):
            self.by_pair.setdefault(pair, []).append(result)
        else:
            self.by_pair[pair] = [result]
            self._repeated_cells.pop(pair, None)

    def latest(self, pair: CommitPair) -> PairResult | None:
        return self.by_pair[pair][-1] if pair in self.by_pair else None

    def keep_only(self, is_kept: Callable[[PairResult], bool]) -> None:
        self.by_pair = {pair: kept for pair, own in self.by_pair.items() if (kept := list(filter(is_kept, own)))}

    def is_repeated(self, link: CommitPair, cell: Result) -> bool:
        """Whether this cell of the link comes from a repeat."""
        return _key(cell) in self._repeated_cells.get(link, ())

    def _add_repeat(self, repeat: PairResult) -> None:
        link = repeat.pair
        if link not in self.by_pair:
            # The result that this repeat would complete is outdated or damaged. Ignore the repeat: the whole link is
            # measured anew.
            return
        self.repeats[link] += 1
        fresh = {_key(cell): cell for cell in repeat.cells if cell.has_change}
        (earlier,) = self.by_pair[link]
        merged = tuple(fresh.get(_key(cell), cell) for cell in earlier.cells)
        self.by_pair[link] = [replace(earlier, cells=merged)]
        self._repeated_cells.setdefault(link, set()).update(fresh)
        # Remove the repeated cells from the earlier checks, which left them undecided. If the repeat finds a change,
        # that change then gets a new check.
        for check in self.by_pair.pop(link._replace(purpose="check"), ()):
            if others := tuple(cell for cell in check.cells if _key(cell) not in fresh):
                self.add(replace(check, cells=others))


def _key(cell: Result) -> tuple[Case, str]:
    return cell.case, cell.metric
