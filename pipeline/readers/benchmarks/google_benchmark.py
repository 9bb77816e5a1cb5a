"""Reads Google Benchmark's JSON, and the tables that are printed beside it."""

import posixpath
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field, replace
from functools import cache
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict

from pipeline.model import units
from pipeline.model.metrics import Metric, own_metric
from pipeline.model.runs import Case
from pipeline.model.traits import Trait
from pipeline.readers.benchmarks import google_tables
from pipeline.readers.benchmarks.documents import documents, validated
from pipeline.readers.benchmarks.google_salvage import salvaged
from pipeline.readers.benchmarks.results import Reading, Results, metric_name, sized

CONTEXT = r'"mhz_per_cpu"\s*:'
_TIME = own_metric("time_ns", "ns", title="Time per iteration")
_CPU = replace(own_metric("cpu_ns", "ns", title="CPU time per iteration"), part_of="time_ns")
_RATES = {
    name: replace(own_metric(short, unit, lower_is_better=False, title=title), follows="time_ns")
    for name, short, unit, title in (
        ("bytes_per_second", "bytes_per_s", "B/s", "Bandwidth"),
        ("items_per_second", "items_per_s", "items/s", "Throughput"),
    )
}
NANOSECONDS = {"ns": 1, "us": 1e3, "ms": 1e6, "s": 1e9}
_BOOKKEEPING = ("repetitions", "threads", "iterations")
_OLD_NAN = re.compile(r'(?<=": )-?(?:nan|inf)\b(?=,?\s*\n)')
_OTHER_CLOCK = re.compile(r"/(manual|real)_time(/|$)")
# A number or a hash in a label, and the word after it, which may be its unit.
_NUMBER_IN_A_LABEL = re.compile(
    r"[-+]?\b(?:\d\w*(?:[.,+-]\w+)*|(?=[a-f]*\d)[0-9a-f]{6,}\b|[a-f]{8,}\b|nan\b|inf\b)( ?[^\W\d][\w/]*)?"
)
# Keys that projects add with --benchmark_context.
_OWN_BUILD_TYPE = re.compile(r"build.?(type|config)", re.IGNORECASE)
_OWN_HARDWARE = re.compile(r"(cpu|gpu|device)([ _-]?(name|model|brand))?", re.IGNORECASE)


class _Entry(BaseModel):
    model_config = ConfigDict(extra="allow")
    name: str
    family_index: int | None = None
    per_family_instance_index: int | None = None
    repetition_index: int | None = None
    run_name: str = ""
    run_type: str = ""
    aggregate_name: str = ""
    error_occurred: bool = False
    error_message: str = ""
    skipped: bool = False
    skip_message: str = ""
    label: str = ""
    real_time: float | None = None
    cpu_time: float | None = None
    time_unit: Literal["ns", "us", "ms", "s"] = "ns"
    real_step: float = 0.0
    """The value of one unit in the last digit of `real_time` in a table. It is zero for JSON, which is not rounded."""
    cpu_step: float = 0.0


class _File(BaseModel):
    context: dict[str, Any] = {}
    benchmarks: list[_Entry]

    @property
    def path(self) -> str:
        path = str(self.context.get("executable", "")).replace("\\", "/")
        return posixpath.normpath(path) if path else ""

    @property
    def program(self) -> str:
        return posixpath.basename(self.path)


@dataclass
class _Job:
    """One registered benchmark with one choice of arguments."""

    name: str
    repetitions: list[_Entry] = field(default_factory=list)
    indices: set[int | None] = field(default_factory=set)
    aggregates: dict[str, _Entry] = field(default_factory=dict)

    @property
    def entries(self) -> list[_Entry]:
        summary = self.aggregates.get("median") or self.aggregates.get("mean")
        return self.repetitions or ([summary] if summary else [])

    @property
    def label(self) -> str:
        """What SetLabel says, unless it holds a number, which may be a result and differ from run to run."""
        label = next((entry.label for entry in self.entries), "")
        return "" if re.search(r"\b\d", label) else label

    @property
    def label_without_numbers(self) -> str:
        """The label with N in place of each number and its unit: 'vector, 1.2 MB' becomes 'vector, N'.

        The words of a label identify the benchmark, while its numbers may be results that differ from run to run.
        """

        def placeholder(number: re.Match[str]) -> str:
            # The ending of the next word is dropped, since it may be a plural that depends on the number.
            word = number[1] or ""
            return "N" if units.parse(word) else f"N{word.rstrip('es')}"

        label = _NUMBER_IN_A_LABEL.sub(placeholder, next((entry.label for entry in self.entries), ""))
        return "" if set(label) <= set("N ") else label


