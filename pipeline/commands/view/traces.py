"""Finds and loads the traces among the paths given to `view`, and decides which files belong to one trace."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path

from pipeline.analysis.gpu.traces import compare, summarise
from pipeline.model.names import listing
from pipeline.model.traces import TraceViews
from pipeline.readers.traces import sdk_csv
from pipeline.readers.traces.formats import CSV, RICHEST_FIRST, RPD, TraceFormat, format_of, read_trace
from variants.system.errors import UsageError

MOST_TRACES = 8
_MOST_FILES = 20_000
# rocprofv3 writes DIR/HOST/FILE, and the Systems Profiler DIR/DATE/FILE.
_LEVELS = ("*", "*/*")
_NO_PREFIX = "CSV files without a common prefix are separate traces. If they are of one run, give their folder."
_TRACE_ENDINGS = (".db", ".rpd", "results.json", ".csv")


@dataclass
class _Source:
    """The files of one trace."""

    path: Path
    format: TraceFormat
    files: list[Path]
    notes: tuple[str, ...] = ()


def split(paths: Sequence[Path]) -> tuple[list[Path], list[Path]]:
    """Returns the paths that are traces, and all the others."""
    traces = [path for path in paths if _sources(path)]
    return traces, [path for path in paths if path not in traces]


def load(paths: Sequence[Path], time_range: tuple[int, int] | None = None) -> TraceViews:
    sources = _join_csv([source for path in paths for source in _sources(path)])
    if len(sources) > MOST_TRACES:
        raise UsageError(
            f"These paths are {len(sources)} traces, and a page holds {MOST_TRACES}. "
            "If they are the processes of one run, give their folder."
        )
    traces = []
    for name, source in zip(_names([source.path for source in sources]), sources, strict=True):
        trace = read_trace(name, source.format, source.files, time_range)
        traces.append(replace(trace, notes=source.notes + trace.notes))
    comparisons = [compare(traces[0], trace, index) for index, trace in enumerate(traces) if index]
    return TraceViews(tuple(traces), tuple(map(summarise, traces)), tuple(comparisons))


def _sources(path: Path) -> list[_Source]:
    """Returns the traces in a file or folder. A workload folder, which has a sysinfo.csv, holds none."""
    if not path.is_dir():
        kind = format_of(path)
        return [_Source(path, kind, [path])] if kind else []
    for pattern in _LEVELS:
        entries = sorted(islice(path.glob(pattern), _MOST_FILES + 1))
        if len(entries) > _MOST_FILES:
            raise UsageError(f"{path} holds over {_MOST_FILES:,} files. Give the folder of one run.")
        if any(entry.name == "sysinfo.csv" for entry in entries):
            return []
        formats = {entry: format_of(entry) for entry in entries if not entry.name.startswith(".")}
        if kind := next((kind for kind in RICHEST_FIRST if kind in formats.values()), None):
            return _folder_sources(path, kind, formats)
    return []


def _folder_sources(folder: Path, kind: TraceFormat, formats: dict[Path, TraceFormat | None]) -> list[_Source]:
    """Returns the traces in the folder's files of the format `kind`, with notes on the files that are not read.

    One run is often written in several formats, and reading them all would count each event more than once.
    """
    of_kind = {path for path in formats if formats[path] is kind}
    # `gunzip --keep` leaves a file both packed and unpacked. Only the unpacked one is read.
    chosen = sorted(path for path in of_kind if not (path.suffix == ".gz" and path.with_suffix("") in of_kind))
    others = [path.name for path in formats if formats[path] not in (None, kind)]
    unknown = [path for path in formats if not formats[path] and path.is_file()]
    samples = [path.name for path in unknown if "pc_sampling" in path.name]
    # rocprofv3's statistics only sum up the other files.
    suspects = [
        path.name
        for path in unknown
        if (name := path.name.removesuffix(".gz")).endswith(_TRACE_ENDINGS)
        and not (name.endswith("_stats.csv") or path.name in samples)
    ]
    notes = tuple(
        f"Not read: {listing(names)}. {why}"
        for names, why in (
            (others, f"Of the formats in this folder, only {kind.name} is; give those files as paths to see them."),
            (samples, "Program counter samples are not shown."),
            (suspects, "Such a file is empty, damaged or of a kind that is not shown; give it as a path to see why."),
        )
        if names
    )
    if kind is RPD:
        # Each RPD file holds a whole run, with all its processes.
        return [_Source(path, kind, [path], notes) for path in chosen]
    return [_Source(folder, kind, chosen, notes)]


def _join_csv(sources: list[_Source]) -> list[_Source]:
    """Joins CSV files that were named one by one, as by run/*.csv.

    Those with one prefix and suffix become one trace.
    """
    joined: list[_Source] = []
    sets: dict[tuple[Path, str], _Source] = {}
    loose: dict[Path, list[_Source]] = defaultdict(list)
    for source in sources:
        if source.format is not CSV or source.path.is_dir():
            joined.append(source)
        elif not (prefix := sdk_csv.prefix_of(source.path)):
            joined.append(source)
            loose[source.path.absolute().parent].append(source)
        elif (key := (prefix, _suffix(source.path))) in sets and source.path not in sets[key].files:
            sets[key].files.append(source.path)
            sets[key].path = prefix.parent / prefix.name.rstrip("_")
        else:
            joined.append(source)
            sets[key] = source
    for first, *others in loose.values():
        if others:
            first.notes += (_NO_PREFIX,)
    return joined


def _suffix(path: Path) -> str:
    return Path(path.name.removesuffix(".gz")).suffix


def _names(paths: Sequence[Path]) -> list[str]:
    """Returns a name for each trace: the shortest ending that tells the paths apart. Repeats get a number."""
    parts = [path.resolve().parts for path in paths]
    depth = next(
        length
        for length in range(1, 1 + max(map(len, parts)))
        if len({path_parts[-length:] for path_parts in parts}) == len(set(parts))
    )
    seen: Counter[str] = Counter()
    names = []
    for name in (str(Path(*part[-depth:])) for part in parts):
        seen[name] += 1
        names.append(name if seen[name] == 1 else f"{name} ({seen[name]})")
    return names
