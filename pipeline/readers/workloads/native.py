"""The files of rocprof-compute's native collector, which split one pass of one process over several files.

`counters_PASS_PID.csv` has the counts by `dispatch_id`, `dispatch_PASS_PID.csv` each dispatch's times and `kernel_id`,
`kernel_symbols_PASS_PID.csv` the kernels' names, and `agents_PASS_PID.csv` the GPUs. Ids hold within one process only.
"""

import math
import re
from array import array
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from pipeline.model.names import plural
from pipeline.readers.sheet import Sheet
from pipeline.readers.workloads import parts
from pipeline.readers.workloads.counters import LAUNCH, CountedDispatch, Tally, counter_name, dispatch_in, rounding_note
from variants.system.errors import UsageError

COUNTERS = re.compile(r"counters_(?P<pass>.+)_\d+\.csv")
ANY_FILE = re.compile(r"(?:counters|dispatch|kernel_symbols|agents)_.+_\d+\.csv")
_NEEDED = ("dispatch", "kernel_symbols")


def is_complete(counters: Path) -> bool:
    return all(_sibling(counters, kind).is_file() for kind in _NEEDED)


def passes(files: Sequence[Path]) -> list[list[Path]]:
    """Groups the counter files by pass. A pass has one file for each process."""
    found = defaultdict(list)
    for path in files:
        if match := COUNTERS.match(path.name):
            found[match["pass"]].append(path)
    return list(found.values())


def tally(files: Sequence[Path]) -> Tally:
    found = Tally()
    for processes in passes(files):
        found.add_pass(dispatch for path in processes for dispatch in _process(path, found.notes))
    return found


def _sibling(counters: Path, kind: str) -> Path:
    """The file of another kind, such as dispatch, for the same pass and process as this counters file."""
    plain = counters.with_name(kind + counters.name.removeprefix("counters").removesuffix(".gz"))
    return plain if plain.is_file() else plain.with_name(f"{plain.name}.gz")


def _process(path: Path, notes: list[str]) -> Iterator[CountedDispatch]:
    """Yields the dispatches of the process whose counters file is `path`, in the order of their launch.

    Dispatches without counters are left out. A filter given to `rocprof-compute profile` causes those.
    """
    if absent := [other.name for kind in _NEEDED if not (other := _sibling(path, kind)).is_file()]:
        raise UsageError(
            f"{path} says nothing without {' and '.join(absent)} beside it. Copy the whole folder, or record it again."
        )
    dispatches = _dispatches(path, notes)
    sums = _sums(path, {number: place for place, number in enumerate(dispatches)}, notes)
    for place, dispatch in enumerate(dispatches.values()):
        if counters := {name: column[place] for name, column in sums.items() if not math.isnan(column[place])}:
            yield dispatch._replace(counters=counters)


def _dispatches(counters: Path, notes: list[str]) -> dict[int | None, CountedDispatch]:
    kernels, gpus = _kernels(_sibling(counters, "kernel_symbols")), _gpus(_sibling(counters, "agents"))
    found = {}
    with parts.open_csv(_sibling(counters, "dispatch"), "dispatch_id") as sheet:
        for row in _rows(sheet, "dispatch_id", "kernel_id"):
            if kernel := kernels.get(row[sheet.places["kernel_id"]].strip()):
                name, registers = kernel
                dispatch = dispatch_in(sheet, row)
                dispatch = replace(dispatch, gpu=gpus.get(dispatch.gpu, dispatch.gpu))
                found[dispatch.id] = CountedDispatch(name, dispatch, registers | _launch(sheet, row), {})
        notes += rounding_note(sheet)
    return {number: found[number] for number in sorted(found, key=lambda number: number or 0)}


def _kernels(path: Path) -> dict[str, tuple[str, dict[str, float | None]]]:
    """Each kernel's name and registers, by its id."""
    with parts.open_csv(path, "kernel_id") as sheet:
        return {
            row[sheet.places["kernel_id"]].strip(): (row[sheet.places["kernel_name"]].strip(), _launch(sheet, row))
            for row in _rows(sheet, "kernel_id", "kernel_name")
        }


def _gpus(path: Path) -> dict[int | None, int]:
    """Maps each GPU's node id to its number among the GPUs. Dispatches give the node id, which counts CPUs too."""
    if not path.is_file():
        return {}
    with parts.open_csv(path, "node_id") as sheet:
        nodes = {sheet.whole(row[sheet.places["node_id"]]) for row in _rows(sheet, "node_id")}
    return {node: place for place, node in enumerate(sorted(node for node in nodes if node is not None))}


def _sums(path: Path, places: Mapping[int | None, int], notes: list[str]) -> dict[str, Sequence[float]]:
    """For each counter, its value in each dispatch, or NaN. `places` maps a dispatch's id to its index in the values.

    The file has a row for each instance of a hardware block, and these rows are added up.
    """
    sums: dict[str, array[float]] = defaultdict(lambda: array("d", [math.nan]) * len(places))
    unknown_ids = set()
    with parts.open_csv(path, "counter_name") as sheet:
        rows = _rows(sheet, "counter_name", "dispatch_id", "counter_value")
        id_at, name_at, value_at = (sheet.places[key] for key in ("dispatch_id", "counter_name", "counter_value"))
        for row in rows:
            if (place := places.get(sheet.whole(row[id_at]))) is None:
                unknown_ids.add(row[id_at])
            elif (value := sheet.number(row[value_at])) is not None:
                column = sums[row[name_at]]
                column[place] = value if math.isnan(column[place]) else column[place] + value
    if unknown_ids:
        notes.append(
            f"Left out: {plural(len(unknown_ids), 'dispatch', 'dispatches')} of {path.name} that the dispatch or "
            "kernel_symbols file beside it lacks."
        )
    return {name: column for title, column in sums.items() if (name := counter_name(title.strip(), path))}


def _launch(sheet: Sheet, row: list[str]) -> dict[str, float | None]:
    return {key: sheet.number(row[sheet.places[key]]) for key in LAUNCH if key in sheet.places}


def _rows(sheet: Sheet, *columns: str) -> Iterator[list[str]]:
    if missing := [key for key in columns if key not in sheet.places]:
        raise UsageError(f"{sheet.path} has no header with the column {missing[0]}. Copy or record the workload again.")
    return sheet.rows()