def read(text: str, said: str = "") -> Results:
    results, files = Results(), _files(text)
    # Where a script runs several programs, each one overwrites the file, but all of them print their JSON.
    if len(re.findall(CONTEXT, said)) > len(files):
        files = _files(said)
    # If the JSON went to a file, each document's runs were also printed as a table. So the tables are only read if
    # there are more of them than documents, or if the JSON is in the same text.
    if said == text or len(re.findall(google_tables.HEADER, said, re.MULTILINE)) > len(files):
        tables = [validated(table, _File) for table in google_tables.tables(said, results)]
        files += [table for table in tables if not any(_is_same_run(table, file) for file in files)]
    jobs = [(file, job) for file in files for job in _jobs(file.benchmarks)]
    namesakes = Counter(job.name for _, job in jobs)
    with_same_source = Counter((job.name, file.program, job.label) for file, job in jobs)
    for file, job in jobs:
        program = file.program
        traits = [Trait("program", "", file.path), Trait("label", "", job.label_without_numbers)]
        short, source = sized(job.name), ", ".join(filter(None, (program, job.label)))
        full = Case(f"{short.test} ({source})", short.size) if source else None
        # The program and the label go into the name only if they tell this benchmark from another of the same name.
        is_needed = namesakes[job.name] > with_same_source[job.name, program, job.label]
        case = results.identify(
            full if full and is_needed else short,
            spelling=job.name,
            full=full,
            traits=[trait for trait in traits if trait.value],
        )
        for entry in job.entries:
            _add(results, case, job.name, entry)
        if case not in results.readings and case not in results.skipped and case not in results.failed:
            results.leave_out(job.name)
    for file in files:
        _describe_machine(results, file.context)
    # The library names its version since 1.8.4.
    results.takes_a_count = all("library_version" in file.context for file in files)
    return results


def _is_same_run(table: _File, document: _File) -> bool:
    """Whether a table and a JSON document show the same run: most of the table's times are the document's, rounded."""
    times: dict[str, list[float]] = defaultdict(list)
    for entry in document.benchmarks:
        times[entry.name].append(entry.real_time or 0.0)
    shown = sum(
        any(abs(time - (row.real_time or 0.0)) <= row.real_step for time in times[row.name]) for row in table.benchmarks
    )
    is_other_program = table.path and document.path and table.path != document.path
    return not is_other_program and 2 * shown > len(table.benchmarks)


def _files(text: str) -> list[_File]:
    found = documents(_OLD_NAN.sub("NaN", text), salvaged)
    return [validated(document, _File) for document in found if "machine_info" not in document]


def _jobs(entries: list[_Entry]) -> Iterator[_Job]:
    """Groups the entries into jobs, which it yields in the order in which the benchmarks were registered.

    That order stays the same even if the benchmarks ran in random order.
    """
    names = {entry.name for entry in entries}
    families: dict[tuple[int, int, str], list[_Job]] = defaultdict(list)
    for entry in entries:
        name, aggregate = _name_and_aggregate(entry, names)
        if aggregate in ("BigO", "RMS"):
            continue
        jobs = families[entry.family_index or 0, entry.per_family_instance_index or 0, name]
        if not (jobs and _continues(jobs[-1], entry, aggregate, names)):
            jobs.append(_Job(name))
        if aggregate:
            jobs[-1].aggregates[aggregate] = entry
        else:
            jobs[-1].repetitions.append(entry)
            jobs[-1].indices.add(entry.repetition_index)
    for family in sorted(families, key=lambda family: family[:2]):
        yield from families[family]


