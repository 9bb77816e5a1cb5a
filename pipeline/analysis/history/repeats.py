"""Chooses which of the changes that earlier runs left undecided are measured again in this run."""

from collections import defaultdict

from pipeline.analysis.history import rules
from pipeline.analysis.history.state import MeasurementRequest, SeriesState
from pipeline.model.report import Result

# If not all undecided links fit into one run, one with a suspected change is repeated this many times as often as the
# others.
_TURNS_OF_A_SUSPECT = 4


def requests(state: SeriesState, most: int | None) -> list[MeasurementRequest]:
    """Return requests to measure up to `most` undecided links again, in the cells that can trip the gate.

    If `most` is None, every undecided cell of every link is requested.
    """
    undecided: dict[tuple[int, int], list[Result]] = defaultdict(list)
    for case_state in state.cases:
        awaited = {(request.pair.commits, request.cell) for request in case_state.requests}
        for low, high, cell in case_state.undecided:
            awaits_check = (state.pair("link", low, high).commits, (cell.case, cell.metric)) in awaited
            if not awaits_check and (cell.counts or most is None):
                undecided[low, high].append(cell)

    def urgency(ends: tuple[int, int]) -> tuple[float, float]:
        """Return a link's priority.

        Each repeat lowers it, so a link that is never decided does not block the others.
        """
        cells, tries = undecided[ends], 1 + state.results.repeats[state.pair("link", *ends)]
        turns = _TURNS_OF_A_SUSPECT if any(map(rules.is_suspect, cells)) else 1
        return turns / tries, max(abs(cell.shown_pct or 0) for cell in cells)

    chosen = sorted(undecided, key=urgency, reverse=True)[:most]
    return [
        MeasurementRequest(state.pair("link", *ends), (cell.case, cell.metric), is_repeat=True)
        for ends in sorted(chosen)
        for cell in undecided[ends]
    ]
