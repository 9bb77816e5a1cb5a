"""Reads counter files, in the wide form (a row per dispatch) and the long form (a row per dispatch and counter).

A dispatch is one launch of a kernel. A GPU can only collect a few counters at once, so rocprof-compute runs the program
several times, and each such run is a pass. The files can be far larger than memory, so only running totals are kept.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from itertools import chain, islice
from operator import itemgetter
from pathlib import Path
from statistics import median
from typing import NamedTuple

from pipeline.model.workloads import Dispatch
from pipeline.readers.clocks import began_at_zero
from pipeline.readers.sheet import Sheet
from pipeline.readers.workloads import parts
from variants.system.errors import UsageError

LAUNCH = {
    "grid_size": "Grid Size",
    "workgroup_size": "Workgroup Size",
    "lds_per_workgroup": "LDS per Workgroup",
    "scratch_per_workitem": "Scratch per Work-item",
    "arch_vgpr": "VGPRs",
    "accum_vgpr": "AGPRs",
    "sgpr": "SGPRs",
}
_NOT_COUNTERS = {
    *LAUNCH,
    *("", "dispatch_id", "kernel_name", "kernel_id", "gpu_id", "queue_id", "queue-id", "queue-index", "pid", "tid"),
    *("wave_size", "sig", "obj", "correlation_id", "guid", "xcc_index", "node", "key", "lds", "scr", "vgpr", "fbar"),
    *("start_timestamp", "end_timestamp", "dispatchns", "completens", "durationns", "unnamed:", "index"),
}
# This counter accumulates the *_LEVEL counter that was collected in the same pass. The file's name says which one.
_ACCUMULATOR = "SQ_ACCUM_PREV_HIRES"
_LEVEL_FILE = re.compile(r"SQC?_\w*LEVEL\w*?(?=(?:_ACCUM)?(?:_\d+)?\.csv)")
BLOCKS = {
    "CPC": "Command processor, packet processor",
    "CPF": "Command processor, fetcher",
    "GRBM": "Whole-GPU clocks",
    "SPI": "Workgroup manager",
    "SQ": "Sequencer",
    "SQC": "Instruction and scalar caches",
    "TA": "Address processing unit",
    "TCC": "L2 cache",
    "TCP": "Vector L1 cache",
    "TD": "Data return path",
}
_BLOCK_COUNTER = re.compile(f"(?:{'|'.join(BLOCKS)})[_ ]", re.IGNORECASE)
_REDUCTION = re.compile(r"_(?:SUM|AVR|MIN|MAX)$")
_WORDS = re.compile(r"\s*(?!nan|n/a)[a-z]", re.IGNORECASE)
_JOIN_SUFFIX = re.compile(r"_\d+$")
_LaunchCounts = Counter[tuple[str, object]]
_DispatchKey = tuple[str, object, int]


@dataclass(slots=True)
class Totals:
    count: int
    sum: float
    min: float
    max: float

    def add(self, value: float) -> None:
        self.count += 1
        self.sum += value
        if value < self.min:
            self.min = value
        elif value > self.max:
            self.max = value


@dataclass(slots=True)
class _DispatchTimes:
    """The durations of one dispatch, one from each pass. A duration's weight is the number of rows that gave it."""

    id: int | None
    gpu: int | None
    start: float | None
    durations: list[float] = field(default_factory=list)
    weights: list[int] = field(default_factory=list)

    def add(self, duration_ns: float | None) -> bool:
        """Adds one pass's duration, and returns whether there was one."""
        if duration_ns is not None:
            self.durations.append(duration_ns)
            self.weights.append(1)
        return duration_ns is not None

    def dispatch(self) -> Dispatch:
        # rocprof-compute takes the median over the rows, so a pass with more counters weighs more. We do the same.
        rows = Counter[float]()
        for length, weight in zip(self.durations, self.weights, strict=True):
            rows[length] += weight
        length_ns = None if not rows else self.durations[0] if len(rows) == 1 else median(rows.elements())
        # Each pass has its own clock, so no start time goes with a median.
        return Dispatch(self.id, self.gpu, length_ns, self.start if len(self.durations) == 1 else None)