def _continues(job: _Job, entry: _Entry, aggregate: str, names: Collection[str]) -> bool:
    """Whether `entry` belongs to `job`, which is the latest job with the entry's name and family.

    Old files number neither families nor repetitions. In them, entries with one name are only taken for repetitions if
    the file also has an entry NAME_mean.
    """
    if aggregate:
        return aggregate not in job.aggregates
    if entry.repetition_index is None:
        return not job.aggregates and f"{job.name}_mean" in names
    return entry.repetition_index not in job.indices


def _name_and_aggregate(entry: _Entry, names: set[str]) -> tuple[str, str]:
    """The benchmark's name, and the entry's statistic, such as 'mean'. The statistic is empty for a single run.

    Old files only give the statistic as a suffix of the name, as in BM_sort_mean.
    """
    if entry.run_type:
        return entry.run_name or entry.name.removesuffix(f"_{entry.aggregate_name}"), entry.aggregate_name
    name, _, suffix = entry.name.rpartition("_")
    is_aggregate = suffix in ("mean", "median", "stddev") and f"{name}_stddev" in names
    return (
        (name, suffix) if is_aggregate or (suffix in ("BigO", "RMS") and f"{name}_RMS" in names) else (entry.name, "")
    )


def _add(results: Results, case: Case, name: str, entry: _Entry) -> None:
    if entry.error_occurred:
        results.failed[case] = f"reported an error: {entry.error_message}"
    elif entry.skipped:
        results.skipped[case] = f"it was skipped: {entry.skip_message}"
    elif entry.real_time is not None:
        results.add(case, _TIME, Reading(entry.real_time, entry.real_step).times(NANOSECONDS[entry.time_unit]))
        cpu_share = 1.0
        # Where the author chose another clock, as for a GPU, the CPU time is that of a thread that waits.
        if entry.cpu_time is not None and not _OTHER_CLOCK.search(name):
            results.add(case, _CPU, Reading(entry.cpu_time, entry.cpu_step).times(NANOSECONDS[entry.time_unit]))
            cpu_share = entry.cpu_time / entry.real_time if min(entry.cpu_time, entry.real_time) > 0 else 1.0
            if "/process_time" not in name:
                results.timed_by_main_thread.add(case)
        for key, value in (entry.model_extra or {}).items():
            if type(value) in (int, float) and key not in _BOOKKEEPING:
                # Google Benchmark computes its rates from the CPU time, so they grow when work only moves to another
                # thread. `cpu_share` turns them into rates per real time.
                metric, scale = (_RATES[key], cpu_share) if key in _RATES else (_counter(key), 1)
                results.add(case, metric, Reading(value * scale))


@cache
def _counter(name: str) -> Metric:
    """The metric for a user's counter. Its role is "undefined", since nothing says whether more is better."""
    own = metric_name(name)
    is_taken = own in (metric.name for metric in (_TIME, _CPU, *_RATES.values()))
    return replace(own_metric(f"counter_{own}" if is_taken else own), role="undefined")


def _describe_machine(results: Results, context: dict[str, Any]) -> None:
    results.host = str(context.get("host_name", results.host))
    results.note("hardware", "CPUs", context.get("num_cpus"))
    caches = context.get("caches")
    if isinstance(caches, list):
        sizes = [cache["size"] for cache in caches if isinstance(cache, dict) and isinstance(cache.get("size"), int)]
        results.note("hardware", "CPU caches", "/".join(f"{size >> 10}K" for size in sizes))
    if (
        isinstance(mhz := context.get("mhz_per_cpu"), int | float)
        and mhz < 1e6
        and not context.get("cpu_scaling_enabled")
    ):
        results.note("clock", "CPU clock", f"{mhz / 1000:.1f} GHz")
    for key, value in context.items():
        if _OWN_BUILD_TYPE.search(key):
            results.note("build", key.replace("_", " "), value)
        elif _OWN_HARDWARE.fullmatch(key):
            results.note("hardware", key.replace("_", " "), value)
