"""Counter files, in the wide form (a row per dispatch) and the long form (a row per dispatch and counter).

They can be far larger than memory, so only running totals are kept.
"""

import re
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from itertools import chain, islice
from operator import itemgetter
from pathlib import Path
from statistics import median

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
# One counter that sums up whichever level counter was collected in the same pass.
_ACCUMULATOR = "SQ_ACCUM_PREV_HIRES"
_LEVEL_FILE = re.compile(r"SQC?_\w*LEVEL\w*?(?=(?:_ACCUM)?\.csv)")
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
class _Sighting:
    """One dispatch, over all the passes."""

    id: int | None
    gpu: int | None
    start: float | None
    durations: list[float] = field(default_factory=list)
    weights: list[int] = field(default_factory=list)

    def dispatch(self) -> Dispatch:
        # As rocprof-compute has it: the median over the rows, so a pass with more counters weighs more.
        rows = Counter[float]()
        for length, weight in zip(self.durations, self.weights, strict=True):
            rows[length] += weight
        length_ns = None if not rows else self.durations[0] if len(rows) == 1 else median(rows.elements())
        # Each pass has its own clock, so no start time goes with a median.
        return Dispatch(self.id, self.gpu, length_ns, self.start if len(self.durations) == 1 else None)


class Tally:
    """What the files of one workload hold together."""

    def __init__(self) -> None:
        self.totals: dict[str, dict[str, Totals]] = defaultdict(dict)
        """By kernel, then by counter or key of `LAUNCH`."""
        self.counters: dict[str, None] = {}
        self.is_long = False
        self.rounded: list[str] = []
        """A note for each file whose timestamps are of no use."""
        self._sightings: dict[tuple[str, str, int], _Sighting] = {}

    def dispatches(self) -> dict[str, list[Dispatch]]:
        found = defaultdict(list)
        for (kernel, _, _), sighting in self._sightings.items():
            found[kernel].append(sighting.dispatch())
        return found

    def read(self, path: Path, *, timed: bool) -> None:
        """Add the counters that no earlier file had; and if `timed`, the dispatches."""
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
            if sheet.rounded:
                self.rounded.append(
                    f"A spreadsheet has rounded the timestamps in {path.name}, as in {sheet.rounded}, so they "
                    "were not used. Its large counters may be rounded too."
                )

    def _read_wide(self, sheet: Sheet, timed: bool) -> None:
        titles, rows = set(sheet.titles), sheet.rows()
        first = list(islice(rows, 1))
        columns = {}
        for place, title in enumerate(sheet.titles):
            stem = _JOIN_SUFFIX.sub("", title)
            repeated = stem != title and stem in titles
            name = _counter_name(title, sheet.path)
            is_text = first and _WORDS.match(first[0][place]) and not _BLOCK_COUNTER.match(name)
            identifies = _JOIN_SUFFIX.sub("", sheet.keys[place]) in _NOT_COUNTERS
            if name and not (repeated or is_text or identifies or name in self.counters):
                columns[name] = place
        self.counters.update(dict.fromkeys(columns))
        turns = Counter[tuple[str, str]]()
        for row in chain(first, rows):
            totals = self.totals[row[sheet.places["kernel_name"]].strip()]
            for name, place in columns.items():
                _add(totals, name, sheet.number(row[place]))
            if timed:
                _time(self._sighting(sheet, row, turns), sheet, row)

    def _read_long(self, sheet: Sheet, timed: bool) -> None:
        if missing := [key for key in ("counter_value", "dispatch_id") if key not in sheet.places]:
            raise sheet.error(f"has Counter_Name, but not the column {missing[0].title()}.")
        keys = ("kernel_name", "dispatch_id", "grid_size", "start_timestamp", "end_timestamp")
        identity = itemgetter(*(sheet.places.get(key, sheet.places["dispatch_id"]) for key in keys))
        name_at, value_at = sheet.places["counter_name"], sheet.places["counter_value"]
        names: dict[str, str] = {}
        turns = Counter[tuple[str, str]]()
        seen: dict[tuple[str, ...], _Sighting] = {}
        last, totals, weights = None, {}, [0]
        for row in sheet.rows():
            if (now := identity(row)) != last:
                last, totals, weights = now, self.totals[now[0].strip()], [0]
                if timed:
                    if (key := tuple(map(str.strip, now[:3]))) not in seen:
                        seen[key] = self._sighting(sheet, row, turns)
                    if _time(seen[key], sheet, row):
                        weights = seen[key].weights
            else:
                weights[-1] += 1
            if (title := row[name_at]) not in names:
                name = _counter_name(title.strip(), sheet.path)
                names[title] = "" if name in self.counters else name
            if name := names[title]:
                _add(totals, name, sheet.number(row[value_at]))
        self.counters.update(dict.fromkeys(filter(None, names.values())))

    def _sighting(self, sheet: Sheet, row: list[str], turns: Counter[tuple[str, str]]) -> _Sighting:
        """Ids can differ from pass to pass, so a dispatch is known by its turn among its like."""
        kind = (_cell(sheet, row, "kernel_name"), _cell(sheet, row, "grid_size"))
        turns[kind] += 1
        key = (*kind, turns[kind])
        if key not in self._sightings:
            number, gpu = (
                sheet.number(_cell(sheet, row, name).removeprefix("Agent ")) for name in ("dispatch_id", "gpu_id")
            )
            start = sheet.whole(_cell(sheet, row, "start_timestamp"))
            self._sightings[key] = _Sighting(parts.whole(number), parts.whole(gpu), start or None)
            for name in LAUNCH:
                _add(self.totals[kind[0]], name, sheet.number(_cell(sheet, row, name)))
        return self._sightings[key]


def _cell(sheet: Sheet, row: list[str], key: str) -> str:
    return row[sheet.places[key]].strip() if key in sheet.places else ""


def _time(sighting: _Sighting, sheet: Sheet, row: list[str]) -> bool:
    start, end = (sheet.whole(_cell(sheet, row, key)) for key in ("start_timestamp", "end_timestamp"))
    length = parts.duration(start, end) if start or began_at_zero(end or 0) else None
    if length is not None:
        sighting.durations.append(length)
        sighting.weights.append(1)
    return length is not None


def _add(totals: dict[str, Totals], name: str, value: float | None) -> None:
    if value is not None:
        if name in totals:
            totals[name].add(value)
        else:
            totals[name] = Totals(1, value, value, value)


def _counter_name(title: str, path: Path) -> str:
    """Empty for an accumulator in a merged file, where nothing says what it summed."""
    if _BLOCK_COUNTER.match(title):
        title = _REDUCTION.sub(lambda suffix: suffix[0].lower(), title.upper().replace(" ", "_"))
    if title != _ACCUMULATOR:
        return title
    level = _LEVEL_FILE.search(path.name)
    return f"{level[0]}_ACCUM" if level else ""
