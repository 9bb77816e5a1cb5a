"""Google Benchmark's JSON."""

import re
from dataclasses import replace
from functools import cache
from typing import Literal

from pydantic import BaseModel, ConfigDict

from pipeline.model.metrics import Metric, own_metric
from pipeline.model.runs import Case
from pipeline.readers.benchmarks.results import Reading, Results, document, metric_name, sized

TABLE = r"^Benchmark +Time +CPU +Iterations"
_TIME = own_metric("time_ns", "ns", title="Time per iteration")
_CPU = replace(own_metric("cpu_ns", "ns", title="CPU time per iteration"), part_of="time_ns")
_RATES = {
    name: replace(own_metric(short, unit, lower_is_better=False, title=title), follows="time_ns")
    for name, short, unit, title in (
        ("bytes_per_second", "bytes_per_s", "B/s", "Bandwidth"),
        ("items_per_second", "items_per_s", "items/s", "Throughput"),
    )
}
_NS = {"ns": 1, "us": 1e3, "ms": 1e6, "s": 1e9}
_BOOKKEEPING = ("family_index", "per_family_instance_index", "repetitions", "repetition_index", "threads", "iterations")
_OLD_NAN = re.compile(r'(?<=": )-?(?:nan|inf)\b(?=,?\s*\n)')


class _Entry(BaseModel):
    model_config = ConfigDict(extra="allow")
    name: str
    run_name: str = ""
    run_type: str = ""
    aggregate_name: str = ""
    error_occurred: bool = False
    error_message: str = ""
    skipped: bool = False
    skip_message: str = ""
    real_time: float | None = None
    cpu_time: float | None = None
    time_unit: Literal["ns", "us", "ms", "s"] = "ns"


class _File(BaseModel):
    benchmarks: list[_Entry]


def read(text: str, said: str = "") -> Results:
    results = Results()
    entries = document(_OLD_NAN.sub("NaN", text), _File).benchmarks if text.strip() else []
    names = {entry.name for entry in entries}
    kinds: dict[Case, dict[str, list[_Entry]]] = {}
    for entry in entries:
        name, aggregate = _told_apart(entry, names)
        case = results.named(name, sized(name))
        if entry.error_occurred:
            results.failed[case] = f"reported an error: {entry.error_message}"
        elif entry.skipped:
            results.skipped[case] = f"it was skipped: {entry.skip_message}"
        elif entry.real_time is not None:
            kinds.setdefault(case, {}).setdefault(aggregate, []).append(entry)
    for case, found in kinds.items():
        for entry in found.get("") or found.get("median") or found.get("mean") or ():
            _add(results, case, entry)
    if len(re.findall(TABLE, said, re.MULTILINE)) > 1:
        results.remarks.append("it runs several benchmark programs, and only the last is read. Give each its own test.")
    return results


def _told_apart(entry: _Entry, names: set[str]) -> tuple[str, str]:
    """The benchmark's name, and that of the aggregate, if it is one. Old files say so only by a suffix."""
    if entry.run_type:
        return entry.run_name or entry.name.removesuffix(f"_{entry.aggregate_name}"), entry.aggregate_name
    name, _, suffix = entry.name.rpartition("_")
    is_aggregate = suffix in ("mean", "median", "stddev") and f"{name}_stddev" in names
    return (
        (name, suffix) if is_aggregate or (suffix in ("BigO", "RMS") and f"{name}_RMS" in names) else (entry.name, "")
    )


def _add(results: Results, case: Case, entry: _Entry) -> None:
    results.add(case, _TIME, Reading((entry.real_time or 0) * _NS[entry.time_unit]))
    # Where the author chose another clock, as for a GPU, the CPU time is that of a thread that waits.
    if entry.cpu_time is not None and not re.search(r"/(manual|real)_time", entry.name):
        results.add(case, _CPU, Reading(entry.cpu_time * _NS[entry.time_unit]))
    for name, value in (entry.model_extra or {}).items():
        if type(value) in (int, float) and name not in _BOOKKEEPING:
            results.add(case, _RATES.get(name) or _counter(name), Reading(value))


@cache
def _counter(name: str) -> Metric:
    """It has no unit or direction, and is often a parameter."""
    own = metric_name(name)
    is_taken = own in (metric.name for metric in (_TIME, _CPU, *_RATES.values()))
    return replace(own_metric(f"counter_{own}" if is_taken else own), role="undefined")