class CountedDispatch(NamedTuple):
    """One dispatch in one pass, with the values of its counters."""

    kernel: str
    dispatch: Dispatch
    launch: Mapping[str, float | None]
    """The sizes of the launch, by the keys of `LAUNCH`."""
    counters: Mapping[str, float]


class Tally:
    """Running totals over all counter files of one workload."""

    def __init__(self) -> None:
        self.totals: dict[str, dict[str, Totals]] = defaultdict(dict)
        """The totals by kernel, and then by the name of a counter or a key of `LAUNCH`."""
        self.counters: dict[str, None] = {}
        self.is_long = False
        self.notes: list[str] = []
        """Warnings about parts of the files that could not be used."""
        self._dispatch_times: dict[_DispatchKey, _DispatchTimes] = {}

    def dispatches(self) -> dict[str, list[Dispatch]]:
        found = defaultdict(list)
        for (kernel, _, _), times in self._dispatch_times.items():
            found[kernel].append(times.dispatch())
        return found

    def read(self, path: Path, *, timed: bool) -> None:
        """Adds a file's counters, unless an earlier file had them. If `timed`, it adds the dispatches' times too."""
        with parts.open_csv(path, "kernel_name") as sheet:
            if not sheet.titles:
                raise UsageError(
                    f"{path} has no header with the column Kernel_Name, which a counter file starts with. "
                    "Copy or record the workload again."
                )
            if "counter_name" in sheet.places:
                self.is_long = True
                self._read_long(sheet, timed)
            else:
                self._read_wide(sheet, timed)
            self.notes += rounding_note(sheet)

    def add_pass(self, dispatches: Iterable[CountedDispatch]) -> None:
        """Adds one pass's dispatches with their times, and those of their counters that no earlier pass had.

        This takes the place of `read` where a pass is spread over several files.
        """
        launch_counts, earlier = _LaunchCounts(), set(self.counters)
        for kernel, dispatch, launch, counters in dispatches:
            key = _next_key(launch_counts, kernel, launch.get("grid_size"))
            times = self._dispatch_times.get(key) or self._add_dispatch(key, dispatch, launch)
            times.add(dispatch.duration_ns)
            for name in counters.keys() - earlier:
                self.counters[name] = None
                _add(self.totals[kernel], name, counters[name])

    def _read_wide(self, sheet: Sheet, timed: bool) -> None:
        titles, rows = set(sheet.titles), sheet.rows()
        first = list(islice(rows, 1))
        columns = {}
        for place, title in enumerate(sheet.titles):
            stem = _JOIN_SUFFIX.sub("", title)
            repeated = stem != title and stem in titles
            name = counter_name(title, sheet.path)
            is_text = first and _WORDS.match(first[0][place]) and not _BLOCK_COUNTER.match(name)
            identifies = _JOIN_SUFFIX.sub("", sheet.keys[place]) in _NOT_COUNTERS
            if name and not (repeated or is_text or identifies or name in self.counters):
                columns[name] = place
        self.counters.update(dict.fromkeys(columns))
        launch_counts = _LaunchCounts()
        for row in chain(first, rows):
            totals = self.totals[row[sheet.places["kernel_name"]].strip()]
            for name, place in columns.items():
                _add(totals, name, sheet.number(row[place]))
            if timed:
                self._times_of(sheet, row, launch_counts).add(_duration(sheet, row))

    def _read_long(self, sheet: Sheet, timed: bool) -> None:
        if missing := [key for key in ("counter_value", "dispatch_id") if key not in sheet.places]:
            raise sheet.error(f"has Counter_Name, but not the column {missing[0].title()}.")
        keys = ("kernel_name", "dispatch_id", "grid_size", "start_timestamp", "end_timestamp")
        identity = itemgetter(*(sheet.places.get(key, sheet.places["dispatch_id"]) for key in keys))
        name_at, value_at = sheet.places["counter_name"], sheet.places["counter_value"]
        names: dict[str, str] = {}
        launch_counts = _LaunchCounts()
        seen: dict[tuple[str, ...], _DispatchTimes] = {}
        last, totals, weights = None, {}, [0]
        for row in sheet.rows():
            if (now := identity(row)) != last:
                last, totals, weights = now, self.totals[now[0].strip()], [0]
                if timed:
                    if (key := tuple(map(str.strip, now[:3]))) not in seen:
                        seen[key] = self._times_of(sheet, row, launch_counts)
                    if seen[key].add(_duration(sheet, row)):
                        weights = seen[key].weights
            else:
                weights[-1] += 1
            if (title := row[name_at]) not in names:
                name = counter_name(title.strip(), sheet.path)
                names[title] = "" if name in self.counters else name
            if name := names[title]:
                _add(totals, name, sheet.number(row[value_at]))
        self.counters.update(dict.fromkeys(filter(None, names.values())))

    def _times_of(self, sheet: Sheet, row: list[str], launch_counts: _LaunchCounts) -> _DispatchTimes:
        key = _next_key(launch_counts, _cell(sheet, row, "kernel_name"), _cell(sheet, row, "grid_size"))
        if key in self._dispatch_times:
            return self._dispatch_times[key]
        launch = {name: sheet.number(_cell(sheet, row, name)) for name in LAUNCH}
        return self._add_dispatch(key, dispatch_in(sheet, row), launch)

    def _add_dispatch(
        self, key: _DispatchKey, dispatch: Dispatch, launch: Mapping[str, float | None]
    ) -> _DispatchTimes:
        self._dispatch_times[key] = _DispatchTimes(dispatch.id, dispatch.gpu, dispatch.start_ns)
        for name, value in launch.items():
            _add(self.totals[key[0]], name, value)
        return self._dispatch_times[key]


