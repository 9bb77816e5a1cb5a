"""The CPU time of one thread also changes when work only moves to another thread, or back.

Google Benchmark times the main thread unless it is told otherwise, and divides the author's rates by that time.
"""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

from pipeline.model.names import listing
from pipeline.model.report import Result
from pipeline.model.runs import Case, Recording

# A thread that computes for more of the time than this has handed nothing over.
_BUSY_SHARE = 0.9
# A counter is taken to be computed from the CPU time if it changed by as much, give or take this part.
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
        # A seeming gain hides nothing, so the real time answers for its case. A seeming loss may be a true one.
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
    """The cells of one case that only show how much of the work the main thread did, each with that of real time."""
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
    """Whether the CPU time changed by clearly more than the real time can have, and the thread waited on one side."""
    if real.verdict == cpu.verdict or not (real.interval_pct and real.baseline and real.value):
        return False
    least_share = min((cpu.baseline or 0) / real.baseline, (cpu.value or 0) / real.value)
    low, high = map(_logarithm, real.interval_pct)
    # On a busy machine the real time is noisy, and must not cast doubt on a CPU time that it only just misses.
    margin = _logarithm(real.threshold_pct) if real.verdict == "inconclusive" else 0.0
    return least_share < _BUSY_SHARE and not low - margin <= _logarithm(cpu.shown_pct) <= high + margin


def _logarithm(change_pct: float | None) -> float:
    return math.log(max(1 + (change_pct or 0) / 100, 1e-9))
