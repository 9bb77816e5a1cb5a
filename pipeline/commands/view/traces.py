"""The traces among the paths of `view`: which files belong together, and what the page shows of them."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path

from pipeline.analysis.gpu.traces import compare, summarise
from pipeline.model.names import listing
from pipeline.model.traces import TraceViews
from pipeline.readers.traces import sdk_csv
from pipeline.readers.traces.formats import CSV, RICHEST_FIRST, RPD, Format, format_of, read_trace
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
    format: Format
    files: list[Path]
    notes: tuple[str, ...] = ()


def split(paths: Sequence[Path]) -> tuple[list[Path], list[Path]]:
    """The paths that are traces, and all others."""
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


def _folder_sources(folder: Path, kind: Format, formats: dict[Path, Format | None]) -> list[_Source]:
    """One run is often written in several formats, and reading them all would count each event again."""
    found = {path for path in formats if formats[path] is kind}
    # As `gunzip --keep` leaves them.
    chosen = sorted(path for path in found if not (path.suffix == ".gz" and path.with_suffix("") in found))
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
        # Each holds a whole run, with all its processes.
        return [_Source(path, kind, [path], notes) for path in chosen]
    return [_Source(folder, kind, chosen, notes)]


def _join_csv(sources: list[_Source]) -> list[_Source]:
    """CSV files that were named one by one, as by run/*.csv, are one trace where they share a prefix and a suffix."""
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
        first.notes += (_NO_PREFIX,) if others else ()
    return joined


def _suffix(path: Path) -> str:
    return Path(path.name.removesuffix(".gz")).suffix


def _names(paths: Sequence[Path]) -> list[str]:
    """The shortest endings that tell the paths apart."""
    parts = [path.resolve().parts for path in paths]
    depth = next(n for n in range(1, 1 + max(map(len, parts))) if len({p[-n:] for p in parts}) == len(set(parts)))
    seen: Counter[str] = Counter()
    names = []
    for name in (str(Path(*part[-depth:])) for part in parts):
        seen[name] += 1
        names.append(name if seen[name] == 1 else f"{name} ({seen[name]})")
    return names