def _next_key(launch_counts: _LaunchCounts, kernel: str, grid_size: object) -> _DispatchKey:
    """Counts a launch, and returns the key that the same dispatch has in every pass.

    Dispatch ids can differ between passes. So the key says that this is, say, the third launch of this kernel with
    this grid size.
    """
    launch_counts[kernel, grid_size] += 1
    return kernel, grid_size, launch_counts[kernel, grid_size]


def dispatch_in(sheet: Sheet, row: list[str]) -> Dispatch:
    number, gpu = (sheet.number(_cell(sheet, row, name).removeprefix("Agent ")) for name in ("dispatch_id", "gpu_id"))
    start = sheet.whole(_cell(sheet, row, "start_timestamp"))
    return Dispatch(parts.whole(number), parts.whole(gpu), _duration(sheet, row), start or None)


def rounding_note(sheet: Sheet) -> list[str]:
    note = (
        f"A spreadsheet has rounded the timestamps in {sheet.path.name}, as in {sheet.rounded}, so they were not "
        "used. Its large counters may be rounded too."
    )
    return [note] if sheet.rounded else []


def _cell(sheet: Sheet, row: list[str], key: str) -> str:
    return row[sheet.places[key]].strip() if key in sheet.places else ""


def _duration(sheet: Sheet, row: list[str]) -> float | None:
    start, end = (sheet.whole(_cell(sheet, row, key)) for key in ("start_timestamp", "end_timestamp"))
    return parts.duration(start, end) if start or began_at_zero(end or 0) else None


def _add(totals: dict[str, Totals], name: str, value: float | None) -> None:
    if value is not None:
        if name in totals:
            totals[name].add(value)
        else:
            totals[name] = Totals(1, value, value, value)


def counter_name(title: str, path: Path) -> str:
    """A column's title as current rocprof-compute spells the counter: 'tcc hit sum' gives TCC_HIT_sum.

    The counter `_ACCUMULATOR` is named after the level counter in the file's name. Without one, the result is empty.
    """
    if _BLOCK_COUNTER.match(title):
        title = _REDUCTION.sub(lambda suffix: suffix[0].lower(), title.upper().replace(" ", "_"))
    if title != _ACCUMULATOR:
        return title
    level = _LEVEL_FILE.search(path.name)
    return f"{level[0]}_ACCUM" if level else ""
