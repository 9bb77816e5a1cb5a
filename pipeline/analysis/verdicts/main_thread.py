"""Withholds verdicts on a main thread's CPU time where work seems only to have moved between threads.

Google Benchmark reports the CPU time of the main thread alone unless it is told otherwise, and divides a benchmark's
rates by that time. Moving work to another thread then looks like a gain, and moving it back like a loss.
"""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

from pipeline.model.names import listing
from pipeline.model.report import Result
from pipeline.model.runs import Case, Recording

# A main thread that is on the CPU for more than this share of the real time has handed no work to other threads.
_BUSY_SHARE = 0.9
# A benchmark's counter is taken to be computed from the CPU time if their changes agree to within this share.
_LIKENESS = 0.25
_NOTE = "it rests on the CPU time of the main thread alone, and work seems to have moved between threads"


def without_moved_work(recording: Recording, results: list[Result]) -> list[Result]:
    timed = {run.case for run in recording.runs if run.is_timed_by_main_thread}
    if not timed:
        return results
    cases: dict[tuple[Case, str], list[Result]] = defaultdict(list)
    for result in results:
        if result.case in timed:
            cases[result.case, result.variant].append(result)
    withheld = {
        # If this cell or the real time is `better`, no regression can be hidden, so the cell is minor and the real time
        # decides for the case. Otherwise an apparent loss may be real, and the cell counts as undecided.
        id(cell): _without_verdict(cell, is_minor="better" in (cell.verdict, real.verdict))
        for cells in cases.values()
        for cell, real in _misleading(cells)
    }
    return [withheld.get(id(result), result) for result in results]


def warnings(results: Sequence[Result]) -> Iterator[str]:
    if cases := list(dict.fromkeys(str(result.case) for result in results if result.obstacle == "moved_work")):
        yield (
            f"In {listing(cases)}, the CPU time of the main thread changed and the real time did not follow, as when "
            "work moves between threads. So that CPU time gets no verdict. To count all threads, give the benchmark "
            "MeasureProcessCPUTime()."
        )


def _without_verdict(cell: Result, *, is_minor: bool) -> Result:
    cell = replace(cell, verdict="inconclusive", spiky=False, note=_NOTE, obstacle="moved_work")
    return replace(cell, is_withheld=True, is_minor=is_minor)


def _misleading(cells: Sequence[Result]) -> Iterator[tuple[Result, Result]]:
    """Yields the cells of one case whose change only reflects work that moved between threads.

    These are the CPU time and the counters that seem to be computed from it. Each is paired with the real time's cell.
    """
    cpu = next((cell for cell in cells if cell.definition.part_of), None)
    real = next((cell for cell in cells if cpu and cell.metric == cpu.definition.part_of), None)
    if not (cpu and real and cpu.verdict in ("better", "worse") and _has_moved(cpu, real)):
        return
    yield cpu, real
    change = abs(_logarithm(cpu.shown_pct))
    for cell in cells:
        is_counter = cell is not cpu and cell is not real and not cell.definition.follows
        is_alike = abs(abs(_logarithm(cell.shown_pct)) - change) < _LIKENESS * change
        if is_counter and is_alike and cell.verdict == cpu.verdict:
            yield cell, real


def _has_moved(cpu: Result, real: Result) -> bool:
    """Returns whether work seems to have moved between threads.

    That is so if the change in CPU time lies outside the interval of the change in real time, and on at least one side
    the main thread spent part of its time waiting.
    """
    if real.verdict == cpu.verdict or not (real.interval_pct and real.baseline and real.value):
        return False
    least_share = min((cpu.baseline or 0) / real.baseline, (cpu.value or 0) / real.value)
    low, high = map(_logarithm, real.interval_pct)
    # On a busy machine the real time is noisy. If it is undecided, its interval is widened by the threshold, so that a
    # CPU time just outside the interval keeps its verdict.
    margin = _logarithm(real.threshold_pct) if real.verdict == "inconclusive" else 0.0
    return least_share < _BUSY_SHARE and not low - margin <= _logarithm(cpu.shown_pct) <= high + margin


def _logarithm(change_pct: float | None) -> float:
    return math.log(max(1 + (change_pct or 0) / 100, 1e-9))
