"""Recognises rocprof-compute's files and folders by their content, and reads them."""

from collections.abc import Iterator
from pathlib import Path

from pipeline.model.workloads import Workload
from pipeline.readers import sqlite
from pipeline.readers.workloads import database, folder, parts
from variants.system.errors import UsageError

_DEEPEST = 3
EXPECTED = (
    "Expected an analysis database ('rocprof-compute analyze --output-format db'), a workload folder "
    "('rocprof-compute profile'), or a trace (rocpd .db, .rpd, or rocprofv3's JSON or CSV)."
)


def inputs_at(path: Path) -> list[Path]:
    """The databases, workload folders and counter files that the path names, or that lie a few folders below it."""
    try:
        found = list(_below(path, _DEEPEST)) if path.is_dir() else _file(path)
    except OSError as error:
        raise UsageError(f"Cannot read {error.filename or path}: {error.strerror}. {EXPECTED}") from None
    if found:
        return found
    if (path / "sysinfo.csv").is_file():
        return [path]
    if (path / "runs" / "experiment.json").is_file():
        raise UsageError(f"{path} is an output folder of perf-compare. Its report.html has the GPU views.")
    raise UsageError(f"{path} {_describe(path)}. {EXPECTED}")


def read(path: Path) -> list[Workload]:
    """Reads the workloads at a path that `inputs_at` returned."""
    if path.is_dir():
        found = [folder.read_folder(path)]
    else:
        found = database.read_database(path) if sqlite.is_database(path) else [folder.read_counter_file(path)]
    return [parts.without_secrets(workload) for workload in found]


def _file(path: Path) -> list[Path]:
    if not path.stat().st_size or not path.is_file():
        return []
    if sqlite.is_database(path):
        return [path] if database.is_analysis_database(path) else []
    if folder.belongs(path):
        return [path.parent]
    return [path] if folder.is_counter_file(path) else []


def _below(path: Path, depth: int) -> Iterator[Path]:
    if folder.counter_files(path):
        yield path
        return
    for child in sorted(path.iterdir()):
        if child.is_dir() and depth and not child.name.startswith("."):
            yield from _below(child, depth - 1)
        elif child.name.endswith((".db", ".db.gz")) and database.is_analysis_database(child):
            yield child


def _describe(path: Path) -> str:
    if path.is_dir():
        return "holds no workload and no analysis database"
    if not path.is_file():
        return "is not an ordinary file"
    if sqlite.is_database(path):
        return "is a SQLite database without the tables of any known format"
    return "is of no known format" if path.stat().st_size else "is empty"
